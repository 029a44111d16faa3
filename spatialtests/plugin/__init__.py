"""The pytest plugin's entry. Every pytest run in the environment pays for it, so it imports almost nothing."""

from collections.abc import Generator

import pytest

from spatialtests.core.options import SNAPSHOT_EXTENSION
from spatialtests.plugin import command_line, project


def pytest_addoption(parser: pytest.Parser) -> None:
    command_line.add_prefixed_options(parser)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None, None, None]:
    may_gate = command_line.may_ask_for_gates(early_config, args)
    if may_gate and command_line.pytest_is_the_program(early_config):
        from spatialtests.core.exit_guard import supervise

        supervise()  # Before any conftest can touch a GPU, which a fork would not survive.
    spaced = command_line.keep_values_from_being_paths(early_config, args)
    try:
        yield
    finally:
        # Only now is it known which names the project's own conftests have taken.
        ours = command_line.add_free_short_options(parser)
        if may_gate:
            from spatialtests.plugin import refusals

            refusals.set_aside_report(early_config, args, ours)
    if may_gate:
        refusals.refuse_options_of_the_project(early_config, args, ours)
        refusals.refuse_repeats(early_config, ours)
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
    elif project.default_thresholds(config).is_file():
        from spatialtests.plugin import no_model

        config.pluginmanager.register(no_model, "spatialtests-no-model")
