import pytest

from spatialtests.answers.choice import Choice

THINGS = Choice(("the lamp", "the sofa", "the mug", "the rug"), lettered=True, question="Which object is closest?")
POINTS = Choice(("A is closer", "B is closer"), lettered=True, question="Which point is closer to the camera?")
NUMBERS = Choice(("2", "0", "3", "1", "5", "4"), lettered=True, question="How many mugs are in the image?")
SIDES = Choice(("left", "right"), question="Where is the ball?")
PETS = Choice(("the dog", "the cat"), question="Which animal is closer to the door?")


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Answer: **D**", "D"),
        ("Based on the photo, (A)", "A"),
        ("<s> C) the mug", "C"),
        ("Cannot tell.", None),
        ("A chair stands there, so C", "C"),
        ("A chair stands there.", None),
        ("Chair", None),
        ("I'd say (A). No, the answer is (B).", "B"),
        ("(A). Wait, it is the sofa.", "B"),
        ("The answer is A. Hmm, on reflection the answer is C.", "C"),
        ("The answer is: b", "B"),
        ("b", "B"),
        ("The answer is a mug.", "C"),
        ("The correct option is\n\nC. the mug", "C"),
        ("B is the correct answer, since A is too far.", "B"),
        ("I think B", "B"),
        ("The mug.", "C"),
        ("A because it is in front", "A"),
        ("It is not (A), it is (B).", "B"),
        ("(A) is incorrect. (B) is correct.", "B"),
        ("The incorrect answer is A.", None),
        ("The answer is not A.", None),
        ("A or B", None),
        ("A, B", None),
        ("A/B", None),
        ("A B C D", None),
        ("A\nB", None),
        ("The answer is (A) or (B).", None),
        ("The answer is A, or maybe C.", None),
        ("The answer is A, but it could be B.", None),
        ("Both (A) and (C).", None),
        ("Neither A nor B.", None),
        ("If it is lit, the answer is A. If it is soft, the answer is B.", None),
        ("(A) the lamp\n(B) the sofa\n(C) the mug\n(D) the rug", None),
        ("(A) the lamp\n(B) the sofa\n(C) the mug\n(D) the rug\nAnswer: C", "C"),
        ("(A) the sofa", None),
        ("(E)", None),
        ("(B) looks near, but the answer is E.", None),
        ("None of the above.", None),
        ("I see the lamp, but I cannot determine which is closest.", None),
        ("It is hard to say, but probably (D).", "D"),
        ("The U.S.A. flag", None),
        ("Answer: N/A", None),
        ("option c", "C"),
        ("The mug is closest. Option A is by the wall.", "C"),
        ("The best answer is C. The second best option is B.", "C"),
        ("The correct answer is (C). Another possible choice is (A).", None),
        ("The answer is A. Wait, let me look again", None),
        ("(A). Actually, it is quite near.", "A"),
        ("(C) is small. Therefore I would choose either (A) or (B).", None),
        ("Let us check each option:\nA) too far\nB) hidden\nTherefore, it is option (C).", "C"),
        ("(A) is far. Object (D), the rug, is closest.", "D"),
        ("(A) is too far, while (B) is the closest.", "B"),
        ("(A) looks far. I think it is (B).", "B"),
        ("The lamp is the closest object. The sofa, on the other hand, stands by the wall.", "A"),
        ("The answer would be:\n(A) the lamp\n(B) the sofa", None),
        ("Answer: A\n(B) is hidden behind it.", "A"),
        ("", None),
    ],
)
def test_lettered_options(reply, answer):
    assert THINGS.read(reply) == answer


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("A is closer.", "A"),
        ("Point B appears to be closer than point A.", "B"),
        ("Point A is on a tree. Point B is on the road. Point B is closer.", "B"),
        ("Point A is farther away.", None),
        ("Point A is in the background.", None),
        ("A is closer to the camera. The rocks (near point B) lie beyond it.", "A"),
        ("Point A is far from the camera. Point B is nearer.", "B"),
        ("Point B is closer than the background.", "B"),
        ("Compared with A, B is closer.", "B"),
        ("Point A is on a tree and point B is on the road.", None),
        ("B is closer. Point A, by contrast, is far away.", "B"),
        ("It is unclear whether A is closer.", None),
    ],
)
def test_options_that_hold_letters(reply, answer):
    assert POINTS.read(reply) == answer


