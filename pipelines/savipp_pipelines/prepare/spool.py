"""Decoded frames that wait on the disk, so that memory does not grow with a video's length."""

import os
import pickle
import tempfile
from contextlib import ExitStack
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Spool(ExitStack, Generic[Value]):
    """Its file has no name, so it is gone once it is closed, or the process is."""

    def __init__(self) -> None:
        super().__init__()
        self._file = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._offsets: dict[int, int] = {}

    def put(self, key: int, value: Value) -> None:
        self._offsets[key] = self._file.seek(0, os.SEEK_END)
        try:
            pickle.dump(value, self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()
        except OSError as error:
            raise OSError(
                f"Cannot write a shard's frames in {tempfile.gettempdir()}: {error}"
            ) from None

    def get(self, key: int) -> Value | None:
        if key not in self._offsets:
            return None
        self._file.seek(self._offsets[key])
        return pickle.load(self._file)
