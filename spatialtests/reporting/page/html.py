"""Puts report.html together."""

import json
from collections.abc import Mapping
from hashlib import sha256
from html import escape
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

from pydantic_core import to_json

from spatialtests.core.errors import ExitCode
from spatialtests.core.printable import printable
from spatialtests.gating.baselines.same_data import ModelIdentity
from spatialtests.gating.results import GateResult
from spatialtests.reporting import remarks, terminal
from spatialtests.reporting.page import assets, sentences
from spatialtests.reporting.page.facts import fact_tables
from spatialtests.reporting.page.gallery import Gallery
from spatialtests.reporting.page.gates import Shown, sample_notes, shown_gate, shown_remarks
from spatialtests.reporting.page.packing import embedded_pictures, packed_rows
from spatialtests.reporting.report import Report
from spatialtests.reporting.result_store import ResultStore
from spatialtests.reporting.rows import worst_first

MAX_MEGABYTES = 24


class Page(NamedTuple):
    """report.html, and the pictures that it does not hold."""

    html: str
    beside: set[str]
    """Their paths, from the page and from the run's folder."""


def page(report: Report, store: ResultStore) -> Page:
    results = sorted(worst_first(report.gates.values()), key=lambda result: len(result.provenance) > 1)
    tasks = dict.fromkeys(task for result in results for task in result.provenance)
    galleries = {task: gallery for task in tasks if (gallery := store.galleries.get(task))}
    rows = packed_rows(list(galleries.values()))
    parts = {
        "title": escape(remarks.headline(report)),
        "plain": escape("\n".join(terminal.summary(report, "", colour=False))),
        "styles": assets.styles(),
        "modules": json.dumps({"imports": assets.modules()}),
        "report": _as_script(_shown_report(report, store, galleries) | {"left_out": rows.left_out}),
        "samples": rows.content,
    }
    content = "".join(parts.values()).encode(errors="replace")
    room = MAX_MEGABYTES * 10**6 - len(content)
    embedded = embedded_pictures(list(galleries.values()), store.run_dir.folder, room=room)
    template = Template(Path(__file__).with_name("report.html").read_text(encoding="utf-8"))
    # No text in the page can hold the hash of all of it, so only our own scripts have the nonce.
    html = template.substitute(parts, pictures=json.dumps(embedded), nonce=sha256(content).hexdigest())
    files = {path for one in galleries.values() for shown in one.illustrations.values() for path in shown.files}
    return Page(html, files - embedded.keys())


def _shown_report(report: Report, store: ResultStore, galleries: Mapping[str, Gallery]) -> Shown:
    results = worst_first(report.gates.values())
    is_in_doubt = any(result.verdict in ("inconclusive", "waived") for result in results)
    notes = dict.fromkeys(note for result in results for note in sample_notes(result))
    return {
        "headline": remarks.headline(report),
        "tone": "bad" if report.exit_code is not ExitCode.PASSED else "unsure" if is_in_doubt else "good",
        "outcome": sentences.outcome(report),
        "tally": sentences.tally(report),
        "model": str(ModelIdentity.model_validate(report.model)),
        "baselines": list(dict.fromkeys(result.baseline.model for result in results if result.baseline)),
        "remarks": shown_remarks(remarks.on_report(report)),
        "gates": [shown_gate(result, _uncounted(result, store, galleries)) for result in results],
        "not_run": report.not_run,
        "command": report.command,
        "facts": fact_tables(report),
        "sample_notes": [{"subset": task, "id": sample, "text": text} for task, sample, text in notes],
    }


def _uncounted(result: GateResult, store: ResultStore, galleries: Mapping[str, Gallery]) -> dict[str, list[str]]:
    """For each of the gate's tasks, the samples in the page that do not count in this gate."""
    counted = {task: set(map(printable, ids)) for task, ids in (store.counted.get(result.name) or {}).items()}
    listed = {task: galleries[task].ids if task in galleries else [] for task in result.provenance}
    return {task: [one for one in ids if one not in counted.get(task, ())] for task, ids in listed.items()}


def _as_script(shown: Shown) -> str:
    """JSON with every text printable, in which nothing can end its <script> element."""

    def cleaned(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: cleaned(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return list(map(cleaned, value))
        return printable(value) if isinstance(value, str) else value

    return to_json(cleaned(shown), inf_nan_mode="null").decode().replace("<", "\\u003c")
