"""Protocols as data: their checks, and their frozen files."""

import codecs
import json

import pytest
from pydantic import ValidationError

from spatialtests.answers.drawn.catalogue import catalogue
from spatialtests.answers.drawn.frozen import SHIPPED, FrozenFile, read_frozen
from spatialtests.answers.drawn.protocol import VisualProtocol
from spatialtests.benchmarks.registry import all_benchmarks
from spatialtests.core.errors import UsageError
from tests.support.engine import run
from tests.support.spatialgen import COPIER

POINT = catalogue()["point_mark"].protocol.model_dump()
PAINT, DOT, CENTRE = POINT["steps"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        *(({"prompt": f"{{question}} {field}"}, "unknown field") for field in ("{answer}", "{answer!s}", "{ truth }")),
        ({"prompt": "{question.__class__}"}, "unknown field"),
        ({"steps": [PAINT | {"op": "exec"}, DOT, CENTRE]}, "unknown operator 'exec'"),
        ({"steps": [DOT, PAINT, CENTRE]}, "unknown earlier step"),
        ({"steps": [PAINT, PAINT, DOT, CENTRE]}, "two steps have the id"),
        ({"steps": [PAINT, CENTRE | {"inputs": ["cyan"]}]}, r"centre takes \(Mark\), and is given \(Patches\)"),
        ({"steps": [PAINT | {"params": {"colour": "teal"}}, DOT, CENTRE]}, "parameter colour"),
        ({"steps": [PAINT | {"params": {"colour": "red", "size": 1}}, DOT, CENTRE]}, "parameter size"),
        ({"steps": [PAINT, {"id": "x", "op": "close_gaps", "inputs": ["cyan"], "params": {"pixels": 999}}]}, "31"),
        ({"steps": [PAINT, DOT]}, "gives Mark, which is no answer"),
        ({"steps": [PAINT | {"id": f"p{number}"} for number in range(33)]}, "at most 32"),
        ({"steps": []}, "either steps with a primitive, or a fallback"),
        (
            {"steps": [], "fallback": {"instruction": "{question}", "evidence": "x", "invalid_if": ["a", "b"]}},
            "leave out",
        ),
    ],
)
def test_a_protocol_is_checked_before_it_runs(change, message):
    with pytest.raises(ValidationError, match=message):
        VisualProtocol.model_validate(POINT | change)


@pytest.mark.parametrize("name", ["tabletop", "refspatial", "refspatial_expand", "robospatial", "spatialgen"])
def test_the_shipped_files_cover_their_benchmarks_with_todays_catalogue(name):
    tasks = read_frozen(SHIPPED / f"{name}.json", name).content.tasks
    protocols = {subset: task.protocol for subset, task in tasks.items() if task.protocol}
    assert protocols.keys() == all_benchmarks()[name].subsets.keys() - {"reconstruction", "video"}
    assert all(protocol == catalogue()[protocol.name].protocol for protocol in protocols.values())


def gated_under(folder, content):
    (folder / "protocols").mkdir(exist_ok=True)
    (folder / "protocols/tabletop.json").write_bytes(content)
    return run(folder, "[tabletop.location]", COPIER, interface="picture", limit=1)["tabletop/location"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"colour": "cyan"', '"colour": "blue"', "was edited after it was frozen"),
        ("exactly one small", "one", "was edited after it was frozen"),
        ('"parser_version": 1', '"parser_version": 2', "was edited after it was frozen"),
        ('"hash"', '"was"', "has no hash"),
        ('"format": 1', '"format": 2', "Upgrade spatialtests"),
        ("{", "", "is not JSON"),
    ],
)
def test_an_edited_file_is_refused(tmp_path, old, new, message):
    with pytest.raises(UsageError, match=message):
        gated_under(tmp_path, (SHIPPED / "tabletop.json").read_text().replace(old, new).encode())


def test_saving_it_otherwise_is_no_edit_and_another_benchmarks_is_refused(tmp_path):
    written = json.loads((SHIPPED / "tabletop.json").read_text())
    resaved = codecs.BOM_UTF8 + json.dumps(written, indent="\t", sort_keys=True).replace("\n", "\r\n").encode()
    assert gated_under(tmp_path, resaved).provenance["tabletop/location"].protocol.hash == written["hash"]
    with pytest.raises(UsageError, match="frozen for refspatial"):
        gated_under(tmp_path, (SHIPPED / "refspatial.json").read_bytes())


def test_a_file_from_another_release_opens_and_says_so(tmp_path):
    tasks = read_frozen(SHIPPED / "tabletop.json", "tabletop").content.tasks
    older = {"location": tasks["location"].model_copy(update={"parser_version": 0})}
    result = gated_under(tmp_path, FrozenFile(benchmark="tabletop", tasks=older).text().encode())
    assert "parses or scores otherwise" in result.provenance["tabletop/location"].notes[0]
