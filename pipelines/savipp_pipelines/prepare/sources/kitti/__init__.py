"""KITTI tracking sequences, with their MOTS masks, and raw drives."""

from collections.abc import Iterator, Sequence

import numpy as np

from savipp_core.errors import SavippError
from savipp_core.manifest import Parameters
from savipp_core.playback import read_picture
from savipp_pipelines.prepare.options import PrepareParams
from savipp_pipelines.prepare.source import Frame, Moment, Segment, Unit, content_hash
from savipp_pipelines.prepare.sources.kitti import layout
from savipp_pipelines.prepare.sources.kitti.calibration import read_calibration
from savipp_pipelines.prepare.sources.kitti.labels import KittiTruth

SETTINGS = ("sequences",)
_RATE_HZ = 10


def find(inputs: Sequence[str], params: PrepareParams) -> tuple[Parameters, list[Unit]]:
    parameters = Parameters(
        source="kitti",
        camera=params.chosen_camera(list(layout.CAMERAS)),
        size=params.parsed_size((96, 320)),
        fps=params.chosen_fps(5, _RATE_HZ),
    )
    return parameters, layout.find_units(inputs, parameters.camera, params.sequences)


def read(unit: Unit, parameters: Parameters) -> Iterator[Segment]:
    assert parameters.size is not None
    size = parameters.size
    images, scans = (layout.by_number(unit.paths(role)) for role in ("image", "scan"))
    numbers = sorted(images)
    _check_rate(numbers, parameters.fps)
    calibration = read_calibration(unit.paths("calibration"), layout.CAMERAS[parameters.camera])
    height, width, _ = read_picture(images[numbers[0]]).shape
    calibration.check_size((height, width), images[numbers[0]])
    truth = KittiTruth(unit.paths("labels"), unit.paths("masks"), (height, width))

    def decode(positions: Sequence[int]) -> Iterator[Frame]:
        for number in (numbers[position] for position in positions):
            image, masks = read_picture(images[number]), truth.masks(number)
            camera_size = image.shape[0], image.shape[1]
            calibration.check_size(camera_size, images[number])
            points = calibration.project(scans.get(number), camera_size)
            stored = masks.stored_with(image, points, size)
            yield Frame(stored, camera_size, truth.labels(number, masks), content_hash(image))

    timeline = [
        Moment(n * 1_000_000 // _RATE_HZ, True, truth.has_mask(n), truth.is_labelled(n))
        for n in numbers
    ]
    yield Segment(unit.name, _RATE_HZ, timeline, decode)


def _check_rate(numbers: list[int], fps: float) -> None:
    """A copy that has only every second frame gives 5 fps, and cannot give 10."""
    step = int(np.gcd.reduce(np.diff(numbers), initial=0))
    if step and round(_RATE_HZ / fps) % step:
        raise SavippError(
            f"it holds one frame in {step}, which cannot give {fps:g} fps. "
            f"Pass --fps {_RATE_HZ / step:g}."
        )
