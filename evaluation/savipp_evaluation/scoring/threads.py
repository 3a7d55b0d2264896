"""Scoring on every core. JAX, OpenCV and the shards' reader all let other threads run."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from savipp_core.machine import usable_cores

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 16  # more would hold more clips, and only wait for the interpreter
_AHEAD = 4  # items for each thread, so that a slow one seldom holds up the others


def in_threads(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Iterator[Result]:
    """Yields the results in the items' order. 0 workers are as many as suit the machine.

    A thread often waits for JAX or for the interpreter, so several cores need two each.
    """
    cores = usable_cores()
    workers = workers or (1 if cores == 1 else min(2 * cores, _MOST_THREADS))
    if workers == 1:
        yield from map(function, items)
        return
    threads, pending = ThreadPoolExecutor(workers), deque[Future[Result]]()
    try:
        for item in items:
            pending.append(threads.submit(function, item))
            if len(pending) == _AHEAD * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
