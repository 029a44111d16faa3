import pytest
from hypothesis import given
from hypothesis import strategies as st

from spatialtests.answers.measurement.form import Measurement
from spatialtests.answers.measurement.quantities import UNITS, TrueQuantity

LENGTH = Measurement("m", "How far is the 2 m pole from the door?")


@pytest.mark.parametrize(
    ("reply", "metres"),
    [
        ("1.5 m", 1.5),
        ("**150cm**", 1.5),
        ("It is about 1,5 metres away.", 1.5),
        ("1,500 mm", 1.5),
        ("The 2 boxes in the aisle are 30 centimeters apart.", 0.3),
        ("5 feet 6 inches", 1.6764),
        ("5'6\"", 1.6764),
        ("1 m 20 cm", 1.2),
        ("12 in.", 0.3048),
        ("1 1/2 inches", 0.0381),
        ("Half a meter.", 0.5),
        ("1½ m", 1.5),
        ('12"', 0.3048),
        ("3 m, or about 10 feet", 3),
        (r"$3\,\text{m}$", 3),
        ("\N{MINUS SIGN}3 m", -3),
        ("twenty-five centimetres", 0.25),
        ("one and a half meters", 1.5),
        ("1.5 m (about 5 feet)", 1.5),
        ("At an angle of 45 degrees, it is 3 m away.", 3),
        ("It is not 2 m, it is 3 m.", 3),
        ("Maybe 2 m. The answer is 2.5 m.", 2.5),
        ("How far is the 2 m pole from the door? 4 m", 4),
        (r"\boxed{0.8 \text{ m}}", 0.8),
    ],
)
def test_a_length_in_any_unit(reply, metres):
    assert LENGTH.read(reply).value == metres


@pytest.mark.parametrize(
    "reply",
    [
        *("1.5", "1-2 m", "1 to 2 m", "between 1 and 2 m", "1 m or 2 m", "1 or 2 meters", "between 1 m and 2 m"),
        *("1 m to 2 m", "1 m - 2 m", "2 x 3 m", "3 m x 2 m", "more than 2 m", "< 2 m", "at least 2 m", "5 kg"),
        *("3 m2", "3 square meters", "4 m/s", "2 in the box", "one hundred twenty cm", "1e3 mm", "1.2.3 m"),
        *("two meters and a half", "1 m (100 feet)", "2 m 30", "I cannot tell."),
    ],
)
def test_what_is_no_single_length_is_not_read(reply):
    assert LENGTH.read(reply) is None


@pytest.mark.parametrize(
    ("reply", "metres"),
    [
        *(("150", 1.5), ("Answer: 20.", 0.2), ('{"distance": "20"}', 0.2), ("In cm, it is about 30.", 0.3), ("2 m", 2)),
        *(("3 furlongs", None), ("5 kg", None), ("10-20", None), ("Distance (mm): 30", None), ("Image 1", None)),
        *(("1.\nunknown", None), ("I cannot tell. Error 404", None)),
    ],
)
def test_a_bare_number_is_in_the_unit_that_was_asked_for(reply, metres):
    answer = Measurement("cm", unit_was_asked_for=True).read(reply)
    assert (answer and answer.value) == metres


def test_a_unit_that_may_have_been_cut_off_is_not_read():
    assert LENGTH.read("5 m", cut_short=True) is None


@given(st.integers(1, 10**6), st.sampled_from(sorted(UNITS)), st.floats(0, 0.3))
def test_the_score_depends_on_the_relative_error_alone(hundredths, unit, error):
    truth = TrueQuantity.of(hundredths / 100, unit)
    answer = Measurement(unit).read(f"It is {hundredths / 100 * (1 + error):.8f} {unit}.")
    assert truth.relative_error(answer) == pytest.approx(error, abs=1e-5)
    assert truth.score(answer) == (error < 0.1) or error == pytest.approx(0.1, abs=1e-5)
