"""The presets of the region models."""

from typing import Any

from savipp_model.families.recipes import MUON
from savipp_model.families.region.config import RegionConfig
from savipp_model.families.region.network.small_cnn.config import SmallCnnConfig
from savipp_model.families.region.settings import SamplingConfig
from savipp_model.interface import Family, Preset, Tracker, TrackerOptions, TrainedNetwork


def examples(dataset: Any, architecture: Any, params: Any, frozen: Any) -> Any:
    from savipp_model.families.region.training.sequences import SequencePool

    return SequencePool(dataset, architecture, params, frozen)


def tracker(network: TrainedNetwork, options: TrackerOptions) -> Tracker:
    from savipp_model.families.region.tracking.tracker import RegionTracker

    return RegionTracker(network)


FAMILY = Family("region", examples, tracker)
_LITE = RegionConfig(
    encoder=SmallCnnConfig(),
    cells=8,
    squeezed=16,
    dropout=0,
    width=32,
    blocks=2,
    fine_width=16,
    fine_blocks=1,
    sampling=SamplingConfig(pasted=0.1),  # so small a network has little room for other shapes
)
_RECIPE = MUON | {"batch_size": 8, "max_gradient_norm": 1.0, "shuffle_colours": True}
PRESETS = {
    "savipp_dino": Preset(
        FAMILY,
        RegionConfig(),
        _RECIPE
        | {"steps": 3000, "episodes": 2000, "learning_rate": 0.008, "frozen": ["encoder/*"]},
    ),
    "savipp_lite": Preset(
        FAMILY, _LITE, _RECIPE | {"steps": 600, "learning_rate": 0.015, "episodes": 400}
    ),
}
