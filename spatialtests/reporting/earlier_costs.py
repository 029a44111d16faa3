"""The costs in the last report. Each report passes them on, since a run that reuses every reply measures none."""

from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from spatialtests.core.errors import UsageError
from spatialtests.core.files import read_text
from spatialtests.reporting.stale import EARLIER
from spatialtests.running.costs import Cost


class _WithCosts(BaseModel):
    """The part of report.json that is wanted."""

    costs: dict[str, Cost] = {}


def costs_in(folder: Path) -> dict[str, Cost]:
    """By task. Empty if the folder has no report that can be read, since nothing but an estimate rests on them."""
    for name in ("report.json", EARLIER["report.json"]):
        with suppress(UsageError, ValidationError):
            return _WithCosts.model_validate_json(read_text(folder / name, UsageError)).costs
    return {}
