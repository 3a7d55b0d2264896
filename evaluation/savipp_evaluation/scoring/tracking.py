"""Scoring a tracker on every window of a dataset."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from savipp_core import boxes
from savipp_core.progress import progress
from savipp_evaluation.scoring import metrics
from savipp_evaluation.scoring.clips import Window, Windows
from savipp_evaluation.scoring.params import EvaluateParams
from savipp_evaluation.scoring.predictions import Keep
from savipp_evaluation.scoring.scores import METRICS, OBJECT_COLUMNS, TrackingScores
from savipp_evaluation.scoring.threads import in_threads
from savipp_model.interface import Tracker, Tracks


class _ScoredWindow(NamedTuple):
    prediction: Tracks
    objects: list[dict[str, Any]]
    masked_frames: int = 0
    agreement: float | None = None  # FG-ARI, which is NaN with no foreground
    has_pair: bool = False  # FG-ARI is about telling objects apart, and says nothing of one alone


def score_tracker(
    tracker: Tracker, windows: Windows, params: EvaluateParams, keep: Keep
) -> tuple[TrackingScores, pd.DataFrame]:
    """Returns the summary, and the scores of each object in each window, in per cent."""

    def score_batch(start: int) -> list[_ScoredWindow]:
        clips = [windows[n] for n in range(len(windows))[start : start + params.batch_size]]
        pairs = zip(clips, tracker.track_batch([clip.given for clip in clips]), strict=True)
        return [_score_window(*pair, tracker.conditional) for pair in pairs]

    objects: list[dict[str, Any]] = []
    agreements, masked_frames, has_pair = [], 0, False
    starts = range(0, len(windows), params.batch_size)
    batches = in_threads(score_batch, starts, params.workers if tracker.allows_threads else 1)
    with progress("Evaluating", len(windows)) as bar:
        for number, scored in enumerate(itertools.chain.from_iterable(batches)):
            keep(number, scored.prediction)
            objects += scored.objects
            agreements += [scored.agreement] if scored.masked_frames else []
            masked_frames += scored.masked_frames
            has_pair |= scored.has_pair
            bar.update(number + 1)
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


def _score_window(clip: Window, prediction: Tracks, conditional: bool) -> _ScoredWindow:
    kept = Tracks(prediction.masks, prediction.boxes)
    objects = list(score_objects(clip, prediction, conditional))
    if clip.masks is None or not (scored := clip.masked[1:]).any():
        return _ScoredWindow(kept, objects)
    true, predicted = clip.masks[1:][scored], prediction.masks[1:][scored]
    agreement = 100 * metrics.foreground_ari(true, predicted)
    return _ScoredWindow(kept, objects, len(true), agreement, len(np.unique(true[true > 0])) > 1)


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
