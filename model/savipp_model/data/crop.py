"""One random crop for a whole clip."""

import math

import cv2
import numpy as np
from jaxtyping import Float32, UInt8

from savipp_core import boxes
from savipp_core.images import Size, resize_bilinear, resize_flow
from savipp_core.points import Crop

_ASPECTS = (3 / 4, 4 / 3)
_MIN_AREA = 0.08
_TRIES = 100
_ROOM = 0.099  # by which the largest crop must exceed the least, for most clips to get one


def sample_crop(rng: np.random.Generator, size: Size, cover: float) -> Crop:
    """Draws a crop as TensorFlow's `sample_distorted_bounding_box` does, which SAVi++ used."""
    rows, columns = size
    frame_aspect = columns / rows
    largest = min(_ASPECTS[1] / frame_aspect, frame_aspect / _ASPECTS[0], 1)
    if largest < cover + _ROOM:
        return _crop_like_frame(rng, size, cover)
    for aspect_draw, height_draw, top_draw, left_draw in rng.random((_TRIES, 4)):
        aspect = _ASPECTS[0] + aspect_draw * (_ASPECTS[1] - _ASPECTS[0])
        tallest = min(rows, int((columns + 0.5 - 1e-7) / aspect))
        shortest = min(round(math.sqrt(_MIN_AREA * rows * columns / aspect)), tallest)
        height = shortest + int(height_draw * (tallest - shortest + 1))
        width = round(height * aspect)
        if height * width >= cover * rows * columns:
            return Crop(
                int(top_draw * (rows - height)), int(left_draw * (columns - width)), height, width
            )
    return Crop(0, 0, rows, columns)


def _crop_like_frame(rng: np.random.Generator, size: Size, cover: float) -> Crop:
    """Crops where TensorFlow's nearly square crops would seldom fit, as in KITTI's wide frames."""
    share = rng.uniform(cover, 1)
    of_height = share ** rng.random()
    height, width = math.ceil(size[0] * of_height), math.ceil(size[1] * share / of_height)
    width = min(width, size[1])
    top, left = rng.integers(size[0] - height + 1), rng.integers(size[1] - width + 1)
    return Crop(int(top), int(left), height, width)


def crop_frames(
    frames: np.ndarray, crop: Crop, is_flow: bool = False
) -> Float32[np.ndarray, "time height width *channels"]:
    """Returns the crop of each frame, enlarged to the frame's size."""
    size, window = (frames.shape[1], frames.shape[2]), _window(frames, crop)
    if window.shape == frames.shape:
        return frames
    return resize_flow(window, size) if is_flow else resize_bilinear(window, size)


def crop_images(
    images: UInt8[np.ndarray, "time height width 3"], crop: Crop
) -> Float32[np.ndarray, "time height width 3"]:
    """Does what `crop_frames` does, in 0..1, and several times as fast.

    OpenCV and TensorFlow round the positions of samples differently. Colours stay within 0.01 of a
    grey level, but flow would miss its parity with the official code.
    """
    window = _window(images, crop) / np.float32(255)
    if window.shape == images.shape:
        return window
    enlarged = np.empty(images.shape, np.float32)
    for image, target in zip(window, enlarged, strict=True):
        cv2.resize(image, target.shape[1::-1], target, interpolation=cv2.INTER_LINEAR)
    return enlarged


def _window(frames: np.ndarray, crop: Crop) -> np.ndarray:
    return frames[:, crop.top : crop.top + crop.height, crop.left : crop.left + crop.width]


def crop_boxes(corners: boxes.Boxes, crop: Crop, size: Size) -> boxes.Boxes:
    """Boxes are cut by the crop, and not refitted to what is left of their object."""
    origin, extent = np.tile(crop[:2], 2), np.tile(crop[2:], 2)
    return boxes.clip_to_frame((corners * np.tile(size, 2) - origin) / extent)
