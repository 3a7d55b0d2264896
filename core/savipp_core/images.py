"""Bringing camera images to the size that a model sees."""

import functools
import io
import math
from collections.abc import Mapping, Sequence

import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps
import PIL.JpegImagePlugin
from jaxtyping import Float32, Int32, Integer, Real, Shaped, UInt8, UInt16

from savipp_core.errors import SavippError

Image = UInt8[np.ndarray, "height width 3"]
Grey = UInt8[np.ndarray, "height width"]
Size = tuple[int, int]  # height, width
MAX_IMAGE_PIXELS = 1 << 26
_ASPECT_ERROR = 0.02
_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP", "PPM", "GIF")
_END_OF_JPEG = b"\xff\xd9"


def check_pixels(height: int, width: int) -> None:
    if height * width > MAX_IMAGE_PIXELS:
        raise SavippError(
            f"an image claims {height}x{width} pixels, and the limit is {MAX_IMAGE_PIXELS:,}"
        )


def has_same_shape(size: Sequence[float], other: Sequence[float]) -> bool:
    """Says whether one size is the other scaled, but for the rounding of its sides."""
    return min(size) > 0 and abs(size[0] / size[1] * other[1] / other[0] - 1) <= _ASPECT_ERROR


def decode_picture(data: bytes, origin: str) -> Image:
    """Returns a picture file of any common format and depth, upright, in RGB."""
    try:
        with PIL.Image.open(io.BytesIO(data), formats=_FORMATS) as file:
            check_pixels(file.height, file.width)
            PIL.ImageOps.exif_transpose(file, in_place=True)
            picture: PIL.Image.Image = file
            if picture.mode[0] in "IF":  # converting would clip these to black or white
                picture = PIL.Image.fromarray(_in_8_bits(np.asarray(picture)))
            return np.asarray(picture if picture.mode == "RGB" else picture.convert("RGB"))
    except (OSError, SyntaxError, SavippError, PIL.Image.DecompressionBombError) as error:
        is_unknown = isinstance(error, PIL.UnidentifiedImageError)
        raise SavippError(
            f"{origin} is not a readable image: {'its format is unknown' if is_unknown else error}"
        ) from None


def is_bare_jpeg(data: bytes) -> bool:
    """Says whether a readable picture is a JPEG with no metadata, such as where it was taken."""
    with PIL.Image.open(io.BytesIO(data), formats=_FORMATS) as file:
        return (
            isinstance(file, PIL.JpegImagePlugin.JpegImageFile)
            and all(segment in ("APP0", "COM") for segment, _ in file.applist)
            and data.endswith(_END_OF_JPEG)
        )


def _in_8_bits(values: Real[np.ndarray, "height width"]) -> UInt8[np.ndarray, "height width"]:
    white = 1 if values.dtype.kind == "f" else 65535
    if not (values.min() >= 0 and values.max() <= white):
        raise SavippError(f"its values of type {values.dtype} do not lie between 0 and {white}")
    return np.rint(values * (255 / white)).astype(np.uint8)


def resize(
    image: Real[np.ndarray, "height width *channels"], size: Size
) -> Real[np.ndarray, "new_height new_width *channels"]:
    """Resizes by averaging over each output pixel's area, so that fine detail does not alias."""
    height, width = size
    if (image.shape[0] < height) != (image.shape[1] < width):
        # OpenCV stops averaging when one axis grows, so take the axes in turn.
        image = cv2.resize(image, (image.shape[1], height), interpolation=cv2.INTER_AREA)
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)


def resize_bilinear(
    frames: Real[np.ndarray, "time height width *channels"], size: Size
) -> Float32[np.ndarray, "time new_height new_width *channels"]:
    """Resizes as SAVi does: half-pixel centres, clamped edges and no antialiasing."""
    time, height, width, *channels = frames.shape
    depth = math.prod(channels)
    lines = frames.astype(np.float32).reshape(time, height, width * depth)
    before, after, share = _neighbours(width, size[1], depth)
    wide = _blend(lines.take(before, axis=2), lines.take(after, axis=2), share)
    before, after, share = _neighbours(height, size[0], 1)
    return _blend(wide[:, before], wide[:, after], share[:, None]).reshape(time, *size, *channels)


def resize_flow(
    flow: Float32[np.ndarray, "time height width 2"], size: Size
) -> Float32[np.ndarray, "time new_height new_width 2"]:
    """Flow is in pixels, so it stretches with the image."""
    return resize_bilinear(flow, size) * np.divide(size, flow.shape[1:3]).astype(np.float32)


@functools.lru_cache(maxsize=1024)
def _neighbours(old: int, new: int, depth: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the two inputs of each output, and the second one's share.

    In float32, as TensorFlow's.
    """
    source = (np.arange(new, dtype=np.float32) + 0.5) * (np.float32(old) / new) - 0.5
    before, after = (
        (np.clip(side(source), 0, old - 1).astype(int)[:, None] * depth + np.arange(depth)).ravel()
        for side in (np.floor, np.ceil)
    )
    return before, after, np.repeat(source - np.floor(source), depth)


def _blend(first: np.ndarray, second: np.ndarray, share: np.ndarray) -> np.ndarray:
    second -= first
    second *= share
    second += first
    return second


def enlarge_winners(
    scores: Mapping[int, Float32[np.ndarray, "rows columns"]], size: Size, interpolation: int
) -> Int32[np.ndarray, "height width"]:
    """Gives each pixel the id whose enlarged score is highest, or 0 if none is positive."""
    ids, best = np.zeros(size, np.int32), np.zeros(size, np.float32)
    for number, score in scores.items():
        large = cv2.resize(score, size[::-1], interpolation=interpolation)
        np.copyto(ids, number, where=large > best)
        np.maximum(best, large, out=best)
    return ids


def resize_labels(
    labels: Shaped[np.ndarray, "*time height width"], size: Size
) -> Shaped[np.ndarray, "*time new_height new_width"]:
    """Each output pixel takes the label under its centre."""
    rows, columns = (
        np.arange(1, 2 * new, 2) * old // (2 * new)
        for old, new in zip(labels.shape[-2:], size, strict=True)
    )
    return labels.take(rows, axis=-2).take(columns, axis=-1)


def resize_instances(
    ids: Integer[np.ndarray, "height width"], size: Size
) -> UInt16[np.ndarray, "new_height new_width"]:
    """A pixel is an object's if over half of its area is. Id 0 is the background."""
    if ids.shape == size:
        return ids.astype(np.uint16)
    resized = np.zeros(size, np.uint16)
    for instance in np.unique(ids[ids > 0]):
        resized[resize((ids == instance) * np.uint8(255), size) > 127] = instance
    return resized
