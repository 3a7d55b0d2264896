"""Clips as picture files, for places that cannot run the player."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from savipp_core import boxes, pictures
from savipp_core.images import Image, resize
from savipp_evaluation.report.showcase import Layer, Showcase

_WIDTH = 192


def encoded(frames: Sequence[Image], path: Path, fps: float) -> bytes:
    """Returns the format that the name asks for: a GIF, or a PNG of the last frame."""
    if path.suffix.lower() == ".png" or (not path.suffix and len(frames) == 1):
        return pictures.encode(frames[-1:])
    return pictures.encode(frames, [*[round(1000 / fps)] * (len(frames) - 1), 1000])


def animation(clips: Sequence[Showcase]) -> list[Image]:
    """Returns frames with a column for each clip: the video, its masks, and any predicted depth."""
    shown = [clip for clip in clips if "Second" not in str(clip.rank)]
    layers = [None, *shown[0].rows[0].layers]
    return [
        pictures.grid([[_cell(c, t, name, name or str(c.rank)) for c in shown] for name in layers])
        for t in range(len(shown[0].frames))
    ]


def strips(clips: Sequence[Showcase], horizons: Sequence[int]) -> Image:
    """Draws a column for each horizon: the truth, the forecast and its errors."""
    rows = [
        [
            _cell(clip, t, layer, f"+{t}" if t else layer or f"{clip.rank}: truth")
            for t in (0, *horizons)
        ]
        for clip in clips
        if clip.rank in ("Median", "Worst") or len(clips) == 1
        for layer in (None, "Forecast", "Errors")
    ]
    return pictures.grid(rows)


def opening(clip: Showcase) -> dict[str, Image]:
    """Returns the pictures at the top of the page, by caption."""
    last, pane = clip.telling_frame, clip.rows[0]
    if clip.truth.boxes is None:
        return {
            "The last map that it saw": _drawn(clip, 0),
            f"Its forecast, {last} frames on": _drawn(clip, last, pane.layers["Forecast"]),
            "What really came": _drawn(clip, last),
            "Its errors, in white": _drawn(clip, last, pane.layers["Errors"]),
        }
    truth = _drawn(clip, last, clip.truth.layers.get("Masks"))
    return {
        "Frame 0: objects to follow": _boxed(_drawn(clip, 0), clip.truth.boxes[0]),
        **{
            f"Frame {time}: predicted masks": _drawn(clip, time, pane.layers["Masks"])
            for time in ((last + 1) // 2, last)
        },
        f"Frame {last}: the truth": _boxed(truth, clip.truth.boxes[last]),
    }


def _boxed(image: Image, corners: boxes.Boxes) -> Image:
    """Draws boxes with lines that can still be seen on a phone."""
    pixels = np.rint(boxes.to_pixels(corners, (image.shape[0], image.shape[1]))).astype(int)
    for number in np.flatnonzero(boxes.is_present(corners)).tolist():
        left, top, right, bottom = pixels[number].tolist()
        cv2.rectangle(image, (left, top), (right, bottom), pictures.colour_of(number + 1), 2)
    return image


def _drawn(clip: Showcase, time: int, layer: Layer | None = None, width: int = 0) -> Image:
    """By default it is about as large as the page shows it."""
    image = layer.over(clip.frames[time], time) if layer else clip.frames[time]
    rows, columns = image.shape[:2]
    width = width or (640 if columns > 2 * rows else 384)
    size = round(width * rows / columns), width
    return pictures.enlarge(image, size) if columns < width else resize(image, size)


def _cell(clip: Showcase, time: int, layer: str | None, label: str = "") -> Image:
    image = _drawn(clip, time, clip.rows[0].layers[layer] if layer else None, _WIDTH)
    if label:
        (width, _), _ = cv2.getTextSize(label, cv2.FONT_HERSHEY_SIMPLEX, 0.4, 1)
        image[:16, : width + 8] = 0
        cv2.putText(
            image, label, (4, 12), cv2.FONT_HERSHEY_SIMPLEX, 0.4, (255, 255, 255), 1, cv2.LINE_AA
        )
    return image
