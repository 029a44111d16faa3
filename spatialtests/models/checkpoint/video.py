"""Hands clips to a processor so that it samples nothing, and checks that it kept every frame."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from spatialtests.core.errors import ModelError
from spatialtests.core.records import Clip

TILING = ("do_image_splitting", "crop_to_patches", "do_pan_and_scan")


def takes_video(processor: Any) -> bool:
    """Whether a processor has a video processor, and a chat template with a place for a video."""
    with suppress(Exception):  # A template may raise anything on a part that it does not know.
        turns = [{"role": "user", "content": [{"type": "video"}, {"type": "text", "text": "Where?"}]}]
        return bool(processor.video_processor and processor.video_token in processor.apply_chat_template(turns))
    return False


def mixes_with_images(processor: Any) -> bool:
    """Whether one prompt can have both. SmolVLM2 gives their pixels one name, and GLM gives them one token."""
    has_one_name = "pixel_values" in processor.video_processor.model_input_names
    return not (has_one_name or type(processor).__name__.startswith("Glm"))


def as_video(clips: Sequence[Clip]) -> dict[str, Any]:
    """The processor's settings for clips. Without both, it drops frames or makes up their times."""
    from transformers.video_utils import VideoMetadata

    metadata = [
        VideoMetadata(
            clip.total_frames, clip.fps, *clip.frames[0].size, duration=clip.duration, frames_indices=clip.frame_numbers
        )
        for clip in clips
    ]
    return {"do_sample_frames": False, "video_metadata": metadata}


def as_whole_images(processor: Any, chosen: Mapping[str, Any]) -> dict[str, Any]:
    """Its settings for frames as images, unless the user has `chosen` otherwise. Tiles would fill the context."""
    return {name: False for name in TILING if hasattr(processor.image_processor, name) and name not in chosen}


def check_frames(processor: Any, inputs: Mapping[str, Any], clips: Sequence[Clip]) -> None:
    """Raise unless a request's inputs hold all of its frames. A model that gets none can still score well."""
    sent, kept = sum(len(clip.frames) for clip in clips), _frames_in(processor, inputs)
    if kept < sent:
        raise ModelError(
            f"the checkpoint's processor kept {kept} of the {sent} frames of a video. Lower --frames, or pass "
            "--model-arg frames_as_images=true."
        )


def _frames_in(processor: Any, inputs: Mapping[str, Any]) -> int:
    if "video_grid_thw" in inputs:
        return int(inputs["video_grid_thw"][:, 0].sum()) * int(processor.video_processor.temporal_patch_size)
    pixels = inputs.get("pixel_values_videos", inputs.get("pixel_values"))
    if pixels is None:
        return 0
    return int(pixels.shape[0] * pixels.shape[1] if pixels.ndim == 5 else pixels.shape[0])
