"""Puts a row's images and clips where its question has <image> and <video> marks."""

import re
from collections.abc import Sequence

from spatialtests.answers.sample import Medium, Segment

IMAGE, VIDEO = "<image>", "<video>"

_MARK = re.compile(f"({IMAGE}|{VIDEO})")


def misfit(text: str, *, images: int, videos: int) -> str | None:
    """What is wrong with the marks, if anything. A kind has one for each of its members, or none at all."""
    text = _as_meant(text, images, videos)
    for mark, count in ((IMAGE, images), (VIDEO, videos)):
        if text.count(mark) not in (0, count):
            return miscounted(text.count(mark), mark, count)
    return None if _MARK.sub("", text).strip() else "it has marks, and no words. Add the question"


def placed(text: str, images: Sequence[Medium], clips: Sequence[Medium]) -> list[Segment]:
    """The words and the media in order, where the marks fit. A kind that has no mark comes first."""
    text, unused = _as_meant(text, len(images), len(clips)), {IMAGE: iter(images), VIDEO: iter(clips)}
    content: list[Segment] = [medium for mark, media in unused.items() if mark not in text for medium in media]
    has_words = False
    for piece in _MARK.split(text):
        if piece in unused:
            content.append(next(unused[piece]))
        elif piece.strip():
            content.append(piece if has_words else piece.lstrip())
            has_words = True
    return content


def miscounted(marks: int, mark: str, media: int) -> str:
    noun = mark.strip("<>")
    counts = f"{marks} {mark} mark{'s' * (marks != 1)} and {media} {noun}{'s' * (media != 1)}"
    return f"it has {counts}. Give each {noun} one mark"


def _as_meant(text: str, images: int, videos: int) -> str:
    """LLaVA marks a video as an image."""
    return text.replace(IMAGE, VIDEO) if videos and not images and VIDEO not in text else text
