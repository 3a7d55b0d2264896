"""Streaming the rows of one v2 component."""

from collections.abc import Iterator, Sequence
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from savipp_core import storage
from savipp_core.errors import SavippError

TIME, CAMERA, LASER = "key.frame_timestamp_micros", "key.camera_name", "key.laser_name"
MAX_ROW_BYTES = 64 << 20


class _Watched:
    """Arrow raises the same errors for a bad file as for a disk or network that failed."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self.failure: Exception | None = None

    def read(self, size: int = -1) -> bytes:
        try:
            return self._stream.read(size)
        except Exception as error:
            self.failure = error
            raise

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def rows(
    path: str | None, keys: Sequence[str], fields: Sequence[str] = (), batch_size: int = 1
) -> Iterator[list[Any]]:
    """Yields the keys as Python values, then the fields as Arrow scalars. No file gives no rows.

    A field is named without its "[Component]." prefix. Small batches keep memory bounded, however
    large the row groups are.
    """
    if path is None:
        return
    with storage.open_read(path) as source:
        stream = _Watched(source)
        try:
            file = pq.ParquetFile(
                stream, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True
            )
            columns = {name.rpartition("].")[2]: name for name in file.schema_arrow.names}
            if missing := [name for name in (*keys, *fields) if name not in columns]:
                raise SavippError(f"not a Perception component: {path} has no column {missing[0]}")
            _check_sizes(file.metadata, path)
            wanted = [columns[name] for name in (*keys, *fields)]
            for batch in file.iter_batches(batch_size, columns=wanted, use_threads=False):
                arrays = [batch[name] for name in wanted]
                for row in zip(*arrays, strict=True):
                    yield [*(key.as_py() for key in row[: len(keys)]), *row[len(keys) :]]
        except (pa.ArrowException, OSError) as error:
            if stream.failure:
                raise stream.failure from None
            raise SavippError(f"{path} is corrupt or truncated: {error}") from None


def _check_sizes(metadata: pq.FileMetaData, path: str) -> None:
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        values = max(group.column(i).num_values for i in range(group.num_columns))
        if max(4 * values, group.total_byte_size) > MAX_ROW_BYTES * max(group.num_rows, 1):
            raise SavippError(f"{path} claims rows over the limit of {MAX_ROW_BYTES:,} bytes")
