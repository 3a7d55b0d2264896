"""Running one stage again in a scratch folder, and comparing what it makes with the record."""

import math
import re
import subprocess
import tempfile
from pathlib import Path

from savipp_core.errors import SavippError, some_of
from savipp_core.manifest import MANIFEST
from savipp_core.params import Record, read_section
from savipp_evaluation.audit.pipeline import Pipeline, Stage, inputs, is_provenance

# On other hardware, rounding differs and training amplifies it. Then only figures are compared.
RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE = 0.1, 0.5
_STANDARD_ERROR = 2  # so that the stage's output does not mix with our answer
_FIGURES = (
    "run.json",
    "scores.json",
    "metrics.json",
    "verify.json",
    "tracking.csv",
    "segmentation.csv",
    "forecast.csv",
)
_DIGEST = re.compile(r'"[0-9a-f]{8,64}"')
_NUMBER = re.compile(r"-?\d+\.\d+(?:e[-+]?\d+)?")
_DETAIL = re.compile(r'"(sums_by_video|counts_by_video|confusion)":\{[^}]*\}')


class Rerun(Record, frozen=True):
    stage: str
    same_hardware: bool
    passed: bool
    identical: tuple[str, ...]
    within_tolerance: tuple[str, ...]
    not_compared: tuple[str, ...]
    different: tuple[str, ...]

    def describe(self) -> str:
        standard = (
            "The hardware is the recorded one, so outputs must match bit for bit."
            if self.same_hardware
            else f"The hardware differs, so figures must match within {RELATIVE_TOLERANCE:.0%} "
            f"or {ABSOLUTE_TOLERANCE}."
        )
        groups = self.model_dump(
            include={"identical", "within_tolerance", "not_compared", "different"}
        )
        lines = [
            f"{name.replace('_', ' ')}: {some_of(files)}" for name, files in groups.items() if files
        ]
        return "\n".join(
            [
                standard,
                *lines,
                f"{self.stage} {'reproduces' if self.passed else 'DOES NOT reproduce'}",
            ]
        )


def rerun_stage(pipeline: Pipeline, name: str) -> Rerun:
    stage = pipeline.stage(name)
    recorded = pipeline.provenance(stage)
    if recorded is None:
        raise SavippError(f"{name} has no record to compare with")
    if " prepare " in stage.cmd and read_section(pipeline.params, "prepare").get("bucket"):
        raise SavippError(f"{name} writes to a bucket, so it cannot be run in a scratch folder")
    with tempfile.TemporaryDirectory(prefix="savipp-rerun-") as folder:
        scratch = Path(folder)
        _link_inputs(pipeline, stage, scratch)
        if subprocess.run(stage.cmd, shell=True, cwd=scratch, stdout=_STANDARD_ERROR).returncode:
            raise SavippError(f"{name} failed when it was run again")
        for out in stage.outs:  # .dvcignore leaves it out of the hash, but only in the workspace
            if (lock := scratch / pipeline.short(out.fs_path) / ".lock").is_file():
                lock.unlink()
        again = pipeline.provenance(stage, scratch)
        # Accelerators do not promise the same bits twice.
        same = (
            again is not None
            and again.hardware == recorded.hardware
            and not recorded.hardware.accelerators
        )
        groups: dict[str, list[str]] = {
            key: [] for key in ("identical", "within_tolerance", "not_compared", "different")
        }
        for out in (out for out in stage.outs if not is_provenance(Path(out.fs_path))):
            original, copy = Path(out.fs_path), scratch / pipeline.short(out.fs_path)
            if copy.exists() and pipeline.hash_now(copy) == out.hash_info.value:
                groups["identical"].append(pipeline.short(original))
            elif same or not copy.exists():
                groups["different"].append(pipeline.short(original))
            else:
                groups[_compare_figures(original, copy)].append(pipeline.short(original))
    passed = not groups["different"] and bool(groups["identical"] or groups["within_tolerance"])
    return Rerun(
        stage=name, same_hardware=same, passed=passed, **{k: tuple(v) for k, v in groups.items()}
    )


def _link_inputs(pipeline: Pipeline, stage: Stage, scratch: Path) -> None:
    """Only the stage's inputs are there, so it can neither resume nor reuse anything."""
    for path in [pipeline.params, *(Path(entry.fs_path) for entry in inputs(stage))]:
        if not path.exists():
            raise SavippError(f"{pipeline.short(path)} is not here. `dvc pull` fetches it.")
        # A manifest stands for the shards beside it.
        target = path.parent if path.name == MANIFEST else path
        if not (link := scratch / pipeline.short(target)).exists():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(target)


def _compare_figures(original: Path, copy: Path) -> str:
    """Whole numbers and words must be equal, and fractions close. Digests are left out."""
    if (original / MANIFEST).is_file():
        original, copy = original / MANIFEST, copy / MANIFEST
    elif original.name not in _FIGURES or not original.is_file():
        return "not_compared"
    old, new = (
        _DIGEST.sub("", _DETAIL.sub("", path.read_text("utf-8"))) for path in (original, copy)
    )
    pairs = zip(*(map(float, _NUMBER.findall(text)) for text in (old, new)), strict=False)
    close = all(
        math.isclose(a, b, rel_tol=RELATIVE_TOLERANCE, abs_tol=ABSOLUTE_TOLERANCE) for a, b in pairs
    )
    return (
        "within_tolerance"
        if close and _NUMBER.sub("", old) == _NUMBER.sub("", new)
        else "different"
    )
