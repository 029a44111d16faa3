import json

import pytest

from tests.support.engine import WATCHER, replay
from tests.support.layouts import read_lines, refspatial_row, sphere_row, write_lines, write_split
from tests.support.releases import SIZE, TABLE, answers

MAX_DROP = TABLE + "max_drop = 0.05\n"
RELEASED = """\
{"format": 1, "gate": "sphere/size_only", "model": {"spec": "v6", "backend": "transformers", "weights": "ab12"}, \
"subsets": {"size_only": {"data_digest": "cd34", "prompt_version": 1, "max_new_tokens": 100, "n": 1}}}
{"id": "1", "score": 0.5, "replies": [{"answer": "left", "reply": "Left."}, {"answer": null, "reply": "<think>", \
"truncated": true}], "truth": "left", "question_hash": "abc317c68b", "prompt_hash": "abc317c68b"}
"""


@pytest.fixture
def accepted(releases):
    releases.accept(answers())
    return releases


def test_format_1_opens(releases):
    releases.write_rows([sphere_row(1)])
    releases.snapshot.parent.mkdir(parents=True)
    releases.snapshot.write_text(RELEASED)
    result = releases.evaluate(answers(), TABLE + "max_proven_drop = 0\nmin_samples = 1")
    assert result.baseline.fixed == ["1"]
    assert result.baseline.shares["truncated"].value == 0.5
    assert result.baseline.unlike == []


def test_a_line_per_sample_in_an_order_that_the_rows_do_not_change(accepted):
    first = accepted.snapshot.read_text().splitlines()
    assert [json.loads(line)["id"] for line in first[1:]] == [str(number) for number in range(SIZE)]
    accepted.write_rows(accepted.rows[::-1])
    accepted.accept(answers(broken=1))
    differing = [new for old, new in zip(first, accepted.snapshot.read_text().splitlines(), strict=True) if old != new]
    assert [line[:26] for line in differing] == ['{"id": "0", "score": 0.0, ']


def test_any_reply_comes_back_whole_and_stays_harmless_in_a_diff(releases):
    replies = ["left\r\n\x1b[31m\0 \u2028 \ud800 \x9b \U000e0041 左", *answers()[1:]]
    releases.accept(replies)
    text = releases.snapshot.read_text()
    assert "左" in text
    assert all(line.isprintable() for line in text.split("\n"))
    assert releases.evaluate(replies).baseline.reworded == []


def test_a_baseline_is_scored_again_from_its_replies(accepted):
    header, *lines = read_lines(accepted.snapshot)
    stale = [line | {"score": 0, "replies": [one | {"answer": None} for one in line["replies"]]} for line in lines]
    write_lines(accepted.snapshot, [header, *stale])
    assert accepted.evaluate(answers(broken=40), MAX_DROP).verdict == "fail"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_snapshot_that_windows_touched_reads_the_same(accepted, encoding):
    accepted.snapshot.write_text(accepted.snapshot.read_text() + "\n", encoding=encoding, newline="\r\n")
    assert accepted.evaluate(answers(), TABLE + "identical = true").verdict == "pass"


def with_row(rows, row):
    return [row if one["question_id"] == row["question_id"] else one for one in rows]


@pytest.mark.parametrize(
    ("change", "kinds"),
    [
        (lambda rows: with_row(rows, sphere_row(7, answer="right")), {"relabelled": ["7"]}),
        (lambda rows: with_row(rows, sphere_row(7, photo=1)), {"altered": ["7"], "uncompared": ["7"]}),
        (
            lambda rows: with_row(rows, sphere_row(7, answer="right") | {"question": "Or?"}),
            {"altered": ["7"], "uncompared": ["7"]},
        ),
        (lambda rows: rows[2:], {"removed": ["0", "1"]}),
        (lambda rows: [*rows, sphere_row(SIZE)], {"uncompared": [str(SIZE)]}),
    ],
)
def test_changed_data_is_listed_by_id(accepted, change, kinds):
    accepted.write_rows(change(accepted.rows))
    result = accepted.evaluate([*answers(), "left"], MAX_DROP + "min_samples = 190")
    assert result.verdict == "pass"
    found = {kind: list(getattr(result.baseline, kind)) for kind in ("relabelled", "altered", "removed", "uncompared")}
    assert {kind: ids for kind, ids in found.items() if ids} == kinds


def mostly_other_photos(rows):
    return [*(sphere_row(number, photo=1000 + number) for number in range(100)), *rows[100:]]


def test_data_that_is_mostly_other_is_refused_before_the_model_is_asked(accepted, watched):
    accepted.write_rows(mostly_other_photos(accepted.rows))
    result = accepted.evaluate([], MAX_DROP, model=WATCHER)
    assert watched == []
    assert "the images changed for 100 samples (0, 1, 2 and 97 more)" in result.error
    assert "--snapshot-update" in result.error


def test_a_gate_that_needs_no_baseline_goes_on_without_a_stale_one_and_an_update_renews_it(accepted):
    accepted.write_rows(mostly_other_photos(accepted.rows))
    result = accepted.evaluate(answers(), TABLE + "accuracy = 0.6")
    assert result.verdict == "pass"
    assert result.baseline is None
    assert "is refused" in result.warnings[0]
    assert accepted.accept(answers(), MAX_DROP).snapshot
    assert accepted.evaluate(answers(), MAX_DROP).verdict == "pass"


