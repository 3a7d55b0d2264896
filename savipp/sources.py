"""What a user's own source of data imports. docs/extending.md describes each name."""

from savipp_core.playback import read_picture
from savipp_core.projection import PinholeCamera, pose
from savipp_core.storage import read_bytes
from savipp_pipelines.prepare.source import Label
from savipp_pipelines.prepare.sources.own import DatasetSource, Recording, Sample

__all__ = [
    "DatasetSource",
    "Label",
    "PinholeCamera",
    "Recording",
    "Sample",
    "pose",
    "read_bytes",
    "read_picture",
]
