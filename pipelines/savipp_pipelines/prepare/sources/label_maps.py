"""Folders of PNG class maps: Cityscapes, BDD100K, CamVid, or any numbered sequence."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from savipp_core import storage
from savipp_core.errors import SavippError
from savipp_core.images import resize_labels
from savipp_core.label_maps import class_set, read_class_map
from savipp_core.manifest import Parameters
from savipp_core.shard import StoredFrame
from savipp_pipelines.prepare.options import PrepareParams
from savipp_pipelines.prepare.source import (
    File,
    Frame,
    Moment,
    Segment,
    Unit,
    file_name,
    files_named,
    folder_of,
    visible,
)

_NUMBERED = re.compile(r"(?P<before>.*?)(?P<number>\d+)(?P<after>\D*)\.png", re.IGNORECASE)
_CITYSCAPES_KINDS = {"cityscapes": "labelTrainIds", "cityscapes_ids": "labelIds"}
_CITYSCAPES_OTHERS = ("labelTrainIds", "labelIds", "instanceIds", "instanceTrainIds", "color")
_SNIPPET = 30


def parameters(params: PrepareParams) -> Parameters:
    if params.classes is None:
        raise SavippError(
            "Label maps need --classes: cityscapes (labelTrainIds), cityscapes_ids (labelIds), "
            "bdd100k, camvid, waymo, or the number of classes."
        )
    classes = class_set(str(params.classes))
    return Parameters(
        source="labelmaps",
        camera=params.chosen_camera(["front"]),
        size=params.parsed_size(None),
        fps=params.fps or classes.fps,  # every map is kept: this only says how fast they come
        map_classes=classes.names,
        class_set=str(params.classes),
        truth=params.truth or "unstated",
    )


def find(inputs: Sequence[str], params: PrepareParams) -> list[Unit]:
    kind = _CITYSCAPES_KINDS.get(str(params.classes))
    others = tuple(f"_{other}.png" for other in _CITYSCAPES_OTHERS if kind and other != kind)
    units = []
    for given in inputs:
        paths = [path for path in files_named(given) if path.lower().endswith(".png")]
        paths = paths or visible(storage.matching(storage.join(given, "*/*.png")))
        sequences = defaultdict(list)
        for path in (path for path in paths if not path.endswith(others)):
            sequences[folder_of(path), _parts(path)["before"]].append(path)
        if not sequences:
            raise SavippError(f"{given}: no {kind or 'numbered'} PNG is there or one folder down")
        for (folder, prefix), maps in sequences.items():
            ordered = sorted(maps, key=_number)
            for run in _snippets(ordered) if kind else [ordered]:
                if chosen := run[_frame_range(params.frames)]:
                    name = f"{file_name(folder)}/{prefix}{_parts(chosen[0])['number']}"
                    units.append(Unit(chosen[0], tuple(map(File, chosen)), name))
    return units


def read(unit: Unit, parameters: Parameters) -> Iterator[Segment]:
    assert parameters.class_set is not None
    classes = class_set(parameters.class_set)
    paths = [file.path for file in unit.files]
    numbers = np.array([_number(path) for path in paths])
    if len(twins := np.flatnonzero(np.diff(numbers) == 0)):
        raise SavippError(f"{paths[twins[0]]} and {paths[twins[0] + 1]} have the same number")
    # CamVid counts in twos. Any longer step than the common one is a gap.
    ticks = (numbers - numbers[0]) // max(np.gcd.reduce(np.diff(numbers), initial=0), 1)

    def decode(positions: Sequence[int]) -> Iterator[Frame]:
        for path in (paths[position] for position in positions):
            full = read_class_map(storage.read_bytes(path), classes, path)
            size = full.shape[0], full.shape[1]
            yield Frame(
                StoredFrame(class_map=resize_labels(full, parameters.size or size)), size, None
            )

    timeline = [Moment(round(tick * 1e6 / parameters.fps), has_mask=True) for tick in ticks]
    yield Segment(unit.name, parameters.fps, timeline, decode)


def _parts(path: str) -> re.Match[str]:
    if not (match := _NUMBERED.fullmatch(file_name(path))):
        raise SavippError(f"{path} has no frame number in its name")
    return match


def _number(path: str) -> int:
    return int(_parts(path)["number"])


def _snippets(paths: list[str]) -> list[list[str]]:
    """One Cityscapes `seq` holds many snippets, each of 30 consecutive frames."""
    snippets: list[list[str]] = []
    for path in paths:
        last = snippets[-1] if snippets else []
        if 0 < len(last) < _SNIPPET and _number(path) <= _number(last[-1]) + 1:
            last.append(path)
        else:
            snippets.append([path])
    return snippets


def _frame_range(text: str | None) -> slice:
    if not (match := re.fullmatch(r"(-?\d+)?:(-?\d+)?", text or ":")):
        raise SavippError(f"frames must be START:STOP, such as 0:60 or -35:. Got '{text}'.")
    return slice(*(int(bound) if bound else None for bound in match.groups()))