def test_another_prompt_or_cap_is_compared_and_flagged_once_both_are_declared(accepted):
    unlike = {"prompt": "{prompt} Look first.", "max_new_tokens": 7}
    assert "max_new_tokens was 100" in accepted.evaluate(answers(), MAX_DROP, **unlike, changed="prompt").error
    result = accepted.evaluate(answers(), MAX_DROP, **unlike, changed="prompt,max_new_tokens")
    assert result.verdict == "pass"
    assert result.baseline.unlike == ["the prompt is another on every sample", "max_new_tokens was 100, and is 7"]


def test_old_points_are_read_in_the_old_frame(tmp_path):
    write_split(tmp_path, "location", [refspatial_row(number) for number in range(3)])

    def judged(reply, frame, **options):
        replies = {("refspatial/location", str(number)): reply for number in range(3)}
        gate = "[refspatial.location]\nidentical = true"
        return replay(tmp_path, gate, replies, coordinates=frame, changed="coordinates", **options)[
            "refspatial/location"
        ]

    judged("(140, 70)", "pixel", update=True)
    result = judged("(700, 700)", "thousand")
    assert result.verdict == "pass"
    assert result.baseline.metrics["accuracy"].value == 1
    assert result.baseline.unlike == ["coordinates was pixel, and is thousand"]
    assert judged("(710, 700)", "thousand").baseline.changed == ["0", "1", "2"]


def test_a_limited_run_is_compared_on_its_own_samples(accepted):
    result = accepted.evaluate(answers(), TABLE + "max_drop = 0.2", limit=20)
    assert result.verdict == "pass"
    assert result.baseline.n == 20
    assert result.partial == "partial: 20 of 198"


def test_a_limited_baseline_cannot_vouch_for_a_full_run(releases):
    releases.accept(answers(), limit=20)
    assert "has only 20 of this run's 198 samples" in releases.evaluate(answers(), TABLE + "identical = true").error
    assert releases.accept(answers()).snapshot


@pytest.mark.parametrize("shortfall", ["limit", "rows", "reply"])
def test_a_partial_or_broken_run_never_replaces_a_full_baseline(accepted, shortfall):
    before = accepted.snapshot.read_bytes()
    accepted.write_rows(accepted.rows[: 50 if shortfall == "rows" else SIZE])
    replies = [None if shortfall == "reply" else "right", *answers()[1:]]
    result = accepted.accept(replies, **({"limit": 50} if shortfall == "limit" else {}))
    assert result.verdict == "error"
    assert result.snapshot is None
    assert accepted.snapshot.read_bytes() == before


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        (lambda lines: [], "line 1 is damaged"),
        (lambda lines: lines[:-1], "should have 198 samples of size_only, and has 197"),
        (lambda lines: [*lines, lines[1]], "has 198 on 199 lines"),
        (lambda lines: [lines[0], "<<<<<<< HEAD", *lines[1:]], "line 2: not JSON"),
        (
            lambda lines: [lines[0], lines[1].replace('"reply"', '"re"'), *lines[2:]],
            "line 2 is damaged (replies.0.reply",
        ),
        (lambda lines: [lines[0].replace("sphere/", "other/"), *lines[1:]], "the snapshot of other/size_only"),
    ],
)
def test_a_damaged_snapshot_is_an_error_that_only_a_full_update_mends(accepted, damage, problem):
    accepted.snapshot.write_text("\n".join(damage(accepted.snapshot.read_text().splitlines())))
    assert problem in accepted.evaluate(answers(), MAX_DROP).error
    assert accepted.accept(answers(), limit=5).verdict == "error"
    assert accepted.accept(answers()).snapshot


def test_fewer_rows_do_not_replace_a_damaged_snapshot_that_had_more(accepted):
    accepted.snapshot.write_text(accepted.snapshot.read_text() + "<<<<<<< HEAD")
    accepted.write_rows(accepted.rows[:10])
    assert "is damaged, but may have more" in accepted.accept(answers(), TABLE + "min_samples = 10").error


@pytest.mark.parametrize("thresholds", [TABLE + "accuracy = 0.6", MAX_DROP, TABLE])
def test_a_gate_that_fails_is_stored_only_by_force(accepted, thresholds):
    before = accepted.snapshot.read_bytes()
    result = accepted.accept(answers(broken=80), thresholds)
    assert result.verdict == "fail"
    assert result.snapshot is None
    assert accepted.snapshot.read_bytes() == before
    assert "add --force-update" in result.warnings[0]
    assert accepted.accept(answers(broken=80), thresholds, force=True).snapshot
    assert accepted.evaluate(answers()).baseline.forced


def test_an_update_goes_through_a_link(accepted, tmp_path):
    shared = accepted.snapshot.rename(tmp_path / "shared")
    accepted.snapshot.symlink_to(shared)
    accepted.accept(["LEFT", *answers()[1:]])
    assert accepted.snapshot.is_symlink()
    assert "LEFT" in shared.read_text()


def test_a_later_releases_snapshot_is_neither_read_nor_replaced(accepted):
    accepted.snapshot.write_text('{"format": 2}\n')
    assert "Upgrade spatialtests" in accepted.evaluate(answers(), MAX_DROP).error
    assert "Upgrade spatialtests" in accepted.accept(answers()).error
    assert accepted.snapshot.read_text() == '{"format": 2}\n'
