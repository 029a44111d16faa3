"""The pytest plugin's entry. Every pytest run in the environment pays for it, so it imports almost nothing."""

from collections.abc import Generator
from typing import Any

import pytest

from spatialtests.options import DEFAULT_THRESHOLDS, SNAPSHOT_EXTENSION
from spatialtests.plugin import command_line


def pytest_addoption(parser: pytest.Parser) -> None:
    command_line.add_prefixed_options(parser)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None, None, None]:
    spaced = command_line.keep_values_from_being_paths(early_config, args)
    yield
    # Only now is it known which names the project's own conftests have taken.
    ours = command_line.add_free_short_options(parser)
    command_line.refuse_spaced_paths(spaced, ours)


@pytest.hookimpl(optionalhook=True, tryfirst=True)
def pytest_xdist_auto_num_workers(config: pytest.Config) -> int | None:
    """Controller: `-n auto` is a worker per GPU. Without GPUs, one worker uses all cores and one model's memory."""
    if not command_line.asks_for_gates(config):
        return None
    from spatialtests.plugin.startup import count_gpu_groups

    return max(count_gpu_groups(config), 1)


def pytest_configure(config: pytest.Config) -> None:
    # Among a project's own snapshots, syrupy would take baselines for unused ones: fail the run, or delete them.
    ignored = config.getoption("ignore_file_extensions", None) or []
    config.option.ignore_file_extensions = [*ignored, SNAPSHOT_EXTENSION]
    if command_line.asks_for_gates(config):
        from spatialtests.plugin.startup import start

        start(config)
    elif (config.rootpath / DEFAULT_THRESHOLDS).is_file():
        from spatialtests.plugin import no_model

        config.pluginmanager.register(no_model, "spatialtests-no-model")


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    if command_line.model_option_went_elsewhere(config):
        message = "spatialtests: no gate ran, because --model is this project's own option. Use --spatial-model."
        terminalreporter.line(message, yellow=True)
