"""What another harness's prompt says: its clauses, its options, and the frame that it asks for."""

import re
from string import ascii_uppercase

from spatialtests.benchmarks.loading.choices import choice_in

_IMAGE_MARK = re.compile(r"<image[ _]?[0-9]*>")

_INSTRUCTION = "answer yes or no|your answer should be|please answer directly"
"""Some benchmarks' questions end in one, which a harness may replace."""

_BREAK = re.compile(rf"[.?!:;\n]|(?={_INSTRUCTION})|, you should point|^locate | in this image and output")
"""The ends of clauses, and the words that some tasks join to a question without any."""

_OPTION_LINE = re.compile(r"\s*(?:(?:Choices|Options):)?\s*\(?([A-Z])[.:)]\s*(.*)")

_FRAMES = {
    "thousand": re.compile(r"between 0 and (?:999|1000)\b|\[0, ?1000\]"),
    "unit": re.compile(r"between 0 and 1(?![0-9]|[.,][0-9])"),
}


def clauses(text: str) -> str:
    """The text's clauses without their spaces and letter case, each between two newlines.

    So one text is `in` another only as whole clauses: "left dog" is not in "Find this: far left dog".
    """
    parts = ("".join(part.split()) for part in _BREAK.split(_IMAGE_MARK.sub("", text.casefold())))
    return "".join(f"\n{part}" for part in parts if part) + "\n"


def without_instruction(question: str) -> str:
    return re.split(_INSTRUCTION, question, maxsplit=1, flags=re.IGNORECASE)[0]


def plain_option(option: str) -> str:
    return " ".join(option.casefold().split()).rstrip(".,")


def options_in(prompt: str) -> tuple[str, ...]:
    """The prompt's last list of lettered options, on lines of their own or on one. An earlier list is an example."""
    found: tuple[str, ...] = ()
    run: list[str] = []
    for line in prompt.split("\n"):
        label = _OPTION_LINE.fullmatch(line)
        if label and label[1] in ("A", ascii_uppercase[len(run) % 26]):
            run = [label[2]] if label[1] == "A" else [*run, label[2]]
        else:
            run = []
        if len(run) > 1:
            found = tuple(run)
        elif (inline := choice_in(line).options) != tuple("ABCD"):  # Those stand for none.
            found = inline
    return tuple(map(plain_option, found))


def before_the_options(prompt: str) -> str:
    """A prompt's text above the line of its first option, or "" if it has no such line."""
    above = re.match(r"(.*)\n\(?A[.:)] ", prompt, re.DOTALL)
    return above[1] if above else ""


def frame_in(prompt: str) -> str | None:
    """The frame in which the prompt asks for coordinates, if it says so."""
    frames = [frame for frame, words in _FRAMES.items() if words.search(prompt)]
    return frames[0] if len(frames) == 1 else None


def asks_for_a_box(prompt: str) -> bool:
    return bool(re.search("bounding box|bbox", prompt, re.IGNORECASE))
