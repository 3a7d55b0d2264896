"""The text formats of tracking benchmarks. They have no headings, and are told by their fields."""

import re
from collections.abc import Sequence

import numpy as np
import pycocotools.mask

from savipp_core import boxes
from savipp_core.annotations.records import (
    MOTS_CLASSES,
    MOTS_IGNORED_CLASS,
    Annotation,
    Footage,
    Listing,
    NoTracksError,
    class_name,
    from_sides,
)
from savipp_core.annotations.table import Rows, is_number, parse_each, to_number, to_whole
from savipp_core.errors import SavippError

_KITTI_FIELDS, _KITTI_OBJECT_FIELDS = 17, 15  # and one more in results, for the score
_RUN_LENGTHS = re.compile(r"[0-o]+")
_SAME_OBJECT_IOU = 0.5


def read_rows(rows: Rows, name: str, footage: Footage) -> Listing:
    """Reads a table with no headings. `name` is its file's."""
    first = next(iter(rows.values()))
    if name.lower().startswith("groundtruth") and len(first) in (4, 8):
        return _one_object(rows)
    if len(first) >= _KITTI_FIELDS and not is_number(first[2]):
        return read_kitti(rows)
    if not any(map(is_number, first)):
        raise NoTracksError(f"line {min(rows)}: these headings name no box, as x,y,w,h would")
    if len(first) >= _KITTI_OBJECT_FIELDS and not is_number(first[0]):
        listed = parse_each(rows.items(), lambda row: _kitti_line(["0", "-1", *row]))
    elif len(first) in (5, 6, 7) and _are_fractions(first[1:5]):
        listed = parse_each(rows.items(), lambda row: _yolo_line(row, footage))
    elif len(first) >= 6:
        # MOTChallenge's results have ten fields, and its truth has had nine since 2016.
        return Listing(parse_each(rows.items(), _mot_line), by_place=len(first) == 10)
    else:
        listed = parse_each(rows.items(), read_corners)
        _refuse_a_trajectory(listed)
    frame = footage.frame_named(name) or 1  # these formats have a file for each frame
    return Listing([each._replace(frame=frame) for each in listed], frames={frame})


def read_corners(row: Sequence[object]) -> Annotation:
    if len(row) != 4:
        raise NoTracksError(
            "a box with no headings is four values: left, top, right, bottom; or a line of "
            "MOTChallenge, MOTS, KITTI or YOLO"
        )
    left, top, right, bottom = corners = tuple(map(to_number, row))
    if right <= left or bottom <= top:
        raise SavippError(
            "right must exceed left, and bottom top. If these are widths and heights, add the "
            "headings x,y,w,h."
        )
    return Annotation(1, None, corners)


def read_kitti(rows: Rows) -> Listing:
    is_result = all(len(row) > _KITTI_FIELDS for row in rows.values())
    return Listing(parse_each(rows.items(), _kitti_line), first_frame=0, by_place=is_result)


def is_mots(lines: Rows, footage: Footage) -> bool:
    words = next(iter(lines.values()))
    if len(words) != 6 or not all(map(str.isdecimal, words[:5])):
        return False
    return not is_number(words[5]) or tuple(map(int, words[3:5])) == footage.size


def read_mots(lines: Rows, name: str, footage: Footage) -> Listing:
    """MOTSChallenge counts frames from 1 and KITTI from 0. Both number their pictures alike."""
    listed = parse_each(lines.items(), lambda words: _mots_line(words, footage))
    numbers, last = footage.numbers, max((each.frame for each in listed), default=0)
    as_files = name not in ("gt.txt", "mots.txt") and numbers and numbers[0] == 0
    is_kitti = "kitti" in name.lower() or (as_files and last <= numbers[-1])
    return Listing(listed, first_frame=0 if is_kitti else 1)


