"""Fills the templates of report.html."""

from base64 import b64encode
from collections import Counter
from collections.abc import Sequence
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import Any

from spatialtests.core.printable import printable
from spatialtests.gating.baselines.same_data import ModelIdentity
from spatialtests.reporting import remarks
from spatialtests.reporting.failures import failure_text, main_finding
from spatialtests.reporting.page.gallery import INTEREST, Gallery, within_limits
from spatialtests.reporting.report import Report
from spatialtests.reporting.rows import budget_rows, rows_of, slice_rows, title, worst_first


@cache
def _template() -> Any:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"at": lambda share: f"{share:.2%}", "printable": printable}
    helpers = (rows_of, slice_rows, budget_rows, title, failure_text, main_finding, remarks.changes_in)
    templates.globals |= {helper.__name__: helper for helper in helpers}
    return templates.get_template("report.html")


def page(report: Report, galleries: Sequence[Gallery]) -> str:
    results = worst_first(report.gates.values())
    places = list(dict.fromkeys(task for result in results for task in result.provenance))
    galleries = within_limits(sorted(galleries, key=lambda gallery: places.index(gallery.task)))
    cards = [(one.task, card) for kind in INTEREST for one in galleries for card in one.cards if card.kind == kind]
    left_out = {one.task: Counter(one.counts) - Counter(card.kind for card in one.cards) for one in galleries}
    script = (files(__package__) / "filters.js").read_text(encoding="utf-8")
    html: str = _template().render(
        report=report,
        headline=remarks.headline(report),
        tally=remarks.tally(report),
        model=str(ModelIdentity.model_validate(report.model)),
        baselines=list(dict.fromkeys(result.baseline.model for result in results if result.baseline)),
        results=results,
        remarks=remarks.on_report(report),
        has_budgets=any(map(budget_rows, results)),
        sliced=sum(len(slice_rows(result)) for result in results),
        cards=cards,
        samples=sum(sum(gallery.counts.values()) for gallery in galleries),
        left_out={task: counts for task, counts in left_out.items() if counts},
        unshown=[result.name for result in results if result.error],
        kinds=list(INTEREST),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )
    return html
