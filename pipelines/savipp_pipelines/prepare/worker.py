"""What a worker does with one unit. Doing it twice leaves the same files as doing it once."""

import functools
import os
import re
import tempfile
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from savipp_core import storage
from savipp_core.errors import SavippError, gist
from savipp_core.hashing import file_digest, json_digest
from savipp_core.manifest import DATA_PATH, InputFile, Parameters, VideoEntry
from savipp_core.params import Record, parse_json
from savipp_pipelines.prepare.convert import write_shard
from savipp_pipelines.prepare.sampling import stride_of
from savipp_pipelines.prepare.source import File, Segment, Unit, file_name
from savipp_pipelines.prepare.sources import source_named

RECEIPTS = "receipts"
WORK = ".savipp-work"


class ShardReceipt(Record, frozen=True):
    """Proof that a unit's shards are finished, and of what they were made from."""

    kind: Literal["savipp receipt"]
    fingerprint: str
    videos: tuple[VideoEntry, ...]


class Outcome(Record, frozen=True):
    """A unit's report to the launcher. Not every runner has Beam's counters, so it is a file."""

    videos: tuple[VideoEntry, ...] = ()
    receipt: str | None = None
    reused: bool = False
    problem: str | None = None


@dataclass(frozen=True)
class PrepareJob:
    out: str
    source: tuple[str, Path]  # its name, and where a user's own is sought
    parameters: Parameters
    code: str  # a digest of the code and libraries that decide a shard's bytes
    relocatable: bool  # whether input paths are recorded relative to `out`
    data_path: str | None = None  # a study's: input paths are then recorded from there
    earlier_requests: frozenset[str] = frozenset()  # those that `out` has a receipt for
    # A cloud job can outlive its launcher, and its reports must not pass for the next one's.
    launch: str = field(default_factory=lambda: uuid.uuid4().hex[:8])

    @property
    def work(self) -> str:
        return storage.join(self.out, WORK)

    def recorded(self, path: str) -> str:
        if self.data_path:
            return f"{DATA_PATH}/{os.path.relpath(path, self.data_path)}"
        return os.path.relpath(path, self.out) if self.relocatable else path

    def outcome_path(self, number: int) -> str:
        return storage.join(self.work, f"{self.launch}-{number}.json")


def process(numbered: tuple[int, Unit], job: PrepareJob) -> int:
    """Only bad input becomes a problem. Other failures are raised, for the runner to retry."""
    number, unit = numbered
    try:
        outcome = _outcome(unit, job)
        storage.write_bytes(job.outcome_path(number), outcome.model_dump_json().encode())
    except OSError as error:  # Beam makes a RuntimeError of one that has an errno
        raise OSError(gist(error)) from error
    return number


def _outcome(unit: Unit, job: PrepareJob) -> Outcome:
    try:
        return Outcome(problem=unit.problem) if unit.problem else _convert(unit, job)
    except SavippError as error:
        return Outcome(problem=str(error))


def read_receipt(path: str) -> ShardReceipt | None:
    """Returns None if the file is absent, or is not one of ours."""
    try:
        return (
            parse_json(ShardReceipt, storage.read_bytes(path), path)
            if storage.size_of(path)
            else None
        )
    except SavippError:
        return None


def requests_in(out: str) -> frozenset[str]:
    paths = storage.files_in(storage.join(out, RECEIPTS))
    return frozenset(file_name(path).partition("-")[0] for path in paths)


def _convert(unit: Unit, job: PrepareJob) -> Outcome:
    """A receipt is named by what was asked for, and then by the inputs' content.

    So a unit that was never asked for needs no checksum before it is read.
    """
    sizes = list(map(_size_of, unit.files))
    listed = [unit.name, unit.expected_videos, unit.ticks, unit.rate_hz, unit.span, sizes]
    places = [file._replace(path=job.recorded(file.path)) for file in unit.files]
    request = json_digest(
        [job.code, job.parameters.model_dump(), listed, unit.frame_names, places]
    )[:16]

    @functools.cache
    def described(known: str | None) -> tuple[InputFile, ...]:
        return tuple(
            InputFile(
                path=place.path,
                member=file.member,
                offset=file.offset,
                bytes=size,
                crc32c=known or storage.crc32c(file.path, file.offset, file.size),
            )
            for file, place, size in zip(unit.files, places, sizes, strict=True)
        )

    def receipt_of(inputs: tuple[InputFile, ...]) -> tuple[str, str]:
        fingerprint = json_digest([request, [file.crc32c for file in inputs]])
        return fingerprint, storage.join(job.out, RECEIPTS, f"{request}-{fingerprint[:12]}.json")

    if request in job.earlier_requests:
        fingerprint, path = receipt_of(described(None))
        receipt = read_receipt(path)
        if (
            receipt
            and receipt.fingerprint == fingerprint
            and all(_intact(v, job) for v in receipt.videos)
        ):
            return Outcome(videos=receipt.videos, receipt=path, reused=True)
    segments = source_named(*job.source).read(unit, job.parameters)
    videos = tuple(_store(each, unit, described(each.crc32c), job) for each in segments)
    if len(videos) != (unit.expected_videos or max(len(videos), 1)):
        raise SavippError(
            f"it holds {len(videos)} videos, not {unit.expected_videos or 'one or more'}"
        )
    fingerprint, path = receipt_of(videos[0].inputs)
    receipt = ShardReceipt(kind="savipp receipt", fingerprint=fingerprint, videos=videos)
    storage.write_bytes(path, receipt.model_dump_json().encode())
    return Outcome(videos=videos, receipt=path)


def _size_of(file: File) -> int:
    size = storage.size_of(file.path) if file.size is None else file.size
    if size is None:
        raise SavippError(f"{file.path} is missing")
    return size


def _intact(video: VideoEntry, job: PrepareJob) -> bool:
    path = storage.join(job.out, video.shard)
    return storage.size_of(path) == video.bytes and storage.crc32c(path) == video.crc32c


def _store(
    segment: Segment, unit: Unit, inputs: tuple[InputFile, ...], job: PrepareJob
) -> VideoEntry:
    # Two splits may keep alternate frames of one sequence, so the files left out count too.
    pictures = [i for i, file in zip(inputs, unit.files, strict=True) if file.role == "image"]
    file_hashes = [f"{picture.crc32c}{picture.bytes:08x}" for picture in pictures]
    readable = re.sub(r"[^A-Za-z0-9_-]", "_", segment.name)[:80]  # it may be called anything
    # ArrayRecord writes local files only.
    with tempfile.TemporaryDirectory(
        dir=None if storage.is_remote(job.out) else job.work
    ) as folder:
        local = Path(folder) / "shard"
        counts, size, content_hashes, digest = write_shard(segment, job.parameters.fps, local)
        sha256 = file_digest(local)
        shard = f"shards/{readable}-{sha256[:12]}.array_record"
        entry = VideoEntry(
            name=segment.name,
            shard=shard,
            bytes=local.stat().st_size,
            crc32c=storage.crc32c(str(local)),
            sha256=sha256,
            size=size,
            counts=counts,
            inputs=inputs,
            content_hashes=(*content_hashes, *file_hashes),
            fps=round(segment.rate_hz / stride_of(segment.rate_hz, job.parameters.fps), 4),
            span=unit.span,
            content_digest=digest,
        )
        if not _intact(entry, job):  # as it is when a runner retries a finished unit
            storage.copy(str(local), storage.join(job.out, shard))
        return entry
