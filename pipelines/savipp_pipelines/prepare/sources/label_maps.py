"""Folders of PNG class maps: Cityscapes, BDD100K, CamVid, or any numbered sequence."""

import itertools
import re
from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np

from savipp_core import storage
from savipp_core.errors import SavippError
from savipp_core.frame_files import FrameSequence, usual_step
from savipp_core.images import resize_labels
from savipp_core.label_maps import ClassSet, class_set, read_class_map
from savipp_core.manifest import Parameters
from savipp_core.shard import StoredFrame
from savipp_pipelines.prepare.options import PrepareParams
from savipp_pipelines.prepare.source import (
    File,
    Frame,
    Moment,
    Segment,
    Unit,
    content_hash,
    file_name,
    files_named,
    folder_of,
    visible,
)

SETTINGS = ("classes", "truth", "frames")
_SNIPPET = 30


def find(inputs: Sequence[str], params: PrepareParams) -> tuple[Parameters, list[Unit]]:
    if params.classes is None:
        raise SavippError(
            "Label maps need --classes: cityscapes (labelTrainIds), cityscapes_ids (labelIds), "
            "bdd100k, camvid, mots, waymo, or the number of classes."
        )
    classes = class_set(str(params.classes))
    sequences = [sequence for given in inputs for sequence in _sequences(given, classes)]
    # CamVid's download has maps at two rates, and --fps chooses between them.
    pairs = (pair for sequence in sequences for pair in itertools.pairwise(sequence.numbers))
    steps = sorted({after - before for before, after in pairs})
    asked = [step for step in steps if classes.fps_at(step) == params.fps and classes.times(step)]
    step = asked[0] if asked else usual_step(sequences)
    parameters = Parameters(
        source="labelmaps",
        camera=params.chosen_camera(["front"]),
        size=params.parsed_size(None),
        fps=params.fps or classes.fps_at(step),  # every map is kept, whatever this says
        map_classes=classes.names,
        class_set=str(params.classes),
        truth=params.truth or "unstated",
    )
    if classes.file_kind:
        sequences = [snippet for each in sequences for snippet in _snippets(each, step)]
    chosen = [sequence.part(_frame_range(params.frames)) for sequence in sequences]
    return parameters, [_unit(sequence, step) for sequence in chosen if sequence.paths]


def read(unit: Unit, parameters: Parameters) -> Iterator[Segment]:
    assert parameters.class_set is not None
    classes = class_set(parameters.class_set)

    def decode(positions: Sequence[int]) -> Iterator[Frame]:
        for path in (unit.files[position].path for position in positions):
            full = read_class_map(storage.read_bytes(path), classes, path)
            size = full.shape[0], full.shape[1]
            stored = StoredFrame(class_map=resize_labels(full, parameters.size or size))
            yield Frame(stored, size, None, content_hash(full))

    timeline = [Moment(round(tick * 1e6 / parameters.fps), has_mask=True) for tick in unit.ticks]
    yield Segment(unit.name, parameters.fps, timeline, decode)


def _sequences(given: str, classes: ClassSet) -> list[FrameSequence]:
    found = classes.find_maps(files_named(given))
    if not found:
        folders = [f for root in storage.folders_named(given) for f in storage.folders_in(root)]
        found = classes.find_maps(path for f in visible(folders) for path in storage.files_in(f))
    if not found:
        kind = classes.file_kind or "numbered"
        raise SavippError(f"{given}: no {kind} PNG is there or one folder down")
    return found


def _unit(sequence: FrameSequence, step: Fraction) -> Unit:
    # Maps that come much faster than the dataset's rate are no more consecutive than slow ones.
    steps = [int(periods) or 2 for periods in sequence.steps(step)]
    first = sequence.paths[0]
    name = f"{file_name(folder_of(first))}/{sequence.name}"
    ticks = tuple(np.cumsum([0, *steps]).tolist())
    return Unit(first, tuple(map(File, sequence.paths)), name, ticks=ticks)


def _snippets(sequence: FrameSequence, step: Fraction) -> Iterator[FrameSequence]:
    """One Cityscapes `seq` holds many snippets, each of 30 consecutive frames."""
    start = 0
    for position, periods in enumerate([*sequence.steps(step), np.inf], 1):
        if periods > 1 or sequence.numbers[position] - sequence.numbers[start] >= _SNIPPET:
            yield sequence.part(slice(start, position))
            start = position


def _frame_range(text: str | None) -> slice:
    if not (match := re.fullmatch(r"(-?\d+)?:(-?\d+)?", text or ":")):
        raise SavippError(f"frames must be START:STOP, such as 0:60 or -35:. Got '{text}'.")
    return slice(*(int(bound) if bound else None for bound in match.groups()))
