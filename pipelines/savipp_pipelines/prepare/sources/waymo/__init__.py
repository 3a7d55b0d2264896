"""Waymo Perception: v1 TFRecords, the archives that they come in, and v2 Parquet."""

import dataclasses
from collections.abc import Iterator, Sequence

from savipp_core import storage
from savipp_core.errors import SavippError
from savipp_core.label_maps import CLASS_SETS
from savipp_core.manifest import Parameters
from savipp_pipelines.formats.waymo_sensors import CAMERAS
from savipp_pipelines.prepare.options import PrepareParams
from savipp_pipelines.prepare.source import (
    File,
    Segment,
    Unit,
    content_hash,
    file_name,
    files_named,
)
from savipp_pipelines.prepare.sources.waymo import archives, v1, v2

SETTINGS = ()


def _parameters(params: PrepareParams) -> Parameters:
    return Parameters(
        source="waymo",
        camera=params.chosen_camera(list(CAMERAS)),
        size=params.parsed_size((128, 192)),
        fps=params.chosen_fps(5, v1.RATE_HZ),
        map_classes=CLASS_SETS["waymo"].names,
        class_set="waymo",
        truth="Waymo's panoptic labels",
    )


def find(inputs: Sequence[str], params: PrepareParams) -> tuple[Parameters, list[Unit]]:
    parameters, units = _parameters(params), []
    for given in inputs:
        # Folders are not searched in depth: that would mix splits, and the domain-adaptation set.
        paths = files_named(storage.join(given, v2.IMAGES)) or files_named(given)
        found = [unit for path in paths for unit in _units_in(path, named=path == given)]
        if not found:
            raise SavippError(f"{given}: no .tfrecord, .tar or .parquet file is there")
        units += found
    return parameters, units


def read(unit: Unit, parameters: Parameters) -> Iterator[Segment]:
    camera, size = CAMERAS[parameters.camera], parameters.size
    assert size is not None
    if unit.files[0].path.endswith(".parquet"):
        segment = v2.read(unit, camera, size)
    else:
        segment = v1.read(unit, camera, size, parameters.fps)
    # Waymo's name for a segment is inside the file, and the same for each camera and release.
    yield dataclasses.replace(segment, content_hash=content_hash(segment.name.encode()))


def _units_in(path: str, named: bool) -> list[Unit]:
    if path.endswith(".parquet"):
        return [v2.unit_of(path)]
    if path.endswith(".tar"):
        return archives.units_in(path)
    return [Unit(path, (File(path),))] if named or ".tfrecord" in file_name(path) else []
