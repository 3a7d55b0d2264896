"""Class maps of background, cars and people, from the text masks of KITTI MOTS alone."""

from collections.abc import Iterator, Sequence

from savipp_core import storage
from savipp_core.annotations.table import read_text, words_by_line
from savipp_core.annotations.writing import class_number
from savipp_core.errors import SavippError
from savipp_core.images import Size, check_pixels, resize_labels
from savipp_core.label_maps import CLASS_SETS
from savipp_core.manifest import Parameters
from savipp_core.shard import IGNORED, StoredFrame
from savipp_pipelines.prepare.choices import Choice
from savipp_pipelines.prepare.options import PrepareParams
from savipp_pipelines.prepare.source import (
    File,
    Frame,
    Moment,
    Segment,
    Unit,
    content_hash,
    file_name,
    visible,
)
from savipp_pipelines.prepare.sources.kitti.labels import read_mots
from savipp_pipelines.prepare.sources.kitti.layout import RATE_HZ, place_of

_CLASSES = CLASS_SETS["mots"]


def find(inputs: Sequence[str], params: PrepareParams, size: Size) -> tuple[Parameters, list[Unit]]:
    if params.classes != "mots":
        raise SavippError(f"KITTI's class maps have --classes mots. Got '{params.classes}'.")
    parameters = Parameters(
        source="kitti",
        camera=params.chosen_camera(["left"]),
        size=params.parsed_size(size),
        fps=params.chosen_fps(RATE_HZ, RATE_HZ),
        map_classes=_CLASSES.names,
        class_set="mots",
        truth="the masks of KITTI MOTS, by Voigtlaender et al.",
    )
    paths = [path for given in inputs for path in _texts_in(given)]
    names = [file_name(path).removesuffix(".txt") for path in paths]
    chosen = [(place_of(each, names), each[1:]) for each in map(Choice.parse, params.sequences)]
    return parameters, [
        Unit(paths[place], (File(paths[place]),), f"training_{names[place]}", span=span)
        for place, span in chosen or [(place, (None, None)) for place in range(len(paths))]
    ]


def read(unit: Unit, parameters: Parameters) -> Iterator[Segment]:
    assert parameters.size is not None
    size, path = parameters.size, unit.files[0].path
    labels = read_mots(path, _stated_size(path))
    known = dict(zip(_CLASSES.names, _CLASSES.ids, strict=True))
    values = {track: class_number(name, known) for track, name in labels.classes.items()}
    (start, stop), last = unit.span, labels.frames[-1]
    asked = range(start or 0, last + 1 if stop is None else stop)
    if not (numbers := list(filter(labels.is_labelled, asked))) or asked[-1] > last:
        raise SavippError(
            f"frames {asked.start}:{asked.stop} were asked for, and it has 0 to {last}"
        )

    def decode(positions: Sequence[int]) -> Iterator[Frame]:
        for number in (numbers[position] for position in positions):
            full = _CLASSES.to_classes(labels.mask(number, values), f"frame {number}")
            if (ignored := labels.ignored(number)) is not None:
                full[ignored & (full == 0)] = IGNORED
            stored = StoredFrame(class_map=resize_labels(full, size))
            yield Frame(stored, labels.size, None, content_hash(full))

    timeline = [Moment(number * 1_000_000 // RATE_HZ, has_mask=True) for number in numbers]
    yield Segment(unit.name, RATE_HZ, timeline, decode)


def _texts_in(given: str) -> list[str]:
    folders = [f"{folder}/instances_txt" for folder in storage.folders_named(given)]
    paths = [path for folder in folders for path in visible(storage.files_in(folder))]
    if not (texts := [path for path in paths if path.endswith(".txt")]):
        raise SavippError(f"{given}: no instances_txt/ with the masks of KITTI MOTS is there")
    return texts


def _stated_size(path: str) -> Size:
    sides = next(iter(words_by_line(read_text(path)).values()), ())[3:5]
    if len(sides) < 2 or not all(side.isdecimal() and int(side) for side in sides):
        raise SavippError(f"{path} does not start with a mask of MOTS")
    check_pixels(height := int(sides[0]), width := int(sides[1]))
    return height, width
