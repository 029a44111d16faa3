"""Gives each saved row its one sample, or refuses. A wrong match would be a wrong baseline.

Many samples share their question, options and truth, and differ only in their photos, which no harness saves. Such
samples are told apart by their ids, or else by their order, once the other rows have shown that it is the data's.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise

from spatialtests.core.errors import UsageError
from spatialtests.models.replay.harnesses.fits import Candidates, Fit
from spatialtests.models.replay.harnesses.rows import SavedRow

_NAMED = 5

_LUCK = 0.01
"""An order is trusted only if shuffled rows would agree with the data as well at most this often."""

_Fits = Mapping[SavedRow, Sequence[Fit]]


def match(rows: Sequence[SavedRow], candidates: Candidates) -> dict[SavedRow, Fit]:
    """Each row's sample. `rows` are those of one file, in order."""
    by_id = any(candidates.with_id(row.id) for row in rows)
    found = {row: candidates.fitting(row, by_id=by_id) for row in rows}
    if problems := {row: reason for row, reason in found.items() if isinstance(reason, str)}:
        raise refusal(
            f"{len(problems)} of {len(rows)} rows match no sample",
            problems,
            "Point --data at the data that the harness used, or delete those rows.",
        )
    fits = _in_our_order_if_all_are({row: one for row, one in found.items() if not isinstance(one, str)})
    matched = _by_number(fits, len(candidates.all)) or _by_order(fits)
    if doubtful := {row: _either(fits[row]) for row in rows if row not in matched}:
        raise refusal(
            f"{len(doubtful)} of {len(rows)} rows fit several samples, and neither an id nor their order tells which",
            doubtful,
            "Import the whole file, as the harness wrote it.",
        )
    return matched


def refusal(problem: str, reasons: Mapping[SavedRow, str], fix: str) -> UsageError:
    lines = [f"  {row.place}: {reason}." for row, reason in list(reasons.items())[:_NAMED]]
    more = [f"  ... and {len(reasons) - _NAMED} more."] if len(reasons) > _NAMED else []
    return UsageError("\n".join([f"{problem}:", *lines, *more, f"{fix} Nothing was written."]))


def _either(fits: Sequence[Fit]) -> str:
    return f"it fits {fits[0].candidate} and {len(fits) - 1} more"


def _in_our_order_if_all_are(fits: _Fits) -> _Fits:
    """A harness that never reorders the options did not ask a sample that has them in another order."""
    kept = {row: [fit for fit in fits[row] if fit.order is not None] for row in fits}
    return kept if all(kept.values()) else fits


def _by_number(fits: _Fits, samples: int) -> dict[SavedRow, Fit] | None:
    """The matches, if the harness numbers its rows as the benchmark does."""
    numbered = {row: [fit for fit in fits[row] if fit.candidate.sample.id == str(row.number)] for row in fits}
    luck = math.prod(len(its) / samples for its in fits.values())
    holds = luck <= _LUCK and all(len(its) == 1 for its in numbered.values())
    return {row: its[0] for row, its in numbered.items()} if holds else None


def _by_order(fits: _Fits) -> dict[SavedRow, Fit]:
    """The rows that fit one sample, and those that pair off with theirs where the file keeps the data's order."""
    alike = defaultdict[tuple[Fit, ...], list[SavedRow]](list)
    for row, its in fits.items():
        alike[tuple(its)].append(row)
    sure = {row: its[0] for row, its in fits.items() if len(its) == 1}
    paired = dict(sure)
    for its, rows in alike.items():
        if len(its) == len(rows) and len({fit.candidate.gate for fit in its}) == 1:
            paired |= zip(rows, sorted(its, key=lambda fit: fit.candidate.position), strict=True)
    # A file with every rotation of the options goes through the data once for each.
    passes = defaultdict[tuple[str, int], list[SavedRow]](list)
    for row in filter(paired.__contains__, fits):
        passes[paired[row].candidate.gate, _rotation(paired[row])].append(row)
    for rows in passes.values():
        is_in_order = all(
            paired[one].candidate.position < paired[two].candidate.position for one, two in pairwise(rows)
        )
        groups = Counter(tuple(fits[row]) for row in rows).values()
        luck = math.exp(sum(math.lgamma(size + 1) for size in groups) - math.lgamma(len(rows) + 1))
        if is_in_order and luck <= _LUCK:
            sure |= {row: paired[row] for row in rows}
    return sure


def _rotation(fit: Fit) -> int:
    """The place, in the benchmark's own order, of the option that was shown first."""
    return fit.candidate.orders[0].index(fit.options[0]) if fit.options else 0
