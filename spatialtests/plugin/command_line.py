"""Our options, added so that they never disturb a project that has its own `--model`."""

import re
from itertools import pairwise

import pytest

from spatialtests.options import DEFAULT_THRESHOLDS, OPTIONS, Option

GATES_FOLDER = "spatialtests/gates"
_GATE_ARGUMENT = re.compile(rf"(?:.*/)?({GATES_FOLDER}(?:/test_\w+\.py(?:::.*)?)?)/?")
_PATH_OPTIONS = {
    f"--{prefix}{option.name}" for option in OPTIONS if option.may_be_a_path for prefix in ("", "spatial-")
}


def add_prefixed_options(parser: pytest.Parser) -> None:
    for option in OPTIONS:
        _add(
            parser, f"--spatial-{option.name}", option, f"the same as --{option.name}, under a name that is always free"
        )


def add_free_short_options(parser: pytest.Parser) -> set[str]:
    """Returns every name that is ours."""
    groups = [parser._anonymous, *parser._groups]
    taken = {name for group in groups for option in group.options for name in option.names()}
    free = {f"--{option.name}": option for option in OPTIONS if f"--{option.name}" not in taken}
    for name, option in free.items():
        _add(parser, name, option, option.help)
    return {*free, *(f"--spatial-{option.name}" for option in OPTIONS)}


def _add(parser: pytest.Parser, name: str, option: Option, description: str) -> None:
    parser.getgroup("spatialtests", "gating a model's spatial skills").addoption(
        name,
        dest=f"spatial_{option.key}",
        action="append" if option.takes_pairs else "store",
        metavar=option.metavar,
        help=description,
    )


def keep_values_from_being_paths(early_config: pytest.Config, args: list[str]) -> list[tuple[str, str]]:
    """pytest takes the value in `--model path` for a test folder, and would run that folder's conftest."""
    spaced = [(name, value) for name, value in pairwise(args) if name in _PATH_OPTIONS]
    # Without a model, `--report tests/` is more likely a project's own flag before a real test folder.
    if any(argument.startswith(("--model", "--thresholds", "--spatial-")) for argument in args):
        paths = early_config.known_args_namespace.file_or_dir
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


def updates_snapshots(config: pytest.Config) -> bool:
    return bool(config.getoption("update_snapshots", False))


def given_paths(config: pytest.Config) -> list[str]:
    """As typed: `config.args` falls back on the project's test folders."""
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
    return not given_paths(config) and _names_a_model(_default_thresholds(config))


def model_option_went_elsewhere(config: pytest.Config) -> bool:
    """Whether `--model` was given to a project that has that option itself, and has gates as well."""
    given = any(str(one).partition("=")[0] == "--model" for one in config.invocation_params.args)
    if not given or asks_for_gates(config) or not (text := _default_thresholds(config)):
        return False
    from spatialtests.benchmarks import all_benchmarks

    return any(name in text.lower() for name in all_benchmarks()) or bool(re.search(r"(?i)\bform\s*=", text))


def _default_thresholds(config: pytest.Config) -> str:
    """Its text, or "". The file may be broken, or another tool's, so nothing here raises."""
    path = config.rootpath / DEFAULT_THRESHOLDS
    if not path.is_file():
        return ""
    from spatialtests.errors import UsageError
    from spatialtests.files import read_text

    try:
        return read_text(path, UsageError, max_megabytes=1)
    except UsageError:
        return ""


def _names_a_model(text: str) -> bool:
    """If it does, a bare `pytest` must not pass on the project's own tests instead, even if the file is broken."""
    if "settings" not in text.lower() or not re.search(r"(?i)\bmodel[\"']?\s*=", text):
        return False
    import tomllib

    try:
        tables = {name.lower(): table for name, table in tomllib.loads(text).items()}
    except (ValueError, RecursionError):
        return True
    return isinstance(tables.get("settings"), dict) and "model" in map(str.lower, tables["settings"])
