"""Our readers as functions of bytes, each with inputs that it accepts. One may raise our own errors, and no other."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from spatialtests.answers.choice import Choice
from spatialtests.answers.count import Count
from spatialtests.answers.form import read_reply
from spatialtests.answers.measurement.form import Measurement
from spatialtests.answers.places.form import Places
from spatialtests.answers.sample import Question, Sample
from spatialtests.answers.scene.form import SceneForm
from spatialtests.answers.yes_no import YesNo
from spatialtests.benchmarks.custom.declaration import DataDeclaration
from spatialtests.benchmarks.custom.samples import load_rows
from spatialtests.benchmarks.definition import Source
from spatialtests.benchmarks.tabletop.rebuilding import CAMERA
from spatialtests.core.drawings import Drawing
from spatialtests.core.errors import SpatialTestsError
from spatialtests.core.records import Reply
from spatialtests.gating.baselines.snapshot import read_snapshot
from spatialtests.gating.thresholds import load_thresholds
from spatialtests.models.replay.recording import Recording
from spatialtests.reporting.stored import read_run
from spatialtests.running.reply_cache import ReplyCache
from tests.support.layouts import picture
from tests.support.own import FIXTURES
from tests.support.scenery import lazy, scenery

SAMPLE = Path(__file__).parents[1] / "formats/1-own-and-drawn"
ENTRY = min((SAMPLE / "cache/replies").rglob("*.json"))
_ROWS = (
    b'Title\nid;image;question;options;answer;box;polygon;site\n1;00.jpg;"Which?";1|2;1;"7,5 8 80 79";;x\n',
    b'{"id": 1, "image": ["00.jpg"], "question": "Which?", "options": ["1", "2"], "answer": 1, "site": null, '
    b'"polygon": [[0, 0], [90, 0], [0, 90]]}\n',
)
_REPLIES = (
    b"<think>maybe A</think>The answer is (B), not the cup.",
    b"About 1,5 m (5 ft), or twenty-two inches. Yes, 3.",
    b'[{"point_2d": [12, 0.5]}, {"bbox_2d": [1, 2, 3, 4]}] <point x="1.5" y="2">',
    b'{"objects": [{"name": "red cube", "location": [1, 2, 0.5], "size_params": {"size": 1}}]}',
)


class Target(NamedTuple):
    read: Callable[[bytes, Path], object]
    seeds: tuple[bytes, ...]

    def try_on(self, content, folder):
        """Returns whether it was accepted."""
        with suppress(SpatialTestsError):
            self.read(content, folder)
            return True
        return False


def prepare(folder):
    shutil.copytree(SAMPLE, folder, dirs_exist_ok=True)


def _file(path, content):
    path.write_bytes(content)
    return path


def _rows(content, folder):
    path, refusals = _file(folder / "rows.txt", content), []
    declared = DataDeclaration(
        "", folder, path, slices=("site",), unit="m", truth_coordinates="pixel", box_format="xywh"
    )
    for form in ("choice", "yes_no", "count", "measurement", "point", "box", "text"):
        try:
            load_rows(replace(declared, form=form), Source(), benchmark="fuzz").with_targets_checked().digest  # noqa: B018
        except SpatialTestsError as error:
            refusals.append(error)
    if len(refusals) > 1:
        raise refusals[0]


def _recording(content, folder):
    recording = Recording(_file(folder / "replies.txt", content))
    recording.pointing("lab/sides"), recording.draws("lab/sides")
    recording.replies("lab/sides", Sample("a", (Question("Where?", (), Count()),), "A", ""))


def _report(name):
    def read(content, folder):
        shutil.copytree(SAMPLE / "report", folder / "report", dirs_exist_ok=True)
        run = read_run(_file(folder / "report" / name, content).parent)
        return [sample.recalled() for samples in run.samples.values() for sample in samples.values()]

    return Target(read, ((SAMPLE / "report" / name).read_bytes(),))


def _entry(content, folder):
    _file(folder / ENTRY.relative_to(SAMPLE), content)
    ReplyCache(folder / "cache").get(ENTRY.stem)


def _reply(content, folder, image=lazy(scenery(0, (64, 48)))):  # noqa: B008
    options = ("the cup", "less than 1/2", "yes")
    forms = [Choice(options), Choice(options, lettered=True), Count(), YesNo(), SceneForm(CAMERA)]
    forms += [Places(image), Places(image, wanted="box"), Measurement("cm", unit_was_asked_for=True)]
    for form in forms:
        read_reply(Reply(content.decode(errors="surrogateescape"), truncated=len(content) % 5 == 0), form)


def _picture(content, folder):
    Drawing.from_content(content, "fuzz")


TARGETS = {
    "thresholds": Target(
        lambda content, folder: load_thresholds(_file(folder / "fuzz.toml", content)),
        tuple(
            path.read_bytes()
            for path in (FIXTURES / "own/thresholds.toml", SAMPLE.with_name("1-text") / "thresholds.toml")
        ),
    ),
    "rows": Target(_rows, _ROWS),
    "recording": Target(_recording, ((SAMPLE / "report/samples.jsonl").read_bytes(), b"gate,id,reply\nlab/sides,a,B")),
    "snapshot": Target(
        lambda content, folder: read_snapshot(_file(folder / "fuzz.answers", content), "lab/sides"),
        ((SAMPLE / "__snapshots__/lab/sides.answers").read_bytes(),),
    ),
    "report": _report("report.json"),
    "samples": _report("samples.jsonl"),
    "cache": Target(_entry, (ENTRY.read_bytes(),)),
    "reply": Target(_reply, _REPLIES),
    "picture": Target(_picture, (picture("a"),)),
}
TOKENS = (
    *(b"null", b"true", b"[]", b"{}", b'""', b"-1", b"0", b"1e999", b"NaN", b"9" * 5000, b"\\ud800", b"\\u0000", b"\0"),
    *(
        b"\n",
        b"\r",
        b'"',
        b"'",
        b",",
        b";",
        b"|",
        b"\\",
        b"..",
        b"/",
        b"%",
        b"@",
        b"=",
        b"[" * 3000,
        "\u00b2\u0130\u017f".encode(),
    ),
)
"""What breaks readers, for mutations to put in."""
