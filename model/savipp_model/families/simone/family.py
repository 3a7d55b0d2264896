"""The presets of SIMONe."""

from savipp_model.families.recipes import QUICK
from savipp_model.families.simone.config import SimoneConfig
from savipp_model.families.whole_frames import WHOLE_FRAMES
from savipp_model.interface import Preset
from savipp_model.layers.config import TransformerConfig

FAMILY = WHOLE_FRAMES._replace(name="simone")
_LITE = SimoneConfig(
    slot_grid=(2, 4),
    convolutions=(24, 32),
    transformer=TransformerConfig(layers=1, heads=1, qkv=32, mlp=64),
    latent=16,
    decoder=(32, 32),
    level_slots=True,
)
PRESETS = {
    "simone": Preset(FAMILY, SimoneConfig()),
    "simone_lite": Preset(FAMILY, _LITE, QUICK | {"learning_rate": 0.005}),
}
