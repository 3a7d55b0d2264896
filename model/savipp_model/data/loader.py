"""Batches from Grain. The batch at a step depends on the seed and the step, and on nothing else."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import grain
import numpy as np

from savipp_model.data.clips import Clips
from savipp_model.nn.interface import Batch


def clip_order(clips: Clips) -> grain.MapDataset:
    """Window numbers without end, shuffled afresh in each epoch."""
    return grain.MapDataset.range(len(clips)).seed(clips.params.seed).shuffle().repeat()


def clips_at(clips: Clips, step: int) -> list[str]:
    size, order = clips.params.batch_size, clip_order(clips)
    return [clips.describe(order[step * size + i]) for i in range(size)]


def training_batches(clips: Clips, host: int = 0, hosts: int = 1) -> grain.MapDataset:
    """This host's part of each batch. The parts, in order of host, make the whole batch."""
    size = clips.params.batch_size // hosts
    drawn = clip_order(clips).random_map(clips.draw)
    return drawn.batch(size, drop_remainder=True, batch_fn=_stack)[host::hosts]


@contextmanager
def iterate(dataset: grain.MapDataset, workers: int) -> Iterator[Iterator[Any]]:
    """Elements in order, made ahead of time by worker processes if there are any.

    Batch before calling this: each worker would otherwise drop or reorder its own remainder.
    """
    stream = dataset.to_iter_dataset(grain.ReadOptions(num_threads=0, prefetch_buffer_size=0))
    if workers:
        _parse_grain_flags()
        stream = stream.mp_prefetch(grain.MultiprocessingOptions(workers, per_worker_buffer_size=2))
    with closing(iter(stream)) as iterator:
        yield iterator


def _parse_grain_flags() -> None:
    """Grain reads its own absl flags when it starts workers, and fails if none were parsed."""
    from absl import flags

    flags.FLAGS.mark_as_parsed()


def _stack(clips: Sequence[Batch]) -> Batch:
    return Batch(
        *(None if part[0] is None else np.stack(part) for part in zip(*clips, strict=True))
    )
