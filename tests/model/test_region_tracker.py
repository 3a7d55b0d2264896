"""The tracker's own logic, with a network that is replaced by a rule: find this slot's colour."""

from dataclasses import replace

import numpy as np
import pytest

from savipp_core import boxes
from savipp_model.data.params import ClipParams
from savipp_model.families.region.network.arrays import CropPrediction, Memory
from savipp_model.families.region.network.decoder import NEVER
from savipp_model.families.region.settings import MotionConfig, TrackingConfig
from savipp_model.families.region.tracking import search, tracker
from savipp_model.families.region.tracking.motion import STILL, Motion
from savipp_model.families.registry import PRESETS
from savipp_model.interface import Clip, TrainedNetwork
from savipp_model.layers.architecture import Architecture

SIZE = (64, 128)
RED, GREEN = 0, 1


def by_colour(view, good_views, latest_view, is_first):
    channel = view.pixels[16, 16].argmax() if is_first else good_views[0].keys.item()
    found = (view.pixels[..., int(channel)] > 150) & view.in_frame
    box = boxes.extents(found.astype(int), [1])[0] if found.any() else view.prior
    prediction = CropPrediction(
        logits=np.where(view.in_frame, np.where(found, 5, -5), NEVER).astype(np.float32),
        box=box,
        log_error=np.full(4, -5.0),
        presence=np.array(5.0 if found.any() else -5.0),
        log_metres=np.array(2.0 + channel),
        vector=np.ones(32),
    )
    return prediction, Memory(np.full((1, 1, 1), channel * 1.0), *[np.zeros((1, 64))] * 4)


def scene(lefts, hidden=()):
    """Squares of 20 pixels. `lefts` has each colour's left edge in each frame."""
    random = np.random.default_rng(0)
    ground, observation = (
        random.integers(100, size=(*s, 3), dtype=np.uint8) for s in (SIZE, (20, 20))
    )
    frames, truth = [], np.zeros((len(lefts[RED]), *SIZE), int)
    for time, mask in enumerate(truth):
        wide = np.pad(ground, ((0, 0), (0, 200), (0, 0)))
        for colour in sorted(lefts, reverse=True):  # red is in front
            if time not in hidden:
                place = np.s_[20:40, lefts[colour][time] : lefts[colour][time] + 20]
                wide[place], mask[place] = (
                    observation + 155 * np.eye(3, dtype=np.uint8)[colour],
                    colour + 1,
                )
        frames.append(wide[:, : SIZE[1]].copy())
    return frames, truth


def tracker_with(monkeypatch, **rules):
    monkeypatch.setattr(search, "_predict", lambda *given: [by_colour(*q) for q in given[-1]])
    monkeypatch.setattr(search, "RegionEncoder", lambda *_, **__: list)
    config = replace(PRESETS["savipp_lite"].model, tracking=TrackingConfig(**rules))
    return tracker.RegionTracker(TrainedNetwork(Architecture(config), {}, SIZE, ClipParams()))


def track(monkeypatch, lefts, hidden=(), **rules):
    frames, truth = scene(lefts, hidden)
    first = boxes.extents(truth[0], range(1, len(lefts) + 1))
    return list(tracker_with(monkeypatch, **rules).track(Clip(frames, first))), truth


def assert_follows(tracks, truth, times):
    for time in times:
        assert np.sum(tracks[time].masks != truth[time]) <= 0.15 * np.sum(truth[time] > 0), time


def test_an_object_that_leaves_ends_its_track(monkeypatch):
    tracks, truth = track(monkeypatch, {RED: range(80, 160, 8)})
    assert_follows(tracks, truth, range(10))
    assert [bool(each.boxes.any()) for each in tracks] == [True] * 6 + [False] * 4


def test_a_hidden_object_has_no_mask_and_is_found_again(monkeypatch):
    tracks, truth = track(monkeypatch, {RED: range(10, 50, 4)}, hidden=(4, 5, 6))
    assert_follows(tracks, truth, range(10))


