"""Clips as the data of the page's player."""

import base64
import io
import zlib
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import PIL.Image
from jaxtyping import Bool

from savipp_core.images import Image, Size, resize, resize_labels
from savipp_evaluation.report import glossary
from savipp_evaluation.report.showcase import Layer, Mistake, Pane, Showcase

_WIDTH = 640  # wider frames are shrunk, or the page would be too large to open
_FEW_PIXELS = 128 * 192  # such frames are shown enlarged, where a JPEG's blocks would be seen


def data_url(picture: PIL.Image.Image, kind: str, **options: Any) -> str:
    picture.save(buffer := io.BytesIO(), kind, **options)
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"


def photograph(image: Image) -> str:
    """Returns a frame's URL. One that has few colours, such as a class map, loses nothing."""
    picture = PIL.Image.fromarray(image)
    if picture.getcolors(64):
        return data_url(picture, "png")
    is_small = image[..., 0].size <= _FEW_PIXELS
    return data_url(picture, "jpeg", quality=92 if is_small else 72, subsampling=2 * (not is_small))


def player_clip(clip: Showcase) -> dict[str, Any]:
    height, width = clip.frames.shape[1:3]
    size = _of_width((height, width), min(width, _WIDTH))
    return {
        "title": f"{clip.rank or 'Has a worst object'}: {clip.video}, from frame {clip.start}",
        "place": f"{clip.video}, from frame {clip.start}",
        "frames": [photograph(resize(frame, size)) for frame in clip.frames],
        "truth": _pane(clip.truth, size),
        "rows": [_pane(pane, size) for pane in clip.rows],
        "mistakes": list(map(_mistake, clip.mistakes)),
    }


def _of_width(size: Sequence[int], width: int) -> Size:
    return max(round(size[0] * width / size[1]), 1), width


def _pane(pane: Pane, size: Size) -> dict[str, Any]:
    return {
        "layers": {name: _layer(layer, size) for name, layer in pane.layers.items()},
        "captions": pane.captions,
        "boxes": None if pane.boxes is None else pane.boxes.astype(float).round(3).tolist(),
        "missing": pane.missing,
    }


def _layer(layer: Layer, size: Size) -> list[str]:
    urls = []
    for numbers in resize_labels(layer.numbers, size):
        picture = PIL.Image.fromarray(numbers)
        picture.putpalette(layer.colours[: int(numbers.max()) + 1].tobytes(), "RGBA")
        urls.append(data_url(picture, "png", compress_type=zlib.Z_RLE))
    return urls


def _mistake(mistake: Mistake) -> dict[str, Any]:
    column = glossary.column(mistake.metric)
    return mistake._asdict() | {
        "metric": column.heading,
        "better": column.better,
        "scores": [None if np.isnan(score) else round(float(score), 2) for score in mistake.scores],
        "true": list(map(_outlines, mistake.true)),
        "predicted": list(map(_outlines, mistake.predicted)),
    }


def _outlines(region: Bool[np.ndarray, "height width"]) -> list[list[list[int]]]:
    """Returns the corners of each part, as (x, y) in thousandths of the frame."""
    # An outline runs through the middles of pixels, so large pixels are first divided.
    height, width = _of_width(region.shape, _WIDTH)
    fine = resize_labels(region.view(np.uint8), (height, width))
    parts, _ = cv2.findContours(fine, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return [np.rint(1000 * (p[:, 0] + 0.5) / (width, height)).astype(int).tolist() for p in parts]
