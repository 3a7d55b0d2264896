"""Writing predictions as they come, in the input's own coordinates."""

from collections.abc import Sequence
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import PIL.Image
from jaxtyping import Integer

from savipp_core import boxes, pictures
from savipp_core.images import resize_labels
from savipp_model.nn.interface import Tracks
from savipp_model.predict.frames import InputFrame

DEPTH_STEPS_A_METRE = 256  # as in KITTI's depth maps


def save_indexed(ids: Integer[np.ndarray, "height width"], path: Path) -> None:
    image = PIL.Image.fromarray(ids.astype(np.uint8))
    image.putpalette(pictures.PALETTE.tobytes())
    image.save(path)


class TrackWriter(ExitStack):
    def __init__(
        self, folder: Path, size: tuple[int, int], fps: float, track_ids: Sequence[int]
    ) -> None:
        super().__init__()
        self._folder, self._size, self._track_ids, self._last = folder, size, track_ids, 0
        self.frames = 0
        self._text = self.enter_context((folder / "tracks.txt").open("w"))
        self._video = self.enter_context(av.open(str(folder / "overlay.mp4"), "w"))
        self._stream = self._video.add_stream(
            "libx264", Fraction(fps).limit_denominator(1001), {"preset": "veryfast"}
        )
        # H.264 needs even sides.
        self._stream.height, self._stream.width = (side + side % 2 for side in size)
        self.callback(lambda: self._video.mux(self._stream.encode(None)))

    def add(self, frame: InputFrame, tracks: Tracks) -> None:
        """`tracks` holds one frame's arrays, with no time axis."""
        corners = None if tracks.boxes is None else np.asarray(tracks.boxes)
        if tracks.masks is None:
            assert corners is not None
            masks = boxes.paint(corners[None], self._size)[0]
        else:
            masks = resize_labels(np.asarray(tracks.masks), self._size)
        # Spare slots are background, but an unconditional model has no background slot.
        masks = masks * (masks <= len(self._track_ids)) if self._track_ids else masks + 1
        track_ids = self._track_ids or range(1, int(masks.max()) + 1)
        if corners is None:
            corners = boxes.extents(masks, range(1, len(track_ids) + 1))
        overlay = pictures.draw_boxes(
            pictures.blend(frame.image, pictures.mask_layer(masks)), corners
        )
        even = np.pad(overlay, [(0, self._size[0] % 2), (0, self._size[1] % 2), (0, 0)], "edge")
        self._video.mux(self._stream.encode(av.VideoFrame.from_ndarray(even, "rgb24")))
        if frame.number == self._last:
            return  # the model saw this frame twice
        self._last, self.frames = frame.number, self.frames + 1
        save_indexed(masks, self._file("masks", frame, "png"))
        if tracks.depth is not None:
            metres = cv2.resize(np.asarray(tracks.depth), self._size[::-1])
            steps = np.rint(np.clip(metres * DEPTH_STEPS_A_METRE, 0, 65535)).astype(np.uint16)
            PIL.Image.fromarray(steps).save(self._file("depth", frame, "png"), compress_level=1)
        if tracks.slots is not None:
            np.save(self._file("slots", frame, "npy"), tracks.slots)
        for track, (left, top, right, bottom) in zip(
            track_ids, boxes.to_pixels(corners, self._size), strict=True
        ):
            if right > left:  # MOTChallenge counts frames and pixels from 1
                box = f"{left + 1:.2f},{top + 1:.2f},{right - left:.2f},{bottom - top:.2f}"
                self._text.write(f"{frame.number},{track},{box},1,-1,-1,-1\n")

    def _file(self, kind: str, frame: InputFrame, suffix: str) -> Path:
        (self._folder / kind).mkdir(exist_ok=True)
        return self._folder / kind / f"{frame.number:06d}.{suffix}"
