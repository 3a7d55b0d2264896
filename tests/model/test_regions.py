"""What surrounds a region model's network, against geometry that is worked out by hand."""

from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from savipp import open_dataset
from savipp_core import boxes
from savipp_model.data.params import ClipParams
from savipp_model.data.training_windows import TrainingWindows
from savipp_model.families.region.cropping import clipped, covered, crop, grid, paste, sides
from savipp_model.families.region.network.decoder import NEVER
from savipp_model.families.region.settings import (
    LidarLabelConfig,
    MotionConfig,
    SamplingConfig,
    TrackingConfig,
)
from savipp_model.families.region.tracking.competition import MaskProposal, compete
from savipp_model.families.region.tracking.motion import FramePair, Motion
from savipp_model.families.region.training import priors
from savipp_model.families.region.training.episodes import Episodes
from savipp_model.families.region.training.labelled_frames import LabelledFrames
from savipp_model.families.region.training.lidar_labels import FrameReturns, heights_above_ground
from savipp_model.families.registry import PRESETS
from tests.commands import savipp

LABELS = LidarLabelConfig()
SIZE, FOCAL, CAMERA_HEIGHT = (120, 240), 200, 1.6


@pytest.mark.parametrize("region", [[10.5, 20, 30, 70.25], [2, 3, 110, 200]])
def test_a_crop_samples_where_its_grid_says(region):
    centres = np.dstack(np.indices(SIZE) + 0.5).astype(np.float32)
    region = np.array(region, float)
    np.testing.assert_allclose(crop(centres, region, 16), grid(region, 16), atol=0.05)


def test_a_mask_goes_back_to_the_pixels_that_it_came_from():
    box, region = np.array([20.0, 40, 50, 100]), np.array([10.0, 20, 70, 140])
    logits = np.where(covered(box, region, 24), 1, -1).astype(np.float32)
    expected = np.zeros(SIZE, bool)
    expected[20:50, 40:100] = True
    assert np.sum((paste(logits, region, SIZE, -1) > 0) != expected) <= 8  # its corners round off


def project(corners, distance):
    return np.array(corners) * FOCAL / distance + np.tile(SIZE, 2) / 2


def test_an_object_that_keeps_its_velocity_in_space_is_foreseen_exactly():
    first, second, third = (
        project([0, 2 + 0.3 * t, 1.5, 4 + 0.3 * t], 20 - 3 * t) for t in range(3)
    )
    scale = sides(second) / sides(first)
    last = Motion(scale, second[:2] - scale * first[:2])
    np.testing.assert_allclose(last.continued(second, MotionConfig()).carry(second), third)


def texture(seed):
    noise = np.random.default_rng(seed).integers(256, size=(30, 60), dtype=np.uint8)
    return cv2.resize(noise, SIZE[::-1], interpolation=cv2.INTER_CUBIC)


def test_motion_follows_the_object_and_not_the_background_in_its_box():
    box, true = np.array([40.0, 60, 80, 120]), Motion(np.full(2, 1.15), np.array([-6.0, -4]))
    mask = cv2.ellipse(np.zeros(SIZE, np.uint8), (90, 60), (30, 20), 0, 0, 360, 255, -1)
    down, across = true.shift + true.scale / 2 - 0.5
    matrix = np.array([[1.15, 0, across], [0, 1.15, down]])
    moved, moved_mask = (cv2.warpAffine(each, matrix, SIZE[::-1]) for each in (texture(0), mask))
    before, after = (
        np.where(inside > 127, thing, texture(1))
        for thing, inside in ((texture(0), mask), (moved, moved_mask))
    )
    found = FramePair(before, after, 48, MotionConfig()).motion(box, mask, None)[0]
    np.testing.assert_allclose(found.carry(box), true.carry(box), atol=0.75)


