"""Instance masks as PNG files or run lengths, and what a frame stores of any mask."""

import io
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np
import PIL.Image
from jaxtyping import Bool, Integer, UInt8

from savipp_core import storage
from savipp_core.annotations.labels import VideoLabels, are_key_frames
from savipp_core.annotations.records import IDS_A_CLASS, MOTS_CLASSES, MOTS_IGNORED_ID, mask_values
from savipp_core.errors import SavippError
from savipp_core.images import Image, Size, resize, resize_instances
from savipp_core.points import Points
from savipp_core.shard import StoredFrame
from savipp_pipelines.prepare.decoding import decode_png

Ids = Integer[np.ndarray, "height width"]
_WHITE, _WHITE_16_BITS = 255, 65535
_MOST_LEVELS, _LIGHT = 8, 200
_TOLD_APART = 16  # grey levels, between values that were chosen to be seen and not to count
_CORE, _FRINGE = np.ones((3, 3), np.uint8), np.ones((5, 5), np.uint8)


class FrameMasks(NamedTuple):
    """A frame's object ids and its ignored pixels, at the camera's size."""

    ids: Ids | None = None
    ignored: Bool[np.ndarray, "height width"] | None = None

    def stored_with(self, image: Image, points: Points | None, size: Size) -> StoredFrame:
        mask = None if self.ids is None else resize_instances(self.ids, size)
        ignored = None
        if self.ignored is not None and self.ignored.any():
            ignored = resize(self.ignored * np.uint8(255), size) > 127
            ignored = ignored if mask is None else ignored & (mask == 0)
        pixels = image if image.shape[:2] == size else resize(image, size)
        return StoredFrame(pixels, points, mask=mask, ignored=ignored)


class _Runs(NamedTuple):
    """A mask's stretches of one value, row after row. They take a hundredth of its memory."""

    values: Integer[np.ndarray, " runs"]
    lengths: Integer[np.ndarray, " runs"]

    @staticmethod
    def of(ids: Integer[np.ndarray, "*pixels"]) -> "_Runs":
        flat = ids.ravel()
        starts = np.append(0, np.flatnonzero(flat[1:] != flat[:-1]) + 1)
        return _Runs(flat[starts], np.diff(starts, append=flat.size).astype(np.int32))


class ListedMasks:
    """A video's masks from a file of labels, by frame. `values` has each track's value in them."""

    def __init__(self, labels: VideoLabels) -> None:
        self._labels, self.values = labels, mask_values(list(labels.classes))
        self.classes = {value: labels.classes[track] for track, value in self.values.items()}

    def has(self, frame: int) -> bool:
        return self._labels.is_labelled(frame)

    def read(self, frame: int) -> FrameMasks:
        return FrameMasks(self._labels.mask(frame, self.values), self._labels.ignored(frame))


