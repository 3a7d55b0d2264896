"""From past maps to a layer for each class, with its own optical flow.

Layers are ordered by what they show, so the classes' numbers change nothing.
"""

import math

import cv2
import numpy as np
from jaxtyping import Float32, UInt8

from savipp_core.images import Grey, Size, resize
from savipp_core.shard import IGNORED, ClassMaps
from savipp_model.data.flow import GREY_STEP, optical_flow
from savipp_model.data.stacking import stack
from savipp_model.families.forecaster.config import ForecasterConfig
from savipp_model.families.forecaster.scene import Layers

Classes = UInt8[np.ndarray, " present"]
Plane = Float32[np.ndarray, "rows columns"]
Flow = Float32[np.ndarray, "flow_rows flow_columns 2"]
Field = Float32[np.ndarray, "rows columns channels"]

_SHARP_PIXELS, _FLOW_PIXELS = 8, 4  # along a cell, at most
_REACHES = (0.03, 0.08)  # in heights of the map: how far flow is averaged


def classes_by_size(last: Grey) -> Classes:
    """Of two equally large classes, the one that appears first comes first."""
    numbers, first_places, areas = np.unique(last, return_index=True, return_counts=True)
    ordered = numbers[np.lexsort((first_places, -areas))]
    return ordered[ordered != IGNORED]


def coarser(size: tuple[int, ...], times: float) -> Size:
    return math.ceil(size[0] / max(times, 1)), math.ceil(size[1] / max(times, 1))


def measure_layers(
    past: ClassMaps, classes: Classes, config: ForecasterConfig, count: int
) -> Layers:
    """Returns `count` layers, of which those after the classes' are empty."""
    measure = _Measure(past, classes, config)
    masks = (np.where(past == number, np.uint8(255), np.uint8(0)) for number in classes)
    layers = list(map(measure.layer, masks)) or [measure.layer(np.zeros_like(past))]
    empty = Layers(*map(np.zeros_like, layers[0]))
    return stack(layers + [empty] * (count - len(layers)))


class _Measure:
    def __init__(self, past: ClassMaps, classes: Classes, config: ForecasterConfig) -> None:
        size, self._lags, self._stride = past.shape[1:], config.lags, config.stride
        self._sharp_size = coarser(size, config.stride / _SHARP_PIXELS)
        self._flow_size = coarser(size, config.stride / _FLOW_PIXELS)
        self._cells = coarser(size, config.stride)
        self._grid = coarser(self._cells, 2)
        self._pixels = np.indices(self._flow_size, np.float32)
        greys = np.zeros(256, np.uint8)
        greys[classes] = np.arange(1, len(classes) + 1) * GREY_STEP % 256
        whole = [resize(cv2.LUT(each, greys), self._flow_size) for each in past]
        self._flows_of_the_map = [
            self._velocity(optical_flow(whole[-1], whole[-1 - lag]), lag) for lag in self._lags
        ]

    def layer(self, masks: ClassMaps) -> Layers:
        images = [resize(mask, self._flow_size) for mask in masks]
        outline = cv2.morphologyEx(images[-1], cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        edges = _shares(outline, self._grid)
        velocities, aligned, misfits = [], [], []
        for lag in self._lags:
            back = optical_flow(images[-1], images[-1 - lag])
            velocities.append(self._velocity(back, lag))
            aligned.append(self._carried_on(images[-1 - lag], back))
            misfits.append(_shares(cv2.absdiff(images[-1], aligned[-1]), self._grid))
        own = [_spread(velocity, edges, reach) for reach in _REACHES for velocity in velocities]
        misfit = _spread(np.dstack(misfits) / (edges[..., None] + 0.01), edges, _REACHES[0])
        last = resize(masks[-1], self._sharp_size)
        if self._stride > 1:  # the teeth along a drawn outline do not last
            last = cv2.GaussianBlur(last, (0, 0), len(last) / self._cells[0] / 6)
        return Layers(
            last=last,
            earlier=np.mean(aligned, axis=0, dtype=np.float32).astype(np.uint8),
            shares=_shares(last, self._cells),
            flows=np.transpose(own + self._flows_of_the_map, (0, 3, 1, 2)),
            misfits=misfit.transpose(2, 0, 1),
            edges=edges,
        )

    def _velocity(self, back: Flow, lag: int) -> Field:
        return resize(back, self._grid) / -lag

    def _carried_on(self, earlier: Grey, back: Flow) -> Grey:
        flow = np.moveaxis(cv2.resize(back, self._flow_size[::-1]), -1, 0)
        rows, columns = self._pixels + flow * np.array(self._flow_size, np.float32)[:, None, None]
        return cv2.remap(earlier, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _shares(mask: Grey, size: Size) -> Plane:
    return resize(mask / np.float32(255), size)


def _spread(values: Field, edges: Plane, reach: float) -> Field:
    """A mask shows its motion only at its edges, so they speak for the cells around them."""
    weights = edges[..., None] + 1e-5
    sums = cv2.GaussianBlur(np.dstack([values * weights, weights]), (0, 0), reach * len(edges))
    return sums[..., :-1] / sums[..., -1:]
