"""The one path from a thresholds file to verdicts, which pytest and `run_gates` both take.

`setup` finds the model, `plan` loads the data, `run` gets and scores the replies, `conclude` makes each gate's result,
and `outcome` makes the exit code and stores any new baseline.
"""

from contextlib import closing

from spatialtests.core.errors import UsageError
from spatialtests.core.exit_guard import guarding_exit
from spatialtests.engine.model_under_test import ModelUnderTest
from spatialtests.engine.outcome import finish
from spatialtests.engine.setup import set_up
from spatialtests.gating.results import GateResult
from spatialtests.gating.thresholds import ThresholdsFile


def run_gates(
    thresholds: ThresholdsFile,
    *,
    update_baseline: bool = False,
    force_update: bool = False,
    extend_baseline: bool = False,
) -> dict[str, GateResult]:
    """Evaluate every gate in this process, without pytest.

    The options are `--snapshot-update`, `--force-update` and `--extend-baseline`.
    """
    if not thresholds.gates:
        raise UsageError(f"{thresholds.path} lists no gate. Add one, such as [tabletop.size_easy].")
    gates = list(thresholds.gates.values())
    with (
        set_up(thresholds, updating=update_baseline, forcing=force_update, extending=extend_baseline) as setup,
        guarding_exit(),
    ):
        setup.check(gates)
        with closing(ModelUnderTest(setup, gates)) as model:
            outcome = finish(setup, {gate.name: model.result_of(gate) for gate in gates})
    if outcome.error:
        raise outcome.error
    return {name: result.with_warnings(outcome.warnings) for name, result in outcome.results.items()}
