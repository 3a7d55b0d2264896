"""Scoring a tracker on whole videos, with every object from the first frame that has its box."""

import functools
import gzip
import itertools
import pickle
import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack
from typing import IO, Any

import numpy as np
import pandas as pd
from jaxtyping import Int32

from savipp_core import boxes, shard
from savipp_core.annotations.records import IDS_A_CLASS
from savipp_core.dataset import Dataset, Video
from savipp_core.errors import SavippError
from savipp_core.progress import progress
from savipp_evaluation.scoring import overlaps, predictions, track_metrics
from savipp_evaluation.scoring.params import EvaluateParams
from savipp_evaluation.scoring.scores import OBJECT_COLUMNS, VideoScores
from savipp_evaluation.scoring.threads import in_threads
from savipp_evaluation.scoring.track_metrics import Overlaps, TrackCounts
from savipp_model.interface import Tracker, Tracks
from savipp_model.predict.entrances import GivenFrame, Tracked, follow_entrances


def score_videos(
    tracker: Tracker, dataset: Dataset, params: EvaluateParams, keep: predictions.Keep
) -> tuple[VideoScores, pd.DataFrame]:
    """Returns the summary, and each object's mean IoU with its own track, in per cent."""
    on_masks = all(
        v.index.masks_follow_tracks or any(v.index.mask_ids) for v in dataset if v.track_ids
    )
    counts: dict[str, list[TrackCounts]] = defaultdict(list)
    objects: list[dict[str, Any]] = []
    done, tracked_so_far, has_ended = 0, itertools.count(1), threading.Event()

    def score(video: Video) -> tuple[IO[bytes], dict[str, TrackCounts], list[dict[str, Any]]]:
        """What it keeps of each frame is on the disk, so memory stays the same at any length."""
        masks = tempfile.TemporaryFile()  # noqa: SIM115 (the caller closes it)
        with tempfile.TemporaryFile() as spool, gzip.open(masks, "wb", 1) as packed:
            scorer = _Scorer(video, on_masks, tracker.conditional, spool)
            frames = _given_frames(video, params.protocol == "backwards")
            for tracked in follow_entrances(tracker, frames, video.name):
                if has_ended.is_set():  # by an error in another video, or by the user
                    raise CancelledError
                scorer.add(tracked)
                pickle.dump(tracked.masks.astype(np.min_scalar_type(tracked.masks.max())), packed)
                bar.update(next(tracked_so_far))
            return masks, dict(scorer.counts()), list(scorer.objects())

    with progress("Evaluating", dataset.manifest.total("frames")) as bar, ExitStack() as stack:
        stack.callback(has_ended.set)
        scored = in_threads(score, dataset, params.workers if tracker.allows_threads else 1)
        for video, (masks, own_counts, own_objects) in zip(dataset, scored, strict=True):
            masks.seek(0)
            with masks, gzip.open(masks, "rb") as packed:
                for number in range(len(video)):
                    keep(done + number, Tracks(pickle.load(packed)[None]))
            for name, counted in own_counts.items():
                counts[name].append(counted)
            objects += own_objects
            done += len(video)
    totals = {name: track_metrics.total(counts[name]) for name in sorted(counts)}
    if not (totals := {name: total for name, total in totals.items() if total.objects}):
        raise SavippError(f"{dataset.folder} has no labelled object to score against")

    def scores(total: TrackCounts) -> dict[str, float | None]:
        undefined = () if on_masks else ("smotsa", "j_and_f")
        return {k: None if k in undefined else round(v, 6) for k, v in total.scores().items()}

    summary = VideoScores(
        videos=len(dataset),
        frames=done,
        on_masks=on_masks,
        overall=scores(track_metrics.total(totals.values())),
        by_class={name: scores(total) for name, total in totals.items()},
    )
    return summary, pd.DataFrame(objects, columns=OBJECT_COLUMNS)


