"""The `spatialtests` command."""

import argparse
import io
import os
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from spatialtests.core.errors import ExitCode, RunError, UsageError
from spatialtests.core.extras import require
from spatialtests.core.options import ONE_ONLY, OPTIONS
from spatialtests.core.printable import printable

_ROLES = {
    "planner": "the model that chooses each protocol (default: rules)",
    "painter": "the image model that draws the smoke test (default: synthetic drawings alone)",
}


class _Parser(argparse.ArgumentParser):
    """An argument parser that exits with the code for a usage error."""

    def error(self, message: str) -> NoReturn:
        """argparse's own exit code, 2, means that a run was interrupted."""
        self.print_usage(sys.stderr)
        self.exit(ExitCode.USAGE, f"ERROR: {message}\n")


class _Once(argparse.Action):
    """Stores a value, and refuses a second where the result would be taken to cover both."""

    def __call__(self, parser: argparse.ArgumentParser, given: argparse.Namespace, value: Any, _: Any = None) -> None:
        first = getattr(given, self.dest)
        if self.dest in ONE_ONLY and first not in (None, value):
            parser.error(f"--{self.dest} is given twice, as {first} and {value}. Run the command once for each.")
        setattr(given, self.dest, value)


def main(arguments: Sequence[str] | None = None) -> int:
    given = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A reply may hold letters that the locale lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        code = int(_run(given))
        sys.stdout.flush()
        return code
    except BrokenPipeError:  # As under `| head`. Python would report it again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return ExitCode.BROKEN
    except (UsageError, RunError) as error:
        print(printable(f"ERROR: {error}"), file=sys.stderr)
        return ExitCode.USAGE if isinstance(error, UsageError) else ExitCode.BROKEN
    except Exception:  # Python's own exit code, 1, would say that a model failed.
        traceback.print_exc()
        return ExitCode.BROKEN


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="spatialtests", description="Gates are run with pytest --model=PATH.")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, purpose: str, *options: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.")
        for option in (option for option in OPTIONS if option.name in options):
            action: Any = "append" if option.is_repeatable else _Once
            added.add_argument(f"--{option.name}", action=action, metavar=option.metavar, help=option.help)
        return added

    init = command("init", "write a first thresholds.toml and a CI workflow in this folder")
    sets = "quick (the default): no download; robotics: pointing and embodied; model-card: those commonly reported"
    init.add_argument("set", nargs="?", choices=("quick", "robotics", "model-card"), default="quick", help=sets)
    init.add_argument("--workflow-only", action="store_true", help="where thresholds.toml exists already")

    calibrate = command("calibrate", "set the thresholds from a run that you accept", "thresholds")
    calibrate.add_argument("accepted", metavar="REPORT", type=Path, help="its report folder")
    calibrate.add_argument(
        "--flip-rate", metavar="SHARE", help="how many answers differ between equally good models (default: 0.3)"
    )
    calibrate.add_argument("--accept-failed", action="store_true", help="even if that run failed some gates")

    deciding = ("thresholds", "changed", "inconclusive", "false-alarm-rate")
    compare = command("compare", "evaluate one report against another, or show text beside pictures", *deciding)
    compare.add_argument("old", metavar="OLD", type=Path, help="the report folder that serves as the baseline")
    compare.add_argument("new", metavar="NEW", type=Path, help="the report folder to evaluate")
    compare.add_argument("--markdown", action="store_true", help="print it as summary.md has it")

    needs = ("data", "limit", "depth", "judge", "baseline", "interface", "protocols")
    listing = command("list", "show the benchmarks, the gates and what each needs", "thresholds", *needs)
    listing.add_argument("--all", action="store_true", help="every gate there is, not those of the thresholds file")

    sources = ("model", "data", "depth", "judge", "clip-model", "answers")
    fetch = command("fetch", "download what an offline run needs", "thresholds", *sources)
    fetch.add_argument("names", metavar="NAME", nargs="*", help="a benchmark or gate (default: the file's gates)")

    tuning = ("data", "max-new-tokens", "thinking-budget", "frames", "coordinates", "profile", "answers")
    doctor = command("doctor", "compare fast, batched and plain replies", "thresholds", "model", "model-arg", *tuning)
    doctor.add_argument("names", metavar="NAME", nargs="*", help="a benchmark or gate (default: tabletop/overall)")
    doctor.add_argument("--requests", metavar="N", help="how many to ask on each path (default: 48)")
    doctor.add_argument("--max-flips", metavar="SHARE", help="exit with 1 if more answers flip")

    asking = ("thresholds", "model", "data", "depth", "coordinates", "profile", "prompt", "interface", "protocols")
    data = command("check-data", "check your own data, and show what a model would be sent", *asking, "frames")
    data.add_argument("names", metavar="NAME", nargs="*", help="a benchmark, gate or file (default: your own gates)")
    data.add_argument("--form", help="the kind of answer, for a file that no table names")
    data.add_argument("--show", metavar="N", help="how many samples to show (default: 3)")

    cache = command("cache", "show what the reply cache holds, or prune it", "thresholds", "answers")
    cache.add_argument("action", nargs="?", choices=("show", "prune"), default="show")
    cache.add_argument("--older-than", metavar="DAYS", help="prune what has not been used for so long")
    cache.add_argument("--of-model", metavar="NAME", help="prune the replies of that spec or version")
    cache.add_argument("--max-size", metavar="SIZE", help="prune the longest unused until it fits, as in 2GB")
    cache.add_argument("--dry-run", action="store_true", help="only say what would be pruned")

    judge_options = ("judge", "judge-arg", "judge-version", "judge-prompt")
    check = command("check-judge", "measure a judge on labelled replies", "thresholds", *judge_options, "answers")
    check.add_argument("--min-agreement", metavar="SHARE", help="exit with 1 if it agrees on fewer")

    shared = ("thresholds", "data", "protocols", "judge", "judge-arg", "judge-version", "clip-model", "answers")
    build = command("build-protocol", "freeze a way to answer a benchmark by drawing", *shared)
    build.add_argument("names", metavar="NAME", nargs="+", help="a benchmark, or some of its subsets as NAME/SUBSET")
    build.add_argument("--replace", action="store_true", help="write over the benchmark's frozen file")
    for role, purpose in _ROLES.items():
        build.add_argument(f"--{role}", metavar="SPEC", help=purpose)
        build.add_argument(f"--{role}-arg", metavar="KEY=VALUE", action="append", help="as --model-arg")
        build.add_argument(f"--{role}-version", metavar="LABEL", help="as --model-version")
    return parser


