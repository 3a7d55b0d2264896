"""The family of any network that trains on whole clips, and has a fixed number of slots."""

from typing import Any

from savipp_model.interface import Batch, Family, Size, Tracker, TrackerOptions, TrainedNetwork


def examples(dataset: Any, architecture: Any, params: Any, frozen: Any) -> Any:
    from savipp_model.data.clips import Clips

    return Clips(dataset, architecture.config, params)


def tracker(network: TrainedNetwork, options: TrackerOptions) -> Tracker:
    from savipp_model.families.slot_tracker import SlotTracker

    return SlotTracker(network, options.free_slots)


def batch_shapes(model: Any, params: Any, size: Size, clips: int) -> Batch:
    import jax

    def frames_of(*shape: int) -> Any:
        return jax.ShapeDtypeStruct((clips, params.frames, *shape), "float32")

    size, targets = model.input_size(size), set(model.targets) - set(params.without_targets)
    depth = frames_of(*size) if "depth" in targets else None
    flow = frames_of(*size, 3) if "flow" in targets else None
    return Batch(frames_of(*size, 3), frames_of(model.slots - 1, 4), depth, flow)


WHOLE_FRAMES = Family("whole_frames", examples, tracker, batch_shapes=batch_shapes)