def test_an_object_that_stays_hidden_is_given_up(monkeypatch):
    tracks, _ = track(monkeypatch, {RED: [50] * 20}, hidden=range(2, 18))
    assert not any(each.masks.any() or each.boxes.any() for each in tracks[5:])


def test_objects_that_cross_keep_their_slots_and_distances(monkeypatch):
    tracks, truth = track(monkeypatch, {RED: range(10, 82, 6), GREEN: [46] * 12})
    assert_follows(tracks, truth, [0, 1, 2, 10, 11])
    last = tracks[-1]
    assert [last.depth[last.masks == k].mean() for k in range(3)] == pytest.approx(
        [0, np.exp(2), np.exp(3)]
    )


def test_an_object_that_enters_as_a_sliver_is_followed_until_it_is_whole(monkeypatch):
    tracks, truth = track(monkeypatch, {RED: range(125, 60, -9)})
    assert np.sum(truth[0] > 0) == 3 * 20
    assert_follows(tracks, truth, range(8))


def test_an_object_that_stands_at_the_edge_may_be_hidden_and_found_again(monkeypatch):
    tracks, truth = track(monkeypatch, {RED: [0] * 7}, hidden=(3, 4))
    assert_follows(tracks, truth, range(7))


def test_the_network_overrules_a_flow_that_has_missed_the_object(monkeypatch):
    monkeypatch.setattr(tracker.FramePair, "motion", lambda *_: (STILL, 0))
    tracks, truth = track(monkeypatch, {RED: range(10, 70, 6)})
    assert_follows(tracks, truth, range(10))


def test_objects_enter_late_and_frames_between_leave_the_state_alone(monkeypatch):
    frames, truth = scene({RED: range(10, 58, 2), GREEN: [90] * 24})
    follower = tracker_with(monkeypatch, pixels=SIZE[0] * SIZE[1])
    entries = {0: {1: boxes.extents(truth[0], [1])[0]}, 10: {2: boxes.extents(truth[10], [2])[0]}}
    state, remembered = follower.start(), 0
    for time, frame in enumerate(frames):
        entering = entries.get(time, {})
        seen, after = follower.step(
            state, frame.repeat(4, 0).repeat(4, 1), entering, (time - remembered) / 4
        )
        if time % 4 == 0 or entering:
            state, remembered = after, time
        expected = truth[time] * (truth[time] <= 1 + (time >= 10))
        assert np.sum(seen.masks[2::4, 2::4] != expected) <= 0.15 * np.sum(expected > 0)


def test_a_motion_kept_up_twice_as_long_is_that_motion_twice():
    motion, box = Motion(np.array([1, 1.2]), np.array([3.0, -7])), np.array([4.0, 5, 9, 20])
    np.testing.assert_allclose(
        motion.lasting(2, MotionConfig()).carry(box), motion.carry(motion.carry(box))
    )
    half = motion.lasting(0.5, MotionConfig())
    np.testing.assert_allclose(half.carry(half.carry(box)), motion.carry(box))


def test_an_object_that_returns_beside_where_it_hid_is_found_by_a_sweep(monkeypatch):
    lefts = {RED: [40] * 5 + [70] * 7}
    tracks, truth = track(monkeypatch, lefts, hidden=(3, 4))
    assert_follows(tracks, truth, [10, 11])
    assert not track(monkeypatch, lefts, hidden=(3, 4), sweep=0)[0][-1].masks.any()


def test_a_slot_keeps_its_first_view_and_its_latest_good_ones(monkeypatch):
    frames, truth = scene({RED: [40] * 12})
    follower, views = tracker_with(monkeypatch), []
    state, given = follower.start(), {1: boxes.extents(truth[0], [1])[0]}
    for frame in frames:
        state, given = follower.step(state, frame, given, 1)[1], {}
        views.append(state.slots[1].latest_view)
    assert list(map(id, state.slots[1].good_views)) == [id(views[time]) for time in (0, 6, 9)]


def test_a_rule_is_a_setting(monkeypatch):
    tracks, _ = track(monkeypatch, {RED: [50] * 8}, hidden=(2, 3, 4), patience_periods=2)
    assert [bool(each.objects) for each in tracks] == [True] * 4 + [False] * 4
