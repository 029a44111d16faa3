"""The lines of samples.jsonl."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from spatialtests.answers.drawn.faults import failure_of
from spatialtests.answers.form import AnswerForm, Reading
from spatialtests.answers.metrics import accuracy
from spatialtests.answers.sample import Question, Score
from spatialtests.answers.stored import StoredReply
from spatialtests.core.drawings import FOLDER
from spatialtests.core.records import NoReply
from spatialtests.gating.baselines.same_data import SampleData
from spatialtests.gating.changes import change_of, text_of
from spatialtests.running.task import Task

FORMAT = 1


def extra_keys(
    task: Task, scores: Sequence[Score], before: Sequence[Score | None] | None, draw: Sequence[str]
) -> Iterator[dict[str, Any]]:
    """For each sample, its place in the `draw`, its other measures, and its change from the baseline's score."""
    places = {row: place for place, row in enumerate(draw, start=1)}
    metrics = [metric for metric in task.definition.metrics.values() if metric.of_sample is not accuracy]
    for number, score in enumerate(scores):
        more: dict[str, Any] = {"draw": places[score.sample.id]}
        if score.value is not None:
            values = ((metric.of_sample.__name__, metric.value_of(score)) for metric in metrics)
            if measured := {name: value for name, value in values if value is not None}:
                more["measures"] = dict(sorted(measured.items()))
            if score.chance:
                more["chance"] = dict(score.chance)
        if before and (old := before[number]):
            then = {
                "reply": text_of(old.readings[0]),
                "answer": _stored_answer(old.readings[0], old.sample.form),
                "score": old.value,
            }
            more |= {"change": change_of(old, score), "baseline": then}
        yield more


def sample_line(gate: str, score: Score, labels: Mapping[str, Any]) -> str:
    """One sample's line. `labels` are further keys, such as how it was asked."""
    sample = score.sample
    orders = [_order(*pair) for pair in zip(sample.questions, score.readings, strict=True)]
    line = {"format": FORMAT, "gate": gate, "id": sample.id, **orders[0], "score": score.value}
    line |= {**dict(SampleData.of(sample)), "cluster": sample.cluster, "slices": dict(sample.slices), **labels}
    if isinstance(score.judge_reply, NoReply):
        line["judge_error"] = score.judge_reply.reason
    elif score.judge_reply:
        line["judge_reply"] = score.judge_reply.text
    if score.was_drawn:
        line["failure"] = failure_of(score)
    if len(orders) > 1:
        line["replies"] = orders
    return json.dumps(line) + "\n"


def _order(question: Question, reading: Reading) -> dict[str, Any]:
    read = {"answer": _stored_answer(reading, question.form.text_form()), "outcome": reading.outcome}
    if reading.parsing:
        read |= {"parsing": reading.parsing.note, "failure_code": reading.parsing.code}
    if isinstance(reading.reply, NoReply):
        return {"prompt": question.prompt, "reply": None, **read, "error": reading.reply.reason}
    return {"prompt": question.prompt, **StoredReply.record_of(reading, FOLDER), **read}


def _stored_answer(reading: Reading, form: AnswerForm) -> Any:
    return None if reading.answer is None else form.stored_answer(reading.answer)
