"""`spatialtests show`."""

import json
import shutil
from pathlib import Path

import pytest
from PIL import Image

from tests.support.layouts import picture, read_lines, sphere_row
from tests.support.releases import GATE, answers

FORMATS = Path(__file__).parents[1] / "formats"

TABLE = "[sphere.size_only]\nmin_samples = 1\n"


@pytest.fixture(autouse=True)
def _few_rows(releases):
    releases.write_rows(releases.rows[:12])


def test_a_sample_beside_its_baseline_with_its_image(report, releases, command):
    releases.accept(answers(), TABLE)
    report("new", answers(broken=1), TABLE)
    code, output = command("show", "new", GATE, "0", "--save=shown")
    assert code == 0
    lines = [" ".join(line.split()) for line in output.splitlines()]
    assert lines[0].startswith("sphere/size_only, sample 0, from replay:")
    assert lines[-2].startswith("media image: ")
    assert any(line.startswith("prompt | Where is thing 0?") for line in lines)
    ours, theirs = lines[: lines.index("truth left")], lines[-7:-3]
    assert {"reply | right", "read as right"} <= set(ours)
    assert theirs == ["reply | left", "read as left", "score 1", "change broke"]
    Path("expected.png").write_bytes(picture(releases.rows[0]["metadata"]["source_img_id"]))
    assert Image.open("shown/1.png").tobytes() == Image.open("expected.png").tobytes()


def test_other_images_under_the_same_id_are_not_shown_as_the_samples(report, releases, command):
    report("new", answers(), TABLE)
    releases.write_rows([sphere_row(0, photo="another"), *releases.rows[1:12]])
    code, output = command("show", "new", GATE, "0")
    assert code == 0
    assert "the data has other images under that id" in output
    assert command("show", "new", GATE, "0", "--save=shown")[0] == 3


def test_a_reply_stays_text(report, command):
    report("new", ["\x1b[2J[bold]left[/bold]\rtruth     right\nscore     1", *answers()[1:]], TABLE)
    output = command("show", "new", GATE, "0")[1]
    assert "| \\x1b[2J[bold]left[/bold]\\rtruth     right\n          | score     1\n" in output


def test_a_sample_that_got_no_reply_shows_why(report, command):
    report("new", [None, *answers()[1:]], TABLE)
    code, output = command("show", "new", GATE, "0")
    assert code == 0
    assert "has no line for this id" in output
    assert "score     none" in output


@pytest.mark.parametrize(("gate", "row"), [("sphere/pooled", "sphere/size_only/3"), ("Sphere", "size_only/3")])
def test_an_id_as_a_pool_or_a_benchmark_gives_it(report, command, gate, row):
    report("new", answers(), f"{TABLE}[sphere.pooled]")
    assert command("show", "new", gate, row)[1].startswith("sphere/size_only, sample 3,")


@pytest.mark.parametrize(
    ("gate", "row", "message"),
    [
        ("sphere/size", "0", "Did you mean 'sphere/size_only'?"),
        (GATE, "999", "has no sample '999'. The run was partial: 8 of 198. It has: "),
    ],
)
def test_what_the_report_lacks_is_a_usage_error(report, command, gate, row, message):
    report("new", answers(), TABLE, limit=8)
    code, output = command("show", "new", gate, row)
    assert code == 4
    assert message in output


def test_a_run_that_stopped_early(report, command):
    path = report("new", answers(), TABLE) / "report.json"
    stopped = json.loads(path.read_text())
    stopped["gates"][GATE]["stopped"] = stopped["stopped_early"] = True
    path.write_text(json.dumps(stopped))
    assert command("compare", "new", "new")[0] == 4
    assert command("show", "new", GATE, "0")[0] == 0


@pytest.mark.parametrize("samples", sorted(FORMATS.glob("*/*/samples.jsonl")), ids=lambda path: str(path)[-40:])
def test_every_gate_of_a_released_format(command, samples, monkeypatch):
    shutil.copytree(samples.parents[1], "copy")
    monkeypatch.chdir("copy")
    for gate, line in {line["gate"]: line for line in read_lines(samples)}.items():
        code, output = command("show", samples.parent.name, gate, line["id"], "--data=ir3d=absent")
        assert code == 0
        assert line["prompt"].splitlines()[0].rstrip() in output
        assert (line["reply"]["picture"] if isinstance(line["reply"], dict) else line["reply"][:20]) in output
