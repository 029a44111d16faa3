"""How a model is asked to point: the generic wording, and the wording and frame of each model family."""

from dataclasses import dataclass, replace

from spatialtests.answers.places.form import Places
from spatialtests.answers.places.frames import FRAMES, UNIT, Frame
from spatialtests.answers.sample import Question
from spatialtests.core.images import LazyImage

SUFFIX = (
    "Your answer should be formatted as a list of tuples, i.e. [(x1, y1)], where each tuple contains the x and y "
    "coordinates of a point satisfying the conditions above. The coordinates should be between 0 and 1, indicating "
    "the normalized pixel locations of the points in the image."
)


def point_out(phrase: str, image: LazyImage) -> Question:
    request = f"Please point out {phrase.rstrip('.')}."
    return Question(
        f"{request} {SUFFIX}", (image,), Places(image, question=request), {"question": request, "object": phrase}
    )


_DESCRIBED_REGION = "Please provide the bounding box coordinate of the region this sentence describes:"


@dataclass(frozen=True)
class Profile:
    """A model family's frame and prompts. Those are templates as for `--prompt`; `{prompt}` is the benchmark's."""

    frame: Frame
    for_object: str
    """Asks for a point, where the benchmark names the thing."""
    for_question: str
    """Asks for a point, where the benchmark has only a question."""
    for_box: str
    architectures: tuple[str, ...] = ()
    """Each a `model_type` in config.json."""


def _qwen(frame: str, *architectures: str) -> Profile:
    return Profile(
        FRAMES[frame],
        "Locate {object} in this image and output the point coordinates in JSON format.",
        "{question} Output the point coordinates in JSON format.",
        "Locate {object} in this image and output the bbox coordinates in JSON format.",
        architectures,
    )


def _molmo(frame: str, architecture: str) -> Profile:
    point = "Locate several points of {object}."
    return Profile(FRAMES[frame], point, "{question}", f"{_DESCRIBED_REGION} {{object}}", (architecture,))


def _robobrain(frame: str) -> Profile:
    point = "{question} Please provide its 2D coordinates."
    return Profile(FRAMES[frame], point, point, f"{_DESCRIBED_REGION} {{object}}")


_POINT_IN_THOUSANDTHS = "{question} Answer as [(x, y)], with x and y from 0 to 1000."

GENERIC = "generic"

_IN_FRACTIONS = Profile(
    UNIT,
    "{prompt}",
    "{prompt}",
    f"{_DESCRIBED_REGION} {{object}}\nAnswer as [x1, y1, x2, y2]: the top left and bottom right corners, as "
    "fractions of the image's width and height between 0 and 1.",
)

_Y_FIRST_POINT = 'Answer in JSON, as [{"point": [y, x]}] with y and x from 0 to 1000.'

_Y_FIRST_BOX = 'Detect {object}. Answer in JSON, as [{"box_2d": [ymin, xmin, ymax, xmax]}] with values from 0 to 1000.'

PROFILES = {
    GENERIC: _IN_FRACTIONS,
    "qwen2_vl": _qwen("thousand", "qwen2_vl"),
    "qwen2_5_vl": _qwen("resized", "qwen2_5_vl"),
    "qwen3_vl": _qwen("thousand", "qwen3_vl", "qwen3_vl_moe"),
    "qwen3_5": _qwen("thousand", "qwen3_5", "qwen3_5_moe"),
    # Cosmos-Reason checkpoints have Qwen's architectures, so only a served one needs its name.
    "cosmos_reason1": _qwen("resized"),
    "cosmos_reason2": _qwen("thousand"),
    "cosmos3": _qwen("thousand", "cosmos3_omni", "cosmos3_edge"),
    "internvl": Profile(
        FRAMES["thousand"],
        _POINT_IN_THOUSANDTHS,
        _POINT_IN_THOUSANDTHS,
        f"{_DESCRIBED_REGION} <ref>{{object}}</ref>",
        ("internvl", "internvl_chat"),
    ),
    "glm4v": Profile(
        FRAMES["thousand"],
        _POINT_IN_THOUSANDTHS,
        _POINT_IN_THOUSANDTHS,
        f"{_DESCRIBED_REGION} {{object}}\nAnswer as [[x1, y1, x2, y2]], with values from 0 to 1000.",
        ("glm4v", "glm4v_moe", "glm46v"),
    ),
    "gemini": Profile(
        FRAMES["thousand-yx"], "Locate one point of {object}.", f"{{question}} {_Y_FIRST_POINT}", _Y_FIRST_BOX
    ),
    "gemma4": Profile(
        FRAMES["thousand-yx"],
        f"Point to {{object}}. {_Y_FIRST_POINT}",
        f"{{question}} {_Y_FIRST_POINT}",
        _Y_FIRST_BOX,
        ("gemma4", "gemma4_unified"),
    ),
    "llava_onevision": replace(_IN_FRACTIONS, architectures=("llava_onevision", "llava_onevision1_5")),
    "molmo": _molmo("percent", "molmo"),
    "molmo2": _molmo("thousand", "molmo2"),
    # It points with a head of its own, whose choice the checkpoint back end writes out as Molmo 2 would.
    "molmo3": replace(_molmo("thousand", "molmo3"), for_object="Point to {object}."),
    # Its <loc> tokens carry a scale of their own, so the frame matters only for plain numbers.
    "paligemma": Profile(FRAMES["thousand-yx"], "detect {object}", "{question}", "detect {object}", ("paligemma",)),
    "robobrain2": _robobrain("resized"),
    "robobrain2_5": _robobrain("thousand"),
}


def profile_for(architecture: str | None) -> str | None:
    return next((name for name, profile in PROFILES.items() if architecture in profile.architectures), None)


POINTING_NAMES = {"coordinates": tuple(FRAMES), "profile": tuple(PROFILES), "ask_for": ("point", "box")}
"""The values that each setting on pointing can take."""