@pytest.mark.parametrize(
    ("reply", "answer"),
    [("F", "F"), ("(C) 3", "C"), ("3", "C"), ("There are five mugs.", "E"), ("There are no mugs.", "B"), ("7", None)],
)
def test_options_that_are_numbers(reply, answer):
    assert NUMBERS.read(reply) == answer


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Left or right?", None),
        ("It could be left or right.", None),
        ("It could be on the left, but it might also be on the right.", None),
        ("Left. Right.", None),
        ("left, right", None),
        ("It is not on the left, it is on the right.", "right"),
        ("It is on the right, not the left.", "right"),
        ("It is on the right rather than the left.", "right"),
        ("It isn't on the left.", None),
        ("Left or right? Right.", "right"),
        ("The right answer is left.", "left"),
        ("It is right next to the box, on its left.", "left"),
        ("That's right, it is on the left.", "left"),
        ("The ball is on the left. The box is on the right.", "left"),
        ("The box is on the left. The ball is on the right.", "right"),
        ("If you are the man, the ball is to your left.", "left"),
        ("The left-hand side.", "left"),
        ("It is bright and upright.", None),
        ("A", None),
    ],
)
def test_options_by_their_words(reply, answer):
    assert SIDES.read(reply) == answer


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("The dog is closer to the door than the cat.", "the dog"),
        ("Compared to the dog, the cat is closer.", "the cat"),
        ("The dog is farther from the door than the cat.", None),
        ("The dog is farther away, while the cat is closer.", "the cat"),
        ("The dog and the cat are equally close.", None),
        ("The dog is asleep. The cat is awake.", None),
        ("Dogs.", "the dog"),
    ],
)
def test_comparisons(reply, answer):
    assert PETS.read(reply) == answer


@pytest.mark.parametrize(
    ("options", "reply", "answer"),
    [
        (("1/2", "less than 1/2"), "Less than 1/2.", "less than 1/2"),
        (("1/2", "less than 1/2"), "It is 1/2.", "1/2"),
        (("1/2", "less than 1/2"), "More than 1/2.", None),
        (("1/2", "1/5"), "12", None),
        (("1.5 times the height", "3 times the height"), "About 1.5 times the height.", "1.5 times the height"),
        (("the clock", "the TV"), "The tv.", "the TV"),
        (("dessert plate", "person's hand"), "The person\u2019s hand is closer.", "person's hand"),
        (("no", "not sure", "yes"), "I am not sure.", "not sure"),
        (("no", "yes"), "Not sure", None),
        (("no", "yes"), "Yes, there is no gap.", "yes"),
        (("no, it is empty", "yes, it is occupied"), "Yes.", "yes, it is occupied"),
        (("the left one", "the right one"), "The one on the left.", "the left one"),
        (("to his left", "to his right"), "Right", "to his right"),
        (("player in blue jersey", "player in white jersey"), "White.", "player in white jersey"),
        (("player in blue jersey", "player in white jersey"), "The player.", None),
        (("player in blue jersey", "player in white jersey"), "The player in the red jersey.", None),
        (("on the box", "in the box"), "It is in the box.", "in the box"),
        (("behind (farther from you)", "in front (nearer to you)"), "In front.", "in front (nearer to you)"),
        (
            ("behind (farther from you)", "in front (nearer to you)"),
            "The cup is behind it.",
            "behind (farther from you)",
        ),
        (
            ("the smallest elephant", "the second smallest elephant"),
            "Second smallest elephant",
            "the second smallest elephant",
        ),
        (("4 cones", "8 cones"), "Four cones.", "4 cones"),
        (("1", "2"), "One.", "1"),
    ],
)
def test_awkward_options(options, reply, answer):
    assert Choice(options).read(reply) == answer


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("The dog is to the right of the cat.", "right"),
        ("The cat is to the right of the dog.", None),
        ("The dog is on the left and the cat is on the right.", "left"),
        ("The cat is on the right, so the dog is on the left.", "left"),
        ("The dog is on the right next to the cat.", "right"),
        ("Right, the dog is on the left.", "left"),
        ("There is no dog on the left.", None),
        ("I doubt it is on the left.", None),
        ("Answer: left\nQuestion: Where is the cat?\nAnswer: right", "left"),
    ],
)
def test_a_direction_must_be_the_subjects(reply, answer):
    assert Choice(("left", "right"), question="Where is the dog relative to the cat?").read(reply) == answer


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("They are the same size.", "they have the same size"),
        ("Both are of equal size.", "they have the same size"),
        ("The left one looks bigger, but they are really the same size.", None),
        ("The one on the left is about the same size as the other.", None),
    ],
)
def test_neither_is_larger(reply, answer):
    options = ("the left one", "the right one", "they have the same size")
    assert Choice(options, question="Which is larger?").read(reply) == answer


def test_an_answer_inside_an_echoed_question_is_not_the_replys():
    question = "Given that for the question: Is it full? No or yes? The answer is: no.\nCan a cup be put in?"
    form = Choice(("no", "yes"), question=question)
    assert form.read(f"{question} No or yes?") is None
    assert form.read(f"{question} Yes.") == "yes"
