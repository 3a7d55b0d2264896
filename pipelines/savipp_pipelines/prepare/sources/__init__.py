"""The datasets that prepare reads."""

from savipp_core.errors import SavippError
from savipp_core.registry import Registry
from savipp_pipelines.prepare.source import Source
from savipp_pipelines.prepare.sources import frames, kitti, label_maps, movi, waymo

SOURCES: Registry[str, Source] = {
    "waymo": waymo,
    "kitti": kitti,
    "movi": movi,
    "labelmaps": label_maps,
    "frames": frames,
}


def source_named(name: str) -> Source:
    if name not in SOURCES:
        raise SavippError(f"Unknown source '{name}'. Choose from {', '.join(SOURCES)}.")
    return SOURCES[name]
