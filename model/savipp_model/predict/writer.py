"""Writing masks, depth and the overlay as they come, at the input's size."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from jaxtyping import Float32

from savipp_core import pictures
from savipp_core.images import Image, Size
from savipp_model.predict.detections import Detection

DEPTH_STEPS_A_METRE = 256  # as in KITTI's depth maps
# At 4K, pictures that wait for later ones take 200 MB, and half-pixel motion and rate control 100
# more. These also turn off the macroblock tree, which writes other bytes each time on some CPUs.
X264_OPTIONS = {
    "preset": "veryfast",
    "tune": "zerolatency",
    "x264-params": "subme=0:weightp=0:scenecut=0:qp=25",
}


class PictureWriter(ExitStack):
    def __init__(self, folder: Path, size: Size, fps: float, values: Mapping[int, int]) -> None:
        """`values` has each id's value in the masks."""
        super().__init__()
        self._folder, self._size, self._values = folder, size, values
        # In a mask of one byte, 255 would be taken for void.
        self._mask_type = np.uint8 if max(values.values(), default=0) < 255 else np.uint16
        self._video = self.enter_context(av.open(str(folder / "overlay.mp4"), "w"))
        rate = Fraction(fps).limit_denominator(1001)
        self._stream = self._video.add_stream("libx264", rate, dict(X264_OPTIONS))
        # H.264 needs even sides.
        self._stream.height, self._stream.width = (side + side % 2 for side in size)
        self.callback(lambda: self._video.mux(self._stream.encode(None)))

    def add_overlay(self, image: Image, objects: Sequence[Detection]) -> None:
        drawn: Image = cv2.copyMakeBorder(
            image, 0, self._size[0] % 2, 0, self._size[1] % 2, cv2.BORDER_REPLICATE
        )
        for each in objects:
            colour = pictures.colour_of(self._value(each))
            pictures.tint(drawn[each.window], each.inside, colour)
            if each.corners.any():
                pictures.outline(drawn, each.corners, colour, str(each.track))
        self._video.mux(self._stream.encode(av.VideoFrame.from_numpy_buffer(drawn, "rgb24")))

    def add_masks(self, frame: int, objects: Sequence[Detection]) -> None:
        masks = np.zeros(self._size, self._mask_type)
        for each in objects:
            np.copyto(masks[each.window], self._value(each), where=each.inside)
        self._file("masks", frame, "png").write_bytes(pictures.encode_ids(masks))

    def add_depth(self, frame: int, metres: Float32[np.ndarray, "height width"]) -> None:
        steps = cv2.multiply(metres, (DEPTH_STEPS_A_METRE,), dtype=cv2.CV_16U)  # rounds and clips
        self._file("depth", frame, "png").write_bytes(pictures.encode_16_bits(steps))

    def add_image(self, frame: int, image: Image) -> None:
        cv2.imencode(".jpg", image[..., ::-1])[1].tofile(self._file("images", frame, "jpg"))

    def add_slots(self, frame: int, slots: Float32[np.ndarray, "slots width"]) -> None:
        np.save(self._file("slots", frame, "npy"), slots)

    def _value(self, detection: Detection) -> int:
        return self._values.get(detection.track, detection.track)

    def _file(self, kind: str, frame: int, suffix: str) -> Path:
        (self._folder / kind).mkdir(exist_ok=True)
        return self._folder / kind / f"{frame:06d}.{suffix}"
