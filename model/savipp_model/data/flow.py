"""Optical flow as colours, which is the form that SAVi predicts."""

import numpy as np
from jaxtyping import Float32


def flow_to_rgb(
    flow: Float32[np.ndarray, "*time height width 2"],
) -> Float32[np.ndarray, "*time height width 3"]:
    """Direction is hue and speed is saturation, so that no motion is white."""
    down, across = flow[..., 0], flow[..., 1]
    diagonal = float(np.hypot(*flow.shape[-3:-1]))
    saturation = np.minimum(np.sqrt(down * down + across * across) * (50 / diagonal), 1)
    sextant = (np.arctan2(across, down) / np.pi + 1) * 3
    hue = [np.abs(sextant - 3) - 1, 2 - np.abs(sextant - 2), 2 - np.abs(sextant - 4)]
    rgb = np.stack([1 - saturation * (1 - np.clip(channel, 0, 1)) for channel in hue], axis=-1)
    return np.floor(255.5 * rgb) / 255
