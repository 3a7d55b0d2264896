"""Preparing into a folder that already holds a dataset.

Shards and receipts are named by their content, so the old dataset stays whole until the new
manifest takes its place. Only then is anything deleted.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence

from savipp_core import storage
from savipp_core.errors import SavippError, some_of
from savipp_core.manifest import (
    MANIFEST,
    InputFile,
    Manifest,
    VideoEntry,
    input_path,
    read_manifest,
)
from savipp_core.outputs import refusal
from savipp_pipelines.prepare.source import File, Unit
from savipp_pipelines.prepare.worker import RECEIPTS, PrepareJob, read_receipt


def finished_dataset(folder: str) -> Manifest | None:
    if storage.size_of(storage.join(folder, MANIFEST)) is None:
        return None
    try:
        return read_manifest(folder)
    except SavippError as error:
        raise SavippError(f"{error}. It will not be replaced: choose another --out.") from None


def check_same_job(folder: str, old: Manifest, job: PrepareJob, units: Sequence[Unit]) -> None:
    """Requires the same settings, and all of the old inputs, wherever they are now.

    More may be added.
    """
    was, now = old.parameters.model_dump(), job.parameters.model_dump()
    if changed := [f"{name} {was[name]}" for name in now if was[name] != now[name]]:
        raise refusal(folder, f"a dataset with other settings ({some_of(changed, 2):.100})")
    if any(unit.problem for unit in units):
        return  # that is the news, and if those are skipped, `check_nothing_lost` has its turn
    files = [file for unit in units for file in unit.files]
    places = {(file.path, file.member) for file in files}
    by_size: dict[int | None, list[File]] = defaultdict(list)

    def is_given(file: InputFile) -> bool:
        if (input_path(old.location or folder, file, job.data_path), file.member) in places:
            return True
        for each in () if by_size else files:
            by_size[each.size or storage.size_of(each.path)].append(each)
        alike = by_size.get(file.bytes, ())
        return any(storage.crc32c(f.path, f.offset, f.size) == file.crc32c for f in alike)

    for video in old.videos:
        if not all(map(is_given, video.inputs)):
            raise refusal(folder, f"a dataset of other inputs, such as {video.name}")


def check_nothing_lost(folder: str, old: Manifest, new: Manifest) -> None:
    """Each old video needs an heir, of its name or its content, that has all of its frames."""
    by_name = {video.name: video for video in new.videos}
    by_content = {digest: video for video in new.videos for digest in video.content_hashes}

    def is_kept(video: VideoEntry) -> bool:
        alike = next(filter(None, map(by_content.get, video.content_hashes)), None)
        heir = by_name.get(video.name, alike)
        if heir is None or heir.span == (None, None):
            return heir is not None
        if video.span is None or heir.span is None:  # format 2 does not say which frames it took
            return alike is not None and heir.counts.frames_read >= video.counts.frames_read
        (start, stop), (new_start, new_stop) = video.span, heir.span
        return (new_start or 0) <= (start or 0) and (new_stop or math.inf) >= (stop or math.inf)

    if lost := [video.name for video in old.videos if not is_kept(video)]:
        raise refusal(folder, f"frames of {some_of(lost)}, which would be lost")


def remove_stale_shards(job: PrepareJob, receipts: Collection[str], manifest: Manifest) -> None:
    """Deletes what earlier runs wrote. A receipt is the proof that a shard is ours."""
    in_use = {video.shard for video in manifest.videos}
    for path in storage.files_in(storage.join(job.out, RECEIPTS)):
        if path not in receipts and (receipt := read_receipt(path)):
            for video in receipt.videos:
                if video.shard not in in_use:
                    storage.delete(storage.join(job.out, video.shard))
            storage.delete(path)
