"""Scoring a tracker on every window of a dataset."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from savipp_core import boxes
from savipp_core.progress import progress
from savipp_evaluation.scoring import metrics
from savipp_evaluation.scoring.clips import Window, Windows
from savipp_evaluation.scoring.params import EvaluateParams
from savipp_evaluation.scoring.predictions import Keep
from savipp_evaluation.scoring.scores import METRICS, OBJECT_COLUMNS, TrackingScores
from savipp_model.interface import Tracker, Tracks


def score_tracker(
    tracker: Tracker, windows: Windows, params: EvaluateParams, keep: Keep
) -> tuple[TrackingScores, pd.DataFrame]:
    """Returns the summary, and the scores of each object in each window, in per cent."""
    objects: list[dict[str, Any]] = []
    agreements, masked_frames, done = [], 0, 0
    has_pair = False  # FG-ARI is about telling objects apart, and says nothing of a single one
    with progress("Evaluating", len(windows)) as bar:
        for clips in windows.batches(params.batch_size, params.workers):
            for clip, prediction in zip(
                clips, tracker.track_batch([c.given for c in clips]), strict=True
            ):
                keep(done, prediction)
                objects += score_objects(clip, prediction, tracker.conditional)
                if clip.masks is not None and (scored := clip.masked[1:]).any():
                    masked_frames += int(scored.sum())
                    true, predicted = clip.masks[1:][scored], prediction.masks[1:][scored]
                    agreements.append(100 * metrics.foreground_ari(true, predicted))
                    has_pair = has_pair or len(np.unique(true[true > 0])) > 1
                bar.update(done := done + 1)
    table = pd.DataFrame(objects, columns=OBJECT_COLUMNS).astype(dict.fromkeys(METRICS, float))
    ari = pd.Series(agreements, dtype=float)
    by_video = table.groupby("video")[list(METRICS)]
    summary = TrackingScores(
        windows=len(windows),
        frames_outside_windows=windows.dataset.manifest.total("frames")
        - len(windows) * windows.length,
        masked_frames=masked_frames,
        windows_without_foreground=int(ari.isna().sum()),
        overall=_means(table) | {"fg_ari": _number(ari.mean()) if has_pair else None},
        by_class={str(name): _means(group) for name, group in table.groupby("class")},
        sums_by_video={m: by_video.sum()[m].round(3).tolist() for m in METRICS},
        counts_by_video={m: by_video.count()[m].tolist() for m in METRICS},
    )
    return summary, table


def score_objects(clip: Window, prediction: Tracks, conditional: bool) -> Iterator[dict[str, Any]]:
    """Frame 0 is given to the tracker, so it is not scored, and nor is an unlabelled frame."""
    later = np.arange(len(clip.boxes)) > 0
    labelled = later if clip.labelled is None else later & clip.labelled
    masks, truth, has_return = (
        prediction.masks[labelled],
        clip.boxes[labelled],
        clip.depth[labelled] > 0,
    )
    if conditional:
        predicted = None if prediction.boxes is None else prediction.boxes[labelled]
        scores = metrics.box_scores(masks, predicted, truth, has_return)._asdict()
        # Where the truth is unknown, no mask is right or wrong.
        drawn = prediction.masks if clip.ignored is None else prediction.masks * ~clip.ignored
        objects, masked = truth.shape[1], later & clip.masked
        if clip.masks is not None and clip.masks_follow_tracks:
            scores["miou"] = metrics.mask_iou(clip.masks[1:], drawn[1:], objects).mean(axis=1)
        if clip.object_masks is not None and masked.any():
            true = clip.object_masks[masked]
            scores["mask_iou"] = metrics.track_mask_iou(true, drawn[masked], objects)
    else:
        scores = {"com": metrics.matched_com(masks, truth, has_return)}
    present = boxes.is_present(clip.boxes)
    for number, (track, category) in enumerate(zip(clip.track_ids, clip.classes, strict=True)):
        # An object absent from frame 0 has no slot of its own to be judged by.
        if present[0, number] and present[1:, number].any():
            where = {"video": clip.video, "start": clip.start, "track": track, "class": category}
            yield where | {name: 100 * values[number] for name, values in scores.items()}


def _means(table: pd.DataFrame) -> dict[str, float | None]:
    return {"objects": len(table)} | {name: _number(table[name].mean()) for name in METRICS}


def _number(value: float) -> float | None:
    return None if np.isnan(value) else round(float(value), 4)
