"""The lines of samples.jsonl."""

import json
from collections.abc import Mapping
from typing import Any

from spatialtests.records import NoReply, Question, Reading, Score
from spatialtests.scoring.samples import stored_truth

FORMAT = 1


def sample_line(gate: str, score: Score, labels: Mapping[str, str] | None = None) -> str:
    """`labels` say how the gate was posed."""
    sample = score.sample
    orders = [_order(*pair) for pair in zip(sample.questions, score.readings, strict=True)]
    line = {"format": FORMAT, "gate": gate, "id": sample.id, **orders[0], "score": score.value}
    line |= {"truth": stored_truth(sample), "cluster": sample.cluster, "slices": dict(sample.slices), **(labels or {})}
    if len(orders) > 1:
        line["replies"] = orders
    return json.dumps(line) + "\n"


def _order(question: Question, reading: Reading) -> dict[str, Any]:
    reply = reading.reply
    read = {"answer": reading.answer, "outcome": reading.outcome}
    if isinstance(reply, NoReply):
        return {"prompt": question.prompt, "reply": None, **read, "error": reply.reason}
    known = {"truncated": reply.truncated, "input_size": reply.input_size}
    return {"prompt": question.prompt, "reply": reply.text, **read, **{key: one for key, one in known.items() if one}}
