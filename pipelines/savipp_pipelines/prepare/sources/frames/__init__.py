"""Anyone's videos, as folders of frames or as video files, with the labels that lie beside them."""

import functools
from collections.abc import Iterator, Sequence
from contextlib import suppress

from savipp_core.annotations.labels import usual_gap
from savipp_core.annotations.reading import read_labels
from savipp_core.errors import SavippError
from savipp_core.manifest import Parameters
from savipp_core.playback import evened, is_near_rate
from savipp_pipelines.prepare.choices import Choice
from savipp_pipelines.prepare.options import PrepareParams
from savipp_pipelines.prepare.sampling import stride_of
from savipp_pipelines.prepare.source import Frame, Moment, Segment, Unit, content_hash
from savipp_pipelines.prepare.sources.frames import frame_source, layout
from savipp_pipelines.prepare.sources.frames.depth_maps import read_depth
from savipp_pipelines.prepare.sources.frames.truth import VideoTruth
from savipp_pipelines.prepare.sources.frames.units import unit_of

SETTINGS = ("sequences", "source_fps", "depth_scale")
_USUAL_FPS = 5  # the rate of the models
_SHORTER_SIDE = 480  # at most, by default


def find(inputs: Sequence[str], params: PrepareParams) -> tuple[Parameters, list[Unit]]:
    videos = [video for given in inputs for video in layout.find_videos(given)]
    layout.name_what_is_passed_over(inputs, videos)
    names = [video.name for video in videos]
    choices = list(map(Choice.parse, params.sequences))
    chosen = [(videos[choice.place_among(names)], choice) for choice in choices]
    whole = [(video, Choice(video.name)) for video in videos]
    listed = functools.cache(functools.partial(unit_of, source_fps=params.source_fps))
    units = [listed(*each) for each in chosen or whole]
    if params.depth_scale is None and any(unit.paths("depth") for unit in units):
        raise SavippError(
            "Depth maps do not say their unit. Pass --depth-scale with their value at 1 m: 1000 "
            "for millimetres, or 256 for KITTI's."
        )
    # The first readable video sets the defaults, so that every split of one input has the same.
    for each in whole[:-1]:
        with suppress(SavippError):
            size, fps = _defaults(listed(*each))
            break
    else:
        size, fps = _defaults(listed(*whole[-1]))
    rates = {unit.rate_hz for unit in units if unit.rate_hz}
    if params.fps and len(rates) == 1:  # 29.97 fps divides as 30 does
        params.chosen_fps(fps, evened(rates.pop(), params.fps))
    parameters = Parameters(
        source="frames",
        camera=params.chosen_camera(["front"]),
        size=params.parsed_size(size),
        fps=round(params.fps or fps, 4),
        source_fps=params.source_fps,
        depth_scale=params.depth_scale,
    )
    return parameters, units


def read(unit: Unit, parameters: Parameters) -> Iterator[Segment]:
    assert parameters.size and unit.rate_hz
    size, stride = parameters.size, stride_of(unit.rate_hz, parameters.fps)
    if not is_near_rate(unit.rate_hz / stride, parameters.fps):
        raise SavippError(
            f"its {unit.rate_hz:g} fps gives nothing near the dataset's {parameters.fps:g}. "
            "Choose an --fps that every video can give within a quarter."
        )
    source = frame_source.open_frames(unit, parameters.source_fps)
    footage = frame_source.footage_of(unit, source.length)
    truth = VideoTruth(unit.paths("labels"), source.beside(unit, "mask"), footage)
    depth = source.beside(unit, "depth")

    def decode(positions: Sequence[int]) -> Iterator[Frame]:
        numbers = [source.numbers[position] for position in positions]
        for number, image in zip(numbers, source.pictures(numbers), strict=True):
            if image.shape[:2] != footage.size:
                raise SavippError(f"its frames differ in size: {footage.size}, {image.shape[:2]}")
            (masks, labels), points = truth.read(number), None
            if number in depth and parameters.depth_scale:
                points = read_depth(depth[number], parameters.depth_scale, footage.size, size)
            stored = masks.stored_with(image, points, size)
            yield Frame(stored, footage.size, labels, content_hash(image))

    timeline = [
        Moment(round(tick * 1e6 / unit.rate_hz), True, truth.has_mask(n), truth.is_labelled(n))
        for tick, n in zip(source.ticks, source.numbers, strict=True)
    ]
    yield Segment(unit.name, unit.rate_hz, timeline, decode)


def _defaults(unit: Unit) -> tuple[tuple[int, int], float]:
    """Returns a size, and the rate nearest the models' that falls on the labelled frames."""
    if unit.problem or not unit.rate_hz:
        raise SavippError(f"{unit.label}: {unit.problem}")
    footage, rate = frame_source.footage_of(unit), unit.rate_hz
    gap = usual_gap(sorted(file.frame or 0 for file in unit.files if file.role == "mask"))
    with suppress(SavippError):  # which reading the video reports
        gap = read_labels(unit.paths("labels"), footage).step or gap
    usual = stride_of(rate, _USUAL_FPS)
    strides = [n for n in range(1, 2 * usual) if is_near_rate(rate / n, _USUAL_FPS)]
    in_step = [n for n in strides if gap > 1 and (gap % n == 0 or n % gap == 0)]
    stride = min(in_step, key=lambda n: abs(n - usual), default=usual)
    scale = min(_SHORTER_SIDE / min(footage.size), 1)
    size = round(footage.size[0] * scale), round(footage.size[1] * scale)
    return size, evened(rate, _USUAL_FPS) / stride
