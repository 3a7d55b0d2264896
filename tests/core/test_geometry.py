from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from savipp_core import boxes
from savipp_core.images import resize
from savipp_core.points import Crop, Points, rasterise


@given(st.integers(0, 2**32 - 1))
def test_rasterising_agrees_with_a_loop_over_the_points(seed):
    rng = np.random.default_rng(seed)
    camera, size = tuple(rng.integers(5, 60, 2).tolist()), tuple(rng.integers(3, 20, 2).tolist())
    extent = [int(rng.integers(1, side + 1)) for side in size]
    crop = Crop(
        *(int(rng.integers(side - n + 1)) for side, n in zip(size, extent, strict=True)), *extent
    )
    points = Points.in_view(*rng.integers(-3, 63, (2, 300)), rng.uniform(-5, 70, 300), camera)
    expected = np.zeros(size, np.float32)
    for *position, metres in zip(*(values.tolist() for values in points), strict=True):
        pixel = tuple(
            (Fraction(2 * position[axis] + 1, 2 * camera[axis]) * size[axis] - crop[axis])
            * size[axis]
            // extent[axis]
            for axis in (0, 1)
        )
        if all(0 <= pixel[axis] < size[axis] for axis in (0, 1)):
            expected[pixel] = min(expected[pixel] or np.inf, metres)
    np.testing.assert_array_equal(rasterise(points, camera, size, crop), expected)


def test_iou_on_paper():
    first, second = np.array([0, 0, 0.5, 0.5]), np.array([0.25, 0.25, 0.75, 0.75])
    assert boxes.iou(first[None], second[None]) == pytest.approx(1 / 7)
    assert boxes.iou(first[None], np.zeros((1, 4))) == 0


def test_a_box_outside_the_frame_is_absent():
    found = boxes.from_pixels(np.array([[-5, 2, 10, 30], [25, 0, 30, 5]]), (20, 20))
    np.testing.assert_allclose(found, [[0.1, 0, 1, 0.5], [0, 0, 0, 0]])


def test_resizing_averages_along_one_axis_while_the_other_grows():
    stripes = np.tile(np.uint8([0, 0, 0, 240])[None, :, None], (2, 3, 3))
    assert (resize(stripes, (4, 3)) == 60).all()
