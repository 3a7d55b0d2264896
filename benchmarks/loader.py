"""The loader on 128x192 clips of full-size segments, with crop, noise and rasterising."""

import argparse
import itertools
import tempfile

from common import full_size_segment, measure, report, run

from savipp import open_dataset
from savipp_core.allocator import keep_freed_memory
from savipp_model.data import clips, training_windows
from savipp_model.data.loader import iterate, training_batches
from savipp_model.data.params import ClipParams
from savipp_model.families.registry import PRESETS

BATCHES = 40


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch-size", type=int, default=16)
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2])
    given = parser.parse_args()
    params = ClipParams(batch_size=given.batch_size, noise_cm=20)
    keep_freed_memory()  # as the `savipp` command does
    training_windows.IN_MEMORY_PIXELS = 0  # read every window from its shard, as with all of Waymo
    frames, costs = BATCHES * params.batch_size * params.frames, {}
    with tempfile.TemporaryDirectory() as folder:
        run(
            "savipp",
            "prepare",
            "waymo",
            *(full_size_segment(f"segment{n}", 198) for n in (0, 1)),
            "--out",
            folder,
        )
        dataset = open_dataset(folder)
        batches = training_batches(clips.Clips(dataset, PRESETS["savipp"].model, params))
        for workers in (0, *given.workers):
            with iterate(batches, workers) as stream:

                def take(count: int = BATCHES) -> None:
                    for _ in itertools.islice(stream, count):
                        pass

                take(
                    max(10, 3 * workers)
                )  # until the workers have started, and their buffers are drained
                costs[workers] = measure(take, 1 if workers else 3)
    points = dataset.manifest.total("points") // dataset.manifest.total("frames")
    rates = {workers: frames / cost.wall_s for workers, cost in costs.items()}
    rows = {
        "Points a frame": f"{points:,}",
        "Frames a CPU second": f"{frames / costs[0].cpu_s:.0f}",
    }
    rows |= {
        f"Frames a second, {workers} workers": f"{rate:.0f}" for workers, rate in rates.items()
    }
    report(
        rows,
        frames_per_cpu_s=frames / costs[0].cpu_s,
        points_per_frame=points,
        **{f"frames_per_s_{workers}_workers": rates[workers] for workers in given.workers},
    )


if __name__ == "__main__":
    main()
