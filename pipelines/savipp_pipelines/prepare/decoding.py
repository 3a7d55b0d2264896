"""JPEG and PNG files as arrays."""

import io

import numpy as np
import PIL.Image
import simplejpeg

from savipp_core.errors import SavippError
from savipp_core.images import Image, Size, check_pixels, resize


def decode_jpeg(data: bytes, size: Size) -> tuple[Image, tuple[int, int]]:
    """Returns the image at `size`, and the size that it had."""
    try:
        height, width, _, _ = simplejpeg.decode_jpeg_header(data)
        check_pixels(height, width)
        ratio = jpeg_ratio((height, width), size)
        reduced = simplejpeg.decode_jpeg(data, min_height=height // ratio, min_width=width // ratio)
    except ValueError as error:
        raise SavippError(f"a JPEG cannot be decoded: {error}") from None
    return resize(reduced, size), (height, width)


def jpeg_ratio(camera_size: Size, size: Size) -> int:
    """Returns by how much the decoder itself may shrink an image, which saves most of its work.

    The ratio must divide both sides, or padding would shift the image against its points.
    """
    sides = list(zip(camera_size, size, strict=True))
    fits = (r for r in (8, 4, 2) if all(old % r == 0 and old // r >= new for old, new in sides))
    return next(fits, 1)


def decode_png(data: bytes) -> np.ndarray:
    try:
        with PIL.Image.open(io.BytesIO(data)) as image:
            check_pixels(image.height, image.width)
            return np.asarray(image)
    except (OSError, SyntaxError, PIL.Image.DecompressionBombError) as error:
        raise SavippError(f"a PNG cannot be decoded: {error}") from None
