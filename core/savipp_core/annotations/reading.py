"""From a file in any format to the objects in each of a video's frames."""

import csv
import itertools
import json
import posixpath
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from savipp_core import boxes, storage
from savipp_core.annotations import benchmarks, coco, headed
from savipp_core.annotations.labels import VideoLabels
from savipp_core.annotations.numbering import in_places
from savipp_core.annotations.records import Annotation, Footage, Listing, NoTracksError, class_name
from savipp_core.annotations.seqinfo import SEQINFO, read_seqinfo
from savipp_core.annotations.table import parse_each, read_text, split_rows, words_by_line
from savipp_core.annotations.writing import FORMATS, PREDICTION
from savipp_core.errors import SavippError

_CLASS_NAMES = "labels.txt"  # CVAT's, with a line for each class from 1
_MOST_OUTSIDE = 0.1  # of the boxes: MOTChallenge follows people a little way out of the frame


def read_labels(paths: Sequence[str], footage: Footage, flags: Sequence[str] = ()) -> VideoLabels:
    """Reads one file, or a file for each frame. `flags` are first boxes from the command line."""
    first = parse_each(
        enumerate(flags, 1), lambda f: benchmarks.read_corners(f.split(",")), "--box"
    )
    listings = [Listing(first)] if first else []
    try:
        for origin in paths:
            listings.append(_with_companions(_read_file(origin, footage), origin, footage))
        origin = posixpath.commonpath(paths) if len(paths) > 1 else next(iter(paths), "--box")
        placed = [in_places(listing, footage) for listing in listings]
        listed = _in_view([each for listing in placed for each in listing.annotations], footage)
        listed = _with_ids(listed)
    except SavippError as error:
        joint = ", " if str(error).startswith(("line ", "box ", "annotation ")) else ": "
        raise type(error)(f"{origin}{joint}{error}") from None
    stated = [listing.frames for listing in placed if listing.frames is not None]
    frames = set().union(*stated) if len(stated) == len(placed) else None
    return VideoLabels(listed, footage.size, frames, placed[-1].class_numbers if placed else {})


def companions(path: str) -> list[str]:
    """Returns the files that say more of this one: its classes' names, or its frames' size."""
    folder, name = posixpath.split(path)
    options = []
    if name in (each.file_name for each in FORMATS.values()):
        options = [posixpath.join(folder, PREDICTION)]
    elif name in ("gt.txt", "det.txt"):
        home = posixpath.dirname(folder) if posixpath.basename(folder) in ("gt", "det") else folder
        options = [posixpath.join(folder, _CLASS_NAMES), posixpath.join(home, SEQINFO)]
    return [option for option in options if storage.size_of(option) is not None]


def _read_file(path: str, footage: Footage) -> Listing:
    text, name = read_text(path), posixpath.basename(path)
    if name.lower().endswith(".json"):
        return _read_json(text, footage)
    if (lines := words_by_line(text)) and benchmarks.is_mots(lines, footage):
        return benchmarks.read_mots(lines, name, footage)
    try:
        rows = split_rows(text, headed.is_header)
    except csv.Error as error:
        raise NoTracksError(f"it is not valid CSV: {error}") from None
    if not rows:  # a frame's own file is empty if nothing is in that frame
        frame = None if footage.is_video else footage.frame_named(name)
        return Listing([], frames={frame} if frame else None)
    is_headed = headed.is_header(next(iter(rows.values())))
    return (headed.read_table if is_headed else benchmarks.read_rows)(rows, name, footage)


def _read_json(text: str, footage: Footage) -> Listing:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise SavippError(f"it is not valid JSON: {error}") from None
    if not coco.is_coco(document):
        return headed.read_json(document, footage)
    try:
        return coco.read_coco(document, footage)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise SavippError(f"it is not valid COCO: {error!r}") from None


