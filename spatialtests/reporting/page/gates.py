"""A gate as the page shows it. Each number comes with the `filters` that find the samples behind it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from spatialtests.gating.gate import ALARM, SAMPLES, SHARES
from spatialtests.gating.results import Check, Estimate, GateResult
from spatialtests.reporting import remarks
from spatialtests.reporting.failures import missed_checks
from spatialtests.reporting.page import sentences
from spatialtests.reporting.page.sample_rows import BECAME_UNPARSED
from spatialtests.reporting.rows import ScoreRow, title

Shown = dict[str, Any]
"""An object for the page's scripts."""


def shown_gate(result: GateResult, uncounted: Mapping[str, Sequence[str]]) -> Shown:
    """`uncounted` has, for each of the gate's tasks, the ids that the page lists and the gate does not count."""
    own = [("", result.main), *(("", name) for name in result.metrics)]
    figures = dict.fromkeys([*own, *((check.where, check.figure) for check in result.checks if _is_listed(check))])
    sliced_by = result.main if any(result.main in part.metrics for part in result.slices.values()) else "accuracy"
    return {
        "name": result.name,
        "title": title(result),
        "verdict": result.verdict,
        "is_pool": result.is_pooled,
        "subsets": [
            {"name": task, "prefix": result.prefix_of(task), "uncounted": ids} for task, ids in uncounted.items()
        ],
        "reasons": list(_reasons(result)),
        "remarks": shown_remarks(remarks.on_run([result])),
        "figures": [_figure(ScoreRow(result, *pair)) for pair in figures],
        "slices": [_slice(ScoreRow(result, where, sliced_by)) for where in result.slices],
        "sliced_by": sliced_by,
        "changes": _changes(result),
        "lists": list(_lists(result)),
        "excluded": list(result.excluded.items()),
    }


def shown_remarks(lines: Iterable[str]) -> list[Shown]:
    alarming = ("WARNING: ", "WRONG FRAME?", "WAIVE")
    return [{"text": line.removeprefix("WARNING: "), "is_warning": line.startswith(alarming)} for line in lines]


def sample_notes(result: GateResult) -> Iterator[tuple[str, str, str]]:
    """The task, the id and a note, for each of the gate's samples whose data is not what the baseline had."""
    if not (baseline := result.baseline):
        return
    notes = dict.fromkeys(baseline.uncompared, "It is new, so the baseline has no reply to it.")
    notes |= dict.fromkeys(baseline.altered, "Its question or images have changed, so it is not compared.")
    for name, label in baseline.relabelled.items():
        notes[name] = f"Its label was {label.before}, and is {label.now}. Both models are scored by today's."
    for task in result.provenance:
        prefix = result.prefix_of(task)
        yield from ((task, name.removeprefix(prefix), note) for name, note in notes.items() if name.startswith(prefix))


def _is_listed(check: Check) -> bool:
    """A quiet alarm on each value of a slice would crowd the figures, and stands among the slices."""
    return not (check.where and check.kind == ALARM and check.passed)


def _reasons(result: GateResult) -> Iterator[Shown]:
    if result.error:
        filters = {"gate": result.name, "result": "error"}
        label = "See the samples" if result.provenance else ""
        yield {"text": f"It has no score: {result.error}", "verdict": "error", "filters": filters, "label": label}
    explained = missed_checks(result)
    for check in (check for check in explained if not check.passed or result.verdict in ("fail", "waived")):
        text = sentences.reason(result, check)
        yield {"text": text, "verdict": "fail" if check.passed else check.decision, **_evidence(result, check)}
    for waiver in result.waivers:
        lasts = "expired after" if waiver.expired else "lasts until"
        yield {"text": f"The waiver of {waiver.gate} {lasts} {waiver.until}: {waiver.reason}", "verdict": "waived"}
    yield from ({"text": text, "verdict": ""} for text in sentences.on_extent(result))


