import re
from pathlib import Path

import pytest

from tests.support.layouts import read_lines, write_lines
from tests.support.reports import write_report
from tests.support.spatialgen import READER, write_spatialgen
from tests.support.thresholds import on_few_rows

TASKS = ("counting", "depth", "orientation", "size", "affordance")


@pytest.fixture
def reports(tmp_path, command):
    """The model that draws gets both counts wrong."""
    write_spatialgen(data := tmp_path / "data", tasks=TASKS)
    Path("thresholds.toml").write_text(on_few_rows("".join(f"[spatialgen.{task}]\n" for task in TASKS)))
    for number in "01":
        (data / f"assets/counting_{number}_0.png").replace(data / f"drawn/counting_{number}.png")
        (data / f"assets/counting_{number}_0.png").hardlink_to(data / f"drawn/counting_{number}.png")
    return [write_report(tmp_path, name, f"replay:{data / name}.jsonl", judge=READER) for name in ("words", "drawn")]


def test_text_and_pictures_are_shown_by_subtask_and_capability_without_a_verdict(command, reports):
    code, printed = command("compare", *reports)
    rows = {cells[0]: cells[1:] for line in printed.splitlines() if (cells := re.split(" {2,}", line))}
    assert code == 0
    assert rows["spatialgen/counting"][:3] == ["1.000", "0.000", "-1.000"]
    assert rows["spatialgen: perception"][:3] == ["1.000", "0.750", "-0.250"]
    assert rows["spatialgen: perception"][-1] == "partial: 8 of 145"
    assert not {"spatialgen/overall", "spatialgen: interaction"} & rows.keys()
    assert "Nothing is gated" in printed
    assert "PASSED" not in printed
    assert "| spatialgen/depth | 1.000 | 1.000 |" in command("compare", *reports, "--markdown")[1]
    Path("thresholds.toml").write_text("[spatialgen.counting]\naccuracy = 0.9\nmin_samples = 2")
    assert command("compare", reports[1], reports[1])[0] == 1
    failed = write_report(Path.cwd(), "failed", "replay:data/drawn.jsonl")
    assert command("compare", reports[0], failed)[0] == 1

    drawn = reports[1] / "report.json"
    Path("older").mkdir()
    Path("older/samples.jsonl").hardlink_to(reports[1] / "samples.jsonl")
    Path("older/report.json").write_text(drawn.read_text().replace('"parser_version": 1', '"parser_version": 0'))
    assert "scored by different releases" in command("compare", "older", reports[1])[1]
    drawn.write_text(drawn.read_text().replace('"stopped_early": null', '"stopped_early": true'))
    assert command("compare", *reports)[0] == 2

    lines = read_lines(reports[0] / "samples.jsonl")
    write_lines(reports[0] / "samples.jsonl", [lines[0] | {"truth": 99}, *lines[1:]])
    code, printed = command("compare", *reports)
    assert code == 3
    assert "the label changed" in printed