def _with_companions(listing: Listing, path: str, footage: Footage) -> Listing:
    listed = listing.annotations
    for companion in companions(path):
        if companion.endswith(PREDICTION):  # not every format has room for a class's name
            classes = _classes_in(companion)
            listed = [a._replace(category=classes.get(a.track, a.category)) for a in listed]
        elif companion.endswith(_CLASS_NAMES):
            lines = map(str.strip, read_text(companion).splitlines())
            names = {class_name(number): name for number, name in enumerate(lines, 1) if name}
            listed = [a._replace(category=names.get(a.category, a.category)) for a in listed]
        elif (size := read_seqinfo(companion).size) not in (None, footage.size):
            listed = _scaled(listed, size, footage, companion)
    return listing._replace(annotations=listed)


def _classes_in(path: str) -> Mapping[int | None, str]:
    try:
        objects = json.loads(read_text(path))["objects"]
        return {each["id"]: str(each["class"]) for each in objects if "class" in each}
    except (ValueError, LookupError, TypeError):
        raise SavippError(f"{path} is not a record of `savipp predict`") from None


def _scaled(
    listed: Sequence[Annotation], size: tuple[int, int] | None, footage: Footage, origin: str
) -> Sequence[Annotation]:
    """The frames were resized since seqinfo.ini was written. A mask states its own size."""
    if size is None or not listed or listed[0].mask:
        return listed
    fit = [a.corners[2] <= footage.size[1] and a.corners[3] <= footage.size[0] for a in listed]
    if size[0] > footage.size[0] and np.mean(fit) > 0.9:
        raise SavippError(
            f"its boxes may be for the size in {origin}, {size[0]}x{size[1]}, or for the frames', "
            f"{footage.size[0]}x{footage.size[1]}. Make imWidth and imHeight the frames', and "
            "scale the boxes if they are not."
        )
    try:
        return [each._replace(corners=footage.fitted(each.corners, size)) for each in listed]
    except SavippError as error:
        raise SavippError(f"by {origin}, {error}") from None


def _in_view(listed: Sequence[Annotation], footage: Footage) -> list[Annotation]:
    """Drops empty boxes and the few outside the frame. Many outside are another video's."""
    corners = np.reshape([each.corners for each in listed], (-1, 4))
    if len(listed) and 0 < corners.max() <= 1 and (corners % 1).any():
        raise SavippError("the boxes look like fractions of the frame. Give them in pixels.")
    is_seen = boxes.is_present(boxes.from_pixels(corners, footage.size))
    outside = np.flatnonzero(boxes.is_present(corners) & ~is_seen)
    is_one_frame = len({each.frame for each in listed}) == 1  # then an object would be lost
    if len(outside) > (0 if is_one_frame else _MOST_OUTSIDE * len(listed)):
        raise SavippError(
            f"a box in frame {listed[outside[0]].frame} lies outside the frame, which is "
            f"{footage.size[1]} by {footage.size[0]} pixels. So do {len(outside)} of {len(listed)}."
        )
    return list(itertools.compress(listed, is_seen))


def _with_ids(listed: Sequence[Annotation]) -> list[Annotation]:
    """Boxes with no id are numbered from 1 if they share a frame, or else must be one object's."""
    regions = [each for each in listed if each.is_ignored]
    objects = [each for each in listed if not each.is_ignored]
    unnamed = sorted((each for each in objects if each.track is None), key=lambda a: a.frame)
    is_one = len(frames := {each.frame for each in unnamed}) > 1
    if is_one:
        corners = np.array([each.corners for each in unnamed])
        if len(frames) < len(objects) or not boxes.iou(corners[1:], corners[:-1]).all():
            raise NoTracksError(
                "the boxes are in several frames and have no id, as detections do, so nothing "
                "says which are one object's. Add an id column."
            )
    taken = {each.track for each in objects}
    for number, each in enumerate(objects, 1):
        if each.track is None:
            if number in taken:
                raise SavippError(f"box {number} has no id, and another has that number for its id")
            objects[number - 1] = each._replace(track=1 if is_one else number)
    for (frame, track), count in Counter(each[:2] for each in objects).items():
        if count > 1:
            raise SavippError(f"two boxes in frame {frame} have the same id, {track}")
    return objects + regions
