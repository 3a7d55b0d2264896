"""Colouring masks, depth and boxes, for people to look at."""

import colorsys
import io
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import PIL.Image
import PIL.PngImagePlugin
from jaxtyping import Bool, Float, Integer, UInt8, UInt16

from savipp_core import boxes
from savipp_core.images import Image, Size, resize_labels
from savipp_core.shard import IGNORED

Layer = UInt8[np.ndarray, "*time height width 4"]

# Golden-ratio steps of hue keep neighbouring ids apart. Id 0 is black.
PALETTE = np.array(
    [
        (0, 0, 0),
        *(colorsys.hsv_to_rgb(i * 0.618 % 1, 0.9 - 0.3 * (i // 8 % 2), 255) for i in range(255)),
    ],
    np.uint8,
)
_SIGNATURE = "Drawn by savipp"
_NEAR_M, _FAR_M = 3, 75
_WHITE, _LEGIBLE_HEIGHT = (255, 255, 255), 120


def mask_layer(masks: Integer[np.ndarray, "*time height width"], opacity: float = 0.5) -> Layer:
    alpha = (masks > 0) * round(255 * opacity)
    return np.concatenate(
        [PALETTE.take(masks, axis=0, mode="wrap"), alpha[..., None].astype(np.uint8)], axis=-1
    )


def depth_layer(metres: Float[np.ndarray, "*time height width"]) -> Layer:
    """Red is near and blue is far. Pixels with no depth are clear."""
    far = np.log(np.clip(metres, _NEAR_M, _FAR_M) / _NEAR_M) / np.log(_FAR_M / _NEAR_M)
    ramp = cv2.applyColorMap(np.arange(256, dtype=np.uint8)[:, None], cv2.COLORMAP_TURBO)[
        ::-1, 0, ::-1
    ]
    colours = ramp[(np.nan_to_num(far) * 255).astype(np.uint8)]
    return np.concatenate([colours, (np.abs(metres) > 0)[..., None] * np.uint8(255)], axis=-1)


def class_colours(
    maps: UInt8[np.ndarray, "*time height width"],
) -> UInt8[np.ndarray, "*time height width 3"]:
    # Hues come round again, so later classes are darker too.
    shaded = (PALETTE * (1 - 0.22 * (np.arange(256) // 8 % 4))[:, None]).astype(np.uint8)
    return shaded[np.where(maps == IGNORED, 0, maps + 1)]


def blend(image: Image, layer: Layer) -> Image:
    alpha = layer[..., 3:].astype(np.uint16)
    return ((image * (255 - alpha) + layer[..., :3] * alpha) // 255).astype(np.uint8)


def enlarge(image: Image, size: Size) -> Image:
    """Enlarges without smoothing, so that the picture shows the pixels that the model has."""
    return np.ascontiguousarray(np.moveaxis(resize_labels(np.moveaxis(image, -1, 0), size), 0, -1))


def colour_of(number: int) -> list[int]:
    return PALETTE[(number - 1) % 255 + 1].tolist()


def tint(image: Image, inside: Bool[np.ndarray, "height width"], colour: Sequence[int]) -> None:
    """Tints the image in place, half way to the colour."""
    if inside.size:
        towards = np.hstack([np.eye(3), np.reshape(colour, (3, 1))]) / 2
        np.copyto(image, cv2.transform(image, towards), where=inside[..., None])


def outline(
    image: Image, pixels: Float[np.ndarray, "4"], colour: Sequence[int], label: str = ""
) -> None:
    """Draws a box in place. `pixels` are left, top, right and bottom."""
    left, top, right, bottom = np.rint(pixels).astype(int).tolist()
    thickness = max(len(image) // 300, 1)
    cv2.rectangle(image, (left, top), (right - 1, bottom - 1), colour, thickness)
    if label and len(image) >= _LEGIBLE_HEIGHT:
        place, scale = (left + 3 * thickness, top + 14 * thickness), 0.45 * thickness
        cv2.putText(image, label, place, cv2.FONT_HERSHEY_SIMPLEX, scale, _WHITE, thickness)


def draw_boxes(image: Image, corners: Float[np.ndarray, "objects 4"]) -> Image:
    """Box k - 1 has the colour of mask k."""
    drawn = image.copy()
    pixels = boxes.to_pixels(corners, (image.shape[0], image.shape[1]))
    for number in np.flatnonzero(boxes.is_present(corners)).tolist():
        outline(drawn, pixels[number], colour_of(number + 1))
    return drawn


def grid(rows: list[list[Image]]) -> Image:
    """Returns equal pictures side by side, with a white line between them."""
    framed = [
        [np.pad(cell, ((1, 1), (1, 1), (0, 0)), constant_values=255) for cell in row]
        for row in rows
    ]
    return np.vstack([np.hstack(row) for row in framed])


def encode(frames: Sequence[Image], milliseconds: Sequence[int] | None = None) -> bytes:
    """Returns a PNG of one frame, or with their durations a GIF of several.

    It is signed as ours.
    """
    first, *rest = map(PIL.Image.fromarray, frames)
    if milliseconds is None:
        (notes := PIL.PngImagePlugin.PngInfo()).add_text("comment", _SIGNATURE)
        first.save(buffer := io.BytesIO(), "PNG", pnginfo=notes)
    else:
        options = {"duration": list(milliseconds), "loop": 0, "comment": _SIGNATURE}
        first.save(buffer := io.BytesIO(), "GIF", save_all=True, append_images=rest, **options)
    return buffer.getvalue()


def encode_ids(ids: Integer[np.ndarray, "height width"], clear_background: bool = False) -> bytes:
    """Returns an indexed PNG, or for ids of two bytes a grey one."""
    if ids.dtype == np.uint16:
        return encode_16_bits(ids)
    image = PIL.Image.fromarray(ids.astype(np.uint8, copy=False))
    image.putpalette(PALETTE.tobytes())
    options: dict[str, Any] = {"transparency": 0} if clear_background else {}
    image.save(buffer := io.BytesIO(), "PNG", compress_type=zlib.Z_RLE, **options)
    return buffer.getvalue()


def encode_16_bits(values: UInt16[np.ndarray, "height width"]) -> bytes:
    return cv2.imencode(".png", values)[1].tobytes()


def is_ours(path: Path) -> bool:
    with PIL.Image.open(path) as picture:
        return picture.info.get("comment") in (_SIGNATURE, _SIGNATURE.encode())
