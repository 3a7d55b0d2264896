"""The tracker's own logic, with a network that is replaced by a rule: find this slot's colour."""

import numpy as np
import pytest

from savipp_core import boxes
from savipp_model.nn.models import Architecture
from savipp_model.nn.presets import PRESETS
from savipp_model.nn.region_slots.decoder import NEVER
from savipp_model.nn.region_slots.regions import Memory, Reading
from savipp_model.regions import tracker

SIZE = (64, 128)
RED, GREEN = 0, 1


def by_colour(_, __, view, memories, is_first):
    channel = view.pixels[16, 16].argmax() if is_first else memories[0].keys.item()
    found = (view.pixels[..., int(channel)] > 150) & view.in_frame
    box = boxes.extents(found.astype(int), [1])[0] if found.any() else view.prior
    reading = Reading(
        logits=np.where(view.in_frame, np.where(found, 5, -5), NEVER).astype(np.float32),
        box=box,
        log_error=np.full(4, -5.0),
        presence=np.array(5.0 if found.any() else -5.0),
        log_metres=np.array(2.0 + channel),
        vector=np.ones(32),
    )
    return reading, Memory(np.full((1, 1, 1), channel * 1.0), *[np.zeros((1, 4))] * 3)


def scene(lefts, hidden=()):
    """Squares of 20 pixels. `lefts` has each colour's left edge in each frame."""
    random = np.random.default_rng(0)
    ground, look = (random.integers(100, size=(*s, 3), dtype=np.uint8) for s in (SIZE, (20, 20)))
    frames, truth = [], np.zeros((len(lefts[RED]), *SIZE), int)
    for time, mask in enumerate(truth):
        wide = np.pad(ground, ((0, 0), (0, 200), (0, 0)))
        for colour in sorted(lefts, reverse=True):  # red is in front
            if time not in hidden:
                place = np.s_[20:40, lefts[colour][time] : lefts[colour][time] + 20]
                wide[place], mask[place] = (
                    look + 155 * np.eye(3, dtype=np.uint8)[colour],
                    colour + 1,
                )
        frames.append(wide[:, : SIZE[1]].copy())
    return frames, truth


def track(monkeypatch, lefts, hidden=()):
    monkeypatch.setattr(tracker, "_read", by_colour)
    frames, truth = scene(lefts, hidden)
    first = boxes.extents(truth[0], range(1, len(lefts) + 1))
    follower = tracker.RegionTracker(Architecture(PRESETS["savipp_lite"].model), {}, SIZE)
    return list(follower.track(frames, first)), truth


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


def test_a_thin_box_is_not_taken_to_have_left(monkeypatch):
    monkeypatch.setattr(tracker, "_THINNEST", 0.2)  # wider than the squares
    tracks, truth = track(monkeypatch, {RED: [50] * 3})
    assert_follows(tracks, truth, range(3))


def test_an_object_that_stands_at_the_edge_may_be_hidden_and_found_again(monkeypatch):
    tracks, truth = track(monkeypatch, {RED: [0] * 7}, hidden=(3, 4))
    assert_follows(tracks, truth, range(7))


def test_the_mask_overrules_a_flow_that_has_missed_the_object(monkeypatch):
    monkeypatch.setattr(tracker.FramePair, "motion", lambda *_: tracker.STILL)
    monkeypatch.setattr(tracker, "_MOTION_ERROR", 0)  # or the box readout would mend it alone
    tracks, truth = track(monkeypatch, {RED: range(10, 70, 6)})
    assert_follows(tracks, truth, range(10))


def test_objects_enter_late_and_frames_between_are_seen_in_passing(monkeypatch):
    frames, truth = scene({RED: range(10, 58, 2), GREEN: [90] * 24})
    monkeypatch.setattr(tracker, "_read", by_colour)
    follower = tracker.RegionTracker(Architecture(PRESETS["savipp_lite"].model), {}, SIZE)
    entries = {0: {1: boxes.extents(truth[0], [1])[0]}, 10: {2: boxes.extents(truth[10], [2])[0]}}
    state, remembered = follower.start(), 0
    for time, frame in enumerate(frames):
        entering = entries.get(time, {})
        seen, after = follower.step(state, frame, entering, (time - remembered) / 4)
        if time % 4 == 0 or entering:
            state, remembered = after, time
        expected = truth[time] * (truth[time] <= 1 + (time >= 10))
        assert_follows([seen.tracks], [expected], [0])
        large = seen.enlarge((4 * SIZE[0], 4 * SIZE[1])).masks
        assert np.sum(large[2::4, 2::4] != expected) <= 0.15 * np.sum(expected > 0)


def test_a_motion_kept_up_twice_as_long_is_that_motion_twice():
    motion, box = tracker.Motion(np.array([1, 1.2]), np.array([3.0, -7])), np.array([4.0, 5, 9, 20])
    np.testing.assert_allclose(motion.lasting(2).carry(box), motion.carry(motion.carry(box)))
    half = motion.lasting(0.5)
    np.testing.assert_allclose(half.carry(half.carry(box)), motion.carry(box))
