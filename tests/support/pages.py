"""A blocked release, for the tests of its reports."""

import io
from base64 import b64encode

from PIL import Image

from tests.support.engine import run
from tests.support.layouts import write_lines
from tests.support.reports import write_report

MARKUP = (
    '</pre></details></script><script>document.title="run"</script><img src="absent.png" onerror="document.title=1">'
    "\n\n| `a` **b** [c](d) {{ 7*7 }} $nonce @team"
)
ODD_ID, ODD_SITE = '<img/src=x/onerror=alert(1)>&id=7#"%41', "</script><b>&a#2"

COMMAND = "pytest --model=replay:new.jsonl '--prompt=<b>'"

GATES = """
[lab.sides]
file = "sides.jsonl"
form = "choice"
options = ["left", "right"]
slices = ["site"]
accuracy = 0.7
max_drop = 0.1

[lab.counts]
file = "counts.jsonl"
form = "count"
max_drop = 0.08

[lab.pooled]
max_drop = 0.3

[arm.cups]
file = "cups.jsonl"
form = "point"
truth_coordinates = "unit"
box_format = "xyxy"
"""

SIDE_IDS = [ODD_ID, *map(str, range(1, 120))]


def write_release(folder):
    """The report on a model that is worse than its baseline.

    | Gate | The baseline is right on | Now |
    | lab/sides | 0 to 99 of 120 | 0 to 29 broke, 0 and 100 to 104 became unparsed, 110 and 111 are fixed |
    | lab/counts | 0 to 49 of 60 | 0 to 2 broke, which is inconclusive |
    | arm/cups | both | one point lies beside its target, and one off the image |
    """
    Image.new("RGB", (1000, 800), "grey").save(folder / "large.png")
    sides = [
        {"id": name, "question": f"Where is cup {name}?", "answer": _side(number), "site": _site(number)}
        for number, name in enumerate(SIDE_IDS)
    ]
    sides[0]["question"] = MARKUP
    counts = [{"question": "How many?", "answer": number % 4} for number in range(60)]
    for name, rows in (("sides", sides), ("counts", counts)):
        write_lines(folder / f"{name}.jsonl", [row | {"image": _photo(name, n)} for n, row in enumerate(rows)])
    cups = [{"image": "large.png", "object": f"cup {n}", "box": [0.7, 0.7, 0.8, 0.8]} for n in range(2)]
    write_lines(folder / "cups.jsonl", cups)

    old = {
        "lab/sides": [_side(number + (number >= 100)) for number in range(120)],
        "lab/counts": [str(number % 4 if number < 50 else 9) for number in range(60)],
        "arm/cups": ["(0.75, 0.75)"] * 2,
    }
    new = {gate: list(replies) for gate, replies in old.items()} | {"arm/cups": ["(0.25, 0.25)", "(1.4, 0.5)"]}
    new["lab/sides"][:30] = [MARKUP + "\x1b[2J\0", *(_side(number + 1) for number in range(1, 30))]
    new["lab/sides"][100:105] = ["No idea."] * 5
    new["lab/sides"][110:112] = _side(110), _side(111)
    new["lab/sides"][50] = "Left!"
    new["lab/counts"][:3] = "888"
    run(folder, GATES, _recording(folder / "old.jsonl", old), update=True, model_version="6", coordinates="unit")
    options = {"model_version": MARKUP, "coordinates": "unit", "max_new_tokens": 77, "changed": "max_new_tokens"}
    return write_report(folder, "report", _recording(folder / "new.jsonl", new), command=COMMAND, **options)


def _photo(subset, number):
    """Each row has another, since samples on one photo count as one."""
    Image.new("RGB", (8, 4), (number, ord(subset[0]), 160)).save(file := io.BytesIO(), "PNG")
    return f"data:image/png;base64,{b64encode(file.getvalue()).decode()}"


def _side(number):
    return ("left", "right")[number % 2]


def _site(number):
    """The first 40 lie at the odd site, and with them all that broke."""
    return ODD_SITE if number < 40 else "north" if number < 100 else "south"


def _recording(path, replies):
    lines = (
        {"gate": gate, "id": SIDE_IDS[number] if gate == "lab/sides" else number, "reply": reply}
        for gate, texts in replies.items()
        for number, reply in enumerate(texts)
    )
    return f"replay:{write_lines(path, lines)}"