def _mot_line(row: Sequence[str]) -> Annotation:
    if not (6 <= len(row) <= 10 and all(map(is_number, filter(None, row))) and all(row[:6])):
        raise SavippError("not a MOTChallenge label, which is frame, id, left, top, width, height")
    left, top, width, height, *rest = map(float, filter(None, row[2:]))
    # Ten fields end with a position in the world, or in VisDrone with a class and two grades.
    is_graded = len(rest) == 4 and {*rest[2:]} <= {0, 1, 2} and any(rest[1:])
    has_class = (len(rest) in (2, 3) or is_graded) and rest[1] >= 0
    return Annotation(
        to_whole(row[0], "a frame"),
        _track(row[1]),
        from_sides(left, top, width, height, origin=1),
        class_name(rest[1]) if has_class else "",
        is_ignored=rest[:1] == [0],
    )


def _kitti_line(row: Sequence[str]) -> Annotation:
    if len(row) < _KITTI_FIELDS:
        raise SavippError(f"not a KITTI tracking label of {_KITTI_FIELDS} fields")
    frame, corners = to_whole(row[0], "a frame"), tuple(map(to_number, row[6:10]))
    return Annotation(frame, _track(row[1]), corners, row[2], is_ignored=row[2] == "DontCare")


def _mots_line(words: Sequence[str], footage: Footage) -> Annotation:
    is_whole = len(words) == 6 and all(map(str.isdecimal, words[:5]))
    if not (is_whole and _RUN_LENGTHS.fullmatch(words[5])):
        raise SavippError("not a MOTS mask, which is frame, id, class, height, width, run lengths")
    frame, track, number, *size = map(int, words[:5])
    footage.fitted((0, 0, 0, 0), size)  # pycocotools divides by the height
    mask = {"size": size, "counts": words[5]}
    corners = footage.fitted(from_sides(*pycocotools.mask.toBbox(mask).tolist()), size)
    category = MOTS_CLASSES.get(number) or class_name(number)
    return Annotation(frame, track, corners, category, mask, number == MOTS_IGNORED_CLASS)


def _yolo_line(row: Sequence[str], footage: Footage) -> Annotation:
    """After the class and the box come a confidence, a track's id, or both."""
    if len(row) > 7 or not _are_fractions(row[1:5]):
        raise SavippError("not a YOLO label, which is class, x, y, width, height, in fractions")
    x, y, width, height = np.array(row[1:5], float) * np.tile(footage.size[::-1], 2)
    track = int(row[-1]) if len(row) > 5 and row[-1].isdecimal() else None
    corners = from_sides(x - width / 2, y - height / 2, width, height)
    return Annotation(1, track, corners, class_name(to_whole(row[0], "a class")))


def _one_object(rows: Rows) -> Listing:
    """Reads a line a frame: x, y, width and height as in LaSOT, or four points as in VOT."""

    def corners_of(row: Sequence[str]) -> tuple[float, ...]:
        if all(cell.lower() == "nan" for cell in row):
            return 0, 0, 0, 0
        if len(row) == 8:
            points = np.reshape(list(map(to_number, row)), (4, 2))
            return *points.min(axis=0).tolist(), *points.max(axis=0).tolist()
        if len(row) != 4:
            raise SavippError("each frame's line must be left, top, width, height")
        left, top, width, height = map(to_number, row)
        return from_sides(left, top, max(width, 0), max(height, 0), origin=1)

    listed = enumerate(parse_each(rows.items(), corners_of), 1)
    return Listing([Annotation(t, 1, box) for t, box in listed], frames=range(1, len(rows) + 1))


def _refuse_a_trajectory(listed: Sequence[Annotation]) -> None:
    corners = np.array([each.corners for each in listed])
    if len(corners) > 2 and (boxes.iou(corners[1:], corners[:-1]) > _SAME_OBJECT_IOU).all():
        raise SavippError(
            "each box overlaps the next, as one object's do with a line a frame, and the last two "
            "values may be a corner, or a width and a height. Add headings, such as frame,x,y,w,h."
        )


def _track(cell: str) -> int | None:
    return None if to_number(cell) == -1 else to_whole(cell, "an id")


def _are_fractions(cells: Sequence[str]) -> bool:
    within = len(cells) == 4 and all(is_number(cell) and 0 <= float(cell) <= 1 for cell in cells)
    return within and any(0 < float(cell) < 1 for cell in cells)
