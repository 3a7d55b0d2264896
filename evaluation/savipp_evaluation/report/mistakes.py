"""Why an object scored badly, frame by frame."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from savipp_core import boxes
from savipp_core.spreadsheet import as_text
from savipp_evaluation.report.showcase import Mistake
from savipp_evaluation.scoring import metrics
from savipp_evaluation.scoring.clips import Window
from savipp_model.interface import Tracks

Region = Bool[np.ndarray, "time height width"]

NO_MASK, WRONG_OBJECT, LINGERING, POOR_FIT = "no mask", "wrong object", "lingering", "poor fit"
_ON_OTHERS = 1 / 3  # of a mask, at least, for it to be on the wrong object


def explain(
    clip: Window, said: Tracks, scored: Mapping[Any, Any], metric: str, row: int, place: int
) -> Mistake:
    """`scored` is the object's line of objects.csv."""
    number = list(map(as_text, clip.track_ids)).index(scored["track"])
    true, others = _truth(clip, number, metric)
    if metric == "com":
        predicted, scores = _distances(clip, said, number, scored)
    else:
        predicted, scores = _overlaps(clip, said, number, metric, true)
    is_scored = np.arange(len(scores)) > 0
    if metric != "miou":
        known = clip.masked if metric == "mask_iou" else clip.labelled
        is_scored &= True if known is None else known
    scores = np.where(is_scored, 100 * scores, np.nan)
    is_visible = boxes.is_present(clip.boxes[:, number])
    reasons = [
        "" if np.isnan(score) else _reason(*each)
        for score, *each in zip(scores, true, predicted, others, is_visible, strict=True)
    ]
    lost = pd.Series(scores if metric == "com" else 100 - scores).dropna()
    by_reason = lost.groupby([reasons[time] for time in lost.index])
    reason = str(by_reason.sum().drop("", errors="ignore").idxmax()) if any(reasons) else POOR_FIT
    return Mistake(
        row=row,
        place=place,
        name=f"{clip.classes[number]} {number + 1}",
        track=clip.track_ids[number],
        metric=metric,
        score=scored[metric],
        reason=reason,
        frame=int(by_reason.idxmax().get(reason, 0)),
        scores=scores,
        reasons=reasons,
        true=true,
        predicted=predicted,
    )


def _reason(true: np.ndarray, predicted: np.ndarray, others: np.ndarray, is_visible: bool) -> str:
    if not predicted.any():
        return NO_MASK if true.any() else ""
    if not (is_visible or true.any()):
        return LINGERING
    on_others, on_own = (predicted & others & ~true).sum(), (predicted & true).sum()
    return WRONG_OBJECT if on_others > max(on_own, _ON_OTHERS * predicted.sum()) else POOR_FIT


def _truth(clip: Window, number: int, metric: str) -> tuple[Region, Region]:
    """Returns the object's pixels and any object's, from masks if those are scored, or boxes."""
    size = clip.frames.shape[1:3]
    own, every = (boxes.paint(each, size) > 0 for each in (clip.boxes[:, [number]], clip.boxes))
    if metric in ("com", "box_miou") or clip.masks is None or clip.object_masks is None:
        return own, every
    masked = clip.masked[:, None, None]
    return (
        np.where(masked, clip.object_masks == number + 1, own),
        np.where(masked, clip.masks > 0, every),
    )


def _overlaps(
    clip: Window, said: Tracks, number: int, metric: str, true: Region
) -> tuple[Region, Float[np.ndarray, " time"]]:
    """Returns what was predicted for the object, and its IoU in each frame."""
    if metric == "box_miou":
        assert said.boxes is not None
        pair = said.boxes[:, number], clip.boxes[:, number]
        has_either = boxes.is_present(pair[0]) | boxes.is_present(pair[1])
        painted = boxes.paint(said.boxes[:, [number]], true.shape[1:]) > 0
        return painted, np.where(has_either, boxes.iou(*pair), np.nan)
    predicted = (said.masks == number + 1) & (True if clip.ignored is None else ~clip.ignored)
    (overlap,) = metrics.mask_iou(true.astype(np.uint8), predicted.astype(np.uint8), 1)
    counts = (true | predicted).any(axis=(1, 2)) | (metric == "miou")
    return predicted, np.where(counts, overlap, np.nan)


def _distances(
    clip: Window, said: Tracks, number: int, scored: Mapping[Any, Any]
) -> tuple[Region, Float[np.ndarray, " time"]]:
    """Returns the object's mask, and its CoM in each frame."""
    truth = clip.boxes[:, [number]]

    def of_slot(slot: int) -> Float[np.ndarray, " time"]:
        masks = (said.masks == slot).astype(np.uint8)
        frames = (slice(time, time + 1) for time in range(len(masks)))
        each = (metrics.box_scores(masks[t], None, truth[t], clip.depth[t] > 0) for t in frames)
        return np.concatenate([scores.com for scores in each])

    if pd.notna(scored["box_recall"]):
        return said.masks == number + 1, of_slot(number + 1)
    # A model that takes no boxes had its slots matched to objects. The score tells which it was.
    visible = boxes.is_present(truth[:, 0]) & (True if clip.labelled is None else clip.labelled)
    slots = range(int(said.masks.max()) + 2)  # the last is empty
    costs = np.where(visible, np.nan_to_num([of_slot(slot) for slot in slots], nan=1), np.nan)
    slot = int(np.abs(100 * np.nanmean(costs[:, 1:], axis=1) - scored["com"]).argmin())
    return said.masks == slot, costs[slot]
