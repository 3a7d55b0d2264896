"""Protobuf's packed integers, in NumPy. Its own Python lists are a hundred times slower."""

import numpy as np
from jaxtyping import Int64, Integer, UInt8

Bytes = UInt8[np.ndarray, " bytes"]


def encode(values: Integer[np.ndarray, "..."]) -> bytes:
    """Encodes values from 0 to 2**21 - 1, most of them small."""
    values = values.ravel()
    long = np.flatnonzero(values > 127)
    first = values.astype(np.uint8)
    first[long] |= 128
    rest = values[long].astype(np.int32) >> 7
    longer = rest > 127
    tail = np.stack([rest & 127 | longer * 128, rest >> 7], axis=1)
    used = np.stack([np.ones_like(longer), longer], axis=1)
    return np.insert(first, np.repeat(long + 1, 1 + longer), tail[used]).tobytes()


def decode(data: bytes) -> Int64[np.ndarray, " values"]:
    buffer = np.frombuffer(data, np.uint8)
    starts = np.append(0, np.flatnonzero(buffer < 128) + 1)[:-1]
    return decode_at(buffer, starts)[0]


def decode_at(
    buffer: Bytes, starts: Int64[np.ndarray, " values"]
) -> tuple[Int64[np.ndarray, " values"], Int64[np.ndarray, " values"]]:
    """Returns the values that begin at `starts`, and where the ones after them begin."""
    byte = buffer.take(starts)
    values, ends = (byte & 127).astype(np.int64), starts + 1
    going = np.flatnonzero(byte > 127)
    for shift in range(7, 64, 7):  # a negative number takes all ten bytes
        if not len(going):
            break
        byte = buffer.take(ends[going])
        values[going] |= (byte & 127).astype(np.int64) << shift
        ends[going] += 1
        going = going[byte > 127]
    return values, ends


def numbers_at(
    buffer: Bytes, starts: Int64[np.ndarray, " values"]
) -> tuple[Int64[np.ndarray, " values"], int]:
    """Returns how many values come before each of `starts`, and how many there are in all."""
    # Each value has one byte below 128. Count those 64 at a time, as the bits of a word.
    bits = np.packbits(buffer < 128, bitorder="little")
    words = np.append(bits, np.zeros(8 - len(bits) % 8, np.uint8)).view("<u8")
    to_word_end = np.bitwise_count(words).cumsum(dtype=np.int64)
    from_start = np.bitwise_count(words.take(starts >> 6) >> (starts & 63).view(np.uint64))
    return to_word_end.take(starts >> 6) - from_start, int(to_word_end[-1])
