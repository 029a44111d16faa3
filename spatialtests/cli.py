"""The `spatialtests` command."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

_FIRST_THRESHOLDS = """\
# Each table is a gate: pytest --model=PATH runs them all. Scores are fractions.

[defaults]
max_unparsed = 0.05

# tabletop needs no download. A blind model gets 0.25 on counting and 0.5 on the others.
[tabletop.counting_easy]
accuracy = 0.33

[tabletop.position_easy]
accuracy = 0.59

[tabletop.size_easy]
accuracy = 0.59

# An empty table only measures. These download their data from the Hugging Face hub.
# [sphere.overall]
# [cv_bench.overall]
# [blink.relative_depth]
# [refspatial.overall]
# [robospatial.overall]
"""


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="spatialtests", description="Gates are run with pytest --model=PATH.")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("init", help="write a first thresholds.toml in this folder")
    parser.parse_args(arguments)
    return _init(Path("thresholds.toml"))


def _init(path: Path) -> int:
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(_FIRST_THRESHOLDS)
    except OSError as cause:
        print(f"ERROR: cannot create {path}: {cause.strerror}. Nothing was changed.", file=sys.stderr)
        return 4
    print(f"Wrote {path}. Next: pytest --model=PATH")
    return 0
