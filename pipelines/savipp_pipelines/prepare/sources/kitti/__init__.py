"""KITTI tracking sequences, with their MOTS masks, and raw drives."""

from collections.abc import Iterator, Sequence

import numpy as np

from savipp_core.errors import SavippError
from savipp_core.manifest import Parameters
from savipp_core.playback import read_picture
from savipp_pipelines.prepare.options import PrepareParams
from savipp_pipelines.prepare.source import Frame, Moment, Segment, Unit, content_hash
from savipp_pipelines.prepare.sources.kitti import class_maps, layout
from savipp_pipelines.prepare.sources.kitti.calibration import read_calibration
from savipp_pipelines.prepare.sources.kitti.labels import KittiTruth
from savipp_pipelines.prepare.sources.kitti.layout import RATE_HZ

SETTINGS = ("sequences", "classes")
_SIZE = (96, 320)


def find(inputs: Sequence[str], params: PrepareParams) -> tuple[Parameters, list[Unit]]:
    if params.classes:
        return class_maps.find(inputs, params, _SIZE)
    parameters = Parameters(
        source="kitti",
        camera=params.chosen_camera(list(layout.CAMERAS)),
        size=params.parsed_size(_SIZE),
        fps=params.chosen_fps(5, RATE_HZ),
    )
    return parameters, layout.find_units(inputs, parameters.camera, params.sequences)


def read(unit: Unit, parameters: Parameters) -> Iterator[Segment]:
    if parameters.class_set:
        yield from class_maps.read(unit, parameters)
        return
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
            image, (masks, labels) = read_picture(images[number]), truth.read(number)
            camera_size = image.shape[0], image.shape[1]
            calibration.check_size(camera_size, images[number])
            points = calibration.project(scans.get(number), camera_size)
            stored = masks.stored_with(image, points, size)
            yield Frame(stored, camera_size, labels, content_hash(image))

    timeline = [
        Moment(n * 1_000_000 // RATE_HZ, True, truth.has_mask(n), truth.is_labelled(n))
        for n in numbers
    ]
    yield Segment(unit.name, RATE_HZ, timeline, decode)


def _check_rate(numbers: list[int], fps: float) -> None:
    """A copy that has only every second frame gives 5 fps, and cannot give 10."""
    step = int(np.gcd.reduce(np.diff(numbers), initial=0))
    if step and round(RATE_HZ / fps) % step:
        raise SavippError(
            f"it holds one frame in {step}, which cannot give {fps:g} fps. "
            f"Pass --fps {RATE_HZ / step:g}."
        )
