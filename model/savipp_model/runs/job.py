"""One training job: what identifies it, and what its folders already hold. It needs no JAX."""

import dataclasses
import os
from functools import cached_property

from savipp_core import outputs, storage
from savipp_core.code_identity import Sources
from savipp_core.dataset import Dataset
from savipp_core.errors import SavippError
from savipp_core.hashing import json_digest
from savipp_core.progress import say
from savipp_model.data.targets import missing_targets
from savipp_model.runs import folder as run
from savipp_model.runs.identity import training_code
from savipp_model.runs.presets import check_apart
from savipp_model.runs.settings import Settings

_CURVES_OWNER = ".run"  # a file that names the run whose curves these are


class TrainingJob:
    def __init__(
        self,
        settings: Settings,
        dataset: Dataset,
        out: str,
        *,
        curves: str | None = None,
        start_from: str | None = None,
        replace: bool = False,
    ) -> None:
        check_apart(settings.preset, out)
        if fit := settings.family.fit:
            settings = settings._replace(model=fit(settings.model, dataset))
        if start_from:  # what the model has learned from a target carries over to data without it
            without = {*settings.train.without_targets, *missing_targets(settings.model, dataset)}
            train = settings.train.model_copy(update={"without_targets": tuple(sorted(without))})
            settings = settings._replace(train=train)
        if start_from and _resolved(start_from) == _resolved(out):
            raise SavippError(f"Fine-tuning would replace {start_from}. Choose another --out.")
        self.settings, self.dataset, self.out = settings, dataset, out
        self.curves = curves or storage.join(out, run.CURVES)
        self.start_from, self.replace = start_from, replace

    def in_bucket(self, bucket: str) -> "TrainingJob":
        """Returns the same job, with a folder that outlives the machine."""
        out = storage.place_in(bucket, self.out)
        return TrainingJob(self.settings, self.dataset, out, start_from=self.start_from)

    @cached_property
    def record(self) -> run.RunRecord:
        """Returns the run's record, but for what only training can tell."""
        settings, manifest = self.settings, self.dataset.manifest
        model = dataclasses.asdict(settings.model)
        parent = run.read_record(self.start_from) if self.start_from else None
        started_from = parent.weights_sha256 if parent else None
        own = settings.user_code
        code = json_digest(Sources().digests_with(training_code(settings), [own] if own else []))
        seen = dict(parent.data.seen) if parent else {}
        for name, content_hashes in manifest.content_hashes.items():
            seen[name] = (*seen.get(name, ()), *content_hashes)
        identity = [model, settings.train.model_dump(), manifest.digest, started_from, code]
        identity += own.read_on_import() if own else []
        return run.RunRecord(
            name=settings.name,
            row=settings.row,
            preset=settings.preset,
            family=settings.family.name,
            model=model,
            train=settings.train,
            data=run.TrainingData(
                digest=manifest.digest,
                origin=manifest.origin,
                parameters=manifest.parameters,
                size=self.dataset.size,
                videos=tuple(seen),
                content_hashes=seen,
            ),
            started_from=started_from,
            code=code,
            user_code=own.digests() if own else None,
            fingerprint=json_digest(identity),
            first_loss=None,
            last_loss=None,
        )

    def reuse(self) -> bool:
        """Says whether the folder already holds this very run, finished.

        Its record then becomes this job's, which renames the run and undoes any edit.
        """
        found = self._finished()
        if found is None or found.fingerprint != self.record.fingerprint:
            return False
        try:
            run.read_weights(self.out, found)
        except SavippError:
            return False
        if self._has_checkpoints and not run.has(self.curves, _CURVES_OWNER):
            return False  # the last checkpoint can give the curves again
        self.claim_outputs()
        record = self.record.model_copy(update=found.model_dump(include=set(run.OUTCOMES)))
        if record.text() != found.text():
            storage.write_bytes(storage.join(self.out, run.RECORD), record.text())
        storage.delete(storage.join(self.out, run.UNFINISHED))
        return True

    def adopt(self, other: "TrainingJob") -> None:
        """Copies the run that the other has finished, and its curves. Its pictures stay there."""
        record = run.read_record(other.out)
        weights = run.read_weights(other.out, record)
        self.claim_outputs()
        clear_metrics(self.curves)
        for name in _metric_files(other.curves):
            storage.copy(storage.join(other.curves, name), storage.join(self.curves, name))
        run.write_run(self.out, record, weights)

    def check_outputs(self) -> None:
        if self.replace:
            return
        is_finished = self._finished() is not None
        # A kill between the run's two files leaves its weights alone, beside its checkpoints.
        for name in () if is_finished or self._has_checkpoints else (run.RECORD, run.WEIGHTS):
            if storage.size_of(path := storage.join(self.out, name)):
                raise outputs.refusal(path, "something that this job did not write")
        if run.has(self.curves, _CURVES_OWNER):
            is_free = storage.read_bytes(storage.join(self.curves, _CURVES_OWNER)) == self._stamp
        else:
            holds_run = is_finished or storage.folders_in(storage.join(self.out, run.CHECKPOINTS))
            beside_run = holds_run and self.curves == storage.join(self.out, run.CURVES)
            others = [name for name in storage.names_under(self.curves) if name[0] != "."]
            is_free = bool(beside_run) or not others
        if not is_free:
            raise outputs.refusal(self.curves, "other files than this run's curves")

    def claim_outputs(self) -> None:
        self.check_outputs()
        found = self._finished()
        if found and found.fingerprint != self.record.fingerprint and not self.replace:
            self._keep(found)
        storage.write_bytes(storage.join(self.curves, _CURVES_OWNER), self._stamp)

    @property
    def _has_checkpoints(self) -> bool:
        return bool(storage.folders_in(run.checkpoint_folder(self.out, self.record.fingerprint)))

    @property
    def _stamp(self) -> bytes:
        are_apart = storage.is_remote(self.out) != storage.is_remote(self.curves)
        return os.fsencode(self.out if are_apart else os.path.relpath(self.out, self.curves))

    def _keep(self, found: run.RunRecord) -> None:
        """Another job's finished run gets a folder of its own before this one takes its place."""
        folder = storage.join(self.out, run.EARLIER, found.fingerprint[:16])
        curves = storage.names_under(self.curves)
        copies = {f"{run.CURVES}/{name}": storage.join(self.curves, name) for name in curves}
        copies |= {name: storage.join(self.out, name) for name in (run.WEIGHTS, run.RECORD)}
        if not run.has(folder, run.RECORD):  # or else the curves may be this run's by now
            for name, original in copies.items():
                storage.copy(original, storage.join(folder, name))
        say(f"{self.out} holds a run of other settings, data or code. It is kept in {folder}.")

    def _finished(self) -> run.RunRecord | None:
        try:
            return run.read_record(self.out)
        except SavippError:
            return None


def clear_metrics(curves: str) -> None:
    for name in _metric_files(curves):
        storage.delete(storage.join(curves, name))


def _metric_files(curves: str) -> list[str]:
    names = storage.names_under(curves)
    return [name for name in names if name.startswith(("metrics.json", "plots/metrics/"))]


def _resolved(folder: str) -> str:
    return storage.absolute(folder) if storage.is_remote(folder) else os.path.realpath(folder)
