"""One training clip: a window of a video, cropped, with its targets."""

import numpy as np
from jaxtyping import Float32

from savipp_core import boxes, shard
from savipp_core.dataset import Video
from savipp_core.images import resize, resize_bilinear, resize_flow
from savipp_core.points import Crop
from savipp_core.shard import StoredFrame
from savipp_model.data.crop import crop_boxes, crop_frames, crop_images, sample_crop
from savipp_model.data.flow import flow_to_rgb
from savipp_model.data.training_windows import TrainingWindows
from savipp_model.data.windows import choose_tracks, pad_tracks
from savipp_model.interface import Batch


class Clips(TrainingWindows):
    """The examples of a model that sees whole frames, at that model's input size."""

    def draw(self, number: int, rng: np.random.Generator) -> Batch:
        position, start = self.windows[number]
        video, params = self.dataset[position], self.params
        frames = self.read(video, start, start + params.frames)
        mirror = params.flip and rng.random() < 0.5
        across = slice(None, None, -1 if mirror else 1)
        whole = params.crop_cover == 1
        crop = Crop(0, 0, *self.size) if whole else sample_crop(rng, self.size, params.crop_cover)
        images = shard.stack(frames, "image")
        if params.shuffle_colours:
            images = images.take(rng.permutation(3), axis=-1)
        corners = self._boxes(video, start, crop)
        if mirror:
            corners = boxes.clip_to_frame(boxes.mirrored(corners))
        depth = flow = None
        if "depth" in self.targets:
            depth = self._depth(video, frames, crop)[:, :, across]
        if "flow" in self.targets:
            moved = crop_frames(shard.stack(frames, "flow"), crop, is_flow=True)[:, :, across]
            flow = flow_to_rgb(moved * np.array([1, -1 if mirror else 1], np.float32))
        return Batch(crop_images(images, crop)[:, :, across], corners, depth, flow)

    def load(self, video: Video, start: int, stop: int) -> list[StoredFrame]:
        """Does all that is the same in every epoch, since a small dataset is then kept."""
        frames = []
        for image, points, depth, flow, *_ in super().load(video, start, stop):
            assert image is not None
            if self.size != video.size:
                image = resize(image, self.size)
                depth = None if depth is None else resize_bilinear(depth[None], self.size)[0]
                flow = None if flow is None else resize_flow(flow[None], self.size)[0]
            frame = StoredFrame(image, points, depth, flow)
            if self.params.crop_cover == 1:
                (depth,) = shard.stack_depth([frame], video.index.camera_size, self.size)
                frame = StoredFrame(image, None, depth, flow)
            frames.append(frame)
        return frames

    def _boxes(self, video: Video, start: int, crop: Crop) -> boxes.Boxes:
        count, window = (
            self.model.slots - 1,
            video.boxes_in(start, start + self.params.frames).boxes,
        )
        # Sizes are judged after the crop: an object that it cuts away needs no slot.
        cropped = crop_boxes(window, crop, self.size)
        chosen = choose_tracks(cropped[0], count, video.index.masks_follow_tracks)
        return pad_tracks(cropped[:, chosen], count)

    def _depth(
        self, video: Video, frames: list[StoredFrame], crop: Crop
    ) -> Float32[np.ndarray, "time height width"]:
        if frames[0].dense_depth is not None:
            return crop_frames(shard.stack(frames, "dense_depth"), crop)
        return shard.stack_depth(frames, video.index.camera_size, self.size, crop)
