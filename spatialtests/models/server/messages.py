"""Turns a request into chat messages."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

from spatialtests.core.records import Clip, Request
from spatialtests.models.server.uploads import Upload


def as_messages(
    request: Request, uploads: Sequence[Upload], system_prompt: str | None = None, *, as_video: bool = False
) -> list[dict[str, Any]]:
    """The messages, with `uploads` for the request's images. Only vLLM takes a clip `as_video`."""
    in_turn = iter(uploads)
    parts: list[dict[str, Any]] = []
    for part in request.parts if as_video else request.flat_parts:
        if isinstance(part, str):
            parts.append({"type": "text", "text": part})
        elif isinstance(part, Clip):
            # This is vLLM's name for any list of frames. It tells their format by their content.
            frames = ",".join(frame.data for frame in islice(in_turn, len(part.frames)))
            parts.append({"type": "video_url", "video_url": {"url": f"data:video/jpeg;base64,{frames}"}})
        else:
            parts.append({"type": "image_url", "image_url": {"url": next(in_turn).url}})
    # Some servers of text-only models take no list of parts.
    content = parts if uploads else request.prompt
    system = [{"role": "system", "content": system_prompt}] if system_prompt else []
    return [*system, {"role": "user", "content": content}]
