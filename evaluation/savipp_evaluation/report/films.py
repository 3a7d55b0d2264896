"""Clips as the data of the page's player."""

import base64
from typing import Any

import cv2
import numpy as np
from jaxtyping import UInt8

from savipp_evaluation.report.showcase import Pane, Showcase

_LOSSLESS_PIXELS = 128 * 192  # larger frames go in as JPEG, or the page would be too large to open


def data_url(picture: bytes, kind: str = "png") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"


def player_clip(clip: Showcase) -> dict[str, Any]:
    is_small = clip.frames[0, ..., 0].size <= _LOSSLESS_PIXELS
    return {
        "title": f"{clip.rank or 'Has a worst object'}: {clip.video}, from frame {clip.start}",
        "frames": [_picture(frame, "png" if is_small else "jpeg") for frame in clip.frames],
        "truth": _pane(clip.truth),
        "rows": [_pane(pane) for pane in clip.rows],
        "mistakes": [mistake._asdict() for mistake in clip.mistakes],
    }


def _pane(pane: Pane) -> dict[str, Any]:
    return {
        "layers": [[name, [*map(_picture, layer)]] for name, layer in pane.layers.items()],
        "boxes": None if pane.boxes is None else pane.boxes.astype(float).round(4).tolist(),
        "score": pane.score,
    }


def _picture(pixels: UInt8[np.ndarray, "height width channels"], kind: str = "png") -> str:
    as_opencv = cv2.cvtColor(
        pixels, cv2.COLOR_RGBA2BGRA if pixels.shape[2] == 4 else cv2.COLOR_RGB2BGR
    )
    options = [cv2.IMWRITE_JPEG_QUALITY, 80] if kind == "jpeg" else [cv2.IMWRITE_PNG_COMPRESSION, 4]
    return data_url(cv2.imencode(f".{kind}", as_opencv, options)[1].tobytes(), kind)
