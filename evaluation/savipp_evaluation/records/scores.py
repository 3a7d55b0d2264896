"""The record that an evaluation leaves, and that tables, reports and audits read."""

from pathlib import Path

from savipp_core.params import Record, parse_json

SCORES, OBJECTS = "scores.json", "objects.csv"
METRICS = ("com", "box_miou", "box_recall", "miou")  # those that each object has
OBJECT_COLUMNS = ["video", "start", "track", "class", *METRICS]


class Variant(Record, frozen=True):
    """Which run of a study this is."""

    row: str
    data: str = ""
    noise_cm: float = 0
    points_percent: float = 100
    class_order: str = "original"
    seed: int = 0


class TrackingScores(Record, frozen=True):
    """In per cent."""

    windows: int
    frames_outside_windows: int
    masked_frames: int
    windows_without_foreground: int  # left out of FG-ARI
    overall: dict[str, float | None]
    by_class: dict[str, dict[str, float | None]]
    # By metric, over the videos in order of name: what a bootstrap over segments needs.
    sums_by_video: dict[str, list[float]]
    counts_by_video: dict[str, list[int]]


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


class Scores(Record, frozen=True):
    model: str
    variant: Variant
    origin: str
    source: str
    data_digest: str
    seen_in_training: int  # videos; 0 unless that was asked for
    learning: Learning | None  # None for a baseline
    tracking: TrackingScores | None = None
    forecast: ForecastScores | None = None

    @property
    def headline(self) -> dict[str, float | None]:
        if self.forecast:
            return {f"miou_at_{horizon}": miou for horizon, miou in self.forecast.miou.items()}
        return dict(self.tracking.overall) if self.tracking else {}


def read_scores(path: Path) -> Scores:
    return parse_json(Scores, path.read_bytes(), str(path))