def _given_frames(video: Video, backwards: bool) -> Iterator[GivenFrame]:
    index, entered = video.index, set[int]()
    times = range(len(video))[:: -1 if backwards else 1]
    for before, time in itertools.pairwise([times[0], *times]):
        (stored,), labelled = video.read(time, time + 1), _boxes_at(video, time)
        assert stored.image is not None
        entering = {track: box for track, box in labelled.items() if track not in entered}
        entered |= entering.keys()
        periods = max(abs(int(index.ticks[time] - index.ticks[before])), 1)
        depth = functools.partial(shard.stack_depth, [stored], index.camera_size, video.size)
        yield GivenFrame(time, stored, entering, periods, depth)


def _boxes_at(video: Video, time: int) -> dict[int, np.ndarray]:
    """Returns them by track, numbered from 1."""
    tracks, (corners,) = video.boxes_in(time, time + 1)
    return {
        int(t) + 1: box for t, box in zip(tracks, corners, strict=True) if boxes.is_present(box)
    }


def _tracks_of(
    index: shard.VideoIndex, on_masks: bool
) -> tuple[Int32[np.ndarray, " ids"], np.ndarray]:
    """Returns the track of each id in the masks, and each track's class, if it is to be scored.

    A track that never has a mask is not. A mask that never has a box gets a track after the others,
    which no tracker can find. Its class is that of the ids in its thousand, as in MOTS.
    """
    count = len(index.classes)
    ids = np.array(index.mask_ids if on_masks and index.mask_ids else range(1, count + 1), int)
    owners = np.arange(1 << 16, dtype=np.int32) + count
    owners[ids], owners[0] = range(1, count + 1), 0
    classes = np.full(count + len(owners), "", object)
    for track in np.flatnonzero(ids):
        first = count + max(ids[track] // IDS_A_CLASS * IDS_A_CLASS, 1)
        classes[track + 1] = classes[first : first + IDS_A_CLASS] = index.classes[track]
    return owners, classes


class _Scorer:
    """One video's. A prediction has the class of the box that started it."""

    def __init__(self, video: Video, on_masks: bool, conditional: bool, spool: IO[bytes]) -> None:
        self._video, self._on_masks, self._conditional = video, on_masks, conditional
        self._spool, self._length = spool, 0
        self._owners, self._classes = _tracks_of(video.index, on_masks)
        # For each track: its first frame, the number of its frames, and the sum of their IoU.
        self._own_fit: dict[int, list[float]] = {}

    def add(self, tracked: Tracked) -> None:
        time, stored, index = tracked.frame.time, tracked.frame.stored, self._video.index
        if not (index.masked if self._on_masks else index.labelled)[time]:
            return
        (ignored,) = shard.stack_ignored([stored], self._video.size)
        if self._on_masks:
            assert stored.mask is not None
            frame, is_ignored = overlaps.of_masks(self._owners[stored.mask], tracked.masks, ignored)
        else:
            frame, is_ignored = overlaps.of_boxes(
                _boxes_at(self._video, time), tracked.boxes, ignored
            )
        pickle.dump((frame, is_ignored), self._spool)
        self._length += 1
        for row, track in enumerate(frame.true.tolist()):
            if track <= len(index.track_ids):
                fit = self._own_fit.setdefault(track, [time, 0, 0])
                fit[1:] = fit[1] + 1, fit[2] + frame.iou[row, frame.predicted == track].sum()

    def counts(self) -> Iterator[tuple[str, TrackCounts]]:
        for name in set(self._classes) - {""}:
            frames = functools.partial(self._frames, self._classes == name)
            yield name, track_metrics.count_video(frames, self._length)

    def objects(self) -> Iterator[dict[str, Any]]:
        for track, (start, frames, total) in sorted(self._own_fit.items()):
            where = {"video": self._video.name, "start": start, "class": self._classes[track]}
            fit = {"mask_iou" if self._on_masks else "box_miou": 100 * total / frames}
            yield (
                where
                | {"track": self._video.track_ids[track - 1]}
                | (fit if self._conditional else {})
            )

    def _frames(self, is_of_class: np.ndarray) -> Iterator[Overlaps]:
        """The slots of a model that takes no boxes have no class, and count for each."""
        self._spool.seek(0)
        for _ in range(self._length):
            frame, is_ignored = pickle.load(self._spool)
            rows = is_of_class[frame.true]
            columns = is_of_class[frame.predicted] if self._conditional else frame.predicted > 0
            yield frame.among(rows, columns).without_ignored(is_ignored[columns])
