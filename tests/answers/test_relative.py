import pytest

from spatialtests.answers.measurement.quantities import known_unit
from spatialtests.answers.measurement.relative import GradedCount, GradedMeasurement, TaggedDistance


def scored(form, reply, truth, **options):
    return form.measure(form.read(reply, **options), truth)["accuracy"]


@pytest.mark.parametrize("unit", ["cm", "m", "m2"])
@pytest.mark.parametrize(
    ("truth", "reply", "score"),
    [(100, 105, 1), (10, 9, 0.9), (10, 11, 0.9), (2.5, 2.2, 0.8), (5, 4, 0.6), (5, 6, 0.6), (20, 11, 0.1), (2, 4, 0)],
)
def test_an_error_on_a_tolerance_falls_as_in_the_official_floats_whatever_the_unit(unit, truth, reply, score):
    form = GradedMeasurement(unit, unit_was_asked_for=True)
    assert scored(form, str(reply), known_unit(unit).times(truth)) == score


@pytest.mark.parametrize(
    ("reply", "score"),
    [("2 meters", 1), ("about 2", 1), ("**2m**", 1), ("200 cm", 1), ("1-3", 0), ("2 kg", 0), ("", 0)],
)
def test_a_graded_measurement_converts_units_and_takes_no_range(reply, score):
    assert scored(GradedMeasurement("m", unit_was_asked_for=True), reply, known_unit("m").times(2)) == score


@pytest.mark.parametrize(("reply", "score"), [("5", 1), ("four", 0.6), ("There are 6.", 0.6), ("none", 0), ("?", 0)])
def test_a_graded_count(reply, score):
    assert scored(GradedCount(), reply, 5) == score


def test_the_guess_is_the_best_constant_which_need_not_be_the_commonest_or_the_median():
    truths = [1, 1, 3, 6, 40, 41, 42]
    assert GradedCount().guess(truths) == 40
    assert GradedMeasurement("cm").guess([known_unit("cm").times(truth) for truth in truths]).value == 0.4


def tags(scalar, unit):
    return rf"\scalar{{{scalar}}} \distance_unit{{{unit}}}"


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        (tags(0.6, "meters"), 1),
        (tags(99, "cm"), 1),
        (tags(100, "cm"), 0),
        (tags(25, "cm"), 0),
        (tags(0, "cm"), 0),
        (tags(-50, "cm"), 0),
        (tags("1-2", "feet"), 1),
        (tags("10 to 90", "cm"), 1),
        (tags(500, "millimeters"), 1),
        (tags(60, "yards"), 0),
        (tags(60, "hands"), 0),
        (tags(".5", "m"), 1),
        (tags(20, "in"), 1),
        (tags("scalar", "distance unit"), 0),
        (f'The cup is {tags(8, "cm")} wide, so: """{tags(40, "cm")}"""', 1),
        (f"{tags(40, 'cm')}. No, it is {tags(4, 'm')}", 0),
        (r"$\scalar{40}$ $\distance\_unit{\text{cm}}$", 1),
        ("It is about 50 cm.", 1),
        ("50", 0),
    ],
)
def test_a_tagged_distance_is_right_strictly_within_a_factor_of_two(reply, score):
    assert scored(TaggedDistance("m"), reply, known_unit("cm").times(50)) == score


def test_tags_in_working_that_was_cut_off_are_no_answer():
    form = TaggedDistance("m")
    assert form.read(f"The cup is {tags(8, 'cm')} wide, and", cut_short=True) is None
    assert form.read(f"{tags(8, 'cm')} since the", cut_short=True).value == 0.08


def test_a_guessed_distance_may_lie_between_the_truths():
    form, truths = TaggedDistance("m"), [known_unit("m").times(value) for value in (1, 3.9, 20)]
    assert [form.chance(truth, form.guess(truths))["accuracy"] for truth in truths] == [1, 1, 0]
