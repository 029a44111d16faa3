"""What a run's requests cost in time and tokens. `spatialtests plan` estimates the next run from that."""

import json
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from pydantic import BaseModel, Field, PositiveInt

from spatialtests.core.records import NoReply, Receipt, Reply
from spatialtests.core.run_dir import RunDir
from spatialtests.running.provenance import Tokens
from spatialtests.running.units import Job


class Cost(BaseModel):
    """The requests that one model answered for one task."""

    model: str
    requests: PositiveInt
    seconds: float = Field(ge=0, lt=1e9)
    """Their share of the time from the run's first request to its last reply."""
    tokens: Tokens | None = None


class _Batch(NamedTuple):
    """One task's part of a batch."""

    task: str
    requests: int
    prompt_tokens: int
    completion_tokens: int
    seconds: float
    """Its share of the batch's time."""
    began: float
    ended: float


def note_batch(run_dir: RunDir, jobs: Sequence[Job], replies: Sequence[Reply | NoReply], *, began: float) -> None:
    """Call as the replies to a batch have come."""
    ended, by_task = time.time(), defaultdict[str, list[Receipt]](list)
    for job, reply in zip(jobs, replies, strict=True):
        if isinstance(reply, Reply):
            by_task[job.counts_for].append(reply.receipt or Receipt())
    parts = []
    for task, receipts in by_task.items():
        tokens = Tokens.sum_of(receipts) or Tokens(prompt=0, completion=0)
        seconds = max(ended - began, 0) * len(receipts) / len(jobs)
        parts.append(_Batch(task, len(receipts), tokens.prompt, tokens.completion, seconds, began, ended))
    run_dir.batches.add(map(json.dumps, parts))


def costs_of(run_dir: RunDir, *, model: str) -> dict[str, Cost]:
    """By task. Batches overlap under several workers, so the time on the clock is shared out by their lengths."""
    batches = [_Batch(*json.loads(line)) for line in run_dir.batches.words()]
    if not batches:
        return {}
    on_the_clock = max(max(batch.ended for batch in batches) - min(batch.began for batch in batches), 0)
    in_all = sum(batch.seconds for batch in batches) or 1
    costs = {}
    for task in sorted({batch.task for batch in batches}):
        own = [batch for batch in batches if batch.task == task]
        costs[task] = Cost(
            model=model,
            requests=sum(batch.requests for batch in own),
            seconds=round(on_the_clock * sum(batch.seconds for batch in own) / in_all, 3),
            tokens=Tokens.sum_of(Receipt(batch.prompt_tokens, batch.completion_tokens) for batch in own),
        )
    return costs
