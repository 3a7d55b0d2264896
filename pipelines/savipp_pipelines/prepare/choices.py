"""`--sequence NAME` and `--sequence NAME=START:STOP`."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from savipp_core.errors import SavippError, some_of

_CHOICE = re.compile(r"(?P<name>.+?)(=(?P<start>\d*):(?P<stop>\d*))?")


class Choice(NamedTuple):
    name: str
    start: int | None = None
    stop: int | None = None

    @staticmethod
    def parse(text: str) -> "Choice":
        match = _CHOICE.fullmatch(text)
        if not match or re.search(r"=[\d:-]*$", match["name"]):
            raise SavippError(
                f"A sequence is NAME or NAME=START:STOP, such as 0003=0:143: '{text}'"
            )
        bounds = (int(match[end]) if match[end] else None for end in ("start", "stop"))
        return Choice(match["name"], *bounds)

    def place_among(self, names: Sequence[str]) -> int:
        if (count := names.count(self.name)) != 1:
            raise SavippError(
                f"The input has {count or 'no'} sequences called {self.name}. "
                f"It has {some_of(names, 25)}."
            )
        return names.index(self.name)
