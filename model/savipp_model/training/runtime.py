"""How a run uses its machines. None of it changes what is learned, beyond rounding."""

import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from savipp_core.errors import SavippError
from savipp_core.machine import usable_cores
from savipp_core.progress import say
from savipp_model.interface import Batch
from savipp_model.runs.backend import on_accelerator
from savipp_model.runs.settings import RuntimeParams

_BATCHES_AHEAD = 2
_LONGEST_START_MS = 6 * 3600 * 1000


def loader_workers(runtime: RuntimeParams) -> int:
    if runtime.workers is not None:
        return runtime.workers
    return min(8, usable_cores() - 1) if on_accelerator() else 0


class Devices:
    """Data parallelism: every device holds the weights, and a share of each batch."""

    def __init__(self, batch_size: int, accumulate: int) -> None:
        if batch_size % accumulate:
            raise SavippError(
                f"A batch of {batch_size} cannot be taken in {accumulate} equal parts"
            )
        self.host, self.hosts = jax.process_index(), jax.process_count()
        devices = sorted(jax.devices(), key=lambda device: device.process_index)
        part = batch_size // accumulate
        used = max(n for n in range(1, len(devices) + 1) if part % n == 0)
        if used < len(devices):
            if self.hosts > 1:
                raise SavippError(
                    f"{part} clips at a time do not divide among {len(devices)} devices"
                )
            say(f"{part} clips at a time do not divide among {len(devices)} devices: using {used}")
        mesh = Mesh(np.array(devices[:used]), "batch")
        self.replicated = NamedSharding(mesh, PartitionSpec())
        self.split = NamedSharding(mesh, PartitionSpec("batch"))

    def replicate(self, weights: dict[str, np.ndarray]) -> dict[str, jax.Array]:
        return jax.make_array_from_process_local_data(self.replicated, weights)

    def put(self, share: Batch) -> Batch:
        """Makes the whole batch from this host's share of it."""
        return jax.tree.map(lambda x: jax.make_array_from_process_local_data(self.split, x), share)


def shapes_on(arrays: Any, sharding: jax.sharding.Sharding) -> Any:
    return jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding), arrays)


@contextmanager
def prefetched(batches: Iterator[Batch]) -> Iterator[Iterator[Batch]]:
    """Yields the same batches, each asked for ahead of time by a thread."""
    thread = ThreadPoolExecutor(1)
    ahead = deque(thread.submit(next, batches, None) for _ in range(_BATCHES_AHEAD))

    def in_order() -> Iterator[Batch]:
        while (batch := ahead.popleft().result()) is not None:
            ahead.append(thread.submit(next, batches, None))
            yield batch

    try:
        yield in_order()
    finally:
        thread.shutdown(cancel_futures=True)


def wait_for_hosts(name: str) -> None:
    """Reading a dataset may take one host far longer than the devices would wait for it."""
    ocp.multihost.get_barrier_sync_fn()(key=name, timeout_ms=_LONGEST_START_MS)


@contextmanager
def stop_requests() -> Iterator[Callable[[int], bool]]:
    """Says whether SIGTERM has asked us to save and stop after a step.

    All hosts name the same step.
    """
    if jax.process_count() > 1:
        yield multihost_utils.reached_preemption_sync_point  # JAX holds the signal on a cluster
        return
    asked = threading.Event()
    previous = signal.signal(signal.SIGTERM, lambda *_: asked.set())
    try:
        yield lambda _: asked.is_set()
    finally:
        signal.signal(signal.SIGTERM, previous)
