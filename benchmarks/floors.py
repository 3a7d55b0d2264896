"""The least that a command could cost: decoding its input, and encoding its output."""

import hashlib
import io
import itertools
from collections.abc import Iterable
from pathlib import Path

import av
import cv2
import deflate
import numpy as np
import PIL.Image
import simplejpeg

from savipp_core import pictures
from savipp_model.predict.writer import X264_OPTIONS
from savipp_pipelines.formats import tfrecord, waymo_pb2

_FRONT, _TOP, _MATRIX_BYTES = 1, 1, 3 << 20


def files_under(folder: Path, pattern: str = "*") -> list[Path]:
    return sorted(path for path in folder.rglob(pattern) if path.is_file())


def hash_files(*folders: Path) -> None:
    for path in (path for folder in folders for path in files_under(folder)):
        hashlib.sha256(path.read_bytes())


def decode_pictures(paths: Iterable[Path]) -> None:
    for path in paths:
        with PIL.Image.open(path) as picture:
            picture.load()


def decode_video(video: Path) -> None:
    with av.open(str(video)) as source:
        for frame in source.decode(video=0):
            frame.to_ndarray(format="rgb24")


def decode_waymo(segment: Path) -> None:
    """Of every second frame: the front JPEG at an eighth, every projection, and the top ranges."""
    with segment.open("rb") as stream:
        records = tfrecord.read_records(stream, 0, segment.stat().st_size)
        for _, payload in itertools.islice(records, 0, None, 2):
            frame = waymo_pb2.Frame.FromString(payload)
            (front,) = (image for image in frame.images if image.name == _FRONT)
            simplejpeg.decode_jpeg(front.image, min_height=160, min_width=240)
            for laser in frame.lasers:
                for echo in (laser.ri_return1, laser.ri_return2):
                    deflate.zlib_decompress(echo.camera_projection_compressed, _MATRIX_BYTES)
                    if laser.name == _TOP:
                        deflate.zlib_decompress(echo.range_image_compressed, _MATRIX_BYTES)


def transcode(video: Path) -> None:
    """To RGB and back to H.264, as the overlay is."""
    with av.open(str(video)) as source, av.open(io.BytesIO(), "w", "mp4") as target:
        stream = target.add_stream("libx264", 5, dict(X264_OPTIONS))
        stream.height, stream.width = source.streams.video[0].height, source.streams.video[0].width
        for frame in source.decode(video=0):
            image = frame.to_ndarray(format="rgb24")
            target.mux(stream.encode(av.VideoFrame.from_numpy_buffer(image, "rgb24")))
        target.mux(stream.encode(None))


def encode_like(example: Path, count: int) -> None:
    """That many PNGs of masks or of depth."""
    with PIL.Image.open(example) as picture:
        values = np.asarray(picture)
    for _ in range(count):
        pictures.encode_ids(values)


def multiply(gflop: float) -> None:
    """NumPy's float32 product, of matrices large enough for its full rate."""
    side = round((gflop * 1e9 / 2) ** (1 / 3))
    matrix = cv2.randu(np.empty((side, side), np.float32), 0, 1)
    matrix @ matrix.copy()
