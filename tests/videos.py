"""Video files for tests."""

from fractions import Fraction

import av
import numpy as np


def write_mp4(path, frames, fps, rotation=0, mirrored=False, stretch=1):
    with av.open(str(path), "w") as video:
        stream = video.add_stream("libx264rgb", fps, {"crf": "0", "preset": "ultrafast"})
        stream.height, stream.width, stream.pix_fmt = *frames[0].shape[:2], "rgb24"
        stream.set_display_rotation(rotation, hflip=mirrored)
        stream.codec_context.sample_aspect_ratio = stretch
        for frame in [*(av.VideoFrame.from_ndarray(f, "rgb24") for f in frames), None]:
            video.mux(stream.encode(frame))
    return path


def write_video(path, rate, times_ms=None, sound_s=0):
    options = {"movflags": "faststart"} if path.suffix == ".mp4" else {}
    with av.open(str(path), "w", options=options) as video:
        stream = video.add_stream("mpeg4" if path.suffix == ".avi" else "libx264", rate)
        stream.height, stream.width = 32, 32
        sound = (
            video.add_stream("mp2" if path.suffix == ".avi" else "aac", 32_000) if sound_s else None
        )
        if times_ms is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        noise = np.random.default_rng(0).integers(255, size=(60, 32, 32, 3), dtype=np.uint8)
        for number, image in enumerate(noise):
            frame = av.VideoFrame.from_ndarray(image, "rgb24")
            frame.pts = number if times_ms is None else int(times_ms[number])
            video.mux(stream.encode(frame))
        video.mux(stream.encode(None))
        if sound:
            silence = av.AudioFrame.from_ndarray(
                np.zeros((1, sound_s * 32_000), "f"), "flt", "mono"
            )
            silence.sample_rate = 32_000
            video.mux([*sound.encode(silence), *sound.encode(None)])
    return path
