"""The `spatialtests` command. A new command is a module here, and an entry in `COMMANDS`."""

import io
import os
import sys
import traceback
from argparse import SUPPRESS, RawDescriptionHelpFormatter
from collections.abc import Sequence
from importlib import import_module
from typing import NamedTuple

from spatialtests.cli.arguments import Arguments, Parser
from spatialtests.core.errors import ExitCode, RunError, UsageError, unknown
from spatialtests.core.printable import printable


class Command(NamedTuple):
    """A command. Its module is imported only when it is named, so that `spatialtests --help` is quick."""

    name: str
    module: str
    """The module in this folder that has its `add_arguments(parser)` and `run(given)`."""
    purpose: str


COMMANDS = {
    "Set up": (
        Command("init", "init", "write a first thresholds.toml and a CI workflow in this folder"),
        Command("list", "listing", "show the benchmarks, the gates and what each needs"),
        Command("fetch", "fetch", "download what an offline run needs"),
        Command("build-protocol", "build_protocol", "freeze a way to answer a benchmark by drawing"),
    ),
    "Check before a run": (
        Command("plan", "plan", "say what a run would ask, reuse, download and cost, without asking"),
        Command("check-data", "check_data", "check your own data, and show what a model would be sent"),
        Command("check-judge", "check_judge", "measure a judge on labelled replies"),
        Command("doctor", "doctor", "compare fast, batched and plain replies"),
    ),
    "Read reports": (
        Command("show", "show", "print one sample: its prompt, media, reply, reading and truth, and the baseline's"),
        Command("compare", "compare", "evaluate one report against another, or show text beside pictures"),
        Command("trend", "trend", "plot each gate's scores over many reports"),
    ),
    "Choose among checkpoints": (
        Command("rank", "rank", "find the best of several checkpoints"),
        Command("bisect", "bisect", "find the first checkpoint that blocks on a gate"),
    ),
    "Keep thresholds, baselines and replies": (
        Command("calibrate", "calibrate", "set the thresholds from a run that you accept"),
        Command("import", "importing", "turn the replies that lmms-eval or VLMEvalKit saved into a replay file"),
        Command("cache", "cache", "show what the reply cache holds, or prune it"),
    ),
}  # fmt: skip
"""The commands by task, as `--help` lists them."""


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    command = _command_in(arguments[:1])
    if isinstance(sys.stdout, io.TextIOWrapper):  # A reply may hold letters that the locale lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        code = _run(command, arguments[1:])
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


def _command_in(arguments: Sequence[str]) -> Command:
    """The command that the first argument names. Exits on `--help`, and on any other argument."""
    commands = {command.name: command for group in COMMANDS.values() for command in group}
    parser = Parser(
        prog="spatialtests",
        usage="%(prog)s COMMAND [ARGUMENTS]",
        description=_overview(),
        epilog="`spatialtests COMMAND --help` lists a command's arguments.",
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", nargs="?", help=SUPPRESS)
    name = parser.parse_args(arguments).command
    if name not in commands:
        parser.error(unknown("command", name, commands) if name else f"name a command: {', '.join(commands)}.")
    return commands[name]


def _overview() -> str:
    lines = ["Gates are run with pytest --model=PATH. These commands do the jobs around them."]
    for task, commands in COMMANDS.items():
        lines += ["", f"{task}:", *(f"  {command.name:<16}{command.purpose}" for command in commands)]
    return "\n".join(lines)


def _run(command: Command, arguments: Sequence[str]) -> int:
    module, purpose = import_module(f"{__name__}.{command.module}"), command.purpose
    parser = Parser(prog=f"spatialtests {command.name}", description=f"{purpose[0].upper()}{purpose[1:]}.")
    module.add_arguments(parser)
    return int(module.run(parser.parse_args(arguments, Arguments())))
