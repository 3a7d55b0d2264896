"""The reasons that the report gives for a bad score, on masks drawn by hand."""

import numpy as np
import pytest

from savipp_core import boxes
from savipp_evaluation.report.mistakes import explain
from savipp_evaluation.report.showcase import depth_layer
from savipp_evaluation.scoring.clips import Window
from savipp_evaluation.scoring.tracking import score_objects
from savipp_model.interface import Tracks

SIZE = 10, 20
OWN, OTHER, ROAD, NONE = (0, 0, 0.4, 0.2), (0, 0.5, 0.4, 0.7), (0.6, 0, 1, 0.2), (0, 0, 0, 0)


def clip_with(own):
    corners = np.array([[box, OTHER] for box in own], np.float32)
    masks, time = boxes.paint(corners, SIZE).astype(np.uint16), len(own)
    frames, depth = np.zeros((time, *SIZE, 3), np.uint8), np.ones((time, *SIZE), np.float32)
    names = ["a", "b"], ["car", "car"]
    return Window(
        "v", 0, frames, depth, None, corners, *names, masks, np.ones(time, bool), False, masks
    )


@pytest.mark.parametrize("metric", ["mask_iou", "box_miou"])
@pytest.mark.parametrize(
    ("true", "said", "reason", "frame"),
    [
        ([OWN, OWN, OWN, OWN], [OWN, OWN, NONE, NONE], "no mask", 2),
        ([OWN, OWN, OWN, OWN], [OWN, NONE, OTHER, OTHER], "wrong object", 2),
        ([OWN, OWN, NONE, NONE], [OWN, OWN, NONE, OWN], "lingering", 3),
        ([OWN, OWN, OWN, OWN], [OWN, ROAD, OWN, OWN], "poor fit", 1),
    ],
)
def test_the_reason_is_the_one_that_costs_the_most(metric, true, said, reason, frame):
    clip, corners = clip_with(true), np.array([[box, NONE] for box in said], np.float32)
    tracks = Tracks(boxes.paint(corners, SIZE), corners)
    scored = next(score_objects(clip, tracks, True))
    mistake = explain(clip, tracks, scored, metric, 0, 0)
    assert (mistake.name, mistake.reason, mistake.frame) == ("car 1", reason, frame)
    assert (mistake.true | mistake.predicted)[frame].any()
    assert np.nanmean(mistake.scores) == pytest.approx(scored[metric])


def test_a_depth_below_zero_is_drawn_as_the_nearest_and_no_depth_as_clear():
    numbers, colours = depth_layer(np.array([[[-0.5, 0.5, 0, 30]]]))
    below, near, none, far = colours[numbers[0, 0]].tolist()
    assert below == near != far
    assert (near[3], none[3]) == (255, 0)
