"""Checks that each id under `exclude` names one sample."""

import difflib
from collections.abc import Collection, Iterable, Mapping

from spatialtests.core.errors import UsageError
from spatialtests.core.printable import printable, shortened
from spatialtests.running.task import Task


def check_exclusions(tasks: Iterable[Task], known: Mapping[str, Collection[str]]) -> None:
    """Refuse an id that matches no sample, or several. `known` has the ids of some tasks, and others go unchecked."""
    for exclusion in dict.fromkeys(exclusion for task in tasks for exclusion in task.exclusions):
        having = [name for name in exclusion.tasks if exclusion.id in known.get(name, ())]
        sample = shortened(exclusion.id)
        if len(having) > 1:
            subset = having[0].partition("/")[2].partition("@")[0]
            raise UsageError(
                f'{exclusion.place}: {having[0]} and {having[1]} both have the id "{sample}". Name the subset too, as '
                f'in "{subset}/{sample}".'
            )
        if not having and all(name in known for name in exclusion.tasks):
            near = difflib.get_close_matches(exclusion.id, [one for name in exclusion.tasks for one in known[name]], 1)
            guess = printable(f' Did you mean "{near[0]}"?') if near else ""
            raise UsageError(
                f'{exclusion.place}: no sample has the id "{sample}".{guess} Copy it from samples.jsonl, or remove it.'
            )
