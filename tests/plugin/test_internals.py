"""Each private interface of pytest and xdist that the plugin uses is still there, and still does its job."""

import os
from pathlib import Path
from types import ModuleType

import pytest
from _pytest.fixtures import FixtureManager
from xdist.scheduler import LoadScheduling

import spatialtests
from spatialtests.plugin import internals

PRIVATE = (
    "._anonymous",
    "._groups",
    "_getobj",
    "known_args_namespace",
    "lfplugin",
    "node_reporters",
    "dsession",
    ".stats",
)


@pytest.fixture
def configured(project):
    return project.pytester.parseconfigure


def test_no_other_module_uses_them():
    sources = (path for path in Path(spatialtests.__file__).parent.glob("plugin/*.py") if path.name != "internals.py")
    assert [(path.name, name) for path in sources for name in PRIVATE if name in path.read_text()] == []


def test_option_names_are_found_in_groups_and_outside_them():
    parser = pytest.Parser(_ispytest=True)
    parser.addoption("--loose")
    parser.getgroup("theirs").addoption("--grouped")
    assert {"--loose", "--grouped"} <= internals.option_names(parser)


def test_early_options_hold_the_paths(project, configured):
    project.pytester.mkdir("folder")
    assert internals.early_options(configured("folder")).file_or_dir == ["folder"]


def test_a_module_need_not_exist_at_its_path(project, configured):
    class Made(internals.ImportedModule):
        def imported(self):
            module = ModuleType("made")
            module.test_made = lambda: None
            return module

    session = pytest.Session.from_config(configured())
    session._fixturemanager = FixtureManager(session)
    assert [item.name for item in Made.from_parent(session, path=project.path / "absent.py").collect()] == ["test_made"]


def test_a_test_that_had_failed_is_marked_as_failed_again(project, configured):
    project.pytester.makepyfile(test_bad="def test_bad(): assert False")
    project.pytester.runpytest_inprocess("test_bad.py")
    config = configured()
    last_failed, entries = internals.LastFailed(config), config.pluginmanager.getplugin("lfplugin").lastfailed
    entries.clear()
    last_failed.restore(["test_bad.py::test_bad", "test_bad.py::test_other"])
    assert list(map(str, entries)) == ["test_bad.py::test_bad"]


def test_last_failed_can_be_made_to_collect_what_passed(configured):
    config = configured("--lf")
    assert config.pluginmanager.has_plugin("lfplugin-collwrapper")
    internals.collect_passed_tests_too(config)
    assert not config.pluginmanager.has_plugin("lfplugin-collwrapper")


def test_a_deselection_can_be_taken_out_of_the_summary(configured):
    config = configured()
    reporter = config.pluginmanager.getplugin("terminalreporter")
    reporter._session = pytest.Session.from_config(config)
    config.hook.pytest_deselected(items=["kept", "back"])
    internals.undo_deselection(config, ["back"])
    assert reporter.stats["deselected"] == ["kept"]


def test_an_unfinished_junit_case_is_dropped(configured):
    config = configured(f"--junitxml={os.devnull}")
    (junit,) = (plugin for plugin in config.pluginmanager.get_plugins() if hasattr(plugin, "node_reporter"))
    junit.node_reporter("test_lost.py::test_lost")
    assert junit.node_reporters_ordered
    internals.drop_empty_junit_cases(config)
    assert not junit.node_reporters_ordered


def test_a_late_worker_joins_the_scheduler_once(configured):
    config = configured("--dist=load", "--tx=popen")
    session, node = config.pluginmanager.getplugin("dsession"), object()
    assert session.sched is None
    session.sched = LoadScheduling(config)
    internals.add_to_scheduler(config, node)
    internals.add_to_scheduler(config, node)
    assert session.sched.nodes == [node]
