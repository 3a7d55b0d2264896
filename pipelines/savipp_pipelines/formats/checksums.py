"""A file's CRC32C from those of its parts, so that no byte is checksummed twice."""

import functools

import google_crc32c

# Polynomials over GF(2), with the constant term in the highest of 32 bits.
_ONE, _X_TO_THE_8, _CASTAGNOLI = 1 << 31, 1 << 23, 0x82F63B78


class Checksum:
    def __init__(self) -> None:
        self._crc = 0

    def add(self, data: bytes) -> None:
        self._crc = google_crc32c.extend(self._crc, data)

    def add_known(self, crc: int, length: int) -> None:
        """Each later byte multiplies what came before by x to the 8th, and the CRC is linear."""
        for bit in range(length.bit_length()):
            if length >> bit & 1:
                self._crc = _product(self._crc, _shift_by_bytes(bit))
        self._crc ^= crc

    def hex(self) -> str:
        return f"{self._crc:08x}"


@functools.cache
def _shift_by_bytes(log2: int) -> int:
    return _product(half := _shift_by_bytes(log2 - 1), half) if log2 else _X_TO_THE_8


def _product(first: int, second: int) -> int:
    product = 0
    for power in range(32):
        product ^= second if first & _ONE >> power else 0
        second = second >> 1 ^ (_CASTAGNOLI if second & 1 else 0)
    return product
