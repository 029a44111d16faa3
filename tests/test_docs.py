"""The manual's examples and links."""

import json
import re
import shlex
import tomllib
from pathlib import Path

import pytest

from spatialtests.answers.places.prompts import PROFILES, profile_for
from spatialtests.answers.scene.form import SceneForm
from spatialtests.benchmarks.tabletop.rebuilding import CAMERA
from spatialtests.cli import main
from spatialtests.core.options import OPTIONS
from spatialtests.gating.thresholds import load_thresholds
from spatialtests.models.checkpoint.fast.families import FAMILIES
from spatialtests.models.replay.recording import Recording
from spatialtests.running.builder.plans import ProtocolPlan
from tests.support.own import SEER, copy_example

ROOT = Path(__file__).parents[1]
PAGES = {
    str(path.relative_to(ROOT)): path.read_text()
    for path in (*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md")))
}


def blocks(language, page=None):
    texts = PAGES.values() if page is None else [PAGES[f"docs/{page}.md"]]
    return [block for text in texts for block in re.findall(rf"(?ms)^```{language}\n(.*?)^```", text)]


def anchors(text):
    heads = re.findall(r"(?m)^#+ (.*)", re.sub(r"(?s)```.*?```", "", text))
    return {re.sub(r"[^\w -]", "", head.lower()).replace(" ", "-") for head in heads}


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_somewhere(page):
    for name, _, anchor in (link.partition("#") for link in re.findall(r"\]\(([^)\s]+)\)", PAGES[page])):
        if name.startswith("https://"):
            continue
        target = (ROOT / page).parent / name if name else ROOT / page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target.read_text()), f"{name}#{anchor}"


def test_every_option_is_described():
    page = PAGES["docs/reference/options.md"]
    assert [one.name for one in OPTIONS if not re.search(f"`--{one.name}[= `]", page)] == []


def test_the_table_of_families_is_that_of_the_code():
    table = PAGES["docs/reference/families.md"].split("\n\n| Family |")[1].partition("\n\n")[0]
    profiles, fast = set(), set()
    for row in table.splitlines()[2:]:
        cells = row.split("|")
        architectures, profile, frame = (re.findall("`(.+?)`", cell) for cell in cells[2:5])
        assert [str(PROFILES[name].frame) for name in profile] == frame, row
        assert all([profile_for(name)] == (profile or [None]) for name in architectures), row
        profiles.update(profile)
        fast.update(architectures if cells[6].strip() == "yes" else ())
    assert profiles == PROFILES.keys() - {"generic"}
    assert fast == FAMILIES.keys()


@pytest.mark.parametrize(
    "example", [one for one in blocks("toml") if "entry-points" not in one], ids=lambda one: one[:30]
)
def test_every_configuration_loads(tmp_path, example):
    (tmp_path / "thresholds.toml").write_text(example)
    assert load_thresholds(tmp_path / "thresholds.toml").gates


def test_the_json_examples_are_read(tmp_path):
    (line,) = blocks("json", "how-to/connect-a-model")
    (plan,) = blocks("json", "reference/builder")
    (scene,) = blocks("json", "benchmarks/ir3d")
    (tmp_path / "replies.jsonl").write_text(line)
    assert not Recording(tmp_path / "replies.jsonl").draws("sphere/size_only")
    assert ProtocolPlan.model_validate(json.loads(plan)).decision == "build"
    assert SceneForm(CAMERA).read(scene).objects


def test_the_python_examples_run_with_their_commands(project):
    copy_example(project.path)
    (table,) = blocks("toml", "how-to/gate-your-own-data")
    (entry,) = blocks("toml", "how-to/write-python")
    *modules, program = blocks("python", "how-to/write-python")
    for code in (*modules, *blocks("python", "how-to/connect-a-model")):
        (project.path / code.partition("\n")[0].removeprefix("# ")).write_text(code)
    ((group, names),) = tomllib.loads(entry)["project"]["entry-points"].items()
    project.install("dials", group, names)
    project.thresholds(f"{table}\n[dials.needle]")

    assert project.run(f"--model={SEER}", "test_robot.py").ret == 0
    assert (project.verdicts, list(project.report["tests"].values())) == (
        {"lab/sides": "pass", "dials/needle": "measured"},
        ["pass"],
    )
    (command,) = (one for one in blocks("sh", "how-to/connect-a-model") if "robot_vlm" in one)
    assert project.run(*shlex.split(command)[1:]).ret == 1
    assert project.accuracy("dials/needle") == 0.5
    result = project.pytester.runpython_c(program.replace("checkpoints/v7", SEER))
    result.stdout.fnmatch_lines(["{'lab/sides': 'pass', *"])


@pytest.mark.parametrize("page", ["how-to/gate-your-own-data", "how-to/clean-the-cache"])
def test_the_commands_that_need_no_model(tmp_path, monkeypatch, page):
    copy_example(tmp_path)
    monkeypatch.chdir(tmp_path)
    commands = [shlex.split(line, comments=True)[1:] for line in blocks("sh", page)[0].splitlines()]
    cache = ["--answers=cache"] if page == "how-to/clean-the-cache" else []  # Never the real one.
    assert {main([*command, *cache]) for command in commands} == {0}


def test_the_video_example_prints_what_its_page_shows(command, monkeypatch):
    monkeypatch.chdir(folder := ROOT / "fixtures/video")
    code, output = command("check-data", "--show=2")
    assert code == 0
    assert blocks("text", "how-to/gate-on-video")[0] in output.replace(f"{folder}/", "")
