"""Hands vLLM a clip's frames with their true times, and shows that it heeds them."""

from dataclasses import replace
from typing import Any

from PIL import Image

from spatialtests.core.errors import ModelError
from spatialtests.core.records import Clip, Request
from spatialtests.models.vllm.process import ServerProcess, said_in

AS_IMAGES = "pass --model-arg frames_as_images=true"

_TAKES_NO_VIDEO, _HEEDS_THE_TIMES = "At most 0 video", "frames_indices length"
"""What vLLM's refusals say."""


def fields_for(clip: Clip) -> dict[str, Any]:
    """A request's fields for its clip. Without them vLLM keeps the first 32 frames, and puts them a second apart."""
    timing = {
        "fps": clip.fps,
        "duration": clip.duration,
        "frames_indices": clip.frame_numbers,
        "total_num_frames": max(clip.total_frames, len(clip.frames)),
    }
    return {"media_io_kwargs": {"video": {"num_frames": -1, "do_sample_frames": False, **timing}}}


def takes_video(server: ServerProcess, model: str, *, timeout: float) -> bool:
    """Whether vLLM's version of the model takes video. Raises if it would pass over the frames' times.

    It is sent one time more than frames. A server that refuses this also refuses any clip that it has cut short.
    """
    clip = Clip([Image.new("RGB", (64, 64))] * 2, [0, 1], fps=1, duration=3)
    request = Request("Where?", clip.frames, 1, interleaved=[clip, "Where?"])
    try:
        server.ask(request, {"model": model, **fields_for(replace(clip, times=[0, 1, 2]))}, timeout=timeout)
    except OSError as cause:
        said = said_in(cause)
        if _TAKES_NO_VIDEO in said:
            return False
        if _HEEDS_THE_TIMES in said:
            return True
        problem = f"vLLM did not show whether it takes video: {said}. To do without, {AS_IMAGES}."
        raise ModelError(server.with_log(problem)) from cause
    raise ModelError(f"this vLLM passes over the times of a video's frames. Upgrade it, or {AS_IMAGES}.")
