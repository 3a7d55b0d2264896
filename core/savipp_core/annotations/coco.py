"""COCO's JSON, as a dataset or as a list of results."""

import re
from collections.abc import Mapping
from pathlib import PureWindowsPath
from typing import Any

import pycocotools.mask

from savipp_core.annotations.records import (
    Annotation,
    Footage,
    Listing,
    RunLengths,
    class_name,
    from_sides,
)
from savipp_core.annotations.table import parse_each, to_number, to_whole
from savipp_core.errors import SavippError

_TRACK_KEYS = ("track_id", "instance_id")


def is_coco(document: Any) -> bool:
    if isinstance(document, dict):
        return {"images", "annotations"} <= document.keys()
    first = document[0] if isinstance(document, list) and document else None
    return isinstance(first, dict) and {"image_id", "bbox"} <= first.keys()


def read_coco(document: Any, footage: Footage) -> Listing:
    if isinstance(document, list):  # results name no file, so an image's id is its frame
        ids = {each["image_id"] for each in document}
        document = {"annotations": document, "images": [{"id": number} for number in ids]}
    images = {image["id"]: image for image in document["images"]}
    frames = {number: _frame(image, footage) for number, image in images.items()}
    names = {each["id"]: str(each["name"]) for each in document.get("categories", ())}

    def parse(entry: Mapping[str, Any]) -> Annotation:
        image, fields = images[entry["image_id"]], {**entry.get("attributes", {}), **entry}
        size = image.get("height", footage.size[0]), image.get("width", footage.size[1])
        track = next((fields[key] for key in _TRACK_KEYS if key in fields), -1)
        left, top, width, height = map(to_number, entry["bbox"])
        number = entry.get("category_id")
        name = "" if number is None else names.get(number) or class_name(number)
        return Annotation(
            frames[entry["image_id"]],
            None if track in (-1, None) else to_whole(track, "an id"),
            footage.fitted(from_sides(left, top, width, height), size),
            "" if name == "object" else name,
            _mask(entry.get("segmentation"), *size),
            bool(entry.get("iscrowd")),
        )

    listed = parse_each(enumerate(document["annotations"], 1), parse, "annotation")
    numbers = {name: number for number, name in names.items()}
    return Listing(listed, frames=set(frames.values()), class_numbers=numbers)


def _frame(image: Mapping[str, Any], footage: Footage) -> int:
    """A video file's frames have no names, so the number in an image's own name stands for it."""
    name = str(image.get("file_name", image["id"]))
    if not footage.is_video and "file_name" in image:
        if not (frame := footage.frame_named(name)):
            raise SavippError(f"it labels {name}, which is no file of the input")
        return frame
    if not (numbers := re.findall(r"\d+", PureWindowsPath(name).stem)):
        raise SavippError(f"the name {name} does not say which frame of the video it is")
    return int(numbers[-1])


def _mask(segmentation: Any, height: int, width: int) -> RunLengths | None:
    if not segmentation:
        return None
    if isinstance(segmentation, list):  # of polygons
        encoded = pycocotools.mask.merge(pycocotools.mask.frPyObjects(segmentation, height, width))
    elif isinstance(segmentation["counts"], list):
        encoded = pycocotools.mask.frPyObjects(segmentation, height, width)
    else:
        return {"size": [height, width], "counts": str(segmentation["counts"])}
    return {"size": encoded["size"], "counts": encoded["counts"].decode()}
