"""The record that an evaluation leaves, and that tables, reports and audits read."""

from pathlib import Path
from typing import Any

from pydantic import Field

from savipp_core.params import Record, parse_versioned

FORMAT_VERSION = 3
SCORES, OBJECTS, PREDICTIONS = "scores.json", "objects.csv", "predictions.npz"
METRICS = ("com", "box_miou", "box_recall", "miou", "mask_iou")  # those that each object has
VIDEO_METRICS = ("hota", "det_a", "ass_a", "smotsa", "id_switches", "j_and_f")
PAPER_MODELS = ("savipp", "savipp_mini")  # a study with such a row gets a table of claims
OBJECT_COLUMNS = ["video", "start", "track", "class", *METRICS]


class Variant(Record, frozen=True):
    """Which run of a study this is."""

    row: str
    data: str = ""
    noise_cm: float = 0
    points_percent: float = 100
    class_order: str = "original"
    seed: int = 0
    protocol: str = "windows"

    def trained_with(self, train: Record) -> "Variant":
        return self.model_copy(update=train.model_dump(include=set(Variant.model_fields)))


def size_and_rate(size: tuple[int, int], fps: float) -> str:
    return f"{size[0]}x{size[1]} and {fps:g} fps"


class Protocol(Record, frozen=True):
    """How a dataset was put to a model. Only scores of one protocol can be compared."""

    size: tuple[int, int]
    fps: float
    frames: int | None = None  # trackers: in a window
    objects: int | None = None  # trackers: in a window, at most
    context: int | None = None  # forecasters: the maps seen
    horizons: tuple[int, ...] | None = None
    whole: str | None = None  # trackers, on whole videos: "videos" or "backwards"

    def describe(self) -> str:
        where = f"at {size_and_rate(self.size, self.fps)}"
        if self.whole:
            return f"whole videos {where}"
        if self.context:
            return f"{self.context} past maps {where}"
        return f"windows of {self.frames} frames with up to {self.objects} objects, {where}"


class TrackingScores(Record, frozen=True):
    """In per cent."""

    windows: int
    frames_outside_windows: int
    masked_frames: int
    tracks: int | None = None  # in the dataset; from format 3
    tracks_scored: int | None = None  # in at least one window
    windows_without_foreground: int  # left out of FG-ARI
    overall: dict[str, float | None]
    by_class: dict[str, dict[str, float | None]]
    # By metric, over the videos in order of name: what a jackknife over segments needs.
    sums_by_video: dict[str, list[float]]
    counts_by_video: dict[str, list[int]]


class VideoScores(Record, frozen=True):
    """Those of whole videos, in per cent but for the counts."""

    videos: int
    frames: int
    on_masks: bool  # or else on boxes
    overall: dict[str, float | None]
    by_class: dict[str, dict[str, float | None]]


class ForecastScores(Record, frozen=True):
    classes: tuple[str, ...]
    truth: str | None
    miou: dict[int, float]  # by horizon, in per cent
    confusion: dict[int, list[list[int]]]  # true by predicted, with a last column for "no class"


class Learning(Record, frozen=True):
    weights_sha256: str
    training_digest: str
    steps: int
    first_loss: float | None
    last_loss: float | None
    untrained: dict[str, float | None] | None
    checkpoint_step: int | None = None  # if the run was unfinished
    trained_at: str | None = None  # its size and rate, if they are not the protocol's
    settings: dict[str, Any] = Field(default_factory=dict)  # the run's; from format 3


class Scores(Record, frozen=True):
    format_version: int = 1  # which was not written, and has no protocol and no mask IoU
    model: str
    variant: Variant
    origin: str
    source: str
    data_digest: str
    protocol: Protocol | None = None
    seen_in_training: int  # videos; 0 unless that was asked for
    learning: Learning | None  # None for a baseline
    code: dict[str, str] | None = None  # of a user's tracker or model: a digest of each module
    predictions_sha256: str | None = None
    tracking: TrackingScores | None = None
    videos: VideoScores | None = None
    forecast: ForecastScores | None = None

    @property
    def headline(self) -> dict[str, float | None]:
        if self.forecast:
            return {f"miou_at_{horizon}": miou for horizon, miou in self.forecast.miou.items()}
        if self.videos:
            return self.videos.overall
        overall = self.tracking.overall if self.tracking else {}
        return overall | {metric: overall.get(metric) for metric in METRICS}

    def remarks(self) -> list[str]:
        """Returns what a reader must know to compare these scores with others."""
        said = []
        if self.learning and (step := self.learning.checkpoint_step) is not None:
            said.append(f"{self.model} is unfinished, at step {step} of {self.learning.steps}.")
        if self.learning and self.learning.trained_at:
            said.append(f"{self.model} was trained at {self.learning.trained_at}.")
        if self.tracking and (scored := self.tracking.tracks_scored) != self.tracking.tracks:
            said.append(
                f"{scored} of {self.tracking.tracks} tracks are scored. The rest are left out, as "
                "too small or too many in the first frame of each window."
            )
        if self.videos and not self.videos.on_masks:
            said.append("The tracks have no masks of their own, so their boxes are scored.")
        return said

    def is_of_same_job(self, other: "Scores") -> bool:
        def job(scores: Scores) -> tuple:
            weights = scores.learning and scores.learning.weights_sha256
            return weights or scores.variant.row, scores.data_digest

        return job(self) == job(other) and other.protocol in (None, self.protocol)


def read_scores(path: Path) -> Scores:
    return parse_scores(path.read_bytes(), str(path))


def parse_scores(text: bytes, origin: str) -> Scores:
    return parse_versioned(Scores, text, origin, "scores", FORMAT_VERSION)
