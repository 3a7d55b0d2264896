"""Bringing camera images to the size that a model sees."""

import cv2
import numpy as np
from jaxtyping import Float32, Integer, UInt8

Image = UInt8[np.ndarray, "height width 3"]


def resize(image: Image, size: tuple[int, int]) -> Image:
    """Resize by averaging over each output pixel's area, so that fine detail does not alias."""
    height, width = size
    if (image.shape[0] < height) != (image.shape[1] < width):
        # OpenCV stops averaging when one axis grows, so take the axes in turn.
        image = cv2.resize(image, (image.shape[1], height), interpolation=cv2.INTER_AREA)
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)


def resize_bilinear(
    values: Float32[np.ndarray, "height width *channels"], size: tuple[int, int]
) -> Float32[np.ndarray, "new_height new_width *channels"]:
    """SAVi's resize: half-pixel centres, clamped edges and no antialiasing."""
    return cv2.resize(values, size[::-1], interpolation=cv2.INTER_LINEAR)


def resize_flow(
    flow: Float32[np.ndarray, "height width 2"], size: tuple[int, int]
) -> Float32[np.ndarray, "new_height new_width 2"]:
    """Flow is in pixels, so it stretches with the image."""
    return resize_bilinear(flow, size) * np.divide(size, flow.shape[:2]).astype(np.float32)


def resize_labels(
    labels: Integer[np.ndarray, "*time height width"], size: tuple[int, int]
) -> Integer[np.ndarray, "*time new_height new_width"]:
    """Each output pixel takes the label under its centre."""
    rows, columns = (
        np.arange(1, 2 * new, 2) * old // (2 * new)
        for old, new in zip(labels.shape[-2:], size, strict=True)
    )
    return labels.take(rows, axis=-2).take(columns, axis=-1)
