import pytest

from spatialtests.answers.count import Count
from spatialtests.answers.yes_no import YesNo


@pytest.mark.parametrize(
    ("reply", "count"),
    [
        ("Two.", 2),
        ("There are no dogs.", 0),
        ("3.0", 3),
        ("2 or 3", None),
        ("2-3", None),
        ("2 to 3 dogs", None),
        ("Between two and three.", None),
        ("At least 3.", None),
        ("More than 3.", None),
        ("2.5", None),
        ("-1", None),
        ("1/2", None),
        ("None.", 0),
        ("No", 0),
        ("No idea.", None),
        ("No response", None),
        ("There are no images attached.", None),
        ("Sorry, there is no attached image.", None),
        ("I don't see any image.", None),
        ("There are no dogs in the image.", 0),
        ("The image does not contain any dogs.", 0),
        ("There is a single dog.", 1),
        ("I see one brown dog and one black dog.", None),
        ("I see one brown dog and two black ones, 3 altogether.", 3),
        ("There are three animals. One dog is brown.", None),
        ("There are 3 dogs: 2 brown dogs and 1 black dog.", 3),
        ("There are 3 dogs:\n1. Brown dog\n2. Black dog\n3. White dog", 3),
        ("I don't see any dogs.", 0),
        ("No, there are 4.", 4),
        ("Twenty-one dogs", 21),
        ("Two hundred", None),
        ("1,200", 1200),
        ("There are 3 dogs: 2 on the left and 1 on the right.", 3),
        ("There are three dogs. Two dogs sit and one stands.", 3),
        ("I see 2 cats and 3 dogs.", 3),
        ("One on the sofa, two on the rug, for a total of 3.", 3),
        ("The one on the left is a cat.", None),
        ("There are not 2 but 3.", 3),
        ("1. a poodle\n2. a pug", None),
        ("1. a poodle", None),
        ("Someone often walks them.", None),
        ("9" * 5000, None),
    ],
    ids=lambda value: str(value)[:40],
)
def test_counts(reply, count):
    assert Count("How many dogs are there?").read(reply) == count


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Yes, I notice it", "yes"),
        ("Not sure", None),
        ("**No**", "no"),
        ("No it is not", "no"),
        ("No, there is no cat.", "no"),
        ("No one can tell.", None),
        ("I have no idea.", None),
        ("There is no way to know.", None),
        ("Yes and no.", None),
        ("Yes or no?", None),
        ("yes/no", None),
        ("Yes. Actually, no.", "no"),
        ("The cup is on the table, so the answer is no.", "no"),
        ("I can't say yes.", None),
        ("True.", "yes"),
        ("No, I cannot see the image.", None),
        ("No, I can't tell.", None),
        ("No, I cannot see a cat.", "no"),
        ("Yes. If it were in front, the answer would be no.", None),
        ("Its eyes are shut, nothing more.", None),
    ],
)
def test_yes_or_no(reply, answer):
    assert YesNo().read(reply) == answer
