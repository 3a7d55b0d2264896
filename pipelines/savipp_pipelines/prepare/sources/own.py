"""A user's own dataset, as a source of the same pipeline as ours."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Integer

from savipp_core import boxes
from savipp_core.errors import SavippError
from savipp_core.images import Image
from savipp_core.manifest import Parameters
from savipp_core.points import Points
from savipp_core.user_code import UserCode
from savipp_pipelines.prepare.choices import Choice
from savipp_pipelines.prepare.options import PrepareParams
from savipp_pipelines.prepare.source import File, Frame, Label, Moment, Segment, Unit, content_hash
from savipp_pipelines.prepare.sources.masks import FrameMasks


class Recording(NamedTuple):
    """One video of a dataset."""

    name: str
    timestamps_us: Sequence[int]  # of each frame
    files: Sequence[str]  # all that reading it needs; a change to any prepares it again


class Sample(NamedTuple):
    """One frame, at the camera's own size."""

    image: Image
    points: Points | None = None
    labels: Sequence[Label] | None = None  # None if nobody labelled the frame
    mask: Integer[np.ndarray, "height width"] | None = None  # object ids, and 0 for background
    ignored: Bool[np.ndarray, "height width"] | None = None  # pixels that are not to be scored


@dataclass(frozen=True, kw_only=True)
class DatasetSource:
    """What `savipp prepare MODULE:SOURCE` needs to know of a dataset."""

    name: str
    find: Callable[[str, str], Iterable[Recording]]  # takes an input's path, and a camera
    # Takes a recording, a camera and the positions of the frames to keep, and yields those.
    read: Callable[[Recording, str, Sequence[int]], Iterable[Sample]]
    fps: float  # of the recordings
    size: tuple[int, int] = (128, 192)  # the default of --size
    cameras: Sequence[str] = ("front",)  # the first is the default
    has_masks: bool = False


class OwnSource(NamedTuple):
    """It pickles as an address, so each worker imports the user's module for itself."""

    code: UserCode
    SETTINGS: tuple[str, ...] = ("sequences",)

    def find(self, inputs: Sequence[str], params: PrepareParams) -> tuple[Parameters, list[Unit]]:
        source = self.code.load(DatasetSource, "DatasetSource")
        parameters = Parameters(
            source=f"{source.name}, by {self.code.address}",
            camera=params.chosen_camera(list(source.cameras)),
            size=params.parsed_size(source.size),
            fps=params.chosen_fps(source.fps / max(round(source.fps / 5), 1), source.fps),
        )
        with self.code.blamed("to list the inputs"):
            found = [each for path in inputs for each in source.find(path, parameters.camera)]
        names = [recording.name for recording in found]
        choices = map(Choice.parse, params.sequences)
        chosen = [(found[each.place_among(names)], each[1:]) for each in choices]
        return parameters, [
            Unit(
                name,
                tuple(File(str(f)) for f in files),
                name,
                ticks=tuple(map(int, times)),
                span=span,
            )
            for (name, times, files), span in chosen or [(each, (None, None)) for each in found]
        ]

    def read(self, unit: Unit, parameters: Parameters) -> Iterator[Segment]:
        source, size = self.code.load(DatasetSource, "DatasetSource"), parameters.size
        recording = Recording(unit.name, unit.ticks, [file.path for file in unit.files])
        taken = range(len(unit.ticks))[slice(*unit.span)]
        assert size is not None

        def decode(positions: Sequence[int]) -> Iterator[Frame]:
            with self.code.blamed(f"to read {unit.name}"):
                samples = source.read(recording, parameters.camera, [taken[p] for p in positions])
                for _, sample in zip(positions, samples, strict=True):
                    yield _frame(sample, size, source.has_masks)

        timeline = [Moment(unit.ticks[n], has_mask=source.has_masks) for n in taken]
        yield Segment(unit.name, source.fps, timeline, decode)


def _frame(sample: Sample, size: tuple[int, int], has_masks: bool) -> Frame:
    image, points, labels, mask, ignored = sample
    if image.dtype != np.uint8 or image.shape[2:] != (3,):
        raise SavippError(f"an image is {image.shape} {image.dtype}, not (height, width, 3) uint8")
    if (None if mask is None else mask.shape) != (image.shape[:2] if has_masks else None):
        raise SavippError("with has_masks, and only then, each image needs a mask of its size")
    if ignored is not None and (ignored.shape, ignored.dtype) != (image.shape[:2], bool):
        raise SavippError("the ignored pixels must be booleans of the image's size")
    if any(not 0 <= np.min(label.box) <= np.max(label.box) <= 1 for label in labels or ()):
        raise SavippError("a box must be (ymin, xmin, ymax, xmax) as fractions of the frame")
    stored = FrameMasks(mask, ignored).stored_with(image, points, size)
    in_view = labels and [label for label in labels if boxes.is_present(np.asarray(label.box))]
    return Frame(stored, (image.shape[0], image.shape[1]), in_view, content_hash(image))
