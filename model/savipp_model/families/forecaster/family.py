"""The forecaster's preset."""

from typing import Any

from savipp_model.families.forecaster.config import ForecasterConfig
from savipp_model.interface import Family, Preset, TrainedNetwork


def examples(dataset: Any, architecture: Any, params: Any, frozen: Any) -> Any:
    from savipp_model.families.forecaster.examples import MapClips

    return MapClips(dataset, architecture.config, params)


def forecast(network: TrainedNetwork, past: Any, horizon: int, classes: tuple[str, ...]) -> Any:
    from savipp_model.families.forecaster.forecast import forecast_maps

    return forecast_maps(network, past, horizon, classes)


FAMILY = Family("forecaster", examples, forecast=forecast)
_RECIPE = {"steps": 120, "batch_size": 2, "learning_rate": 0.004, "warmup_steps": 20}
_RECIPE |= {"max_gradient_norm": 1.0, "frames": 14, "crop_cover": 1, "flip": True}
PRESETS = {"forecaster": Preset(FAMILY, ForecasterConfig(), _RECIPE)}
