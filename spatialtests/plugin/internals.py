"""Every use of pytest's and xdist's private interfaces, each with its reason.

tests/plugin/test_internals.py checks each one against the installed releases. Every pytest run imports this module.
"""

from argparse import Namespace
from collections.abc import Collection, Iterable
from types import ModuleType

import pytest


def option_names(parser: pytest.Parser) -> set[str]:
    """The names of all options. Adding one that is taken breaks the parser, and pytest has no way to ask."""
    return {
        name for group in (parser._anonymous, *parser._groups) for option in group.options for name in option.names()
    }


def early_options(config: pytest.Config) -> Namespace:
    """The command line as parsed before conftests load. Its `file_or_dir` decides which of them do."""
    return config.known_args_namespace


class ImportedModule(pytest.Module):
    """A test module that is not imported from its path, which in an installed package lies outside the project."""

    def imported(self) -> ModuleType:
        raise NotImplementedError

    def _getobj(self) -> ModuleType:
        return self.imported()


class LastFailed:
    """The tests for `--lf`. It forgets one that is skipped, but a gate that -x stopped has not been mended."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._before = {str(key): key for key in self._entries()}

    def restore(self, test_ids: Iterable[str]) -> None:
        self._entries().update({self._before[one]: True for one in test_ids if one in self._before})

    def _entries(self) -> dict[object, bool]:
        return getattr(self._config.pluginmanager.getplugin("lfplugin"), "lastfailed", {})


def collect_passed_tests_too(config: pytest.Config) -> None:
    """`--lf` saves time by not collecting what passed, which could then not be run again for another model."""
    config.pluginmanager.set_blocked("lfplugin-collwrapper")


def undo_deselection(config: pytest.Config, items: Collection[pytest.Item]) -> None:
    """The summary counts what was deselected, and no hook takes that back."""
    if reporter := config.pluginmanager.getplugin("terminalreporter"):
        counted = reporter.stats.get("deselected", [])
        counted[:] = [item for item in counted if item not in items]


def drop_empty_junit_cases(config: pytest.Config) -> None:
    """A dead worker's unfinished test leaves a test case with no name, which readers count as passed."""
    for plugin in config.pluginmanager.get_plugins():
        if cases := getattr(plugin, "node_reporters_ordered", None):
            cases[:] = [case for case in cases if getattr(case, "attrs", True)]


def max_worker_restarts(config: pytest.Config) -> int:
    """Worker: how many workers xdist replaces before it ends the run. It works the default out in the controller."""
    given = config.option.maxworkerrestart
    return int(4 * config.workerinput["workercount"] if given is None else given)  # type: ignore[attr-defined]


def add_to_scheduler(config: pytest.Config, node: object) -> None:
    """xdist fails on a replacement that came up as the run wound down, if another death revives the run."""
    scheduler = config.pluginmanager.getplugin("dsession").sched
    if node not in scheduler.nodes:
        scheduler.add_node(node)
