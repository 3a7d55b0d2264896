"""HOTA, sMOTSA, ID switches and J&F of one class in one video, as TrackEval defines them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.optimize import linear_sum_assignment

_EPS = np.finfo(float).eps
_THRESHOLDS = np.arange(0.05, 0.99, 0.05)  # of IoU, over which HOTA is averaged
_MATCH = 0.5  # the IoU of a match, for sMOTSA and ID switches

Pair = tuple[int, int]  # a true id and a predicted one


class Overlaps(NamedTuple):
    """How one frame's true objects and predicted ones fit each other."""

    true: Int[np.ndarray, " true"]  # ids
    predicted: Int[np.ndarray, " predicted"]
    iou: Float[np.ndarray, "true predicted"]
    contours: Float[np.ndarray, "true predicted"]  # the F measure of their boundaries

    def without_ignored(self, ignored: Bool[np.ndarray, " predicted"]) -> "Overlaps":
        """Drops the predictions that lie mostly in an ignore region, unless they match."""
        kept = ~ignored
        kept[_matches(self.iou * (self.iou >= _MATCH - _EPS))[1]] = True
        return self.among(np.ones(len(self.true), bool), kept)

    def among(
        self, rows: Bool[np.ndarray, " true"], columns: Bool[np.ndarray, " predicted"]
    ) -> "Overlaps":
        pairs = np.ix_(rows, columns)
        return Overlaps(
            self.true[rows], self.predicted[columns], self.iou[pairs], self.contours[pairs]
        )

    def pairs(self, rows: np.ndarray, columns: np.ndarray) -> list[Pair]:
        return list(zip(self.true[rows].tolist(), self.predicted[columns].tolist(), strict=True))


class TrackCounts(NamedTuple):
    """Sums, so that those of several videos can be added up."""

    objects: int
    true: int  # masks or boxes, over all frames
    predicted: int
    matches: Float[np.ndarray, " thresholds"]
    association: Float[np.ndarray, " thresholds"]
    soft_matches: float  # the IoU of each match, less 1 for each false positive
    switches: int
    j_and_f: float  # over objects

    def scores(self) -> dict[str, float]:
        """Returns them in per cent, but for the two counts."""
        detection = self.matches / np.maximum(self.true + self.predicted - self.matches, 1)
        association = self.association / np.maximum(self.matches, 1)
        return {
            "objects": self.objects,
            "hota": 100 * float(np.sqrt(detection * association).mean()),
            "det_a": 100 * float(detection.mean()),
            "ass_a": 100 * float(association.mean()),
            "smotsa": 100 * (self.soft_matches - self.switches) / max(self.true, 1),
            "id_switches": self.switches,
            "j_and_f": 100 * self.j_and_f / max(self.objects, 1),
        }


def total(counts: Iterable[TrackCounts]) -> TrackCounts:
    return TrackCounts._make(map(sum, zip(*counts, strict=True)))


def count_video(frames: Callable[[], Iterable[Overlaps]], length: int) -> TrackCounts:
    """`frames` is called twice, since HOTA matches a frame by what it knows of the whole video."""
    true, predicted = Counter[int](), Counter[int]()
    alignment: dict[Pair, float] = defaultdict(float)
    agreement: dict[Pair, np.ndarray] = defaultdict(lambda: np.zeros(2))  # in J, and in F
    clear = _Clear()
    for frame in frames():
        true.update(frame.true.tolist())
        predicted.update(frame.predicted.tolist())
        union = frame.iou.sum(axis=0) + frame.iou.sum(axis=1)[:, None] - frame.iou
        share = frame.iou / np.maximum(union, _EPS)
        for (row, column), iou in np.ndenumerate(frame.iou):
            pair = int(frame.true[row]), int(frame.predicted[column])
            alignment[pair] += share[row, column]
            agreement[pair] += 1 + iou, 1 + frame.contours[row, column]
        clear.add(frame)

    def jaccard(pair: Pair, shared: Any) -> Any:
        return shared / (true[pair[0]] + predicted[pair[1]] - shared)

    matches: dict[Pair, np.ndarray] = defaultdict(lambda: np.zeros(len(_THRESHOLDS)))
    for frame in frames():
        weights, (rows, columns) = np.zeros_like(frame.iou), np.nonzero(frame.iou)
        weights[rows, columns] = [jaccard(p, alignment[p]) for p in frame.pairs(rows, columns)]
        rows, columns = _matches(weights * frame.iou)
        for pair, iou in zip(frame.pairs(rows, columns), frame.iou[rows, columns], strict=True):
            matches[pair] += iou >= _THRESHOLDS - _EPS
    none = np.zeros(len(_THRESHOLDS))
    return TrackCounts(
        objects=len(true),
        true=true.total(),
        predicted=predicted.total(),
        matches=sum(matches.values(), none),
        association=sum((shared * jaccard(pair, shared) for pair, shared in matches.items()), none),
        soft_matches=clear.soft_matches,
        switches=clear.switches,
        j_and_f=_j_and_f(true, predicted, agreement, length),
    )


class _Clear:
    """The CLEAR matching, in which a pair of the frame before is kept for as long as it fits."""

    def __init__(self) -> None:
        self.soft_matches, self.switches = 0.0, 0
        self._latest: dict[int, int] = {}  # each true object's last match, however long ago
        self._before: dict[int, int] = {}

    def add(self, frame: Overlaps) -> None:
        self.soft_matches -= len(frame.predicted)
        if not frame.iou.size:
            return
        before = np.array([self._before.get(true, -1) for true in frame.true.tolist()])
        merit = 1000 * (before[:, None] == frame.predicted) + frame.iou
        rows, columns = _matches(merit * (frame.iou >= _MATCH - _EPS))
        self.soft_matches += float(np.sum(1 + frame.iou[rows, columns]))
        self._before = dict(frame.pairs(rows, columns))
        self.switches += sum(self._latest.get(a, b) != b for a, b in self._before.items())
        self._latest |= self._before


def _j_and_f(
    true: Counter[int], predicted: Counter[int], agreement: Mapping[Pair, np.ndarray], length: int
) -> float:
    """Each object is paired with the track of the best J. A frame that has neither counts as 1."""
    names = [*sorted(predicted), *[-1] * (len(true) - len(predicted))]  # -1 is an empty track
    rows, columns = ({name: n for n, name in enumerate(each)} for each in (sorted(true), names))
    frames = np.add.outer([true[name] for name in rows], [predicted[name] for name in names])
    scores = (length - frames)[..., None] * np.ones(2)
    for (first, second), shared in agreement.items():
        scores[rows[first], columns[second]] += shared
    return float(scores[linear_sum_assignment(-scores[..., 0])].sum() / 2 / max(length, 1))


def _matches(merit: Float[np.ndarray, "true predicted"]) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = linear_sum_assignment(-merit)
    fits = merit[rows, columns] > 0
    return rows[fits], columns[fits]
