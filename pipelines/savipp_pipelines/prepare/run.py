"""The launcher: list the work, have Beam do it, and write the manifest last."""

import dataclasses
import importlib.metadata
import os
import shutil
import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from savipp_core import storage
from savipp_core.bucket_lock import one_writer
from savipp_core.code_identity import Code, Sources
from savipp_core.errors import SavippError, some_of
from savipp_core.hashing import json_digest
from savipp_core.manifest import DATA_PATH, Manifest, SkippedInput, VideoEntry, write_manifest
from savipp_core.outputs import add_to_gitignore
from savipp_core.params import parse_json
from savipp_core.points import DEPTH_DEFINITION, DEPTH_MAP_DEFINITION
from savipp_core.progress import progress
from savipp_pipelines.prepare import dataflow, pipeline, replacement
from savipp_pipelines.prepare.options import SOURCE_SETTINGS, PrepareParams
from savipp_pipelines.prepare.processes import process_all
from savipp_pipelines.prepare.source import Unit
from savipp_pipelines.prepare.sources import source_named
from savipp_pipelines.prepare.sources.own import OwnSource
from savipp_pipelines.prepare.worker import Outcome, PrepareJob, requests_in

_WORKER = "savipp_pipelines.prepare.worker.process"
_LIBRARIES = (
    *("array-record", "av", "numpy", "opencv-python-headless"),
    *("pillow", "safetensors", "simplejpeg"),
)


class Prepared(NamedTuple):
    manifest: Manifest
    reused: int  # videos whose shards an earlier run had finished


def prepare(
    source: str,
    inputs: Sequence[str],
    out: str,
    params: PrepareParams,
    beam_settings: Mapping[str, Any] | None = None,
    replace: bool = False,
    data_path: str | None = None,
) -> Prepared | None:
    """Converts `inputs` into the dataset `out`. A dry run writes nothing, and gives None.

    If the inputs lie under a study's `data_path`, the dataset is the same wherever that is.
    """
    job, units = plan(source, inputs, out, params)
    job = dataclasses.replace(job, data_path=data_path and storage.absolute(data_path))
    folders = list(dict.fromkeys([job.out, storage.absolute(out)]))
    with ExitStack() as stack:
        settings, processes = pipeline.with_runner_defaults(beam_settings or {}, units)
        if on_dataflow := dataflow.is_dataflow(settings):
            staging = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            settings = dataflow.with_our_code(settings, [job.out, *inputs], staging, source)
        is_dry = settings.get("dry_run") or settings.get("template_location")
        if not is_dry:
            job = dataclasses.replace(job, earlier_requests=requests_in(job.out))
        graph = pipeline.build(units, job, settings)
        if is_dry:
            if on_dataflow:  # every other runner ignores these flags, and would really run
                graph.run()
            return None

        still_ours = [stack.enter_context(one_writer(folder)) for folder in folders]
        found = {folder: replacement.finished_dataset(folder) for folder in folders}
        protected = {folder: old for folder, old in found.items() if old and not replace}
        for folder, old in protected.items():
            replacement.check_same_job(folder, old, job, units)
        # Whether or not there is a repository yet, and before the first frame is written.
        for folder in () if storage.is_remote(job.out) else (f"{job.out}/shards", job.work):
            add_to_gitignore(Path(folder))
        with _work_folder(job), _watching(job, len(units)):
            if processes > 1:
                process_all(units, job, processes)
            else:
                graph.run().wait_until_finish()
            with ThreadPoolExecutor(16) as threads:
                outcomes = list(threads.map(lambda n: _outcome(job, n), range(len(units))))
        manifest = _assemble(job, units, outcomes, params.skip_bad)
        for folder, old in protected.items():
            replacement.check_nothing_lost(folder, old, manifest)
        for check in still_ours:
            check()
        for folder in folders:
            location = None if folder == job.out else job.out
            write_manifest(folder, manifest.model_copy(update={"location": location}))
        names = {video.name for video in manifest.videos}
        outcomes = [o for o in outcomes if any(video.name in names for video in o.videos)]
        replacement.remove_stale_shards(job, {o.receipt or "" for o in outcomes}, manifest)
    return Prepared(manifest, sum(len(o.videos) for o in outcomes if o.reused))