class MaskFiles:
    """A video's masks, by frame. All are looked at first, so that a value means one thing in all.

    A value is an object's id, unless it is void or belongs to a soft edge.
    """

    def __init__(self, paths: Mapping[int, str], size: Size) -> None:
        self._size, self._decoded, filled = size, {}, []
        self.values: Mapping[int, int] = {}  # nothing says which is a labelled track's
        values, solid, apart, is_8_bits = set[int](), set[int](), set[int](), True
        looks: dict[int, bytes] = {}
        for frame, path in paths.items():
            ids, colours = _values(path)
            if ids.shape != size:
                raise SavippError(f"{path} is {ids.shape}, and its frame is {size}")
            self._decoded[frame] = (runs := _Runs.of(ids)), colours
            values |= (present := present_ids(runs.values))
            filled += [frame] * bool(present)
            if is_8_bits := is_8_bits and ids.dtype == np.uint8:
                is_inner = cv2.erode(ids, _CORE) == cv2.dilate(ids, _CORE)
                solid |= (cores := present_ids(ids * is_inner))
                if any(looks.setdefault(n, bytes(colours[n])) != bytes(colours[n]) for n in cores):
                    raise SavippError(
                        f"{path} has another palette than the masks before it, so an index may "
                        "not be the same object. Save them all with one palette."
                    )
                if thin := present - cores:
                    near = cv2.dilate(_is_among(ids, list(cores)).view(np.uint8), _FRINGE)
                    apart |= thin & present_ids(ids * (near == 0))
        if are_key_frames(filled, paths):
            self._decoded = {frame: self._decoded[frame] for frame in filled}
        # A soft edge is several values that are nowhere three pixels wide, and hug one that is.
        soft = values - solid - apart - {_WHITE} if is_8_bits else set()
        self._soft = sorted(soft) if len(soft) > 1 else []
        objects = values - {*self._soft}
        others = sorted(objects - {_WHITE})
        if is_8_bits and _WHITE in values and len(others) > _MOST_LEVELS and others[-1] > _LIGHT:
            raise SavippError(
                f"{next(iter(paths.values()))} and the masks beside it have wide soft edges, as "
                "blurred or lossy ones do. Each value is taken for an object, so threshold them."
            )
        self._is_black_and_white = is_8_bits and not others
        if is_8_bits:  # beside ids that count from 1, as in DAVIS, 255 is void
            is_painted = (np.diff([0, *others, _WHITE]) >= _TOLD_APART).all()
            self._void = [] if is_painted else [_WHITE]
        else:
            is_mots = min(values, default=0) >= IDS_A_CLASS
            self._void = [_WHITE_16_BITS, *[MOTS_IGNORED_ID] * is_mots]
        classes = {n: MOTS_CLASSES.get(n // IDS_A_CLASS, "") for n in objects - {*self._void}}
        self.classes = classes if all(classes.values()) else {}

    def has(self, frame: int) -> bool:
        return frame in self._decoded

    def read(self, frame: int) -> FrameMasks:
        runs, colours = self._decoded[frame]
        ids = runs.values.repeat(runs.lengths).reshape(self._size)
        if self._soft:
            ids = _hardened(ids, _is_among(ids, self._soft), colours)
        void = _is_among(ids, self._void)
        return FrameMasks(np.minimum(ids, 1) if self._is_black_and_white else ids * ~void, void)


def present_ids(ids: Integer[np.ndarray, "*pixels"]) -> set[int]:
    return set(np.unique(_Runs.of(ids).values).tolist()) - {0}


def _is_among(ids: Ids, wanted: Sequence[int]) -> Bool[np.ndarray, "height width"]:
    """Returns what `np.isin` does, much sooner."""
    runs = _Runs.of(ids)
    return np.isin(runs.values, wanted).repeat(runs.lengths).reshape(ids.shape)


def _hardened(
    ids: Ids, is_soft: Bool[np.ndarray, "height width"], colours: UInt8[np.ndarray, "values 3"]
) -> Ids:
    """Gives each soft pixel to the neighbour, or the background, of the nearest colour."""
    hard, wanted = ids * ~is_soft, colours[ids[is_soft]].astype(float)
    candidates = np.array([0, *sorted(present_ids(hard))])
    distances = np.linalg.norm(wanted - colours[candidates, None], axis=-1)
    for row, value in zip(distances[1:], candidates[1:], strict=True):
        row[cv2.dilate((hard == value).view(np.uint8), _FRINGE)[is_soft] == 0] = np.inf
    hard[is_soft] = candidates[distances.argmin(axis=0)]
    return hard


def _values(path: str) -> tuple[Ids, UInt8[np.ndarray, "values 3"]]:
    """Returns the values and the colour of each. A palette PNG is read by index."""
    try:
        values = decode_png(data := storage.read_bytes(path))
    except SavippError as error:
        raise SavippError(f"{path}: {error}") from None
    if values.ndim == 3:
        if values.shape[2] > 2 and (values[..., :3] != values[..., :1]).any():
            raise SavippError(f"{path} is a colour image. A mask has a palette, or grey values.")
        # Some tools paint an object opaque, on a clear background.
        is_opaque = values[..., -1] > 127 if values.shape[2] % 2 == 0 else True
        values = values[..., 0] * is_opaque
    colours = np.arange(256, dtype=np.uint8).repeat(3).reshape(-1, 3)
    with PIL.Image.open(io.BytesIO(data)) as picture:
        if picture.mode == "P" and picture.palette:
            listed = np.frombuffer(picture.palette.getdata()[1], np.uint8).reshape(-1, 3)
            colours[: len(listed)] = listed
    # A palette that was fitted to the picture has the black background at any index.
    commonest = int(np.bincount(values.ravel()).argmax()) if colours[0].any() else 0
    if commonest and not colours[commonest].any():
        swap = np.arange(256, dtype=np.uint8)
        swap[[0, commonest]] = commonest, 0
        values, colours = swap[values], colours[swap]
    return values.astype(np.uint8) if values.dtype == bool else values, colours
