"""The family of any network that trains on whole clips, and has a fixed number of slots."""

from typing import Any

from savipp_model.interface import Family, Tracker, TrackerOptions, TrainedNetwork


def examples(dataset: Any, architecture: Any, params: Any, frozen: Any) -> Any:
    from savipp_model.data.clips import Clips

    return Clips(dataset, architecture.config, params)


def tracker(network: TrainedNetwork, options: TrackerOptions) -> Tracker:
    from savipp_model.families.slot_tracker import SlotTracker

    return SlotTracker(network, options.free_slots)


WHOLE_FRAMES = Family("whole_frames", examples, tracker)
