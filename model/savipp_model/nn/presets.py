"""The named models. A params file starts from one of them and may override any field."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from savipp_model.nn.config import BackboneConfig, ModelConfig, TransformerConfig
from savipp_model.nn.forecaster.config import ForecasterConfig
from savipp_model.nn.random_walk.config import RandomWalkConfig
from savipp_model.nn.region_slots.config import RegionSlotsConfig
from savipp_model.nn.savi.config import (
    CorrectorConfig,
    DecoderConfig,
    EncoderConfig,
    ReadoutConfig,
    SaviConfig,
)
from savipp_model.nn.simone.config import SimoneConfig
from savipp_model.nn.small_cnn.config import SmallCnnConfig

if TYPE_CHECKING:
    from savipp_core.registry import Registry

_NO_TRANSFORMER = TransformerConfig(layers=0, qkv=64)


def _savi(backbone: BackboneConfig, strides: tuple = (2, 2, 2, 2)) -> SaviConfig:
    return SaviConfig(
        slots=24,
        encoder=EncoderConfig(backbone=backbone, transformer=_NO_TRANSFORMER),
        corrector=CorrectorConfig(qkv=128),
        predictor=TransformerConfig(layers=1, qkv=128, mlp=256),
        decoder=DecoderConfig(strides=strides, targets=("flow",)),
        readout=None,
    )


def _cnn(width: int, first_stride: int) -> BackboneConfig:
    strides = (first_stride, 1, 1, 1)
    return BackboneConfig(kind="cnn", widths=(width,) * 4, strides=strides, blocks=(0,) * 4)


_SMALL = SaviConfig(
    slots=7,
    slot_width=32,
    init_hidden=64,
    encoder=EncoderConfig(
        backbone=BackboneConfig(kind="patches", widths=(24,), strides=(2,), blocks=(0,)),
        mlp=24,
        transformer=replace(_NO_TRANSFORMER, qkv=32, mlp=64),
    ),
    corrector=CorrectorConfig(qkv=24),
    predictor=TransformerConfig(layers=1, heads=2, qkv=32, mlp=64),
    decoder=DecoderConfig(kind="patches", widths=(32, 32), strides=(2, 2), first_depth=20),
    readout=ReadoutConfig(hidden=128, loss="l1"),
    anchored=True,
)

_MINI = SaviConfig(
    slots=7,
    slot_width=64,
    init_hidden=128,
    encoder=EncoderConfig(
        backbone=BackboneConfig(
            kind="patches", widths=(32,), strides=(2,), blocks=(0,), overlap=True
        ),
        mlp=32,
        transformer=replace(_NO_TRANSFORMER, qkv=32, mlp=64),
    ),
    corrector=CorrectorConfig(qkv=64, geometry=True),
    predictor=TransformerConfig(layers=1, heads=2, qkv=64, mlp=128),
    decoder=DecoderConfig(kind="bilinear", widths=(128, 64), strides=(1, 1), first_depth=20),
    readout=ReadoutConfig(hidden=128, layers=2, loss="l1", presence=True),
    height=32,
    frequencies=8,
    background_slots=4,
    lidar_top="auto",
)

_LITE = RegionSlotsConfig(
    encoder=SmallCnnConfig(),
    cells=8,
    squeezed=16,
    dropout=0,
    width=32,
    blocks=2,
    fine_width=16,
    fine_blocks=1,
)
_SIMONE_LITE = SimoneConfig(
    slot_grid=(2, 4),
    convolutions=(24, 32),
    transformer=TransformerConfig(layers=1, heads=1, qkv=32, mlp=64),
    latent=16,
    decoder=(32, 32),
    level_slots=True,
)
_CRW_LITE = RandomWalkConfig(
    slots=7,
    backbone=BackboneConfig(kind="patches", widths=(24, 32), strides=(2, 2), blocks=(1, 0)),
    embedding=32,
    patch=8,
    temperature=0.07,
    test_temperature=0.1,
    neighbours=5,
    radius=3,
    context=4,
)

_MUON = {"optimiser": "muon", "warmup_steps": 50, "crop_cover": 1, "flip": True}
_QUICK = _MUON | {"steps": 1000, "batch_size": 4, "learning_rate": 0.01}
_REGIONS = _MUON | {"batch_size": 8, "max_gradient_norm": 1.0, "shuffle_colours": True}


class Preset(NamedTuple):
    model: ModelConfig
    recipe: Mapping[str, Any] = {}  # where its `train` settings are not the paper's, for Waymo


PRESETS: Registry[str, Preset] = {
    "savipp": Preset(SaviConfig()),
    "savipp_hr": Preset(
        SaviConfig(
            encoder=EncoderConfig(backbone=BackboneConfig(root_stride=2)),
            decoder=DecoderConfig(widths=(64,) * 5, strides=(2,) * 5),
        )
    ),
    "savipp_movi": Preset(
        SaviConfig(slots=24, decoder=DecoderConfig(targets=("depth", "flow")), readout=None)
    ),
    "savi_s": Preset(_savi(_cnn(32, 1), strides=(2, 2, 2, 1))),
    "savi_m": Preset(_savi(_cnn(64, 2))),
    "savi_l": Preset(_savi(BackboneConfig())),
    "savipp_mini": Preset(
        _MINI,
        _MUON
        | {
            "steps": 18_000,
            "batch_size": 8,
            "learning_rate": 0.01,
            "decay": "linear",
            "warmup_steps": 100,
            "weight_decay": 0.1,
            "shuffle_colours": True,
        },
    ),
    "savipp_small": Preset(
        _SMALL,
        _QUICK | {"steps": 600, "learning_rate": 0.02, "warmup_steps": 80, "shuffle_colours": True},
    ),
    "savipp_dino": Preset(
        RegionSlotsConfig(),
        _REGIONS | {"steps": 1500, "learning_rate": 0.008, "frozen": ["encoder/*"]},
    ),
    "savipp_lite": Preset(
        _LITE, _REGIONS | {"steps": 600, "learning_rate": 0.015, "episodes": 400}
    ),
    "simone": Preset(SimoneConfig()),
    "simone_lite": Preset(_SIMONE_LITE, _QUICK | {"learning_rate": 0.005}),
    "crw": Preset(RandomWalkConfig()),
    "crw_lite": Preset(_CRW_LITE, _QUICK | {"learning_rate": 0.003}),
    "forecaster": Preset(
        ForecasterConfig(stride=0, width=16, layers=12, sway=0.05),
        {
            "steps": 120,
            "batch_size": 2,
            "learning_rate": 0.004,
            "warmup_steps": 20,
            "max_gradient_norm": 1.0,
            "frames": 14,
            "crop_cover": 1,
            "flip": True,
        },
    ),
}
