"""What every format is read into, and written from."""

import functools
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import Any, NamedTuple

import numpy as np
import pycocotools.mask
from jaxtyping import Bool

from savipp_core.errors import SavippError
from savipp_core.images import Size, has_same_shape

Corners = tuple[float, ...]  # left, top, right and bottom, in pixels from the frame's corner
RunLengths = dict[str, Any]  # a mask as pycocotools encodes it
MOTS_CLASSES, MOTS_IGNORED_CLASS, MOTS_IGNORED_ID = {1: "car", 2: "pedestrian"}, 10, 10_000
IDS_A_CLASS = 1000  # in MOTS, an id is its class in thousands, plus its track's number
_VOID = 65535  # in a 16-bit mask


class Annotation(NamedTuple):
    """One object in one frame, or a region of that frame that is not to be scored."""

    frame: int
    track: int | None  # None where the file gives no id
    corners: Corners
    category: str = ""
    mask: RunLengths | None = None
    is_ignored: bool = False
    confidence: float = 1


class Listing(NamedTuple):
    """A file's annotations, with its own numbers for the frames."""

    annotations: Sequence[Annotation]
    first_frame: int = 1
    # Where frames are missing from a folder, a number may be a file's own, or its place among them.
    by_place: bool = True
    frames: Collection[int] | None = None  # those that were labelled, if the format says so
    class_numbers: Mapping[str, int] = {}


class NoTracksError(SavippError):
    """A file is sound, but holds something other than tracked boxes."""


@dataclass(frozen=True)
class Footage:
    """The video that a file annotates."""

    files: Sequence[str]  # one for each frame, or a video file
    size: Size
    length: int | None = None  # which `predict` learns of a video file only at its end
    numbers: Sequence[int] = ()  # in its files' names, if they count frames
    is_video: bool = False

    def frame_named(self, name: object) -> int | None:
        path = PureWindowsPath(str(name))  # which takes either slash
        return self._frames_by_name.get(path.name) or self._frames_by_name.get(path.stem)

    def fitted(self, corners: Iterable[float], size: Sequence[float]) -> Corners:
        """Returns corners that were drawn on frames of `size`, in this video's pixels."""
        if not has_same_shape(size, self.size):
            raise SavippError(
                f"it is for a size of {size[0]:g}x{size[1]:g}, and the frames are "
                f"{self.size[0]}x{self.size[1]}, which is another shape"
            )
        across, down = self.size[1] / size[1], self.size[0] / size[0]
        return tuple(x * scale for x, scale in zip(corners, (across, down) * 2, strict=True))

    @functools.cached_property
    def _frames_by_name(self) -> dict[str, int]:
        paths = enumerate(map(PureWindowsPath, self.files), 1)
        return {name: frame for frame, path in paths for name in (path.stem, path.name)}


def from_sides(left: float, top: float, width: float, height: float, origin: float = 0) -> Corners:
    """Returns the corners of a box in a format whose first pixel is number `origin`."""
    if min(width, height) < 0:
        raise SavippError("a box's width and height cannot be negative")
    return left - origin, top - origin, left - origin + width, top - origin + height


def class_name(number: float) -> str:
    return f"class {number:.0f}"


def mask_values(ids: Sequence[int]) -> Mapping[int, int]:
    """Returns each id itself, or if a 16-bit mask cannot hold it, the least that is no other's."""
    values = {track: track for track in ids if 0 < track < _VOID and track != MOTS_IGNORED_ID}
    spare = (value for value in range(1, _VOID) if value not in values and value != MOTS_IGNORED_ID)
    values |= dict(zip([t for t in dict.fromkeys(ids) if t not in values], spare, strict=False))
    if len(values) < len(set(ids)):
        raise SavippError(f"masks cannot tell {len(set(ids)):,} objects apart")
    return values


def encode_mask(inside: Bool[np.ndarray, "height width"]) -> RunLengths:
    encoded = pycocotools.mask.encode(np.asfortranarray(inside, np.uint8))
    return {"size": list(inside.shape), "counts": encoded["counts"].decode()}


def decode_mask(mask: RunLengths) -> Bool[np.ndarray, "height width"] | None:
    """Returns None for a damaged mask. Run lengths that stop short decode without complaint."""
    try:
        inside = pycocotools.mask.decode(mask).view(bool)
    except ValueError:
        return None
    return inside if encode_mask(inside)["counts"] == mask["counts"] else None