def _evidence(result: GateResult, check: Check) -> Shown:
    """The link from a check to the samples that count against it."""
    filters = _filters(ScoreRow(result, check.where, check.figure))
    if check.samples:
        filters["only"] = str(result.checks.index(check))
        return {"filters": filters, "label": f"See the {sentences.counted(len(check.samples), 'sample')}"}
    if check.figure == "accuracy" and not (check.paired or check.passed):
        filters["result"] = "not right"
    return {"filters": filters, "label": "See the samples"}


def _filters(row: ScoreRow) -> dict[str, str]:
    filters = {"gate": row.result.name, "slice": row.where}
    if row.figure in SHARES:
        return filters | {"result": row.figure}
    if any(check.samples and not check.paired for check in row.checks):
        return filters | {"only": str(row.result.checks.index(row.checks[0]))}
    # Beneath `overall`, a figure may be that of one subset.
    subsets = (task for task in row.result.provenance if row.result.prefix_of(task) == f"{row.figure}/")
    return filters | {"subset": next(subsets, "")}


def _lists(result: GateResult) -> Iterator[Shown]:
    """Sets of samples that the filter `only` can name. One with a `label` is counted on the gate's page."""
    for number, check in enumerate(result.checks):
        if check.samples:
            description = f"those that count against {check.figure}: {sentences.needs(check)}"
            yield {"key": str(number), "description": description, "samples": check.samples}
    if baseline := result.baseline:
        named = {"relabelled": list(baseline.relabelled), "not compared": baseline.uncompared}
        for label, samples in named.items():
            yield {"key": label, "label": label, "description": f"those that are {label}", "samples": samples}


def _changes(result: GateResult) -> dict[str, int]:
    if not (baseline := result.baseline):
        return {}
    return {
        "broke": len(baseline.broke),
        "fixed": len(baseline.fixed),
        BECAME_UNPARSED: len(baseline.became_unparsed),
        "changed": len(set(baseline.changed).difference(baseline.became_unparsed)),
        "reworded": len(baseline.reworded),
    }


def _figure(row: ScoreRow) -> Shown:
    result, figures = row.result, row.result.figures_in(row.where)
    margins = [check.bound for check in row.checks if check.kind == "max_drop"]
    is_counted = row.has_own_samples and not result.error and (row.leads or row.where)
    unparsed = figures.shares.get("unparsed")
    return {
        "label": f"{row.figure} where {row.where}" if row.where else row.figure,
        "leads": row.leads,
        "verdict": row.verdict,
        "text": row.score if row.figure != SAMPLES else f"{figures.n:,}",
        "score": _estimate(row.estimate, result),
        "before": _estimate(row.before, result),
        "change": _estimate(_negated(row.drop_estimate or _drop_in_slice(row)), result),
        "margin": min(margins, default=None),
        "is_margin_or_alarm": bool(margins) or any(check.paired and not check.passed for check in row.checks),
        "detectable": float(row.detectable) if row.detectable not in ("", "nothing") else None,
        "needs": list(map(sentences.needs, row.checks)),
        "barred": list(row.barred),
        "scale": row.scale,
        "chance": row.chance,
        "human": row.human,
        "unparsed": unparsed.value if unparsed and is_counted else None,
        "n": figures.n if is_counted else None,
        "partial": result.partial if row.leads else None,
        "filters": _filters(row),
    }


def _slice(row: ScoreRow) -> Shown:
    compared = row.result.baseline.slices.get(row.where) if row.result.baseline else None
    return _figure(row) | {"broke": compared and compared.broke, "fixed": compared and compared.fixed}


def _drop_in_slice(row: ScoreRow) -> Estimate | None:
    compared = row.result.baseline.slices.get(row.where) if row.result.baseline else None
    return compared.drops.get(row.figure) if compared else None


def _negated(drop: Estimate | None) -> Estimate | None:
    return drop and Estimate(value=-drop.value, low=-drop.high, high=-drop.low)


def _estimate(estimate: Estimate | None, result: GateResult) -> Shown | None:
    """The estimate, without its interval if the gate was stopped."""
    if estimate is None:
        return None
    return estimate.model_dump() | ({"low": None, "high": None} if result.stopped else {})
