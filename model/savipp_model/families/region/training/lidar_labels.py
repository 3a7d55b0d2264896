"""Which LiDAR returns lie on which object, from their depths and the boxes alone.

It needs no calibration: everything is measured in pixels and in ratios of distance.
"""

from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from savipp_core import boxes
from savipp_model.families.region.settings import LidarLabelConfig

_GROUND_TRIALS, _GROUND_SAMPLES = 48, 400  # for RANSAC


class ObjectReturns(NamedTuple):
    """The rows and columns of the returns in one object's box. Doubtful ones are left out."""

    on: Float[np.ndarray, "on 2"]
    off: Float[np.ndarray, "off 2"]
    metres: float  # the object's distance


def heights_above_ground(
    pixels: Float[np.ndarray, "points 2"],
    metres: Float[np.ndarray, " points"],
    size: tuple[int, int],
    config: LidarLabelConfig,
) -> Float[np.ndarray, " points"]:
    """In heights of the camera, and infinite if no ground is found.

    The inverse distance to a plane is linear in the pixel, but for a slow fall to the sides.
    A point's distance times the plane's inverse distance is 1 on the plane, and falls by 1 for
    each height of the camera above it.
    """
    down, across = (pixels / size - 0.5).T
    terms = np.stack([down, across, np.ones_like(down), down * across**2, across**2], 1)
    terms *= metres[:, None]
    low = np.argsort(down, kind="stable")[len(down) // 2 :]
    if len(low) < config.neighbours:
        return np.full(len(metres), np.inf)
    random = np.random.default_rng(0)
    sample = terms[random.choice(low, _GROUND_SAMPLES)]
    triples = sample[random.integers(len(sample), size=(_GROUND_TRIALS, 3)), :3]
    planes = np.linalg.solve(triples + 1e-6 * np.eye(3), np.ones(3))  # a point may be drawn twice
    heights = 1 - planes @ sample[:, :3].T
    # Nothing is seen below the ground, and the ground comes nearer down the image.
    votes = (np.abs(heights) < config.on_plane).sum(axis=1) - 2 * (heights < -0.2).sum(axis=1)
    is_level = planes[:, 0] > np.abs(planes[:, 1]) + np.abs(planes[:, 2]) / 2
    if not is_level.any():
        return np.full(len(metres), np.inf)
    height = 1 - terms[:, :3] @ planes[is_level][votes[is_level].argmax()]
    for _ in range(3):
        near = np.abs(height) < config.on_plane
        height = 1 - terms @ np.linalg.lstsq(terms[near], np.ones(near.sum()))[0]
    return height


class _Candidate(NamedTuple):
    fit: float
    number: int  # of the box
    members: Int[np.ndarray, " members"]


class FrameReturns:
    """One frame's returns and boxes, in pixels. A box is worked on only when it is asked about."""

    def __init__(
        self,
        pixels: Float[np.ndarray, "points 2"],
        metres: Float[np.ndarray, " points"],
        corners: Float[np.ndarray, "objects 4"],
        size: tuple[int, int],
        config: LidarLabelConfig,
    ) -> None:
        self._config = config
        self._pixels, self._metres, self._corners = pixels, metres, corners
        heights = heights_above_ground(pixels, metres, size, config)
        self._on_ground = (heights > config.ground[0]) & (heights < config.ground[1])
        self._surely_ground = self._on_ground & (heights < config.surely_ground)
        self._candidates: dict[int, list[_Candidate]] = {}
        self._labelled: dict[int, ObjectReturns | None] = {}

    def of(self, number: int) -> ObjectReturns | None:
        """Returns None if no surface fills that box."""
        if number not in self._labelled:
            members = self._members(number)
            self._labelled[number] = None if members is None else self._around(members, number)
        return self._labelled[number]

    def _members(self, wanted: int) -> Int[np.ndarray, " members"] | None:
        """The best fits choose first, so a hidden object does not take the one in front."""
        overlapping = np.flatnonzero(
            boxes.iou(self._corners, self._corners[wanted, None]) > self._config.contested_iou
        )
        candidates = [each for number in overlapping for each in self._surfaces_in(int(number))]
        claimed, served = np.zeros(len(self._metres), bool), set()
        for _, number, members in sorted(candidates, key=lambda candidate: -candidate.fit):
            if number not in served and claimed[members].mean() < 0.5:
                if number == wanted:
                    return members[~claimed[members]]
                claimed[members] = True
                served.add(number)
        return None

    def _surfaces_in(self, number: int) -> list[_Candidate]:
        """A surface fits if its extent fills the box, and little of it lies outside."""
        if number in self._candidates:
            return self._candidates[number]
        config = self._config
        box, found = self._corners[number], self._candidates.setdefault(number, [])
        standing = np.flatnonzero(_within(self._pixels, box, config.surround) & ~self._on_ground)
        pixels = self._pixels[standing]
        inside = _within(pixels, box)
        if inside.sum() < config.fewest_points:
            return found
        surface = _surfaces(pixels, self._metres[standing], config)
        counts = np.bincount(surface[inside])
        for each in np.argsort(-counts, kind="stable")[: config.candidates]:
            if counts[each] >= config.fewest_points:
                member = inside & (surface == each)
                extent = np.hstack([pixels[member].min(axis=0) - 1, pixels[member].max(axis=0) + 1])
                share_inside = counts[each] / np.sum(surface == each)
                fit = float(boxes.iou(extent[None], box[None])[0] * share_inside**2)
                if fit >= config.least_fit:
                    found.append(_Candidate(fit, number, standing[member]))
        return found

    def _around(self, members: Int[np.ndarray, " members"], number: int) -> ObjectReturns:
        pixels, metres, box, config = (
            self._pixels,
            self._metres,
            self._corners[number],
            self._config,
        )
        others = np.setdiff1d(np.flatnonzero(_within(pixels, box)), members, assume_unique=True)
        nearest, farthest = np.quantile(metres[members], [0.02, 0.98])
        in_front = metres[others] < nearest - config.link_metres
        # What is close to an object may be part of it, and what is inside may be behind its glass.
        close = ~self._surely_ground[others] & (metres[others] < farthest + config.close_metres)
        centre, half = boxes.centre(box), (box[2:] - box[:2]) / 2
        middle = centre + config.middle * half * np.array([[-1, 0], [0, -1], [0, 1]])
        enclosed = _in_hull(pixels[others], np.vstack([pixels[members], middle]))
        off = others[in_front | ~(close | enclosed)]
        return ObjectReturns(pixels[members], pixels[off], float(np.median(metres[members])))


def _within(
    pixels: Float[np.ndarray, "points 2"], box: Float[np.ndarray, "4"], margin: float = 0
) -> Bool[np.ndarray, " points"]:
    top, left, bottom, right = box + margin * (box - box[[2, 3, 0, 1]])
    rows, columns = pixels.T
    return (rows >= top) & (rows <= bottom) & (columns >= left) & (columns <= right)


def _in_hull(
    pixels: Float[np.ndarray, "points 2"], of: Float[np.ndarray, "others 2"]
) -> Bool[np.ndarray, " points"]:
    outline = cv2.convexHull(of.astype(np.float32))[:, 0]
    edges, offsets = np.roll(outline, -1, axis=0) - outline, pixels[:, None] - outline
    return (edges[:, 0] * offsets[..., 1] >= edges[:, 1] * offsets[..., 0]).all(axis=1)


def _surfaces(
    pixels: Float[np.ndarray, "points 2"],
    metres: Float[np.ndarray, " points"],
    config: LidarLabelConfig,
) -> Int[np.ndarray, " points"]:
    """Numbers for the groups of points that are linked through neighbours at a like distance."""
    count = len(metres)
    neighbours = cKDTree(pixels).query(pixels, min(config.neighbours, count))[1]
    steps = np.abs(metres[neighbours] - metres[:, None])
    first, rank = np.nonzero(steps < config.link_metres + config.link_share * metres[:, None])
    links = coo_array((np.ones(len(first), bool), (first, neighbours[first, rank])), (count, count))
    return connected_components(links, directed=False)[1]
