"""The lines of samples.jsonl."""

import json
from typing import Any

from spatialtests.records import NoReply, Question, Reading, Score

FORMAT = 1


def sample_line(gate: str, score: Score) -> str:
    sample = score.sample
    orders = [_order(*pair) for pair in zip(sample.questions, score.readings, strict=True)]
    line = {"format": FORMAT, "gate": gate, "id": sample.id, **orders[0], "score": score.value}
    line |= {"truth": sample.truth, "cluster": sample.cluster, "slices": dict(sample.slices)}
    if len(orders) > 1:
        line["replies"] = orders
    return json.dumps(line) + "\n"


def _order(question: Question, reading: Reading) -> dict[str, Any]:
    reply = reading.reply
    read = {"answer": reading.answer, "outcome": reading.outcome}
    if isinstance(reply, NoReply):
        return {"prompt": question.prompt, "reply": None, **read, "error": reply.reason}
    return {"prompt": question.prompt, "reply": reply.text, **read, **({"truncated": True} if reply.truncated else {})}
