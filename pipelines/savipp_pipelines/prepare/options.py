"""What the user asks of prepare, and its meaning for each source."""

import re

from pydantic import Field

from savipp_core.errors import SavippError
from savipp_core.params import Record

MAX_SIDE = 4096
# Those that few sources take.
SOURCE_SETTINGS = ("classes", "truth", "frames", "sequences", "source_fps", "depth_scale")


class PrepareParams(Record, frozen=True):
    """A setting left at None takes the source's default."""

    size: str | None = None  # HxW
    camera: str | None = None
    fps: float | None = Field(default=None, gt=0)
    classes: str | int | None = None  # label maps and KITTI: the class set
    truth: str | None = None  # label maps: who or what drew them
    frames: str | None = None  # label maps: START:STOP of each sequence
    sequences: tuple[str, ...] = ()  # KITTI and frames: NAME, or NAME=START:STOP
    source_fps: float | None = Field(default=None, gt=0, le=10_000)  # frames: the input's rate
    depth_scale: float | None = Field(default=None, gt=0)  # frames: a depth map's value at 1 m
    skip_bad: bool = False
    bucket: str | None = None  # keep the shards under this gs:// prefix, and the manifest in --out

    def parsed_size(self, default: tuple[int, int] | None) -> tuple[int, int] | None:
        if self.size is None:
            return default
        match = re.fullmatch(r"\s*(\d+)\s*[xX\u00d7]\s*(\d+)\s*", self.size)
        if not match or not all(0 < int(side) <= MAX_SIDE for side in match.groups()):
            raise SavippError(
                f"size must be HEIGHTxWIDTH, such as 128x192, with sides from 1 to {MAX_SIDE}. "
                f"Got '{self.size}'."
            )
        return int(match[1]), int(match[2])

    def chosen_camera(self, cameras: list[str]) -> str:
        """The first of `cameras` is the default."""
        camera = (self.camera or cameras[0]).lower().replace("-", "_")
        if camera not in cameras:
            raise SavippError(f"Unknown camera '{self.camera}'. Choose from {', '.join(cameras)}.")
        return camera

    def chosen_fps(self, default: float, native: float) -> float:
        fps = self.fps or default
        if fps > native or abs(native / fps - round(native / fps)) > 1e-3:
            raise SavippError(
                f"fps must be {native:g} divided by a whole number, since frames are picked and "
                f"never blended. Got {fps:g}."
            )
        return fps
