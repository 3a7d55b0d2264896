"""Anyone's videos, as folders of frames or as video files, with the labels that lie beside them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from savipp_core.errors import SavippError
from savipp_core.images import resize
from savipp_core.manifest import Parameters
from savipp_core.playback import evened
from savipp_core.shard import StoredFrame
from savipp_pipelines.prepare.choices import Choice
from savipp_pipelines.prepare.options import PrepareParams
from savipp_pipelines.prepare.source import Frame, Moment, Segment, Unit, content_hash
from savipp_pipelines.prepare.sources.frames import frame_source, layout
from savipp_pipelines.prepare.sources.frames.depth_maps import read_depth
from savipp_pipelines.prepare.sources.frames.masks import MaskFiles
from savipp_pipelines.prepare.sources.frames.mot import MotLabels
from savipp_pipelines.prepare.sources.frames.units import unit_of

SETTINGS = ("sequences", "source_fps", "depth_scale")
_USUAL_FPS = 5  # the rate of the models
_SHORTER_SIDE = 480  # at most, by default
_RATE_ERROR = 0.05  # by which one video's rate may differ from the dataset's


def find(inputs: Sequence[str], params: PrepareParams) -> tuple[Parameters, list[Unit]]:
    videos = [video for given in inputs for video in layout.find_videos(given)]
    names = [video.name for video in videos]
    choices = list(map(Choice.parse, params.sequences))
    chosen = [(videos[choice.place_among(names)], choice) for choice in choices]
    units = [
        unit_of(video, choice, params.source_fps)
        for video, choice in chosen or [(video, Choice(video.name)) for video in videos]
    ]
    if params.depth_scale is None and any(unit.paths("depth") for unit in units):
        raise SavippError(
            "Depth maps do not say their unit. Pass --depth-scale with their value at 1 m: 1000 "
            "for millimetres, or 256 for KITTI's and those of `savipp predict`."
        )
    size, rate_hz = _first_readable(videos, params)
    usual_fps = evened(rate_hz, _USUAL_FPS) / max(round(rate_hz / _USUAL_FPS), 1)
    # 29.97 fps divides as 30 does.
    fps = params.chosen_fps(usual_fps, evened(rate_hz, params.fps or usual_fps))
    parameters = Parameters(
        source="frames",
        camera=params.chosen_camera(["front"]),
        size=params.parsed_size(size),
        fps=round(fps, 4),
        source_fps=params.source_fps,
        depth_scale=params.depth_scale,
    )
    return parameters, units


def read(unit: Unit, parameters: Parameters) -> Iterator[Segment]:
    assert parameters.size and unit.rate_hz
    size, stride = parameters.size, max(round(unit.rate_hz / parameters.fps), 1)
    if abs(unit.rate_hz / stride / parameters.fps - 1) > _RATE_ERROR:
        raise SavippError(
            f"its {unit.rate_hz:g} fps cannot give the dataset's {parameters.fps:g}. "
            "Choose an --fps that divides the rate of every video."
        )
    source = frame_source.open_frames(unit, parameters.source_fps)
    masks, depth = MaskFiles(source.beside(unit, "mask")), source.beside(unit, "depth")
    mot = next((MotLabels(path) for path in unit.paths("labels")), None)
    if mot:
        mot.check_within(source.last)

    def decode(positions: Sequence[int]) -> Iterator[Frame]:
        numbers = [source.numbers[position] for position in positions]
        for number, image in zip(numbers, source.pictures(numbers), strict=True):
            camera_size = image.shape[0], image.shape[1]
            mask, labels = masks.read(number, camera_size, size)
            points = None
            if number in depth and parameters.depth_scale:
                points = read_depth(depth[number], parameters.depth_scale, camera_size, size)
            stored = StoredFrame(resize(image, size), points, mask=mask)
            labels = mot.read(number, camera_size) if mot else labels
            yield Frame(stored, camera_size, labels, content_hash(image))

    timeline = [
        Moment(round(tick * 1e6 / unit.rate_hz), has_mask=masks.has(number))
        for tick, number in zip(source.ticks, source.numbers, strict=True)
    ]
    yield Segment(unit.name, unit.rate_hz, timeline, decode)


def _first_readable(
    videos: Sequence[layout.VideoFiles], params: PrepareParams
) -> tuple[tuple[int, int], float]:
    """Returns the default size and the rate.

    Every choice of sequences from one input gets the same.
    """
    for video in videos[:-1]:
        with suppress(SavippError):
            return _size_and_rate(video, params)
    return _size_and_rate(videos[-1], params)


def _size_and_rate(
    video: layout.VideoFiles, params: PrepareParams
) -> tuple[tuple[int, int], float]:
    unit = unit_of(video, Choice(video.name), params.source_fps, with_labels=False)
    if unit.problem or not unit.rate_hz:
        raise SavippError(f"{unit.label}: {unit.problem}")
    height, width, _ = frame_source.first_image(unit).shape
    scale = min(_SHORTER_SIDE / min(height, width), 1)
    return (round(height * scale), round(width * scale)), unit.rate_hz
