"""What stands beside the answer in a reply, and is not it."""

import pytest

from spatialtests.answers.choice import Choice
from spatialtests.answers.count import Count
from spatialtests.answers.measurement.form import Measurement
from tests.answers.test_places import read

CLOSEST = Choice(("the lamp", "the sofa", "the mug"), lettered=True, question="Which object is closest?")


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        ("(A) the lamp: at the back wall.\n(B) the sofa: in the middle.\nThe mug is closest.", "C"),
        ("(A) the lamp - far away.\n(B) the sofa - in front.\n(C) the mug - behind it.\nSo (B).", "B"),
        ("(A) the lamp: at the back wall.\n(B) the sofa: in the middle.\n(C) the mug: on a shelf.", None),
    ],
)
def test_the_items_of_a_walk_through_are_no_answers(reply, letter):
    assert CLOSEST.read(reply) == letter


@pytest.mark.parametrize(
    "reply",
    [
        "The answer is B. If the photo were mirrored, the answer would be A.",
        "The answer is B. From the cat's point of view, the answer would be C.",
        "The answer is B.\n(Seen from the door, the answer would be A.)",
        "(A) looks near, but the answer is B.",
    ],
)
def test_an_answer_to_another_case_is_an_aside(reply):
    assert CLOSEST.read(reply) == "B"


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        ('{"option": "B"}', "B"),
        ('{"reason": "The lamp is far.", "selected_option": "C"}', "C"),
        ('{"choice": "A", "other_option": "B"}', None),
    ],
)
def test_json_that_names_an_option(reply, letter):
    assert CLOSEST.read(reply) == letter


@pytest.mark.parametrize(
    ("reply", "metres"),
    [
        ("A door is typically 2 m tall. The shelf is about 1.2 m tall.", 1.2),
        ("Using the 30 cm ruler for scale, the shelf is 1.2 m tall.", 1.2),
        ("The shelf is 1.2 m tall, assuming a door of 2 m.", 1.2),
        ("A standard door is 2 m tall.", None),
    ],
)
def test_a_size_for_reference_is_not_the_measurement(reply, metres):
    answer = Measurement("m", "How tall is the shelf?").read(reply)
    assert (answer and answer.value) == metres


@pytest.mark.parametrize(
    ("reply", "count"),
    [
        ("There are 3 red cups on the table, plus another on the shelf.", None),
        ("I see 2 red cups on the left and a third behind the jug.", None),
        ("There are 5 cups, and 2 of them are red.", None),
        ("There are 2 red cups on the left and 1 on the right, so 3 in total.", 3),
    ],
)
def test_a_part_of_a_count_is_not_the_count(reply, count):
    assert Count("How many red cups are there?").read(reply) == count


@pytest.mark.parametrize(
    ("reply", "places"),
    [
        ("Mug: (0.2, 0.3)\nLaptop: (0.7, 0.6)", "unparsed"),
        ("Laptop: (0.7, 0.6)\nMug: (0.2, 0.3)", "unparsed"),
        ("Mug 1: (0.2, 0.3)\nMug 2: (0.7, 0.6)", [(0.2, 0.3), (0.7, 0.6)]),
        ("The mug is at (0.2, 0.3), next to the laptop at (0.7, 0.6).", [(0.2, 0.3)]),
        ("The mug is at (0.2, 0.3), left of the lamp (0.7, 0.6).", [(0.2, 0.3)]),
    ],
)
def test_the_places_of_other_things_never_join_the_answer(reply, places):
    assert read(reply, question="Point to the mug.") == places
