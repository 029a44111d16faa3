"""Whatever a thresholds file says, a model that gives no finished answer never exits 0."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from spatialtests.core.errors import UsageError
from spatialtests.engine import run_gates
from spatialtests.gating.thresholds import load_thresholds
from spatialtests.reporting.report import exit_code_for
from tests.support import lab

MODEL = lab.MODEL.removeprefix("--model=")
SHARES = st.sampled_from(["0", "0.01", "0.3", "0.5", "0.51", "0.9", "0.99", "1.0", '"100%"'])
MARGINS = st.sampled_from(["0.6", "0.9", "0.99", "1.0"])
OF_ANY_TABLE = {
    **dict.fromkeys(("max_proven_drop", "max_unparsed", "max_truncated", "max_refused"), SHARES),
    "max_drop": MARGINS,
    "max_changed": st.sampled_from(["0", "5", "30", "1000", '"99%"']),
    "min_samples": st.sampled_from(["1", "6"]),
}
FLOORS = SHARES | st.builds(
    "{{ {} = {}, confident = {} }}".format, st.sampled_from(["min", "max"]), SHARES, st.just("true")
)


def keys(choices):
    """Few, since each further one is more likely to fail the gate than to pass it."""
    names = st.lists(st.sampled_from(sorted(choices)), max_size=2, unique=True)
    tables = names.flatmap(lambda chosen: st.fixed_dictionaries({name: choices[name] for name in chosen}))
    return tables.map(lambda table: "".join(f"{key} = {value}\n" for key, value in table.items()))


@st.composite
def files(draw):
    of_a_gate = OF_ANY_TABLE | {"accuracy": FLOORS}
    text = f'[settings]\ninconclusive = "{draw(st.sampled_from(["block", "warn"]))}"\n'
    text += lab.table(keys=draw(keys(of_a_gate | {"order_agreement": FLOORS, "blank_gain": FLOORS})))
    headings = st.sampled_from(
        ["defaults", 'lab.sides.where."site=night"', "lab.pooled", "suite.pooled", "lab.overall"]
    )
    for heading in draw(st.lists(headings, max_size=2, unique=True)):
        text += f"[{heading}]\n{draw(keys(OF_ANY_TABLE if heading == 'defaults' else of_a_gate))}"
    return text


def exit_code(folder, text, manner, baseline, **update):
    (folder / "thresholds.toml").write_text(text)
    options = {"model": MODEL, "model_arg": {"manner": manner}, "answers": folder / "cache"}
    try:
        results = run_gates(
            load_thresholds(folder / "thresholds.toml", {**options, "baseline": folder / baseline}), **update
        )
    except UsageError:
        return 4
    return exit_code_for(results.values())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With the baseline of a good model, and that of each useless one."""
    made = tmp_path_factory.mktemp("lab")
    lab.write_rows(made, rows=30)
    for manner in ("plain", "mute", "refusing", "thinking", "endless"):
        exit_code(made, lab.table() + "[lab.overall]", manner, manner, update_baseline=True, force_update=True)
    return made


@pytest.mark.parametrize("manner", ["mute", "refusing", "thinking", "endless"])
@settings(max_examples=30, suppress_health_check=[HealthCheck.too_slow])
@given(text=files(), against_itself=st.booleans())
def test_a_useless_model_never_exits_0(folder, manner, text, against_itself):
    assert exit_code(folder, text, manner, manner if against_itself else "plain") != 0


@pytest.mark.parametrize("keys", ["accuracy = 0.51", "max_drop = 0.6", "max_changed = 5"])
def test_such_files_do_pass_a_good_model(folder, keys):
    assert exit_code(folder, lab.table(keys=keys), "plain", "plain") == 0