def scan(*boards):
    """A level road, a wall 40 m away, and upright boards: (top, left, bottom, right), distance."""
    pixels = np.argwhere(np.ones(SIZE, bool)[::2, ::2]) * 2 + 0.5
    rays = (pixels - np.array(SIZE) / 2) / FOCAL
    ahead = np.minimum(CAMERA_HEIGHT / np.maximum(rays[:, 0], 1e-9), 40)
    owner = np.where(ahead < 40, -1, -2)
    for number, (corners, distance) in enumerate(boards):
        box = project(corners, distance)
        hit = ((pixels > box[:2]) & (pixels < box[2:])).all(axis=1) & (distance < ahead)
        ahead[hit], owner[hit] = distance, number
    return pixels, ahead * np.sqrt(1 + (rays**2).sum(axis=1)), owner


def test_the_ground_is_found_without_a_calibration():
    pixels, metres, owner = scan(([0, -1, 1.3, 1], 10))
    heights = heights_above_ground(pixels, metres, SIZE, LABELS) * CAMERA_HEIGHT
    assert np.abs(heights[owner == -1]).max() < 0.1
    np.testing.assert_allclose(heights[owner == 0][[0, -1]], [1.6, 0.3], atol=0.1)


@pytest.mark.parametrize("noise", [0, 0.4])
def test_a_hidden_object_gets_its_own_returns_and_not_those_in_front(noise):
    boards = ([0, -1, 1.3, 1], 10), ([-0.1, -0.6, 1.3, 2.4], 16)
    pixels, metres, owner = scan(*boards)
    metres += np.random.default_rng(0).normal(0, noise, len(metres))
    frame = FrameReturns(
        pixels, metres, np.array([project(*board) for board in boards]), SIZE, LABELS
    )
    whose = dict(zip(map(tuple, pixels), owner, strict=True))
    for number, (_, distance) in enumerate(boards):
        returns = frame.of(number)
        assert {whose[tuple(pixel)] for pixel in returns.on} == {number}
        assert len(returns.on) > 0.9 * np.sum(owner == number)
        assert returns.metres == pytest.approx(distance, abs=0.3)
    assert 0 in {whose[tuple(pixel)] for pixel in frame.of(1).off}


def test_a_box_with_no_returns_has_no_labels():
    corners = np.array([[10.0, 10, 30, 30]])
    assert FrameReturns(np.zeros((0, 2)), np.zeros(0), corners, SIZE, LABELS).of(0) is None


def test_a_pixel_goes_to_the_nearer_of_two_sure_slots_or_to_the_surer_of_two_near_ones():
    def claim(slot, left, logit, distance):
        region = np.array([0.0, left, 8, left + 8])
        return MaskProposal(slot, region, np.full((8, 8), logit, np.float32), distance)

    sure = compete([claim(1, 0, 6, 10), claim(2, 4, 9, 20)], (8, 14), TrackingConfig())
    assert sure[4].tolist() == [1] * 8 + [2] * 4 + [0] * 2
    doubtful = compete([claim(1, 0, 0.5, 10), claim(2, 4, 9, 20)], (8, 14), TrackingConfig())
    assert doubtful[4].tolist() == [1] * 4 + [2] * 8 + [0] * 2


def test_a_mask_reaches_the_edge_of_the_frame():
    logits = np.full((8, 8), 2, np.float32)
    logits[:, :4] = NEVER
    assert (
        compete(
            [MaskProposal(1, np.array([0.0, -16, 32, 16]), logits, 1)], (32, 32), TrackingConfig()
        )[16, 0]
        == 1
    )


@given(st.integers(0, 2**32), st.floats(0, 0.9), st.floats(0.01, 1))
def test_every_prior_is_a_box_within_its_frame(seed, left, width):
    random, frame = np.random.default_rng(seed), np.array([0.0, 0, *SIZE])
    box = clipped(np.array([40, left * 240, 70, (left + width) * 240]), frame)
    for prior, shown in (
        priors.easy(box, frame, SamplingConfig(), random),
        priors.hard(box, [np.array([0.0, 0, 9, 9])], frame, SamplingConfig(), random),
        priors.entering(
            box, frame, priors.entrance(6, random)[seed % 6], False, SamplingConfig(), random
        ),
        priors.lingering(box, frame, SamplingConfig(), random),
    ):
        assert sides(prior).min() > 0
        np.testing.assert_array_equal(clipped(prior, shown), prior)


