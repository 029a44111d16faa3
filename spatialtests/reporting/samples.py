"""The lines of samples.jsonl."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from spatialtests.baselines.likeness import Facts
from spatialtests.drawings import FOLDER
from spatialtests.pictures.faults import failure_of, was_drawn
from spatialtests.records import NoReply, Question, Reading, Score
from spatialtests.scoring.changes import change_of, text_of
from spatialtests.scoring.samples import accuracy, stored_answer
from spatialtests.task import Task

FORMAT = 1


def extra_keys(task: Task, scores: Sequence[Score], before: Sequence[Score] | None) -> Iterator[dict[str, Any]]:
    """For each sample, its other measures, and its change from the baseline's score in `before`."""
    metrics = [metric for metric in task.definition.metrics.values() if metric.of_sample is not accuracy]
    for number, score in enumerate(scores):
        more: dict[str, Any] = {}
        if score.value is not None:
            measured = {one.of_sample.__name__: value for one in metrics if (value := one.value_of(score)) is not None}
            more |= {"measures": dict(sorted(measured.items()))} if measured else {}
            more |= {"chance": dict(score.chance)} if score.chance else {}
        if before:
            old = before[number]
            then = {
                "reply": text_of(old.readings[0]),
                "answer": stored_answer(old.readings[0].answer),
                "score": old.value,
            }
            more |= {"change": change_of(old, score), "baseline": then}
        yield more


def sample_line(gate: str, score: Score, labels: Mapping[str, Any] | None = None) -> str:
    """`labels` are further keys, such as how the gate was posed."""
    sample = score.sample
    orders = [_order(*pair) for pair in zip(sample.questions, score.readings, strict=True)]
    line = {"format": FORMAT, "gate": gate, "id": sample.id, **orders[0], "score": score.value}
    line |= {**dict(Facts.of(sample)), "cluster": sample.cluster, "slices": dict(sample.slices), **(labels or {})}
    if isinstance(said := score.judge_reply, NoReply):
        line["judge_error"] = said.reason
    elif said:
        line["judge_reply"] = said.text
    if was_drawn(score):
        line["failure"] = failure_of(score)
    if len(orders) > 1:
        line["replies"] = orders
    return json.dumps(line) + "\n"


def _order(question: Question, reading: Reading) -> dict[str, Any]:
    reply = reading.reply
    read = {"answer": stored_answer(reading.answer), "outcome": reading.outcome}
    if parsing := reading.parsing:
        read |= {"parsing": parsing.note, "failure_code": parsing.code}
        read |= {"judge_reply": parsing.verdict.text} if parsing.verdict else {}
    if isinstance(reply, NoReply):
        return {"prompt": question.prompt, "reply": None, **read, "error": reply.reason}
    known = {"truncated": reply.truncated, "input_size": reply.input_size}
    said = {"picture": f"{FOLDER}/{reply.picture.name}"} if reply.picture else reply.text
    return {"prompt": question.prompt, "reply": said, **read, **{key: one for key, one in known.items() if one}}
