"""Writes small videos whose frames show their own numbers."""

from collections import Counter
from pathlib import Path

import numpy as np


def numbered(number, size=(64, 48)):
    """A frame with ten black or white stripes, which are the number's bits."""
    bits = np.array([number >> bit & 1 for bit in range(10)], np.uint8) * 255
    row = bits[np.arange(size[0]) * 10 // size[0]]
    return np.tile(row[None, :, None], (size[1], 1, 3))


def number_of(frame):
    row = np.asarray(frame.convert("L"))[frame.height // 2]
    return sum(int(row[int((bit + 0.5) * frame.width / 10)] > 127) << bit for bit in range(10))


def write_video(path, frames=40, *, first=0, fps=10, size=(64, 48), codec="libx264", times=None, rotation=0, **options):
    """`frames` is a count, numbered from `first`, or else arrays. `times` in milliseconds give a varying rate."""
    from fractions import Fraction

    import av

    arrays = [numbered(first + number, size) for number in range(frames)] if isinstance(frames, int) else list(frames)
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate=fps)
        stream.height, stream.width = arrays[0].shape[:2]
        if rotation:
            stream.set_display_rotation(rotation)
        if times:
            stream.codec_context.time_base = Fraction(1, 1000)
        for number, array in enumerate(arrays):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(array), format="rgb24")
            if times:
                frame.pts, frame.time_base = times[number], Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def count_decoding(monkeypatch):
    """Counts from now on how often each video file is decoded, by its name."""
    from spatialtests.core.video_files import VideoFile

    counts, decode = Counter(), VideoFile._decode

    def counted(file, count):
        counts[Path(file.name).name] += 1
        return decode(file, count)

    monkeypatch.setattr(VideoFile, "_decode", counted)
    return counts
