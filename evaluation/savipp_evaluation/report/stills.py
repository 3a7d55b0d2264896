"""Clips as picture files, for places that cannot run the player."""

from collections.abc import Sequence
from pathlib import Path

import cv2

from savipp_core import pictures
from savipp_core.images import Image
from savipp_evaluation.report.showcase import Showcase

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
    """Draws a column for each horizon: the truth, the forecast and their difference."""
    rows = [
        [
            _cell(clip, t, layer, f"+{t}" if t else layer or f"{clip.rank}: truth")
            for t in (0, *horizons)
        ]
        for clip in clips
        if clip.rank in ("Median", "Worst") or len(clips) == 1
        for layer in (None, "Forecast", "Difference")
    ]
    return pictures.grid(rows)


def _cell(clip: Showcase, time: int, layer: str | None, label: str = "") -> Image:
    image = (
        clip.frames[time]
        if layer is None
        else pictures.blend(clip.frames[time], clip.rows[0].layers[layer][time])
    )
    image = pictures.enlarge(image, (round(_WIDTH * image.shape[0] / image.shape[1]), _WIDTH))
    if label:
        (width, _), _ = cv2.getTextSize(label, cv2.FONT_HERSHEY_SIMPLEX, 0.4, 1)
        image[:16, : width + 8] = 0
        cv2.putText(
            image, label, (4, 12), cv2.FONT_HERSHEY_SIMPLEX, 0.4, (255, 255, 255), 1, cv2.LINE_AA
        )
    return image
