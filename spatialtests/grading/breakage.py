"""Says why some samples have no score."""

from itertools import islice

from spatialtests.pictures.faults import failure_of
from spatialtests.printable import printable, shortened
from spatialtests.records import NoReply
from spatialtests.scoring.metrics import Scores

_REASONS_SHOWN = 3


def breakage(scores: Scores) -> str | None:
    broken = [(subset, score) for subset, part in scores.items() for score in part if score.value is None]
    if not broken:
        return None
    reasons: dict[str, str] = {}
    for subset, score in broken:
        found = [reading.reply.reason for reading in score.readings if isinstance(reading.reply, NoReply)]
        found += [f"the judge failed: {score.judge_reply.reason}"] if isinstance(score.judge_reply, NoReply) else []
        for reason in found:
            reasons.setdefault(reason, f"{subset} {shortened(score.sample.id)}")
    lines = [f"{sample}: {reason}" for reason, sample in islice(reasons.items(), _REASONS_SHOWN)]
    lacked = "reading from the parser" if all(failure_of(score) == "parser" for _, score in broken) else "reply"
    lacked = "verdict from the judge" if all(score.judge_reply for _, score in broken) else lacked
    count = f"{len(broken)} of {sum(map(len, scores.values()))} samples got no {lacked}, so nothing was scored."
    return printable("\n".join([count, *lines]))
