"""The named models. A params file starts from one of them and may override any field."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from savipp_model.nn.config import (
    BackboneConfig,
    CorrectorConfig,
    DecoderConfig,
    EncoderConfig,
    ForecasterConfig,
    ModelConfig,
    RandomWalkConfig,
    ReadoutConfig,
    SaviConfig,
    SimoneConfig,
    TransformerConfig,
)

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


_LITE = SaviConfig(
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

PRESETS: Registry[str, ModelConfig] = {
    "savipp": SaviConfig(),
    "savipp_hr": SaviConfig(
        encoder=EncoderConfig(backbone=BackboneConfig(root_stride=2)),
        decoder=DecoderConfig(widths=(64,) * 5, strides=(2,) * 5),
    ),
    "savipp_movi": SaviConfig(
        slots=24, decoder=DecoderConfig(targets=("depth", "flow")), readout=None
    ),
    "savi_s": _savi(_cnn(32, 1), strides=(2, 2, 2, 1)),
    "savi_m": _savi(_cnn(64, 2)),
    "savi_l": _savi(BackboneConfig()),
    "savipp_lite": _LITE,
    "simone": SimoneConfig(),
    "simone_lite": SimoneConfig(
        slot_grid=(2, 4),
        convolutions=(24, 32),
        transformer=TransformerConfig(layers=1, heads=1, qkv=32, mlp=64),
        latent=16,
        decoder=(32, 32),
        level_slots=True,
    ),
    "crw": RandomWalkConfig(),
    "crw_lite": RandomWalkConfig(
        slots=7,
        backbone=BackboneConfig(kind="patches", widths=(24, 32), strides=(2, 2), blocks=(1, 0)),
        embedding=32,
        patch=8,
        temperature=0.07,
        test_temperature=0.1,
        neighbours=5,
        radius=3,
        context=4,
    ),
    "forecaster": ForecasterConfig(),
}
