"""Our options, added so that they never disturb a project that has its own `--model`."""

import re
import shlex
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

import pytest

from spatialtests.core.options import OPTIONS, CommandLineOption
from spatialtests.plugin import project
from spatialtests.plugin.internals import early_options, option_names

GATES_FOLDER = "spatialtests/gates"

OWN_OPTIONS = "spatial_own_options"

_GATE_ARGUMENT = re.compile(rf"(?:.*/)?({GATES_FOLDER}(?:/test_\w+\.py(?:::.*)?)?)/?")

_PATH_OPTIONS = {
    f"--{prefix}{option.name}" for option in OPTIONS if option.may_be_a_path for prefix in ("", "spatial-")
}


def add_prefixed_options(parser: pytest.Parser) -> None:
    for option in OPTIONS:
        _add(
            parser, f"--spatial-{option.name}", option, f"the same as --{option.name}, under a name that is always free"
        )
    meaning = "--model, --thresholds and the like are not meant for the gates where this project defines them itself"
    parser.addini(OWN_OPTIONS, meaning, type="bool", default=False)


def add_free_short_options(parser: pytest.Parser) -> set[str]:
    """Add each short name that the project has not taken. Returns every name that is ours."""
    taken = option_names(parser)
    free = {f"--{option.name}": option for option in OPTIONS if f"--{option.name}" not in taken}
    for name, option in free.items():
        _add(parser, name, option, option.help)
    return {*free, *(f"--spatial-{option.name}" for option in OPTIONS)}


def _add(parser: pytest.Parser, name: str, option: CommandLineOption, description: str) -> None:
    group, stored_as = parser.getgroup("spatialtests", "gating a model's spatial skills"), f"spatial_{option.key}"
    if option.kind == "flag":
        group.addoption(name, dest=stored_as, action="store_const", const=True, help=description)
    else:
        action = "append" if option.is_repeatable else "store"
        group.addoption(name, dest=stored_as, action=action, metavar=option.metavar, help=description)


def may_ask_for_gates(early_config: pytest.Config, args: list[str]) -> bool:
    """Whether this may be a gating run, as far as can be told before conftests have claimed their options."""
    names = {argument.partition("=")[0] for argument in args}
    if "--thresholds" in names or any(name.startswith("--spatial-") for name in names):
        return True
    return project.default_thresholds(early_config).is_file() and (
        bool(names & {f"--{option.name}" for option in OPTIONS}) or project.names_a_model(early_config)
    )


def pytest_is_the_program(early_config: pytest.Config) -> bool:
    """Whether pytest owns this process. It does not in an xdist worker, or under `pytest.main`."""
    main = Path(getattr(sys.modules["__main__"], "__file__", None) or "")
    is_pytest = main.name in ("pytest", "py.test") or main.parts[-2:] == ("pytest", "__main__.py")
    return is_pytest and list(early_config.invocation_params.args) == sys.argv[1:]


def keep_values_from_being_paths(early_config: pytest.Config, args: list[str]) -> list[tuple[str, str]]:
    """Stop pytest from taking the value in `--model path` for a test folder, whose conftest it would run."""
    spaced = [(name, value) for name, value in pairwise(args) if name in _PATH_OPTIONS]
    # Without a model, `--report tests/` is more likely a project's own flag before a real test folder.
    if any(argument.startswith(("--model", "--thresholds", "--spatial-")) for argument in args):
        paths = early_options(early_config).file_or_dir
        paths[:] = [path for path in paths if all(path != value for _, value in spaced)]
    return spaced


def refuse_spaced_paths(spaced: list[tuple[str, str]], ours: set[str]) -> None:
    for name, value in spaced:
        if name in ours:
            raise pytest.UsageError(
                f"write {name}={value}, with an equals sign. After a space, pytest takes the value for a test "
                "folder and moves its root directory there."
            )


def given_options(config: pytest.Config) -> dict[str, str | list[str]]:
    values = {option.key: config.getoption(f"spatial_{option.key}", None) for option in OPTIONS}
    return {key: value for key, value in values.items() if value is not None}


def given_paths(config: pytest.Config) -> list[str]:
    """The paths as they were typed. `config.args` would fall back on the project's test folders."""
    return list(config.option.file_or_dir)


def gate_filter(argument: str) -> str | None:
    """The test id, or start of test ids, that an argument names, if it names gates."""
    match = _GATE_ARGUMENT.fullmatch(argument)
    return match[1] if match else None


def asks_for_gates(config: pytest.Config) -> bool:
    if config.option.help or config.option.version or config.option.markers:
        return False
    if given_options(config) or any(map(gate_filter, given_paths(config))):
        return True
    return not given_paths(config) and project.names_a_model(config)


def only_lists(options: Namespace) -> bool:
    """Whether pytest is only to show something, and runs no test."""
    listings = ("help", "version", "markers", "collectonly", "showfixtures", "show_fixtures_per_test", "cacheshow")
    return any(getattr(options, name, None) for name in listings)


def command_for(config: pytest.Config, test_id: str) -> str:
    """A command that runs that test alone, with our options as they were given and any secret hidden."""
    options = (option for option in OPTIONS if option.kind != "flag")  # A gate alone is run whole, and not stored.
    return shlex.join(["pytest", *_as_given(config, options), test_id])


def command_of_run(config: pytest.Config) -> str:
    """A command that repeats the run, and stores no baseline. Other plugins' options may hold secrets, and stay out."""
    options = (option for option in OPTIONS if option.key != "force_update")
    words = ["pytest", *_as_given(config, options)]
    for flag, expression in (("-k", config.option.keyword), ("-m", config.option.markexpr)):
        words += [flag, expression] if expression else []
    words += (f"--deselect={test_id}" for test_id in config.option.deselect or ())
    return shlex.join([*words, *given_paths(config)])


def _as_given(config: pytest.Config, options: Iterable[CommandLineOption]) -> Iterator[str]:
    from spatialtests.core.printable import scrubbed

    prefix = "--spatial-" if any(str(one).startswith("--spatial-") for one in config.invocation_params.args) else "--"
    for option in options:
        given = given_options(config).get(option.key, [])
        for value in given if isinstance(given, list) else [given]:
            if option.kind == "flag":
                yield f"{prefix}{option.name}"
            else:
                yield f"{prefix}{option.name}={_without_secrets(value) if option.takes_pairs else scrubbed(value, {})}"


def _without_secrets(pair: str) -> str:
    from spatialtests.core.printable import scrubbed
    from spatialtests.core.values import typed_value

    key, _, value = pair.partition("=")
    return f"{key}={scrubbed(value, {key.strip(): typed_value(value)})}"
