"""Every preset, by name. A new family is one folder, and its line here."""

from savipp_model.families.crw import family as crw
from savipp_model.families.forecaster import family as forecaster
from savipp_model.families.region import family as region
from savipp_model.families.savi import family as savi
from savipp_model.families.simone import family as simone

PRESETS = savi.PRESETS | region.PRESETS | simone.PRESETS | crw.PRESETS | forecaster.PRESETS
FAMILIES = {preset.family.name: preset for preset in PRESETS.values()}  # one preset of each
