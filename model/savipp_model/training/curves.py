"""Training curves: means over intervals of steps."""

import copy
from typing import Any

import numpy as np

from savipp_model.interface import Losses

Point = dict[str, float]  # by name, with its "step"

_POINTS = 50
_LONGEST_INTERVAL = 500


def means(losses: Losses) -> dict[str, float]:
    values = {"loss": sum(losses.terms.values())} | losses.terms | losses.notes
    return {name: float(np.mean(clips)) for name, clips in values.items()}


class Curves:
    """They are part of each checkpoint, so a resumed run writes what an unbroken one would."""

    def __init__(self, steps: int, saved: dict[str, Any] | None) -> None:
        self.interval = min(max(steps // _POINTS, 1), _LONGEST_INTERVAL)
        self.points: list[Point] = saved["points"] if saved else []
        self._pending: list[dict[str, float]] = saved["pending"] if saved else []

    def add(self, values: dict[str, float]) -> None:
        self._pending.append(values)

    def close_interval(self, step: int, extra: dict[str, float]) -> Point:
        averages = {name: np.mean([v[name] for v in self._pending]) for name in self._pending[0]}
        rounded = {name: float(f"{value:.6g}") for name, value in (averages | extra).items()}
        self.points.append(rounded | {"step": step})
        self._pending = []
        return self.points[-1]

    def saved(self) -> dict[str, Any]:
        return copy.deepcopy({"points": self.points, "pending": self._pending})
