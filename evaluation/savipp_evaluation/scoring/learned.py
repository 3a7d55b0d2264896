"""A trained model as a tracker."""

from collections.abc import Sequence

import numpy as np

from savipp_evaluation.scoring.clips import Clip
from savipp_evaluation.scoring.trackers import Prediction, Tracker, of_boxes
from savipp_model.runs.trained import TrainedModel


def tracker_of(model: TrainedModel, batch_size: int) -> Tracker:
    def predict(clips: Sequence[Clip]) -> list[Prediction]:
        # The last batch is filled up with repeats, to save compiling for its size.
        full = [*clips, *[clips[-1]] * (batch_size - len(clips))]
        objects = clips[0].boxes.shape[1]
        first_boxes = np.stack([clip.boxes[0] for clip in full])
        masks, boxes, _, _ = model.track_batch(
            np.stack([clip.frames for clip in full]), first_boxes
        )
        if boxes is None:
            return [Prediction(each) for each in np.asarray(masks)[: len(clips)]]
        kept = boxes[: len(clips), :, :objects]
        if masks is None:
            return [of_boxes(each, clips[0].frames.shape[1:3]) for each in kept]
        return [Prediction(*pair) for pair in zip(masks, kept, strict=False)]

    return Tracker(predict, model.config.conditional)
