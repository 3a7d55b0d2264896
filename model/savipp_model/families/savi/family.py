"""The presets of SAVi and SAVi++."""

from dataclasses import replace
from typing import Any

from savipp_model.families.recipes import MUON, QUICK
from savipp_model.families.savi.config import (
    CorrectorConfig,
    DecoderConfig,
    EncoderConfig,
    ReadoutConfig,
    SaviConfig,
)
from savipp_model.families.whole_frames import WHOLE_FRAMES
from savipp_model.interface import Preset
from savipp_model.layers.config import BackboneConfig, TransformerConfig


def fit(config: SaviConfig, dataset: Any) -> SaviConfig:
    from savipp_model.data.lidar_top import lidar_top

    if config.lidar_top != "auto":
        return config
    return replace(config, lidar_top=lidar_top(dataset) if dataset else 0)


FAMILY = WHOLE_FRAMES._replace(name="savi", fit=fit)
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
    slots=9,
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
    decoder=DecoderConfig(
        kind="bilinear", widths=(128, 64), strides=(1, 1), first_depth=20, mask_noise=0.5
    ),
    readout=ReadoutConfig(hidden=128, layers=2, loss="l1", presence=True),
    height=32,
    frequencies=8,
    background_slots=3,
    lidar_top="auto",
)


PRESETS = {
    "savipp": Preset(FAMILY, SaviConfig()),
    "savipp_hr": Preset(
        FAMILY,
        SaviConfig(
            encoder=EncoderConfig(backbone=BackboneConfig(root_stride=2)),
            decoder=DecoderConfig(widths=(64,) * 5, strides=(2,) * 5),
        ),
    ),
    "savipp_movi": Preset(
        FAMILY, SaviConfig(slots=24, decoder=DecoderConfig(targets=("depth", "flow")), readout=None)
    ),
    "savi_s": Preset(FAMILY, _savi(_cnn(32, 1), strides=(2, 2, 2, 1))),
    "savi_m": Preset(FAMILY, _savi(_cnn(64, 2))),
    "savi_l": Preset(FAMILY, _savi(BackboneConfig())),
    "savipp_mini": Preset(
        FAMILY,
        _MINI,
        MUON
        | {
            "steps": 10_000,
            "batch_size": 12,
            "learning_rate": 0.014,
            "decay": "linear",
            "warmup_steps": 400,
            "weight_decay": 0.1,
            "shuffle_colours": True,
        },
    ),
    "savipp_small": Preset(
        FAMILY,
        _SMALL,
        QUICK | {"steps": 600, "learning_rate": 0.02, "warmup_steps": 80, "shuffle_colours": True},
    ),
}
