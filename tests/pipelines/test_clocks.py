"""Choosing frames on clocks that drift and jitter, as real ones do."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from savipp import open_dataset
from savipp_pipelines.prepare.sampling import sample
from savipp_pipelines.prepare.source import Moment
from tests import waymo_files as w
from tests.commands import savipp


@pytest.mark.parametrize("form", ["v1", "v2"])
@pytest.mark.parametrize("step_us", [99_666, 100_302, 100_700])
def test_a_drifting_segment_gives_exactly_every_second_frame(streets, tmp_path, step_us, form):
    first = w.read(min((streets / "raw/training").iterdir()))[0]
    times = [first.timestamp_micros + step_us * number for number in range(198)]
    frames = [type(first).FromString(first.SerializeToString()) for _ in times]
    for frame, time in zip(frames, times, strict=True):
        frame.timestamp_micros = time
    if form == "v1":
        w.write(tmp_path / "in/a.tfrecord", frames)
    else:
        w.write_v2(tmp_path / "in", frames)
    savipp("prepare", "waymo", tmp_path / "in", "--out", tmp_path / "out", "--size=8x8")
    (video,) = open_dataset(tmp_path / "out")
    assert video.timestamps_us.tolist() == times[::2]
    assert video.index.ticks.tolist() == list(range(99))


@given(
    rate=st.sampled_from([10, 12, 30]),
    stride=st.integers(1, 3),
    drift=st.floats(-0.01, 0.01),
    seed=st.integers(0, 1000),
)
def test_whatever_the_clock_the_frames_kept_are_those_of_a_true_one(rate, stride, drift, seed):
    rng = np.random.default_rng(seed)
    true_ticks = np.flatnonzero(np.append(True, rng.random(400) > 0.1))  # some frames are missing
    times = (true_ticks * (1 + drift) + rng.uniform(-0.1, 0.1, len(true_ticks))) * 1e6 / rate
    kept, ticks = sample([Moment(10**15 + int(time)) for time in times], rate, rate / stride)
    assert (ticks * stride).tolist() == true_ticks[kept].tolist()
    assert kept == np.flatnonzero(true_ticks % stride == 0).tolist()


def test_the_phase_is_that_of_most_masks():
    timeline = [Moment(100_000 * t, has_mask=t in (0, 3, 5)) for t in range(6)]
    assert sample(timeline, 10, 5)[0] == [1, 3, 5]


def test_the_simulators_clocks_drift(streets):
    steps = [
        np.diff(video.timestamps_us).mean() / 2 for video in open_dataset(streets / "training")
    ]
    assert 100 < np.ptp(steps) < 1000
