"""Reading v1's compressed matrices, touching as little of them as possible."""

from collections.abc import Sequence

import deflate
import numpy as np
from google.protobuf.message import DecodeError
from jaxtyping import Float32

from savipp_core.errors import SavippError
from savipp_pipelines.formats import varints, waymo_pb2, wire
from savipp_pipelines.prepare.sources.waymo import lidar

MAX_MATRIX_BYTES = 32 << 20  # the top laser's range image takes 2.7 MB
_USUAL_BYTES = 3 << 20


def read_sightings(compressed: bytes, camera: int) -> lidar.Sightings:
    """Finds a camera's (camera, column, row) triples without decoding the other varints."""
    buffer, dims = _inflate(compressed)
    shape = lidar.checked_shape(dims, 6)
    starts = np.flatnonzero(buffer == camera)
    starts = starts[buffer.take(starts - 1) < 128]  # a whole varint, and not the end of one
    numbers, values = varints.numbers_at(buffer, starts)
    if values != shape[0] * shape[1] * 6 or buffer[-1] > 127:
        raise SavippError("a camera projection does not hold as many values as its shape says")
    slots = numbers // 3
    is_id = slots * 3 == numbers  # an id opens a triple
    columns, after = varints.decode_at(buffer, starts[is_id] + 1)
    rows, _ = varints.decode_at(buffer, after)
    return lidar.sightings(shape, slots[is_id], (columns, rows))


def read_ranges(compressed: bytes, seen: lidar.Sightings) -> Float32[np.ndarray, " points"]:
    buffer, dims = _inflate(compressed)
    return lidar.ranges_at(seen, buffer[: len(buffer) // 4 * 4].view("<f4"), dims)


def _inflate(compressed: bytes) -> tuple[varints.Bytes, Sequence[int]]:
    """Returns a matrix's packed values, and its shape."""
    # libdeflate wants a bound on the size, which zlib's format does not record.
    for bound in (_USUAL_BYTES, MAX_MATRIX_BYTES):
        try:
            message = deflate.zlib_decompress(compressed, bound)
            data, rest = wire.split_off(message, waymo_pb2.Matrix.DATA_FIELD_NUMBER)
            buffer = np.frombuffer(data[0] if len(data) == 1 else b"".join(data), np.uint8)
            return buffer, waymo_pb2.Matrix.FromString(rest).shape.dims
        except (deflate.DeflateError, DecodeError):
            continue
    raise SavippError(f"a LiDAR matrix is corrupt, or over the limit of {MAX_MATRIX_BYTES:,} bytes")
