"""The training settings that the small presets share."""

MUON = {"optimiser": "muon", "warmup_steps": 50, "crop_cover": 1, "flip": True}
QUICK = MUON | {"steps": 1000, "batch_size": 4}
