"""`spatialtests rank`: which of several checkpoints is best, and which cannot be told from it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from spatialtests.cli.arguments import Arguments, Parser
from spatialtests.cli.model_names import models_named
from spatialtests.cli.output import say, write_json
from spatialtests.cli.selection import gates_to_run, thresholds_for
from spatialtests.core.errors import ExitCode, UsageError
from spatialtests.core.printable import listed
from spatialtests.engine.ranking import Ranking, rank_models
from spatialtests.reporting.terminal import table_lines


def add_arguments(parser: Parser) -> None:
    parser.add_models()
    parser.add_gates(as_option=True)
    parser.add_settings(
        "model-arg", "model-version", "data", "limit", "answers", "gpus-per-worker", "ray", "ray-actors"
    )
    parser.add_json()


def run(given: Arguments) -> int:
    specs = models_named(given.models)
    if len(specs) < 2:
        raise UsageError("rank takes two models or more, or a Trainer's output folder with two checkpoints or more.")
    files = {spec: thresholds_for(given.names, given.thresholds, {**given.options, "model": spec}) for spec in specs}
    ranking = rank_models(
        {spec: (thresholds, gates_to_run(given.names, thresholds)) for spec, thresholds in files.items()},
        on_stage=lambda count, photos: say(f"asking {count} models about up to {photos:,} photos"),
    )
    rows = list(_rows(ranking))
    say("", *_table(rows), "", *_conclusion(ranking))
    if given.json:
        best = ranking.standings[0].model if ranking.standings else None
        write_json(given.json, {"best": best, "asked": ranking.asked, "reused": ranking.reused, "ranking": rows})
    return ExitCode.BROKEN if ranking.errors else ExitCode.PASSED


def _rows(ranking: Ranking) -> Iterator[dict[str, Any]]:
    for place, one in enumerate(ranking.standings):
        standing = "worse" if one.is_worse else "tied" if place else "best"
        yield {"model": one.model, "standing": standing, "score": one.score, "behind": one.behind, "photos": one.photos}
    yield from ({"model": model, "standing": "error", "error": error} for model, error in ranking.errors.items())


def _table(rows: Sequence[Mapping[str, Any]]) -> list[str]:
    def cells(row: Mapping[str, Any]) -> list[str]:
        figures = [f"{row['score']:.3f}", f"{row['behind']:.3f}", str(row["photos"])] if "score" in row else []
        return [row["model"], row["standing"], *figures]

    return table_lines(["model", "standing", "score", "behind the best", "photos"], map(cells, rows))


def _conclusion(ranking: Ranking) -> Iterator[str]:
    yield from (f"ERROR: {model} has no score: {error}" for model, error in ranking.errors.items())
    share = sum(one.photos for one in ranking.standings) / (ranking.photos * max(len(ranking.standings), 1))
    yield f"requests: {ranking.asked} asked, {ranking.reused} reused, on {share:.0%} of the photos"
    if ranking.standings:
        best, *others = ranking.standings
        tied = [one.model for one in others if not one.is_worse]
        yield f"The best on {listed(ranking.gates, 3)} is {best.model}."
        yield from [f"These cannot be told from it: {', '.join(tied)}."] if tied else []
        yield "A winner's score is flattered by luck, so gate it on other samples."
