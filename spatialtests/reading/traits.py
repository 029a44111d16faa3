"""The colour, size, material and shape that an object's name gives, in CLEVR's words."""

import re

TRAITS = ("color", "size", "material", "shape")
_PLAIN_COLOURS = ("red", "blue", "green", "black", "white", "orange", "pink")
_SYNONYMS: tuple[dict[str, str], ...] = (
    {
        **dict.fromkeys(_PLAIN_COLOURS, ""),
        "gray": "grey silver",
        "brown": "bronze",
        "purple": "violet magenta",
        "cyan": "teal turquoise aqua",
        "yellow": "gold golden",
    },
    {"small": "tiny little", "large": "big"},
    {"metal": "metallic shiny glossy", "rubber": "matte matt nonmetallic nonmetal dull plastic"},
    {"cube": "block box cubic", "sphere": "ball spherical", "cylinder": "tube cylindrical"},
)
_BY_WORD = [{word: name for name, others in one.items() for word in (name, *others.split())} for one in _SYNONYMS]


def traits_in(name: str) -> list[str]:
    """In the order of `TRAITS`, with "" for one that it lacks. The first word for each counts."""
    words = re.findall("[a-z]+", re.sub(r"non[\W_]", "non", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()))
    return [next((known[word] for word in words if word in known), "") for known in _BY_WORD]
