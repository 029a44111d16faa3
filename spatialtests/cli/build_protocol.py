"""`spatialtests build-protocol NAME`: its arguments, which `--help` lists even without the extra that it needs."""

from spatialtests.cli.arguments import Arguments, Parser
from spatialtests.core.extras import require

_ROLES = {
    "planner": "the model that chooses each protocol (default: rules)",
    "painter": "the image model that draws the smoke test (default: synthetic drawings alone)",
}


def add_arguments(parser: Parser) -> None:
    parser.add_argument("names", metavar="NAME", nargs="+", help="a benchmark, or some of its subsets as NAME/SUBSET")
    parser.add_settings("data", "protocols", "judge", "judge-arg", "judge-version", "clip-model", "answers")
    parser.add_argument("--replace", action="store_true", help="write over the benchmark's frozen file")
    for role, purpose in _ROLES.items():
        parser.add_argument(f"--{role}", metavar="SPEC", help=purpose)
        parser.add_argument(f"--{role}-arg", metavar="KEY=VALUE", action="append", help="as --model-arg")
        parser.add_argument(f"--{role}-version", metavar="LABEL", help="as --model-version")


def run(given: Arguments) -> int:
    require("pictures", "build-protocol")
    from spatialtests.cli.protocol_building import build_protocol

    roles = {key: value for key, value in vars(given).items() if key.startswith(tuple(_ROLES))}
    return build_protocol(given.names, given.thresholds, given.options, roles, overwrite=given.replace)
