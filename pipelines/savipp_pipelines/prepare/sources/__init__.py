"""The datasets that prepare reads."""

from pathlib import Path

from savipp_core.errors import SavippError
from savipp_core.registry import Registry
from savipp_core.user_code import UserCode, is_address
from savipp_pipelines.prepare.source import Source
from savipp_pipelines.prepare.sources import frames, kitti, label_maps, movi, waymo
from savipp_pipelines.prepare.sources.own import OwnSource

SOURCES: Registry[str, Source] = {
    "waymo": waymo,
    "kitti": kitti,
    "movi": movi,
    "labelmaps": label_maps,
    "frames": frames,
}


def source_named(name: str, folder: Path) -> Source:
    """A user's own source, MODULE:SOURCE, is sought in `folder`."""
    if is_address(name):
        return OwnSource(UserCode.at(name, folder))
    if name not in SOURCES:
        raise SavippError(
            f"Unknown source '{name}'. Choose from {', '.join(SOURCES)}, or MODULE:SOURCE."
        )
    return SOURCES[name]
