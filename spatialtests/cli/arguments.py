"""The arguments that commands share, so that all name settings, gates, models and reports in one way."""

import argparse
import sys
from pathlib import Path
from typing import Any, NoReturn

from spatialtests.core.errors import ExitCode
from spatialtests.core.options import ONE_ONLY, OPTIONS, OPTIONS_BY_KEY


class Arguments(argparse.Namespace):
    """What a command was given."""

    thresholds: str | None = None
    """The thresholds file, if one was named."""

    @property
    def options(self) -> dict[str, Any]:
        """The settings that were given, by their keys in thresholds.toml, and the tier."""
        return {key: value for key, value in vars(self).items() if key in (*OPTIONS_BY_KEY, "tier") and value}


class Parser(argparse.ArgumentParser):
    """A command's parser. It exits with the code for a usage error."""

    def add_settings(self, *names: str) -> None:
        """Add `--thresholds`, `--tier` and the named options of pytest. They arrive in `Arguments.options`."""
        options = {option.name: option for option in OPTIONS}
        for option in (options[name] for name in ("thresholds", "tier", *names)):
            if option.kind == "flag":
                self.add_argument(f"--{option.name}", action="store_true", help=option.help)
            else:
                action: Any = "append" if option.is_repeatable else _Once
                self.add_argument(f"--{option.name}", action=action, metavar=option.metavar, help=option.help)

    def add_gates(self, *, default: str = "the file's gates", as_option: bool = False) -> None:
        """Add `names`, for `cli/selection.py`. It is `--gate` where the positional arguments are others."""
        purpose = f"a benchmark or gate (default: {default})"
        if as_option:
            self.add_argument("--gate", dest="names", metavar="NAME", action="append", default=[], help=purpose)
        else:
            self.add_argument("names", metavar="NAME", nargs="*", help=purpose)

    def add_models(self) -> None:
        """Add `models`, for `model_names.models_named`."""
        self.add_argument("models", metavar="SPEC", nargs="+", help="a model, or a Trainer's output folder")

    def add_report(self, name: str, purpose: str, *, metavar: str = "REPORT", several: bool = False) -> None:
        """Add a report, for `stored.read_run`: its folder, or its report.json."""
        self.add_argument(name, metavar=metavar, type=Path, nargs="+" if several else None, help=purpose)

    def add_json(self) -> None:
        """Add `--json`, for `output.write_json`."""
        self.add_argument("--json", metavar="FILE", type=Path, help="write the result there too")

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
