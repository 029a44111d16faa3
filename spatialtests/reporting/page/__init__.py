"""report.html: one file that fetches nothing."""

from base64 import b64encode
from collections import Counter
from collections.abc import Sequence
from hashlib import sha256
from importlib.resources import files

from spatialtests.baselines.likeness import Subject
from spatialtests.printable import printable
from spatialtests.reporting import remarks
from spatialtests.reporting.conclusion import headline, tally
from spatialtests.reporting.failures import failure_text, main_finding
from spatialtests.reporting.gallery import INTEREST, Exhibit, within_limits
from spatialtests.reporting.report import Report
from spatialtests.reporting.rows import budget_rows, rows_of, slice_rows, title, worst_first


def page(report: Report, exhibits: Sequence[Exhibit]) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader(__name__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"at": lambda share: f"{share:.2%}", "printable": printable}
    helpers = (rows_of, slice_rows, budget_rows, title, failure_text, main_finding, remarks.changes_in)
    templates.globals |= {helper.__name__: helper for helper in helpers}

    results = worst_first(report.gates.values())
    places = list(dict.fromkeys(task for result in results for task in result.provenance))
    exhibits = within_limits(sorted(exhibits, key=lambda one: places.index(one.task)))
    cards = [(one.task, card) for kind in INTEREST for one in exhibits for card in one.cards if card.kind == kind]
    left_out = {one.task: Counter(one.counts) - Counter(card.kind for card in one.cards) for one in exhibits}
    script = (files(__name__) / "filters.js").read_text(encoding="utf-8")
    return templates.get_template("report.html").render(
        report=report,
        headline=headline(report),
        tally=tally(report),
        model=str(Subject.model_validate(report.model)),
        baselines=list(dict.fromkeys(result.baseline.model for result in results if result.baseline)),
        results=results,
        remarks=remarks.on_report(report),
        has_budgets=any(map(budget_rows, results)),
        sliced=sum(len(slice_rows(result)) for result in results),
        cards=cards,
        samples=sum(sum(one.counts.values()) for one in exhibits),
        left_out={task: counts for task, counts in left_out.items() if counts},
        unshown=[result.name for result in results if result.error],
        kinds=list(INTEREST),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )
