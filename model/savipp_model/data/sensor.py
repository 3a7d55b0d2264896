"""A worse LiDAR than the real one: noisier, or with fewer points."""

import zlib
from dataclasses import dataclass

import numpy as np

from savipp_core.points import Points


@dataclass(frozen=True)
class Sensor:
    """Like a real sensor's, its errors in a frame are the same each time that frame is seen."""

    seed: int
    noise_cm: float = 0
    points_percent: float = 100

    def measure(self, points: Points, video: str, frame: int) -> Points:
        key = [self.seed, zlib.crc32(video.encode()), frame]
        if self.noise_cm:
            error = np.random.default_rng([*key, 0]).standard_normal(len(points.metres), np.float32)
            points = points._replace(
                metres=np.maximum(points.metres + error * (self.noise_cm / 100), 0)
            )
        if self.points_percent < 100:
            probability = np.random.default_rng([*key, 1]).random(len(points.metres), np.float32)
            kept = np.flatnonzero(probability < self.points_percent / 100)
            points = Points(*(values.take(kept) for values in points))
        return points
