"""Training curves: means over intervals of steps, written with DVCLive."""

import copy
from pathlib import Path
from typing import Any

import numpy as np
from dvclive import Live

from savipp_model.nn.interface import Losses

_POINTS = 50
_LONGEST_INTERVAL = 500


class _FilesOnly(Live):
    """DVCLive would otherwise run `dvc init` in the user's git repository, and post to Studio."""

    def _init_dvc(self) -> None:
        pass

    def _init_studio(self) -> None:
        pass


def means(losses: Losses) -> dict[str, float]:
    values = {"loss": sum(losses.terms.values())} | losses.terms | losses.notes
    return {name: float(np.mean(clips)) for name, clips in values.items()}


class Curves:
    """They are part of each checkpoint, so a resumed run writes what an unbroken one would."""

    def __init__(self, folder: Path | None, steps: int, saved: dict[str, Any] | None) -> None:
        self.interval = min(max(steps // _POINTS, 1), _LONGEST_INTERVAL)
        self.points: list[dict[str, float]] = saved["points"] if saved else []
        self._pending: list[dict[str, float]] = saved["pending"] if saved else []
        self._live = None
        if folder:
            self._live = _FilesOnly(str(folder), save_dvc_exp=False, dvcyaml=None)
        for point in self.points:
            self._write(point)

    def add(self, values: dict[str, float]) -> None:
        self._pending.append(values)

    def close_interval(self, step: int, extra: dict[str, float]) -> dict[str, float]:
        point = {
            name: np.mean([v[name] for v in self._pending]) for name in self._pending[0]
        } | extra
        self.points.append(
            {name: float(f"{value:.6g}") for name, value in point.items()} | {"step": step}
        )
        self._pending = []
        self._write(self.points[-1])
        return self.points[-1]

    def saved(self) -> dict[str, Any]:
        return copy.deepcopy({"points": self.points, "pending": self._pending})

    def _write(self, point: dict[str, float]) -> None:
        if self._live:
            self._live.step = int(point["step"])
            for name in sorted(point.keys() - {"step"}):
                self._live.log_metric(name, point[name])
            self._live.make_summary()
