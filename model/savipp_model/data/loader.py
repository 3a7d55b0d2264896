"""Batches from Grain. The batch at a step depends on the seed and the step, and on nothing else."""

import signal
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import grain

from savipp_model.data.params import ClipParams
from savipp_model.data.stacking import stack


class Examples:
    """A model's training examples."""

    params: ClipParams

    def examples(self) -> grain.MapDataset:
        """Returns examples without end, and with no batch axis. Workers may make them."""
        raise NotImplementedError

    @staticmethod
    def collate(examples: Sequence[Any]) -> Any:
        """Makes a batch. It is static so that a worker is not sent all that this object holds."""
        return stack(examples)

    def complete(self, batch: Any) -> Any:
        """Does what only the training process can do to a batch, such as running an encoder."""
        return batch

    def describe(self, number: int) -> str:
        raise NotImplementedError

    def first_reads(self, count: int) -> float:
        """Says how many of the first `count` examples are made anew, and not from what is kept."""
        raise NotImplementedError


def examples_at(source: Examples, step: int) -> list[str]:
    size = source.params.batch_size
    return [source.describe(number) for number in range(step * size, (step + 1) * size)]


def collated_batches(source: Examples, host: int = 0, hosts: int = 1) -> grain.MapDataset:
    """Returns this host's part of each batch. The parts, in order of host, make the whole batch."""
    size = source.params.batch_size // hosts
    return source.examples().batch(size, drop_remainder=True, batch_fn=source.collate)[host::hosts]


def training_batches(source: Examples, host: int = 0, hosts: int = 1) -> grain.MapDataset:
    """Returns those batches completed, for a caller that uses no workers."""
    return collated_batches(source, host, hosts).map(source.complete)


@contextmanager
def iterate(dataset: grain.MapDataset, workers: int) -> Iterator[Iterator[Any]]:
    """Elements in order, made ahead of time by worker processes if there are any.

    Batch before calling this: each worker would otherwise drop or reorder its own remainder.
    """
    stream = dataset.to_iter_dataset(grain.ReadOptions(num_threads=0, prefetch_buffer_size=0))
    if workers:
        _parse_grain_flags()
        options = grain.MultiprocessingOptions(workers, per_worker_buffer_size=2)
        stream = stream.mp_prefetch(options, worker_init_fn=_outlast_sigterm)
    with closing(iter(stream)) as iterator:
        yield iterator


def _outlast_sigterm(*_: int) -> None:
    """A scheduler signals every process of a job, and the trainer needs time to save."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)


def _parse_grain_flags() -> None:
    """Grain reads its own absl flags when it starts workers, and fails if none were parsed."""
    from absl import flags

    flags.FLAGS.mark_as_parsed()
