"""Segments inside a tar archive. Each is read in place, so nothing is unpacked."""

import tarfile

from savipp_core import storage
from savipp_pipelines.prepare.source import File, Unit, file_name

_HEADER_DOWNLOAD_BYTES = 1 << 16


def units_in(path: str) -> list[Unit]:
    units, offset, problem = [], 0, None
    with storage.open_read(path, _HEADER_DOWNLOAD_BYTES) as stream:
        try:
            with tarfile.open(fileobj=stream, mode="r:") as archive:
                for member in archive:
                    offset, name = archive.offset, file_name(member.name)
                    if member.isfile() and ".tfrecord" in name and not name.startswith("."):
                        file = File(path, member.name, member.offset_data, member.size)
                        units.append(Unit(f"{path}:{member.name}", (file,)))
        except tarfile.TarError:
            pass  # reported below, along with the damage that tarfile takes for the end
        stream.seek(offset)
        if stream.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            end = min(offset, storage.size_of(path) or 0)
            problem = f"the archive is truncated or corrupt at offset {end}"
        elif not units:
            problem = "not a Perception frame: the archive holds no .tfrecord file"
    return [*units, Unit(path, (File(path),), problem=problem)] if problem else units
