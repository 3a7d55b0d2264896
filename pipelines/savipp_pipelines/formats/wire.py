"""Taking a message's bulky field out before protobuf parses it, and copies it, twice."""

from google.protobuf.message import DecodeError

_VARINT, _LENGTH_DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}


def split_off(message: bytes | bytearray, number: int) -> tuple[list[memoryview], bytes]:
    """Views of each value of a length-delimited field, and the message without that field."""
    view, position, kept_from = memoryview(message), 0, 0
    values, rest = [], []
    while position < len(view):
        start = position
        tag, position = _varint(view, position)
        if tag & 7 == _VARINT:
            _, position = _varint(view, position)
        elif tag & 7 == _LENGTH_DELIMITED:
            length, position = _varint(view, position)
            position += length
            if tag >> 3 == number:
                values.append(view[position - length : position])
                rest.append(view[kept_from:start])
                kept_from = position
        elif tag & 7 in _FIXED_BYTES:
            position += _FIXED_BYTES[tag & 7]
        else:
            raise DecodeError("unknown wire type")
        if not tag >> 3 or position > len(view):
            raise DecodeError("not a field")
    return values, b"".join([*rest, view[kept_from:]])


def _varint(view: memoryview, position: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(view[position : position + 10]):
        value |= (byte & 127) << 7 * count
        if byte < 128:
            return value, position + count + 1
    raise DecodeError("unfinished varint")