def plan(
    source: str, inputs: Sequence[str], out: str, params: PrepareParams
) -> tuple[PrepareJob, list[Unit]]:
    reader = source_named(source, Path.cwd())
    if not inputs:
        raise SavippError("No input was given")
    for name in SOURCE_SETTINGS:
        if getattr(params, name) and name not in reader.SETTINGS:
            raise SavippError(f"`prepare {source}` takes no setting '{name}'")
    if params.bucket and (storage.is_remote(out) or not storage.is_remote(params.bucket)):
        raise SavippError("bucket must be a gs:// prefix, and --out then a local folder")
    parameters, units = reader.find([storage.absolute(given) for given in inputs], params)
    if not units:
        raise SavippError(f"{some_of(inputs)}: nothing to convert")
    _refuse_twins([(unit.label, unit.label) for unit in units])
    shards = storage.place_in(params.bucket, out) if params.bucket else out
    versions = [importlib.metadata.version(library) for library in _LIBRARIES]
    own = [reader.code] if isinstance(reader, OwnSource) else []
    read = [each.read_on_import() for each in own]
    code = json_digest([Sources().digests_with(Code((_WORKER,), (source,)), own), versions, read])
    # Inputs given by relative paths move with the checkout, so the manifest names no machine.
    relocatable = not any(storage.is_remote(p) for p in (shards, *inputs)) and not any(
        map(os.path.isabs, inputs)
    )
    return PrepareJob(
        storage.absolute(shards), (source, Path.cwd()), parameters, code, relocatable
    ), units


@contextmanager
def _work_folder(job: PrepareJob) -> Iterator[None]:
    def clear() -> None:
        if storage.is_remote(job.work):
            with ThreadPoolExecutor(16) as threads:
                list(threads.map(storage.delete, storage.files_in(job.work)))
        else:
            shutil.rmtree(job.work, ignore_errors=True)

    clear()  # of what a killed run left
    if not storage.is_remote(job.work):
        os.makedirs(job.work, exist_ok=True)
    try:
        yield
    finally:
        clear()


@contextmanager
def _watching(job: PrepareJob, total: int) -> Iterator[None]:
    """Shows progress by counting the workers' reports, which works on any runner."""
    finished = threading.Event()

    def watch() -> None:
        with progress("Preparing", total) as bar:
            while not finished.wait(10 if storage.is_remote(job.work) else 0.5):
                bar.update(sum(path.endswith(".json") for path in storage.files_in(job.work)))
            bar.update(total)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()


def _outcome(job: PrepareJob, number: int) -> Outcome:
    path = job.outcome_path(number)
    if storage.size_of(path) is None:
        raise SavippError(
            "A worker stopped before its work was done, perhaps for lack of memory. "
            "Run prepare again, with fewer workers if so; the finished shards will be reused."
        )
    return parse_json(Outcome, storage.read_bytes(path), path)


def _assemble(
    job: PrepareJob, units: Sequence[Unit], outcomes: Sequence[Outcome], skip_bad: bool
) -> Manifest:
    results = list(zip(units, outcomes, strict=True))
    bad = [(unit.label, outcome.problem) for unit, outcome in results if outcome.problem]
    videos = sorted((v for outcome in outcomes for v in outcome.videos), key=lambda v: v.name)
    if (bad and not skip_bad) or not videos:
        listing = "".join(f"\n  {label}: {problem}" for label, problem in bad)
        advice = "The others are converted and will be reused. Replace these, or pass --skip-bad."
        raise SavippError(
            f"{len(bad)} of {len(units)} inputs cannot be read:{listing}\n"
            + (advice if videos else "There is no usable segment, so no dataset was made.")
        )
    _refuse_twins([(v.name, unit.label) for unit, outcome in results for v in outcome.videos])
    if len(sizes := sorted({video.size for video in videos})) > 1:
        raise SavippError(
            f"The sequences differ in size ({some_of(map(str, sizes))}). Pass --size."
        )
    if job.data_path:
        bad = [(label, why.replace(job.data_path, DATA_PATH)) for label, why in bad]
    skipped = [SkippedInput(input=job.recorded(label), reason=why) for label, why in bad]
    # MOT17 has each video three times, and each would count three times in a score.
    originals: dict[str, VideoEntry] = {}
    for video in videos:
        if (first := originals.setdefault(video.content_digest or video.name, video)) is not video:
            skipped.append(SkippedInput(input=video.name, reason=f"it is a copy of {first.name}"))
    return Manifest(
        depth=DEPTH_MAP_DEFINITION if job.parameters.depth_scale else DEPTH_DEFINITION,
        parameters=job.parameters,
        videos=tuple(originals.values()),
        skipped=tuple(skipped),
    )


def _refuse_twins(named_inputs: Sequence[tuple[str, str]]) -> None:
    inputs = defaultdict(list)
    for name, label in named_inputs:
        inputs[name].append(label)
    for name, labels in inputs.items():
        if len(labels) > 1:
            where = "" if labels[0] == name else f": in {' and in '.join(labels)}"
            raise SavippError(f"The segment {name} was given twice{where}")
