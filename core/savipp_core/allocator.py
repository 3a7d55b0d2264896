"""Spending less time on memory. It is process-wide, so only commands and their workers do this."""

import atexit
import ctypes
import gc
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -3, -4, -8
_LARGE_PICTURE_BYTES = 8 << 20


def keep_freed_memory() -> None:
    """glibc hands large blocks back at once, and faulting them in again can take a third of a
    training step."""
    _set({_M_TRIM_THRESHOLD: -1, _M_MMAP_MAX: 0, _M_ARENA_MAX: 1})


def return_large_pictures() -> None:
    """Hands back the largest blocks after all, since 4K frames leave holes that stay in memory."""
    _set({_M_MMAP_THRESHOLD: _LARGE_PICTURE_BYTES, _M_MMAP_MAX: 1 << 16})


def _set(options: dict[int, int]) -> None:
    if platform.libc_ver()[0] == "glibc":
        for option, value in options.items():
            ctypes.CDLL(None).mallopt(option, value)


def collect_less_often() -> None:
    """Importing and tracing make a million objects that stay, and Python would search them for
    garbage again and again, and once more as it exits."""
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
