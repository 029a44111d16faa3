"""The package's shape: its imports, its public names and its extras."""

import ast
import importlib.util
import re
import tomllib
from graphlib import TopologicalSorter
from pathlib import Path

import grimp
import pytest

import spatialtests
from spatialtests.core import extras
from tests.support.own import FIXTURES

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("spatialtests", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)


def test_no_two_classes_have_one_name():
    trees = (ast.parse(path.read_text()) for path in (ROOT / "spatialtests").rglob("*.py"))
    names = [node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef)]
    assert sorted({name for name in names if names.count(name) > 1 and name[0] != "_"}) == []


@pytest.mark.parametrize("name", [name for name in spatialtests.__all__ if name[0] != "_"])
def test_each_public_name_is_ours(name):
    assert getattr(spatialtests, name).__module__.startswith("spatialtests.")


def test_there_are_at_most_20_required_dependencies_and_all_takes_in_every_extra():
    optional = PROJECT["optional-dependencies"]
    assert len(PROJECT["dependencies"]) <= 20
    assert set(re.findall(r"\w+", optional["all"][0])) == {"spatialtests", *optional} - {"all", "dev"}
    assert extras._MODULES.keys() <= optional.keys()


@pytest.fixture
def without(monkeypatch):
    """Makes a module look uninstalled to `require`."""

    def hide(module):
        monkeypatch.setattr(extras, "find_spec", lambda name: name != module and importlib.util.find_spec(name))

    return hide


@pytest.mark.parametrize(
    ("module", "extra", "arguments"),
    [
        ("openai", "openai", ["--model=openai:vlm"]),
        ("cv2", "pictures", ["--model=python:json:loads", "--interface=picture"]),
        ("peft", "peft", ["--model=./adapter"]),
    ],
)
def test_a_missing_extra_is_named_before_any_model_loads(project, without, module, extra, arguments):
    (project.pytester.mkdir("adapter") / "adapter_config.json").write_text("{}")
    project.thresholds("[tabletop.location]")
    without(module)
    result = project.run_here(*arguments)
    assert result.ret == 4
    result.stderr.fnmatch_lines([f"*needs {module}. Run: pip install 'spatialtests[[]{extra}]'"])


@pytest.mark.parametrize(("module", "extra"), [("python_calamine", "excel"), ("pycocotools", "coco")])
def test_data_that_needs_a_missing_extra_names_it(command, without, module, extra):
    without(module)
    code, printed = command("check-data", f"--thresholds={FIXTURES / 'formats/thresholds.toml'}")
    assert code != 0
    assert f"pip install 'spatialtests[{extra}]'" in printed


def test_a_run_in_words_imports_no_extra(project):
    modules = [
        module.partition(".")[0]
        for extra, needed in extras._MODULES.items()
        for module in needed
        if extra != "spatialgen"
    ]
    project.pytester.makeconftest(f"import sys\nsys.modules.update(dict.fromkeys({modules!r}))")
    project.thresholds("[tabletop.location]\n[tabletop.size_easy]\nblank_gain = { max = 1 }")
    assert project.run_fresh("--limit=2", "--snapshot-update", reply="(0.5, 0.5)").ret == 0
