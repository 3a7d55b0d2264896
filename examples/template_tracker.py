"""A small tracker to start from: it finds each box's first look again by template matching."""

import cv2
import numpy as np
from jaxtyping import Float32, Int64, UInt8


def track(
    frames: UInt8[np.ndarray, "time height width 3"], boxes: Float32[np.ndarray, "objects 4"]
) -> Int64[np.ndarray, "time height width"]:
    masks = np.zeros(frames.shape[:3], int)
    pixels = np.rint(boxes * np.tile(frames.shape[1:3], 2)).astype(int)
    for number, (top, left, bottom, right) in enumerate(pixels, 1):
        look = frames[0, top : bottom + 1, left : right + 1]
        for frame, mask in zip(frames, masks, strict=True):
            fit = cv2.matchTemplate(frame, look, cv2.TM_CCOEFF_NORMED)
            row, column = np.unravel_index(fit.argmax(), fit.shape)
            mask[row : row + len(look), column : column + look.shape[1]] = number
    return masks
