"""The presets of CRW."""

from savipp_model.families.crw.config import RandomWalkConfig
from savipp_model.families.recipes import QUICK
from savipp_model.families.whole_frames import WHOLE_FRAMES
from savipp_model.interface import Preset
from savipp_model.layers.config import BackboneConfig

FAMILY = WHOLE_FRAMES._replace(name="crw")
_LITE = RandomWalkConfig(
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
PRESETS = {
    "crw": Preset(FAMILY, RandomWalkConfig()),
    "crw_lite": Preset(FAMILY, _LITE, QUICK | {"learning_rate": 0.003}),
}
