import json
import shutil

from tests.support.spatialgen import PAINTER, READER, write_spatialgen

TASKS = ("counting", "size", "affordance", "trajectory")


def test_a_picture_model_on_two_workers_with_a_baseline_and_its_own_replay(project):
    write_spatialgen(project.path / "data", tasks=TASKS)
    settings = '[settings]\ndata = { spatialgen = "data" }\n'
    project.thresholds(settings + "".join(f"[spatialgen.{task}]\naccuracy = 0.9\nidentical = true\n" for task in TASKS))
    drawing = (f"--model={PAINTER}", "--interface=picture", f"--judge={READER}")
    result = project.run(*drawing, "-n2", "--snapshot-update", folder="data")
    assert result.ret == 0
    result.stdout.fnmatch_lines(["interface: picture, by */spatialgen.json (frozen as *)", "*stand_still*"])
    first = project.samples
    assert {(line["interface"], line["failure"]) for line in first} == {("picture", None)}
    assert json.loads(first[2]["judge_reply"])["status"] == "valid"

    shutil.move(project.path / "spatialtests-report", project.path / "moved")
    recording = "replay:moved/samples.jsonl"
    assert project.run(f"--model={recording}", f"--judge={recording}").ret == 0
    assert [(one["reply"], one["answer"]) for one in project.samples] == [
        (one["reply"], one["answer"]) for one in first
    ]

    (project.path / "spatialtests-report/pictures/mine.png").touch()
    result = project.run("--model=python:tests.support.spatialgen:Copier", *drawing[1:], "-k", "counting")
    assert result.ret == 1
    result.stdout.fnmatch_lines(["*no answer drawn: the picture is the model's input*", "*2 broke the protocol*"])
    assert len(list((project.path / "spatialtests-report/pictures").iterdir())) == 3