def test_a_dense_depth_map_labels_its_objects_too(tmp_path):
    scenes = "--scenes=moving", "--training-scenes=2", "--validation-scenes=0", "--frames=6"
    savipp("simulate", "--out", tmp_path, *scenes)
    savipp("prepare", "movi", tmp_path / "training", "--out", tmp_path / "data", "--size=64x64")
    dataset, config = open_dataset(tmp_path / "data"), PRESETS["savipp_lite"].model
    episodes, right = (
        Episodes(LabelledFrames(TrainingWindows(dataset, config, ClipParams()), config)),
        [],
    )
    for seed in range(20):
        video, time, track = episodes.frames.choose(np.random.default_rng(seed))
        if returns := episodes.frames.returns(video, time, track):
            right += list(dataset[video].masks[time][tuple(returns.on.astype(int).T)] == track + 1)
    assert len(right) > 500
    assert np.mean(right) > 0.8


def test_an_episodes_labels_lie_on_its_object_mirrored_or_not(tmp_path):
    """The simulator's true masks, painted over the frames, say where each return should fall."""
    savipp("simulate", "--out", tmp_path, "--training-scenes=2", "--validation-scenes=0", "--masks")
    savipp("prepare", "waymo", tmp_path / "training", "--out", tmp_path / "data", "--size=96x144")
    config = replace(
        PRESETS["savipp_lite"].model, sampling=SamplingConfig(pasted=0, bystanders=0, stuck=0)
    )
    episodes = Episodes(
        LabelledFrames(
            TrainingWindows(open_dataset(tmp_path / "data"), config, ClipParams(flip=True)), config
        )
    )
    on, off, present, easy = [], [], [], []
    for seed in range(40):
        random = np.random.default_rng(seed)
        instance = episodes.frames.choose(random)

        def painted(video, time, track=instance.track):
            mask = episodes.frames.stored(video, time).mask
            ids = np.unique(mask[mask > 0])
            fits = boxes.iou(
                boxes.extents(mask, ids), episodes.frames.dataset[video].boxes[time, [track]]
            )
            own = (mask == ids[fits.argmax()]) & (fits.max() > 0.5)
            return np.dstack([own * np.uint8(255)] * 3)

        episodes.frames.image = painted
        views, labels = episodes.draw(instance, random)
        is_object = views.pixels[..., 0] > 60
        on += list(is_object[(labels.returns > 0) & views.in_frame])
        off += list(is_object[(labels.returns < 0) & views.in_frame])
        present += list(labels.present)
        easy += list(labels.present[::2])
    assert np.mean(on) > 0.85 > 0.6 > np.mean(off)
    assert 0.7 < np.mean(present) < np.mean(easy)  # which are absent only if hidden


def test_a_pasted_objects_label_is_its_visible_pixels_and_a_hidden_one_is_absent(streets):
    """The episode's own object is white, what is pasted beside it is red, and the rest black."""
    sampling = SamplingConfig(pasted=1, pasted_heights=(0.6, 0.9), stuck=0, astray=0, gone=0)
    config = replace(PRESETS["savipp_lite"].model, sampling=sampling)
    clips = TrainingWindows(open_dataset(streets / "training"), config, ClipParams(flip=True))
    episodes, agreement, absent = Episodes(LabelledFrames(clips, config)), [], []
    episodes.frames.image = lambda *_: np.zeros((16, 24, 3), np.uint8)
    for seed in range(30):
        colours = iter([(255, 255, 255, 1), *[(255, 0, 0, 1)] * 3])
        episodes._looks = lambda *_, c=colours: partial(
            lambda x, _: x, np.tile(np.float32(next(c)), (9, 5, 1))
        )
        random = np.random.default_rng(seed)
        views, labels = episodes.draw(episodes.frames.choose(random), random)
        is_white = views.pixels[..., 1] > 0.45 * max(views.pixels[..., 1].max(), 200)
        agreement += list((is_white == (labels.pasted > 0))[views.in_frame])
        white = (is_white & views.in_frame).mean(axis=(1, 2))
        absent += list(white[~labels.present])
    assert np.mean(agreement) > 0.96
    assert len(absent) > 5
    assert np.mean(absent) < 0.05
