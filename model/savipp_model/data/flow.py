"""Optical flow: measuring it, and showing it as colours."""

from typing import Any

import cv2
import numpy as np
from jaxtyping import Float32, UInt8

GREY_STEP = 97  # a multiplier that spreads any set of class numbers over the grey levels
_FLOW_SIDE = 96  # optical flow is measured on images at least this high and wide


def optical_flow(
    source: UInt8[np.ndarray, "h w"], target: UInt8[np.ndarray, "h w"]
) -> Float32[np.ndarray, "rows columns 2"]:
    """Returns where each point of `source` is in `target`, as (row, column) fractions of it."""
    scale = -(-_FLOW_SIDE // min(source.shape))
    first, second = (cv2.resize(image, None, fx=scale, fy=scale) for image in (source, target))
    method: Any = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    flow = method.calc(first, second, None)
    return flow[..., ::-1] / np.array(first.shape, np.float32)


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
