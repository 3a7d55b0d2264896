"""A progress bar with the time left, which becomes occasional lines in a log file."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

_LOG_EVERY_S = 30


def say(message: str) -> None:
    """Tells the user something on standard error. The message is never read as markup."""
    Console(stderr=True).print(message, markup=False, emoji=False, highlight=False, soft_wrap=True)


class Bar:
    def __init__(self, display: Progress, label: str, total: int | None, done: int) -> None:
        self._display, self._label, self._total = display, label, total
        self._task = display.add_task(label, total=total, completed=done, note="")
        self._logged_at = time.monotonic()

    def update(self, done: int, note: str = "") -> None:
        self._display.update(self._task, completed=done, note=note)
        if self._display.disable and time.monotonic() - self._logged_at > _LOG_EVERY_S:
            self._logged_at = time.monotonic()
            seconds = self._display.tasks[0].time_remaining
            left = f", {timedelta(seconds=int(seconds))} left" if seconds else ""
            say(f"{self._label}: {done}/{self._total or '?'}{left} {note}".rstrip())


@contextmanager
def progress(label: str, total: int | None, done: int = 0) -> Iterator[Bar]:
    console = Console(stderr=True)
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.fields[note]}", markup=False),
        console=console,
        refresh_per_second=2,
        disable=not console.is_terminal,
    ) as display:
        yield Bar(display, label, total, done)
