"""Running one stage again in a scratch folder, and comparing what it makes with the record."""

import json
import math
import tempfile
from pathlib import Path
from typing import Any

from savipp_core.errors import SavippError, some_of
from savipp_core.manifest import MANIFEST
from savipp_core.params import Record
from savipp_evaluation.tables.causes import RECORDS
from savipp_workflow.audit.lock import Pipeline
from savipp_workflow.audit.scratch import Scratch
from savipp_workflow.plan.stage import Stage
from savipp_workflow.provenance import Provenance

# On other hardware, rounding differs and training amplifies it. Then only figures are compared.
RELATIVE_TOLERANCE = 0.1
SCORE_TOLERANCE = 0.5  # points of a score in per cent; losses have no such scale
_NOT_FIGURES = (
    *("sums_by_video", "counts_by_video", "confusion", "precision", "bytes", "fingerprint"),
    *("sha256", "crc32c", "digest", "data_digest", "training_digest", "weights_sha256", "marks"),
    *("predictions_sha256", "content_hashes", "content_digest"),
    "shard",  # its name holds a digest
)
_SCORES = ("tracking", "videos", "forecast", "untrained")
_OUTCOMES = ("identical", "within_tolerance", "not_compared", "different")


class Rerun(Record, frozen=True):
    stage: str
    same_hardware: bool
    same_libraries: bool
    passed: bool
    identical: tuple[str, ...]
    within_tolerance: tuple[str, ...]
    not_compared: tuple[str, ...]
    different: tuple[str, ...]

    def describe(self) -> str:
        lines = ["Hardware and libraries are as recorded, so outputs must match bit for bit."]
        if not (self.same_hardware and self.same_libraries):
            lines = [
                f"The {'libraries differ' if self.same_hardware else 'hardware differs'}, so "
                f"figures must match within {RELATIVE_TOLERANCE:.0%}, or scores within "
                f"{SCORE_TOLERANCE} points."
            ]
        for outcome in _OUTCOMES:
            if files := getattr(self, outcome):
                lines.append(f"{outcome.replace('_', ' ')}: {some_of(files)}")
        failure = "DOES NOT reproduce" if self.different else "has no figures here to compare"
        return "\n".join([*lines, f"{self.stage} {'reproduces' if self.passed else failure}"])


def rerun_stage(pipeline: Pipeline, name: str) -> Rerun:
    """Datasets that it needs and that are not here are made first, and must reproduce too."""
    with tempfile.TemporaryDirectory(prefix="savipp-rerun-") as folder:
        scratch = Scratch(pipeline, Path(folder))
        for stage in scratch.stages_for(pipeline.plan.stage(name)):
            if (result := _rerun(scratch, stage)).different:
                break
    return result


def _rerun(scratch: Scratch, stage: Stage) -> Rerun:
    pipeline = scratch.pipeline
    recorded, locked = pipeline.plan.provenance(stage), pipeline.locked.get(stage.name)
    if recorded is None or locked is None:
        raise SavippError(f"{stage.name} has no record to compare with")
    again = scratch.run(stage)
    hardware, libraries = _are_the_same(recorded, again)
    outcomes: dict[str, list[str]] = {outcome: [] for outcome in _OUTCOMES}
    for path in (stage.fill(output.path) for output in stage.outputs):
        copy = scratch.folder / path
        is_identical = copy.exists() and pipeline.hash_now(copy) == locked.outputs.get(path)
        # A dataset's folder also has receipts, which are named by the versions of libraries.
        if is_identical or (recorded.dataset and again.dataset == recorded.dataset):
            outcome = "identical"
        elif recorded.dataset and again.dataset["inputs"] != recorded.dataset["inputs"]:
            outcome, path = "different", f"the source files of {path}"
        # Records also name the commits of stages that were redone, and curves have validation
        # scores, whose code and settings are no part of a training's identity.
        elif copy.name == RECORDS or _have_same_loss(copy, pipeline.root / path):
            outcome = "not_compared"
        elif (hardware and libraries) or not copy.exists():
            outcome = "different"
        else:
            outcome = _compare_figures(pipeline, stage, path, copy)
        outcomes[outcome].append(path)
    compared = outcomes["identical"] or outcomes["within_tolerance"]
    return Rerun(
        stage=stage.name,
        same_hardware=hardware,
        same_libraries=libraries,
        passed=bool(compared) and not outcomes["different"],
        **{outcome: tuple(paths) for outcome, paths in outcomes.items()},
    )


def _are_the_same(recorded: Provenance, again: Provenance) -> tuple[bool, bool]:
    """Says whether the hardware is, and whether the libraries are."""
    hardware = again.hardware
    return (
        # Accelerators do not promise the same bits twice.
        hardware is not None and hardware == recorded.hardware and not hardware.accelerators,
        all(again.packages.get(name, was) == was for name, was in recorded.packages.items()),
    )


def _have_same_loss(*curves: Path) -> bool:
    files = [folder / "plots/metrics/loss.tsv" for folder in curves]
    return all(map(Path.is_file, files)) and len(set(map(Path.read_bytes, files))) == 1


def _compare_figures(pipeline: Pipeline, stage: Stage, path: str, copy: Path) -> str:
    if (copy / MANIFEST).is_file():
        path, copy = f"{path}/{MANIFEST}", copy / MANIFEST
    if stage.command == "tables" and copy.is_file():
        return "different"  # no hardware changes a mean of the same scores
    original = pipeline.read(path) if copy.suffix == ".json" and stage.command != "check" else None
    if original is None:
        return "not_compared"
    agree = figures_agree(json.loads(original), json.loads(copy.read_bytes()))
    return "within_tolerance" if agree else "different"


def figures_agree(old: Any, new: Any, slack: float = 0) -> bool:
    """Whole numbers and words must be equal, and fractions close."""
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
        return all(
            old[key] == new[key]
            if key == "objects"
            else figures_agree(old[key], new[key], SCORE_TOLERANCE if key in _SCORES else slack)
            for key in old.keys() - set(_NOT_FIGURES)
        )
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return all(figures_agree(a, b, slack) for a, b in zip(old, new, strict=True))
    if isinstance(old, float) and isinstance(new, float):
        return math.isclose(old, new, rel_tol=RELATIVE_TOLERANCE, abs_tol=slack)
    return bool(old == new)
