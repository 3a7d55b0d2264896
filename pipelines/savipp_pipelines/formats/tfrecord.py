"""TFRecord framing: a length, its checksum, the payload and its checksum."""

import struct
from collections.abc import Iterator
from typing import IO

import google_crc32c

from savipp_core.errors import SavippError
from savipp_pipelines.formats.checksums import Checksum

MAX_RECORD_BYTES = 256 << 20  # a real frame is about 6 MB
_HEADER = struct.Struct("<QI")
_FOOTER = struct.Struct("<I")
_FRAMING_BYTES = _HEADER.size + _FOOTER.size


def read_records(
    stream: IO[bytes], start: int, end: int, of_file: Checksum | None = None
) -> Iterator[tuple[int, bytes]]:
    """Yields each record's offset and payload. All that is read is added to `of_file`."""
    while start < end:
        payload = read_record(stream, start, end, of_file)
        yield start, payload
        start += len(payload) + _FRAMING_BYTES


def read_record(stream: IO[bytes], offset: int, end: int, of_file: Checksum | None = None) -> bytes:
    """Returns the checked payload at `offset`, in a stream whose records stop at `end`."""
    stream.seek(offset)
    header = stream.read(min(_HEADER.size, end - offset))
    if len(header) < _HEADER.size:
        raise SavippError(f"truncated at offset {offset}")
    if not starts_with_record(header):
        raise SavippError(f"corrupt record at offset {offset}: its length fails the CRC")
    length, _ = _HEADER.unpack(header)
    if length > MAX_RECORD_BYTES:
        raise SavippError(
            f"the record at offset {offset} claims {length:,} bytes, "
            f"and the limit is {MAX_RECORD_BYTES:,}"
        )
    payload, footer = stream.read(length), stream.read(_FOOTER.size)
    if offset + length + _FRAMING_BYTES > end or len(footer) < _FOOTER.size:
        raise SavippError(f"truncated at offset {offset}: the record there is incomplete")
    if _FOOTER.unpack(footer)[0] != _masked(crc := google_crc32c.value(payload)):
        raise SavippError(f"corrupt record at offset {offset}: its data fails the CRC")
    if of_file:
        of_file.add(header)
        of_file.add_known(crc, length)
        of_file.add(footer)
    return payload


def starts_with_record(head: bytes) -> bool:
    return len(head) >= _HEADER.size and _HEADER.unpack_from(head)[1] == _masked_crc(head[:8])


def write_record(stream: IO[bytes], payload: bytes) -> None:
    stream.write(_HEADER.pack(len(payload), _masked_crc(struct.pack("<Q", len(payload)))))
    stream.write(payload)
    stream.write(_FOOTER.pack(_masked_crc(payload)))


def _masked_crc(data: bytes) -> int:
    return _masked(google_crc32c.value(data))


def _masked(crc: int) -> int:
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF
