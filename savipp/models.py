"""What a user's own model imports. docs/extending.md describes each name."""

from savipp_model.families.registry import PRESETS
from savipp_model.families.savi.config import SaviConfig
from savipp_model.families.savi.model import Savi, SaviOutputs
from savipp_model.families.whole_frames import WHOLE_FRAMES
from savipp_model.interface import Batch, Losses, ModelConfig, Predictions, Preset
from savipp_model.layers.blocks import Builder

__all__ = [
    "PRESETS",
    "WHOLE_FRAMES",
    "Batch",
    "Builder",
    "Losses",
    "ModelConfig",
    "Predictions",
    "Preset",
    "Savi",
    "SaviConfig",
    "SaviOutputs",
]
