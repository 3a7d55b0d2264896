"""Spending less time on memory. It is process-wide, so only commands and their workers do this."""

import atexit
import ctypes
import gc
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def keep_freed_memory() -> None:
    """glibc hands large blocks back at once, and faulting them in again can take a third of a
    training step."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        for option, value in ((_M_TRIM_THRESHOLD, -1), (_M_MMAP_MAX, 0), (_M_ARENA_MAX, 1)):
            mallopt(option, value)


def collect_less_often() -> None:
    """Importing and tracing make a million objects that stay, and Python would search them for
    garbage again and again, and once more as it exits."""
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
