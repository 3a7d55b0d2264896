"""The runs that a study's tables are made of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from savipp_core.errors import SavippError
from savipp_evaluation.scoring.scores import Scores, Variant


@dataclass(frozen=True)
class Run:
    folder: Path
    scores: Scores  # without the figures for each video, which are most of a large study
    read_whole: Callable[[], Scores]
    swept: Mapping[str, str] = field(default_factory=dict)  # its values, by dotted name
    asked: str = ""  # the protocol that the study's params give it
    revisions: tuple[str, ...] = ()  # the commits that made it
    imported: bool = False  # it was scored outside the study

    @staticmethod
    def brief(scores: Scores) -> Scores:
        if scores.tracking is None:
            return scores
        tracking = scores.tracking.model_copy(update={"sums_by_video": {}, "counts_by_video": {}})
        return scores.model_copy(update={"tracking": tracking})

    @property
    def dataset(self) -> str:
        return self.scores.variant.data or self.scores.origin

    def by_video(self, metric: str) -> tuple[list[float], list[int]]:
        """Returns each video's sum of a metric over its objects, and the number of those."""
        tracking = self.read_whole().tracking
        assert tracking is not None
        return tracking.sums_by_video[metric], tracking.counts_by_video[metric]


@dataclass(frozen=True)
class Study:
    name: str
    title: str
    runs: Sequence[Run]
    # Whether a params file names the runs, and so asks for each one's dataset.
    planned: bool = False


def told_apart(runs: Sequence[Run]) -> list[Run]:
    """Labels runs that were made by hand with the settings that tell namesakes apart.

    Only runs that differ in nothing but their seed then share a line.
    """
    settings = [_settings(run.scores) for run in runs]
    lines: list[tuple] = [
        (r.scores.variant.model_copy(update={"seed": 0}), r.dataset) for r in runs
    ]
    columns: list[str] = []
    for name in dict.fromkeys(name for each in settings for name in each):
        finer = [(*line, each.get(name)) for line, each in zip(lines, settings, strict=True)]
        if len(set(finer)) > len(set(lines)):
            lines, columns = finer, [*columns, name]
    return [
        replace(run, swept={name: each.get(name, "") for name in columns})
        for run, each in zip(runs, settings, strict=True)
    ]


def _settings(scores: Scores) -> dict[str, str]:
    if not (learning := scores.learning):
        return {}
    known = learning.settings or {
        "train.steps": learning.steps,
        "run.data": learning.training_digest,
    }
    known = known | {"checkpoint_step": learning.checkpoint_step}
    return {
        name: "" if value is None else str(value)[: 8 if name.startswith("run.") else None]
        for name, value in known.items()
        if name.removeprefix("train.") not in Variant.model_fields
    }


def check_comparable(study: Study) -> None:
    """Runs on one dataset have the same videos and protocol, unless the study asks for others."""
    first_on: dict[tuple, Run] = {}
    for run in study.runs:
        settings = sorted(run.swept.items())
        of_data = "simulate.", "prepare.", "evaluate.size"
        data = run.dataset, *(each for each in settings if each[0].startswith(of_data))
        first = first_on.setdefault(data, run)
        if first.scores.data_digest != run.scores.data_digest:
            raise SavippError(
                f"{run.folder} was scored on other data than {first.folder}. "
                "To have both in the tables, evaluate each with a --data-name."
            )
        peer = first_on.setdefault(
            (*data, run.asked, bool(run.scores.forecast), run.scores.variant.protocol), run
        )
        if not same_protocol(run.scores, peer.scores):
            raise SavippError(
                f"{peer.folder} was scored on {_protocol_of(peer.scores)}, and {run.folder} on "
                f"{_protocol_of(run.scores)}. Evaluate them with the same settings."
            )


def same_protocol(first: Scores, second: Scores) -> bool:
    if first.protocol and second.protocol:
        return first.protocol == second.protocol
    return _extent(first) == _extent(second)


def _protocol_of(scores: Scores) -> str:
    return scores.protocol.describe() if scores.protocol else _extent(scores)


def _extent(scores: Scores) -> str:
    """Returns what scores of format 1 tell of their protocol."""
    if scores.tracking:
        return (
            f"{scores.tracking.overall['objects']:g} objects in {scores.tracking.windows} windows"
        )
    assert scores.forecast is not None
    pixels = {ahead: sum(map(sum, counts)) for ahead, counts in scores.forecast.confusion.items()}
    return f"these numbers of pixels by horizon: {pixels}"
