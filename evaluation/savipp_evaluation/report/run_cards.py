"""What the page tells of a run, when a cell is opened."""

import shlex
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from savipp_core.dataset import Dataset
from savipp_evaluation.report import glossary
from savipp_evaluation.report.run_files import RunFiles
from savipp_evaluation.tables.study import Run


class RunCard(NamedTuple):
    name: str
    description: str
    facts: dict[str, str]
    digests: dict[str, str]
    settings: dict[str, Any]


def run_card(run: Run, files: RunFiles, dataset: Dataset, stages: Mapping[str, Any]) -> RunCard:
    """`stages` has each one's provenance, by its file's name."""
    scores, learning, training = run.scores, run.scores.learning, files.training(run)
    trained = stages.get(f"runs/{(training.folder if training else run.folder).name}/train")
    scored = stages.get(f"runs/{run.folder.name}/evaluate")
    facts = {"Scores": _scores(run)}
    if learning:
        facts["Training"] = (
            f"{glossary.counted(learning.steps, 'step')}, seed {scores.variant.seed}"
        )
    if training:
        data = training.record.data
        facts["Trained on"] = _videos(data.videos, data.origin)
    source = f"{scores.variant.data}, of " * bool(scores.variant.data)
    source += glossary.origin(scores.origin)
    if scores.data_digest == dataset.manifest.digest:
        split = Path(dataset.folder).resolve().name
        source = f"{split}, {_videos(dataset.names, dataset.manifest.origin)}"
    facts |= {"Scored on": source, "Amount scored": glossary.extent(scores)}
    for verb, stage in (("Trained", trained), ("Scored", scored)):
        if stage:
            facts[f"{verb} at commit"] = ", on ".join(
                filter(None, [stage.revision, machine(stage)])
            )
    if run.imported and scored:
        facts |= {"Scored by": shlex.join(scored.command), "Packages": packages(scored)}
    facts["File"] = f"{'imported' if run.imported else 'runs'}/{run.folder.name}/scores.json"
    digests = {"Scored data": scores.data_digest}
    if learning:
        digests |= {"Training data": learning.training_digest, "Weights": learning.weights_sha256}
    protocol = scores.protocol.model_dump(exclude_none=True) if scores.protocol else {}
    evaluation = (scored and scored.settings) or {f"protocol.{k}": v for k, v in protocol.items()}
    settings = (learning.settings if learning else {}) | evaluation
    facts = {name: value for name, value in facts.items() if value}
    return RunCard(run.folder.name, glossary.describe(run, files.params), facts, digests, settings)


def machine(stage: Any) -> str:
    if (hardware := stage.hardware) is None:
        return ""
    chips = ", ".join(dict.fromkeys(hardware.accelerators)) or hardware.cpu
    return f"{chips}, {glossary.counted(hardware.cores, 'core')}"


def packages(stage: Any) -> str:
    return ", ".join(map(" ".join, stage.packages.items()))


def _videos(names: Sequence[str], origin: str) -> str:
    first = textwrap.shorten(", ".join(names), 70, placeholder=" …")
    return f"{glossary.counted(len(names), 'video')} of {glossary.origin(origin)} ({first})"


def _scores(run: Run) -> str:
    known = {k: v for k, v in run.scores.headline.items() if v is not None and k != "objects"}
    return " · ".join(f"{glossary.column(k).heading} {v:.2f}" for k, v in known.items())
