"""One training job: what identifies it, and what its folders already hold. It needs no JAX."""

import dataclasses
import os
from functools import cached_property
from pathlib import Path
from typing import Any

from savipp_core import outputs, storage
from savipp_core.code_identity import Code, Sources
from savipp_core.dataset import Dataset
from savipp_core.errors import SavippError
from savipp_core.hashing import file_digest, json_digest
from savipp_core.progress import say
from savipp_model.nn.config import ModelConfig
from savipp_model.nn.forecaster.config import ForecasterConfig
from savipp_model.nn.presets import PRESETS
from savipp_model.runs import folder as run
from savipp_model.runs.settings import Settings

TRAINING = "savipp_model.training.train.train"
_CURVES_OWNER = ".run"  # a file that names the run whose curves these are


def code_for(entry: str, model: ModelConfig | None, *chosen: str) -> Code:
    """The code that `entry` uses for this kind of model, and for no other."""
    used = _buildable(model) if model else set()
    every = {kind for preset in PRESETS.values() for kind in _buildable(preset.model)}
    without = tuple(sorted(every - used))
    if model is None:
        without += tuple(f"savipp_model.runs.trained.{n}" for n in ("TrainedModel", "load_model"))
    return Code((entry, *sorted(used)), (type(model).__name__, *chosen), without)


def _buildable(config: Any) -> set[str]:
    """The full names of the config of a model, and of its encoder if that builds itself."""
    parts = [config, *vars(config).values()]
    return {
        f"{type(part).__module__}.{type(part).__name__}" for part in parts if hasattr(part, "build")
    }


class TrainingJob:
    def __init__(
        self,
        settings: Settings,
        dataset: Dataset,
        out: Path,
        *,
        curves: Path | None = None,
        start_from: Path | None = None,
        replace: bool = False,
    ) -> None:
        if isinstance(settings.model, ForecasterConfig):
            classes = max(len(dataset.manifest.parameters.map_classes), 1)
            settings = settings._replace(model=dataclasses.replace(settings.model, classes=classes))
        if start_from and start_from.resolve() == out.resolve():
            raise SavippError(f"Fine-tuning would replace {start_from}. Choose another --out.")
        self.settings, self.dataset, self.out = settings, dataset, out
        self.curves, self.start_from, self.replace = curves or out / "curves", start_from, replace

    @cached_property
    def record(self) -> run.RunRecord:
        """The run's record, but for what only training can tell."""
        settings, manifest = self.settings, self.dataset.manifest
        model = dataclasses.asdict(settings.model)
        parent = run.read_record(self.start_from) if self.start_from else None
        started_from = parent.weights_sha256 if parent else None
        code = json_digest(Sources().digests(code_for(TRAINING, settings.model)))
        seen = dict(parent.data.seen) if parent else {}
        for name, marks in manifest.marks.items():
            seen[name] = (*seen.get(name, ()), *marks)
        identity = [model, settings.train.model_dump(), manifest.digest, started_from, code]
        return run.RunRecord(
            name=settings.name,
            row=settings.row,
            preset=settings.preset,
            model=model,
            train=settings.train,
            data=run.TrainingData(
                digest=manifest.digest,
                origin=manifest.origin,
                parameters=manifest.parameters,
                size=self.dataset.size,
                videos=tuple(seen),
                marks=seen,
            ),
            started_from=started_from,
            code=code,
            fingerprint=json_digest(identity),
            first_loss=None,
            last_loss=None,
        )

    def reuse(self) -> bool:
        """Whether the folder already holds this very run, finished. It takes this job's names."""
        found = self._finished()
        if found is None or found.fingerprint != self.record.fingerprint:
            return False
        if file_digest(self.out / run.WEIGHTS) != found.weights_sha256:
            return False
        checkpoints = run.checkpoint_folder(self.out, found.fingerprint)
        if checkpoints.exists() and not (self.curves / _CURVES_OWNER).exists():
            return False  # the last checkpoint can give the curves again
        self.claim_outputs()
        names = {"name": self.record.name, "row": self.record.row}
        if (renamed := found.model_copy(update=names)) != found:
            outputs.write_files({self.out / run.RECORD: renamed.text()})
        return True

    def check_outputs(self) -> None:
        if self.replace:
            return
        if self._finished() is None:
            # A kill between the run's two files leaves its weights alone, beside its checkpoints.
            resuming = run.checkpoint_folder(self.out, self.record.fingerprint).exists()
            files = [self.out / run.RECORD, self.out / run.WEIGHTS]
            outputs.check_replaceable(files, lambda _: resuming)
        owner = self.curves / _CURVES_OWNER
        if owner.is_file():
            is_free = owner.read_bytes() == self._stamp
        else:  # DVCLive clears its folder of plots/, metrics.json, dvc.yaml and more
            holds_run = self._finished() is not None or (self.out / run.CHECKPOINTS).is_dir()
            beside_run = holds_run and self.curves == self.out / "curves"
            is_free = beside_run or not any(self.curves.glob("[!.]*"))
        if not is_free:
            raise outputs.refusal(self.curves, "other files than this run's curves")

    def claim_outputs(self) -> None:
        self.check_outputs()
        found = self._finished()
        if found and found.fingerprint != self.record.fingerprint and not self.replace:
            self._keep(found)
        outputs.write_files({self.curves / _CURVES_OWNER: self._stamp})

    @property
    def _stamp(self) -> bytes:
        return os.fsencode(os.path.relpath(self.out, self.curves))

    def _keep(self, found: run.RunRecord) -> None:
        """Another job's finished run gets a folder of its own before this one takes its place."""
        folder = self.out / run.EARLIER / found.fingerprint[:16]
        curves = [path for path in self.curves.rglob("*") if path.is_file()]
        copies = {folder / "curves" / path.relative_to(self.curves): path for path in curves}
        copies |= {folder / name: self.out / name for name in (run.WEIGHTS, run.RECORD)}
        if not (folder / run.RECORD).exists():  # or else the curves may be this run's by now
            for copy, original in copies.items():
                storage.copy(str(original), str(copy))
        say(f"{self.out} holds a run of other settings, data or code. It is kept in {folder}.")

    def _finished(self) -> run.RunRecord | None:
        try:
            return run.read_record(self.out)
        except SavippError:
            return None
