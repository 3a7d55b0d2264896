"""Running one stage again in a scratch folder, and comparing what it makes with the record."""

import json
import math
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from savipp_core.errors import SavippError, some_of
from savipp_core.manifest import MANIFEST
from savipp_core.params import Record
from savipp_workflow import frozen
from savipp_workflow.audit.lock import Pipeline
from savipp_workflow.plan.places import RECORDS
from savipp_workflow.plan.stage import Stage
from savipp_workflow.provenance import read_provenance

# On other hardware, rounding differs and training amplifies it. Then only figures are compared.
RELATIVE_TOLERANCE = 0.1
SCORE_TOLERANCE = 0.5  # points of a score in per cent; losses have no such scale
_STANDARD_ERROR = 2  # so that the stage's output does not mix with our answer
_NOT_FIGURES = (
    *("sums_by_video", "counts_by_video", "confusion", "precision", "bytes", "fingerprint"),
    *("sha256", "crc32c", "digest", "data_digest", "training_digest", "weights_sha256", "marks"),
    *("predictions_sha256", "content_hashes"),
    "shard",  # its name holds a digest
)
_SCORES = ("tracking", "videos", "forecast", "untrained")
_OUTCOMES = ("identical", "within_tolerance", "not_compared", "different")


class Rerun(Record, frozen=True):
    stage: str
    same_hardware: bool
    passed: bool
    identical: tuple[str, ...]
    within_tolerance: tuple[str, ...]
    not_compared: tuple[str, ...]
    different: tuple[str, ...]

    def describe(self) -> str:
        lines = ["The hardware is the recorded one, so outputs must match bit for bit."]
        if not self.same_hardware:
            lines = [
                f"The hardware differs, so figures must match within {RELATIVE_TOLERANCE:.0%}, "
                f"or scores within {SCORE_TOLERANCE} points."
            ]
        for outcome in _OUTCOMES:
            if files := getattr(self, outcome):
                lines.append(f"{outcome.replace('_', ' ')}: {some_of(files)}")
        lines.append(f"{self.stage} {'reproduces' if self.passed else 'DOES NOT reproduce'}")
        return "\n".join(lines)


def rerun_stage(pipeline: Pipeline, name: str) -> Rerun:
    stage = pipeline.plan.stage(name)
    recorded, locked = pipeline.plan.provenance(stage), pipeline.locked.get(name)
    if recorded is None or locked is None:
        raise SavippError(f"{name} has no record to compare with")
    if stage.settings.get("prepare.bucket"):
        raise SavippError(f"{name} writes to a bucket, so it cannot be run in a scratch folder")
    outcomes: dict[str, list[str]] = {outcome: [] for outcome in _OUTCOMES}
    with tempfile.TemporaryDirectory(prefix="savipp-rerun-") as folder:
        scratch = Path(folder)
        _link_inputs(pipeline, stage, scratch)
        arguments = shlex.split(stage.fill(" ".join(stage.arguments)))
        command = [sys.executable, "-P", "-m", "savipp", "--provenance", "again.json", *arguments]
        if stage.command == "train":  # or it would find the run finished there
            command.append("--set=runtime.bucket=null")
        environment = frozen.environment(pipeline.plan.workspace.packages())
        if subprocess.run(command, cwd=scratch, env=environment, stdout=_STANDARD_ERROR).returncode:
            raise SavippError(f"{name} failed when it was run again")
        hardware = read_provenance(scratch / "again.json").hardware
        # Accelerators do not promise the same bits twice.
        same = hardware is not None and hardware == recorded.hardware and not hardware.accelerators
        for path in (stage.fill(output.path) for output in stage.outputs):
            copy = scratch / path
            if copy.exists() and pipeline.hash_now(copy) == locked.outputs.get(path):
                outcome = "identical"
            # Records also name the commits of stages that were redone, and curves have validation
            # scores, whose code and settings are no part of a training's identity.
            elif copy.name == RECORDS or _have_same_loss(copy, pipeline.root / path):
                outcome = "not_compared"
            elif same or not copy.exists():
                outcome = "different"
            else:
                outcome = _compare_figures(pipeline, stage, path, copy)
            outcomes[outcome].append(path)
    compared = outcomes["identical"] or outcomes["within_tolerance"]
    passed = bool(compared) and not outcomes["different"]
    files = {outcome: tuple(paths) for outcome, paths in outcomes.items()}
    return Rerun(stage=name, same_hardware=same, passed=passed, **files)


def _have_same_loss(*curves: Path) -> bool:
    files = [folder / "plots/metrics/loss.tsv" for folder in curves]
    return all(map(Path.is_file, files)) and len(set(map(Path.read_bytes, files))) == 1


def _link_inputs(pipeline: Pipeline, stage: Stage, scratch: Path) -> None:
    """Only the stage's inputs are there, so it can neither resume nor reuse anything."""
    plan, paths = pipeline.plan, pipeline.inputs(stage)
    if stage.command in ("tables", "report"):
        paths.append(f"{plan.places.results}/data")
    if stage.command == "report":
        paths.append(f"{plan.places.out}/runs")
    for earlier in stage.redone_with if stage.command == "evaluate" else ():
        paths += [path for path in pipeline.outputs(earlier) if path.startswith(plan.places.out)]
    read = [Path(plan.location(name)) for name in plan.identity(stage).read]
    for file in [*read, *(file for code in stage.user_code for file in code.files().values())]:
        if file.is_relative_to(pipeline.root):
            paths.append(str(file.relative_to(pipeline.root)))
    for path in [plan.places.params_file, *paths]:
        if not (pipeline.root / path).exists():
            raise SavippError(f"{path} is not here: `dvc pull`, or `dvc repro`.")
        if path.startswith(os.pardir):
            raise SavippError(f"A scratch folder cannot reach {path}. Make data.path absolute.")
        if not (link := scratch / path).exists():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(pipeline.root / path)


def _compare_figures(pipeline: Pipeline, stage: Stage, path: str, copy: Path) -> str:
    original = pipeline.root / path
    if (original / MANIFEST).is_file():
        original, copy = original / MANIFEST, copy / MANIFEST
    if stage.command == "tables" and original.is_file():
        return "different"  # no hardware changes a mean of the same scores
    if original.suffix != ".json" or not original.is_file() or stage.command == "check":
        return "not_compared"
    old, new = (json.loads(file.read_bytes()) for file in (original, copy))
    return "within_tolerance" if figures_agree(old, new) else "different"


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
