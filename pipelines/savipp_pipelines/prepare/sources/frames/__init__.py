"""Anyone's videos, as folders of frames or as video files, with the labels that lie beside them."""

import functools
from collections.abc import Iterator, Sequence
from contextlib import suppress

from savipp_core.annotations.labels import usual_gap
from savipp_core.errors import SavippError
from savipp_core.images import is_bare_jpeg
from savipp_core.manifest import Parameters
from savipp_core.playback import evened, is_near_rate
from savipp_core.shard import StoredFrame
from savipp_pipelines.prepare.choices import Choice
from savipp_pipelines.prepare.options import PrepareParams
from savipp_pipelines.prepare.sampling import sample, stride_of
from savipp_pipelines.prepare.source import Frame, Moment, Segment, Unit, content_hash
from savipp_pipelines.prepare.sources.frames import frame_source, layout
from savipp_pipelines.prepare.sources.frames.depth_maps import read_depth
from savipp_pipelines.prepare.sources.frames.units import unit_of
from savipp_pipelines.prepare.sources.masks import ListedMasks, MaskFiles
from savipp_pipelines.prepare.sources.truth import VideoTruth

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
    # The first readable video sets the defaults, so that every split of one input has the same.
    for each in whole[:-1]:
        with suppress(SavippError):
            size, fps = _defaults(listed(*each))
            break
    else:
        size, fps = _defaults(listed(*whole[-1]))
    units = [listed(*each) for each in chosen or whole]
    if params.depth_scale is None and any(unit.paths("depth") for unit in units):
        raise SavippError(
            "Depth maps do not say their unit. Pass --depth-scale with their value at 1 m: 1000 "
            "for millimetres, or 256 for KITTI's."
        )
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
    size, rate_hz = parameters.size, unit.rate_hz
    if not is_near_rate(rate_hz / stride_of(rate_hz, parameters.fps), parameters.fps):
        raise SavippError(
            f"its {rate_hz:g} fps gives nothing near the dataset's {parameters.fps:g}. "
            "Choose an --fps that every video can give within a quarter."
        )
    source = frame_source.open_frames(unit, parameters.source_fps)
    footage = frame_source.footage_of(unit, source.length)
    listed, files = (
        frame_source.labels_of(unit.paths("labels"), footage),
        source.beside(unit, "mask"),
    )
    truth = VideoTruth(
        listed, ListedMasks(listed) if listed.has_masks else MaskFiles(files, footage.size)
    )
    depth = source.beside(unit, "depth")
    timeline = [
        Moment(round(tick * 1e6 / rate_hz), True, truth.has_mask(n), truth.is_labelled(n))
        for tick, n in zip(source.ticks, source.numbers, strict=True)
    ]

    def decode(positions: Sequence[int]) -> Iterator[Frame]:
        kept = set(sample(timeline, rate_hz, parameters.fps)[0])
        numbers = [source.numbers[position] for position in positions]
        pictures = source.pictures(numbers)
        for position, number, (image, file) in zip(positions, numbers, pictures, strict=True):
            if image.shape[:2] != footage.size:
                raise SavippError(f"its frames differ in size: {footage.size}, {image.shape[:2]}")
            if position not in kept:  # only its hash is wanted
                yield Frame(StoredFrame(), footage.size, None, content_hash(image))
                continue
            (masks, labels), points = truth.read(number), None
            if number in depth and parameters.depth_scale:
                points = read_depth(depth[number], parameters.depth_scale, footage.size, size)
            stored = masks.stored_with(image, points, size)
            if file and size == footage.size and is_bare_jpeg(file):
                stored = stored._replace(jpeg=file)  # which is far smaller, and needs no packing
            yield Frame(stored, footage.size, labels, content_hash(image))

    yield Segment(unit.name, rate_hz, timeline, decode)


def _defaults(unit: Unit) -> tuple[tuple[int, int], float]:
    """Returns a size, and the rate nearest the models' that falls on the labelled frames."""
    if unit.problem or not unit.rate_hz:
        raise SavippError(f"{unit.label}: {unit.problem}")
    footage, rate = frame_source.footage_of(unit), unit.rate_hz
    gap = usual_gap(sorted(file.frame or 0 for file in unit.files if file.role == "mask"))
    with suppress(SavippError):  # which reading the video reports
        gap = frame_source.labels_of(unit.paths("labels"), footage).step or gap
    usual = stride_of(rate, _USUAL_FPS)
    strides = [n for n in range(1, 2 * usual) if is_near_rate(rate / n, _USUAL_FPS)]
    in_step = [n for n in strides if gap > 1 and (gap % n == 0 or n % gap == 0)]
    stride = min(in_step, key=lambda n: abs(n - usual), default=usual)
    scale = min(_SHORTER_SIDE / min(footage.size), 1)
    size = round(footage.size[0] * scale), round(footage.size[1] * scale)
    return size, evened(rate, _USUAL_FPS) / stride
