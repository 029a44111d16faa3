from pathlib import Path

import pytest

from spatialtests.benchmarks.registry import all_benchmarks
from spatialtests.core.errors import UsageError
from spatialtests.gating.gate import Threshold
from spatialtests.gating.thresholds import load_thresholds

CLEAN = """\
[settings]
data = { sphere = "data/sphere" }

[defaults]
max_unparsed = 0.05

[sphere.position_only]
accuracy = 0.55

[sphere.position_only.where."viewpoint=ego"]
accuracy = { min = 0.5, max = 0.9 }
"""


@pytest.fixture
def load(tmp_path):
    def load(content, **options):
        path = tmp_path / "thresholds.toml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_thresholds(path, options)

    return load


def test_a_gate_has_its_own_thresholds_the_defaults_and_its_slices(load, tmp_path):
    gate = load(CLEAN).gates["sphere/position_only"]
    assert gate.source.folder == tmp_path / "data/sphere"
    assert gate.thresholds == (
        Threshold("accuracy", "min", 0.55),
        Threshold("unparsed", "max", 0.05, from_defaults=True),
        Threshold("accuracy", "min", 0.5, {"viewpoint": "ego"}),
        Threshold("accuracy", "max", 0.9, {"viewpoint": "ego"}),
    )


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.encode("utf-16"),
        f"# café\n{CLEAN}".encode("cp1252"),
        CLEAN.replace(" = ", "\xa0= "),
        CLEAN.upper().replace("DATA/SPHERE", "data\\\\sphere"),
        CLEAN.replace("0.55", '"55 %"').replace("0.05", '"0,05"').replace("max_unparsed", "max-unparsed"),
        CLEAN.replace("viewpoint=ego", "viewpoint = ego"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(load, content):
    assert load(content) == load(CLEAN)


def test_a_gates_setting_beats_an_option_which_beats_the_file(load):
    text = """
        [settings]
        limit = 1
        model_arg = { a = 1, b = 1 }
        [blink.counting]
        [blink."counting@own"]
        settings = { limit = 3, model_arg = { a = 3 } }
    """
    assert load(text).gates["blink/counting"].settings.limit == 1
    plain, own = load(text, limit="2", model_arg=["a=2", "c=False", "d=007", "e=[1]"]).gates.values()
    assert plain.settings.limit == 2
    assert own.settings.limit == 3
    assert plain.settings.model_arg == {"a": 2, "b": 1, "c": False, "d": "007", "e": [1]}
    assert own.settings.model_arg == {**plain.settings.model_arg, "a": 3}


def test_overall_takes_each_subset_as_its_gate_sets_it_up(load):
    gates = load('[cv_bench.overall]\n[cv_bench.count]\nsettings.limit = 5\n[cv_bench."overall@b"]').gates
    assert [task.settings.limit for task in gates["cv_bench/overall"].tasks] == [5, None, None, None]
    assert gates["cv_bench/overall@b"].tasks[0].name == "cv_bench/count@b"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[spere.size_only]", "Did you mean 'sphere'"),
        ("[sphere.size_onyl]", r"\[sphere.size_onyl\].*Did you mean 'size_only'"),
        ("[sphere]", "name a subset"),
        ("[sphere]\nsize_only = 0.5", "expected a table"),
        ("accuracy = 0.5", "unknown benchmark 'accuracy'"),
        ("[sphere.size_only]\n[sphere.Size_Only]", "stands twice"),
        ('[sphere."size_only@"]', "name the variant"),
        ("[sphere.size_only]\naccuracy = 55", 'Write 0.55 or "55%"'),
        ("[sphere.size_only]\naccuracy = nan", "fractions from 0 to 1"),
        ("[sphere.size_only]\naccuracy = true", "expected a fraction"),
        ("[sphere.size_only]\naccuracy = 0 55", "not valid TOML.*line 2"),
        ("[sphere.size_only]\naccuracy = {}", "set min or max"),
        ("[sphere.size_only]\naccuracy = { minimum = 0.5 }", "unknown key 'minimum'"),
        ("[sphere.size_only]\naccuracy = { min = 0.6, max = 0.5 }", "nothing can pass"),
        ("[sphere.size_only]\nmin_samples = 0.5", "whole number"),
        ("[blink.counting]\nmirror_agreement = 0.5", "unknown key"),
        ('[sphere.size_only.where."viewpoint=eggo"]\naccuracy = 0.5', "Did you mean 'viewpoint=ego'"),
        ('[sphere.size_only.where."viewpoint=ego"]', "sets no threshold"),
        ('[sphere.overall.where."viewpoint=ego"]\nreasoning = 0.5', "unknown key 'reasoning'"),
        ("[defaults]\nmax_unparsd = 0.1", "Did you mean 'max_unparsed'"),
        ("[settings]\nlimt = 5", "Did you mean 'limit'"),
        ('[sphere.size_only]\nsettings = { model = "other" }', "holds for the whole run"),
        ("[sphere.overall]\nsettings.limit = 5\n[sphere.size_only]", "their settings differ"),
        (b"# caf\xe9\x00\x01\x02\x81", "line 1: this is not text"),
        ("#" * 2**21, "larger than the limit of 1 MB"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_is_refused_with_its_place(load, content, message):
    with pytest.raises(UsageError, match=f"thresholds.toml.*{message}"):
        load(content)


def test_the_shipped_file_lists_every_subset_of_its_benchmarks_and_guesses_no_floor():
    gates = load_thresholds(Path(__file__).parents[2] / "thresholds.toml").gates
    named = {name: all_benchmarks()[name] for name in {gate.benchmark.name for gate in gates.values()}}
    left_out = ("ir3d/overall", "tabletop/video", "tabletop/two_views")
    assert {*gates, *left_out} == {f"{name}/{gate}" for name, one in named.items() for gate in one.gates}
    unknown = {name for name in gates if name.startswith("ref")} | {"robospatial/context", "robospatial/overall"}
    assert {name for name, gate in gates.items() if not gate.thresholds} == unknown


@pytest.mark.parametrize(("options", "message"), [({"limit": -1}, "whole number"), ({"limt": 3}, "mean 'limit'")])
def test_options_from_python_are_checked_too(load, options, message):
    with pytest.raises(UsageError, match=message):
        load(CLEAN, **options)