def _run(given: argparse.Namespace) -> int:
    """Each command is imported only when it is run, so that `--help` is quick."""
    options = {option.key: getattr(given, option.key) for option in OPTIONS if getattr(given, option.key, None)}
    thresholds = options.pop("thresholds", None)
    match given.command:
        case "init":
            from spatialtests.cli.init import init

            return init(given.set, workflow_only=given.workflow_only)
        case "calibrate":
            from spatialtests.cli.calibrate import calibrate

            return calibrate(given.accepted, thresholds, flip_rate=given.flip_rate, accept_failed=given.accept_failed)
        case "compare":
            from spatialtests.cli.compare import compare

            return compare(given.old, given.new, thresholds, options, as_markdown=given.markdown)
        case "list":
            from spatialtests.cli.listing import list_gates

            return list_gates(thresholds, options, everything=given.all)
        case "check-judge":
            from spatialtests.cli.check_judge import check_judge

            return check_judge(thresholds, options, min_agreement=given.min_agreement)
        case "check-data":
            from spatialtests.cli.check_data import check_data

            return check_data(given.names, thresholds, options, form=given.form, show=given.show)
        case "cache":
            from spatialtests.cli.cache import prune_cache, show_cache

            limits = {name: getattr(given, name) for name in ("older_than", "of_model", "max_size")}
            if given.action == "prune":
                return prune_cache(thresholds, options, **limits, dry_run=given.dry_run)
            if any(limits.values()):
                raise UsageError("those options remove entries. Run `spatialtests cache prune` with them.")
            return show_cache(thresholds, options)
        case "doctor":
            from spatialtests.cli.doctor import doctor

            return doctor(given.names, thresholds, options, requests=given.requests, max_flips=given.max_flips)
        case "build-protocol":
            require("pictures", "build-protocol")
            from spatialtests.cli.build_protocol import build_protocol

            roles = {key: value for key, value in vars(given).items() if key.startswith(tuple(_ROLES))}
            return build_protocol(given.names, thresholds, options, roles, overwrite=given.replace)
        case _:
            from spatialtests.cli.fetch import fetch

            return fetch(given.names, thresholds, options)
