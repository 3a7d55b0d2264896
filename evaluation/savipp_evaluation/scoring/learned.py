"""A trained model as a tracker."""

from collections.abc import Sequence

import numpy as np

from savipp_evaluation.scoring.clips import Clip
from savipp_evaluation.scoring.trackers import Prediction, Tracker, of_boxes
from savipp_model.runs.trained import TrainedModel


def tracker_of(model: TrainedModel, batch_size: int) -> Tracker:
    def predict(clips: Sequence[Clip]) -> list[Prediction]:
        objects, frames = clips[0].boxes.shape[1], [clip.frames for clip in clips]
        first_boxes = np.stack([clip.boxes[0] for clip in clips])
        # The last batch is filled up, to save compiling for its size.
        spare = batch_size - len(clips)
        masks, boxes, *_ = model.track_batch(
            np.stack([*frames, *frames[-1:] * spare]),
            np.pad(first_boxes, ((0, spare), (0, 0), (0, 0))),
        )
        if boxes is None:
            return [Prediction(each) for each in np.asarray(masks)[: len(clips)]]
        kept = boxes[: len(clips), :, :objects]
        if masks is None:
            return [of_boxes(each, clips[0].frames.shape[1:3]) for each in kept]
        return [Prediction(*pair) for pair in zip(masks, kept, strict=False)]

    return Tracker(predict, model.config.conditional)
