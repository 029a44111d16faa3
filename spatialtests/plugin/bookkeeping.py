"""Keeps pytest's own records true when a gate is stopped or its worker dies. Both reach into built-in plugins."""

from collections.abc import Iterable

import pytest


class LastFailed:
    """`--lf` forgets a test that is skipped, but a gate that -x stopped midway has not been mended."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._before = {str(key): key for key in self._entries()}

    def restore(self, test_ids: Iterable[str]) -> None:
        self._entries().update({self._before[one]: True for one in test_ids if one in self._before})

    def _entries(self) -> dict[object, bool]:
        return getattr(self._config.pluginmanager.getplugin("lfplugin"), "lastfailed", {})


def drop_empty_junit_cases(config: pytest.Config) -> None:
    """A dead worker's unfinished test leaves a test case with no name, which readers count as passed."""
    for plugin in config.pluginmanager.get_plugins():
        if cases := getattr(plugin, "node_reporters_ordered", None):
            cases[:] = [case for case in cases if getattr(case, "attrs", True)]
