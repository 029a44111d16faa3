"""A gate's figures as the properties of its JUnit test case."""

from collections.abc import Iterator

from spatialtests.core.printable import printable
from spatialtests.gating.results import Estimate, GateResult
from spatialtests.reporting.rows import worded_waiver


def properties(result: GateResult) -> Iterator[tuple[str, object]]:
    yield "verdict", result.verdict
    if result.error:
        return
    yield "n", result.n
    if result.waivers:
        yield "waiver", "; ".join(map(worded_waiver, result.waivers))
    if result.excluded:
        yield "excluded", printable("; ".join(f"{sample}: {reason}" for sample, reason in result.excluded.items()))
    if result.undersized:
        yield "undersized", True
    if result.partial:
        yield "partial", result.partial
    for name, estimate in result.metrics.items():
        yield from _with_interval(name, estimate, result)
    yield from ((name, share.value) for name, share in result.shares.items())
    yield from ((f"failures[{cause}]", count) for cause, count in (result.failures or {}).items())
    for where, figures in result.slices.items():
        yield from ((f"{name}[{where}]", estimate.value) for name, estimate in figures.metrics.items())
    if baseline := result.baseline:
        for name, drop in baseline.drops.items():
            yield f"{name}_baseline", baseline.metrics[name].value
            yield from _with_interval(f"{name}_drop", drop, result)
            yield f"{name}_detectable", baseline.detectable[name]
        counts = {kind: len(getattr(baseline, kind)) for kind in ("relabelled", "removed", "uncompared")}
        yield from ((kind, count) for kind, count in counts.items() if count)
        kinds = "broke", "fixed", "changed", "reworded", "became_unparsed"
        yield from ((kind, len(getattr(baseline, kind))) for kind in kinds)
        if baseline.unlike:
            yield "unlike_baseline", "; ".join(baseline.unlike)
    if result.warnings:  # As one, since most readers keep a single value for a name.
        yield "warning", printable(" ".join(result.warnings))


def _with_interval(name: str, estimate: Estimate, result: GateResult) -> list[tuple[str, float]]:
    ends = [] if result.stopped else [(f"{name}_low", estimate.low), (f"{name}_high", estimate.high)]
    return [(name, estimate.value), *ends]
