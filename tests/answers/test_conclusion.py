"""What every form shares: turns, reasoning, declarations and corrections."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spatialtests.answers.choice import Choice
from spatialtests.answers.count import Count
from spatialtests.answers.form import read_reply
from spatialtests.answers.measurement.form import Measurement
from spatialtests.answers.measurement.quantities import Quantity
from spatialtests.answers.places.form import Places
from spatialtests.answers.places.frames import FRAMES
from spatialtests.answers.yes_no import YesNo
from spatialtests.core.geometry import Box, Point, Size
from spatialtests.core.images import ImageHeader, LazyImage
from spatialtests.core.records import Reply

PHOTO = LazyImage("", "", None, ImageHeader(Size(640, 480)))
ANIMAL = Choice(("goat", "pony", "hen", "calf"), lettered=True, question="Which animal is nearest to the fence?")
BOATS = Count("How many boats are at the pier?")
HEIGHT = Measurement("m", "How tall is the wardrobe?", unit_was_asked_for=True)
KETTLE = YesNo("Is the kettle left of the toaster?")
BELL = Places(PHOTO, question="Point to the doorbell.")
BOX = Places(PHOTO, "box", frame=FRAMES["thousand-yx"])
TALL, ON_THE_BELL, ELSEWHERE = Quantity(2.1, "m"), (Point(0.65, 0.3),), (Point(0.15, 0.85),)
MOORED = "Near side: the answer is 11. Three are moored behind."
GUESS = "First guess: the answer is D. But the pony touches the rail."


def read(form, text, *, truncated=False):
    reading = read_reply(Reply(text, truncated), form)
    return reading.outcome if reading.answer is None else reading.answer


@pytest.mark.parametrize(
    ("form", "reply", "expected"),
    [
        (ANIMAL, "<|channel>thought\nThe answer is D, I guess. The pony is nearer still.<channel|>B", "B"),
        (ANIMAL, f"analysis{GUESS}assistantfinalB", "B"),
        (ANIMAL, f"analysis{GUESS}", "truncated"),
        (
            ANIMAL,
            f"<|channel|>analysis<|message|>{GUESS}<|end|><|start|>assistant<|channel|>final<|message|>B<|return|>",
            "B",
        ),
        *((BOATS, f"<{name}>{MOORED}</{name}>14", 14) for name in ("seed:think", "mm:think", "scratchpad", "mull")),
        (BOATS, f"<|ponder|>{MOORED}<|/ponder|>14", 14),
        (BOATS, f"<|begin_of_thought|>{MOORED}<|end_of_thought|><|begin_of_solution|>14<|end_of_solution|>", 14),
        (BOATS, f"<|START_THINKING|>{MOORED}<|END_THINKING|><|START_RESPONSE|>14<|END_RESPONSE|>", 14),
        (BOATS, f"{MOORED}</mull>14", 14),
        (BOATS, f"<mull>{MOORED}</mull><tell>There are 14 boats.</tell>", 14),
        (BOATS, f"<mull>{MOORED}</mull>I cannot tell.", "unparsed"),
        (BOATS, "<boats>14</boats>", 14),
        (BELL, "<seed:think>The letterbox is at (0.1, 0.9).</seed:think>[(0.65, 0.3)]", ON_THE_BELL),
        (ANIMAL, "B\n<think>Its nose touches the rail.</think>", "B"),
        (ANIMAL, "<think>The goat is far.\n\n<answer>D</answer>", "D"),
        (ANIMAL, "<think>The goat is far.\n\n<answer>D</answer>\n</think>", "D"),
        (ANIMAL, "<think>I must write <answer>A</answer> or so.\n\nThe goat is far.</think>", "unparsed"),
    ],
)
def test_reasoning_is_set_aside_by_its_shape(form, reply, expected):
    assert read(form, reply) == expected


@pytest.mark.parametrize("opener", ["<seed:think>", "<mull>", "<|ponder|>", "<|channel>thought\n"])
def test_reasoning_that_was_cut_off_gives_no_answer(opener):
    assert read(BOATS, f"{opener}The answer is 14, though behind the crane", truncated=True) == "truncated"


@pytest.mark.parametrize(
    ("form", "reply", "expected"),
    [
        (ANIMAL, "B<|im_end|>\n<|im_start|>user\nAnd the farthest?<|im_end|>\n<|im_start|>assistant\nAnswer: D", "B"),
        (ANIMAL, "<|im_start|>assistant\nB<|im_end|>", "B"),
        (ANIMAL, "<|im_end|>\n<|im_start|>user\nAnswer: D", "unparsed"),
        (KETTLE, "Yes<|turn_done|>Is it plugged in? Answer: no", "yes"),
        (KETTLE, "Yes<end_of_turn>\n<start_of_turn>model\n<think>Hm.</think>No", "yes"),
        (ANIMAL, "I will look closely.\nQuestion: Which animal is nearest to the fence?\nAnswer: B", "B"),
        (ANIMAL, "I will look closely.\nQuestion: Which animal is farthest from the fence?\nAnswer: D", "unparsed"),
        (ANIMAL, "B\nQuestion: Which animal is nearest to the fence?\nAnswer: D", "B"),
        (ANIMAL, "P: the goat is far.\nQ: the pony is near.\n\\boxed{B}", "B"),
    ],
)
def test_a_reply_ends_with_its_turn(form, reply, expected):
    assert read(form, reply) == expected


def test_a_cap_that_cut_off_only_an_invented_turn_costs_no_answer():
    assert read(BOATS, "Behind the crane lie 14 boats.<|im_end|>\n<|im_start|>user\nAnd", truncated=True) == 14


@pytest.mark.parametrize(
    ("form", "reply", "expected"),
    [
        (ANIMAL, "The answer is B. The most distant option is D.", "B"),
        (ANIMAL, "The answer is (B) pony. The others are wrong:\n(A) There is no goat.\n(C) It sits far off.", "B"),
        (ANIMAL, "(B) pony\n\n(A) The goat stands by the barn.\n(C) The hen sits on it.", "B"),
        (ANIMAL, "(A) goat: by the barn.\n(B) pony: at the rail.\n(C) hen: hidden.\nSo the pony is the best fit.", "B"),
        (ANIMAL, "(B) pony. My answer is based on how it hides the goat.", "B"),
        (ANIMAL, "The goat is near.\nFinal answer: cannot be determined", "unparsed"),
        (ANIMAL, "The answer is (B) a horse and (D) a cow.", "unparsed"),
        (ANIMAL, "\\boxed{A} or \\boxed{B}", "unparsed"),
        (ANIMAL, "\\boxed{B} is the only option left. The goat could be hiding.", "B"),
        (ANIMAL, '{"answer": "B", "why": "At first the answer is D."}', "B"),
        (ANIMAL, "The goat is nearer than the hen. So none of the given options correctly names it.", "unparsed"),
        (BOATS, "I see 14 boats at the pier. Together they have 23 masts in total.", 14),
        (BOATS, "There is 1 crane at the pier, but no boats.", 0),
        (BOATS, '{"count": 14, "confidence": 90}', 14),
        (BOATS, "The near row has 9 and the far row 5.\n```\n14\n```", 14),
        (KETTLE, '{"answer": true}', "yes"),
        (KETTLE, "\\boxed{True}", "yes"),
        (KETTLE, '{"answer": false, "why": "Yes, I checked."}', "no"),
        (HEIGHT, "The chair next to it is 0.9 m high. <answer>2.1</answer>", TALL),
        (HEIGHT, "The chair is 0.9 m high. So the wardrobe is 2.1.", TALL),
        (HEIGHT, "A door is usually 2 m high. This one looks like 2.1 m.", TALL),
        (HEIGHT, "Wardrobes are usually 2.1 m tall, but this picture does not let me judge.", "unparsed"),
        (HEIGHT, "It is:\n- 2.1 m\n- 6.89 ft", TALL),
        (Measurement("m"), "The chair next to it is 0.9 m high. <answer>2.1</answer>", "unparsed"),
    ],
)
def test_a_declared_answer_goes_before_prose_and_an_aside_changes_nothing(form, reply, expected):
    assert read(form, reply) == expected


@pytest.mark.parametrize(
    ("form", "reply", "expected"),
    [
        (ANIMAL, "The answer is (B) the pony. Actually, it stands much closer than the goat.", "B"),
        (BOATS, "Answer: 14. Wait, I should check the far side. Yes, that holds.", 14),
        (BOATS, "Answer: 14. Actually, there are 15 boats.", 15),
        (BOATS, "Answer: 14. Wait, that's wrong. I need another look.", "unparsed"),
        (BOATS, "Answer: 14. Actually, 3 boats are red.", "unparsed"),
        (ANIMAL, "<answer>B</answer> Wait, the answer is C.", "C"),
        (ANIMAL, "The answer is B. Actually, the goat is nearer.", "A"),
        (BELL, "[(0.65, 0.3)]. Wait, it is (0.15, 0.85).", ELSEWHERE),
    ],
)
def test_only_a_real_correction_overrides_an_answer(form, reply, expected):
    assert read(form, reply) == expected


@pytest.mark.parametrize(
    ("form", "reply", "expected"),
    [
        (HEIGHT, "7*30 cm", "unparsed"),
        (HEIGHT, "Seven panels make it 7 x 30 cm = 210 cm.", TALL),
        (BOATS, "The answer is 9 + 5 = 14.", 14),
        (BOATS, "The near row has 9 boats.\nThe far row has 5 boats.\n9 (near) + 5 (far) = 14 boats.", 14),
        (BOATS, "7 + 7", "unparsed"),
    ],
)
def test_of_a_calculation_only_the_result_counts(form, reply, expected):
    assert read(form, reply) == expected


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Maybe (0.65, 0.3)? No, that is a light switch. The doorbell is at (0.15, 0.85).", ELSEWHERE),
        ("The door runs from (0.05, 0.5) to (0.4, 0.95).\n\n**Final Answer**\n[(0.65, 0.3)]", ON_THE_BELL),
        ("The door is at (0.2, 0.5).\n```json\n[[0.65, 0.3]]\n```", ON_THE_BELL),
        ("- Door: (0.2, 0.5)\n- Mat: (0.2, 0.9)\n[(0.65, 0.3)]", ON_THE_BELL),
        ("[(0.65, 0.3)]\nIt lies right of the door at (0.2, 0.5).", ON_THE_BELL),
        ("The doorbell is at (0.65, 0.3). The door itself is at (0.2, 0.5).", ON_THE_BELL),
        ("The door is at (0.2, 0.5), so it must be at (0.65, 0.3).", ON_THE_BELL),
        ("The door is at (0.2, 0.5). The mat is at (0.2, 0.9).", "unparsed"),
        ("They are at (0.65, 0.3) and (0.15, 0.85).", ON_THE_BELL + ELSEWHERE),
        ("1. The upper bell is at (0.65, 0.3).\n2. The lower bell is at (0.15, 0.85).", ON_THE_BELL + ELSEWHERE),
        ('<point x="0.65" y="0.3" alt="it is up">it is up</point> <point x="0.15" y="0.85">', ON_THE_BELL + ELSEWHERE),
        (
            '[\n{"point_2d": [0.65, 0.3], "label": "left of the door. Up"},\n{"point_2d": [0.15, 0.85]}\n]',
            ON_THE_BELL + ELSEWHERE,
        ),
        ("click(point='<point>0.65 0.3</point>')", ON_THE_BELL),
        (str([(0.65, 0.3)] * 501), "unparsed"),
    ],
    ids=lambda value: str(value)[:60],
)
def test_places_in_the_working_are_no_answer_and_one_list_counts_whole(reply, expected):
    assert read(BELL, reply) == expected


@pytest.mark.parametrize(
    "reply",
    [
        "doorbell <box>150 550 450 750</box>",
        "<object> (150,550), (450,750) </object>",
        '{"top": 150, "left": 550, "bottom": 450, "right": 750}',
        '{"y1": 150, "x1": 550, "y2": 450, "x2": 750}',
        '{"x_min": 550, "x_max": 750, "y_min": 150, "y_max": 450}',
    ],
)
def test_a_boxs_sides_go_by_their_names_and_else_by_the_frame(reply):
    assert read(BOX, reply) == (Box(0.55, 0.15, 0.75, 0.45),)


@pytest.mark.parametrize(
    ("options", "reply", "expected"),
    [
        (("< 3 m", "3-8 m", "over 8 m"), "It is > 3 m away.", "unparsed"),
        (("< 3 m", "3-8 m", "over 8 m"), "It is less than 3 m away.", "A"),
        (("< 3 m", "over 8 m"), "3 m", "unparsed"),
        (("-2 m", "+2 m", "0 m"), "A. -2 m", "A"),
        (("-2 m", "+2 m", "0 m"), "It moved by -2 m.", "A"),
        (("None", "The left one", "Both"), "None of these fit.", "unparsed"),
        (("None", "The left one", "Both"), "None.", "A"),
        (("A kite", "A plane"), "(B) A plane", "B"),
        (("A kite", "The plane"), "(B) A plane with red wings", "B"),
        (("B", "C", "A"), "The answer is (C) A.", "C"),
    ],
)
def test_signs_articles_and_letters_within_options(options, reply, expected):
    assert read(Choice(options, lettered=True), reply) == expected


@pytest.mark.parametrize(
    ("form", "reply", "expected"),
    [
        (ANIMAL, "答案是B。", "B"),
        (ANIMAL, "选项A太远。选项D被挡住了。因此\uff0c正确答案为\uff1a\n**B**", "B"),
        (ANIMAL, "我选B", "B"),
        (ANIMAL, "答案不是A。", "unparsed"),
        (ANIMAL, "正确答案是A或B。", "unparsed"),
        (ANIMAL, "无法确定。", "unparsed"),
        (Choice(("山羊", "小马"), question="哪只动物离栅栏最近"), "小马离栅栏最近。", "小马"),
        (Choice(("是", "否")), "否。", "否"),
        (KETTLE, "是的\uff0c水壶在左边。", "yes"),
        (KETTLE, "不是\uff0c水壶在右边。", "no"),
        (KETTLE, "答案是否。", "no"),
        (BOATS, "码头有14艘船。", 14),
        (BOATS, "一共有十四艘船。", 14),
        (BOATS, "第三艘船是红色的。", "unparsed"),
        (BOATS, "大约有3到4艘船。", "unparsed"),
        (HEIGHT, "衣柜大约高210厘米。", TALL),
        (BELL, "门在(0.2, 0.5)。答案\uff1a(0.65, 0.3)", ON_THE_BELL),
    ],
)
def test_chinese(form, reply, expected):
    assert read(form, reply) == expected


CASES = [
    (ANIMAL, "B", "B", ("A", "(D)", "the hen")),
    (ANIMAL, "(B) pony", "B", ("option C", "the goat")),
    (BOATS, "14", 14, ("11", "three")),
    (KETTLE, "yes", "yes", ("no",)),
    (HEIGHT, "2.1 m", TALL, ("0.9 m", "5 ft")),
    (BELL, "[(0.65, 0.3)]", ON_THE_BELL, ("(0.1, 0.9)", "[(0.2, 0.2), (0.3, 0.3)]")),
]
SHAPES = ["<{0}>{1}</{0}>", "<x:{0}>{1}</x:{0}>", "<|{0}|>{1}<|/{0}|>", "<|{0}>{1}<{0}|>", "{1}</{0}>"]
SHAPES += ["<|begin_of_{0}|>{1}<|end_of_{0}|>", "◁{0}▷{1}◁/{0}▷"]
NAMES = st.sampled_from(["think", "ponder", "work", "notes", "inner_monologue"]) | st.from_regex(
    "q[a-z]{4}z", fullmatch=True
)
THOUGHTS = ["The answer is {}.", "Final answer: {}", "It may be {}. Wait, no.", "So \\boxed{{{}}} it is.", "Is it {}?"]
DECLARED = [
    "Answer: {}",
    "The answer is {}.",
    "<answer>{}</answer>",
    "**Final Answer**\n{}",
    "\\boxed{{{}}}",
    "答案是{}。",
]
WORKING = ["", "At first I took it for {}. ", "Is it {}? Let me look.\n", "Something else shows {}.\n\n"]
ASIDES = [
    "",
    " Behind it I also noticed {}.",
    "\n\nThe other photo would give {}.",
    " Actually, it is quite dark there.",
]
ASIDES += ["\nWait, I should check that. It holds.", " It is not {}.", " Together they make {} in total."]
RUN_ON = ["", "<|im_end|>\n<|im_start|>assistant\nAnswer: {}", "\nQuestion: And the other?\nAnswer: {}", "</s>{}"]
RUN_ON += ["<|turn_done|>Final answer: {}", "\nUser: Sure?\nAssistant: <answer>{}</answer>"]


@given(st.sampled_from(CASES), st.booleans(), st.data())
def test_reasoning_asides_and_invented_turns_never_change_a_declared_answer(case, reasons, data):
    form, right, answer, wrongs = case

    def one_of(templates):
        return data.draw(st.sampled_from(templates)).format(data.draw(st.sampled_from(wrongs)))

    thoughts = " ".join(one_of(THOUGHTS) for _ in range(data.draw(st.integers(1, 3))))
    reasoning = data.draw(st.sampled_from(SHAPES)).format(data.draw(NAMES), thoughts) * reasons
    declared = data.draw(st.sampled_from(DECLARED)).format(right)
    ending = "" if declared.endswith((".", "。")) else "."
    assert read(form, f"{reasoning}{one_of(WORKING)}{declared}{ending}{one_of(ASIDES)}{one_of(RUN_ON)}") == answer


@given(st.sampled_from(CASES), st.data())
def test_a_bare_answer_among_them_is_never_read_as_another(case, data):
    form, right, answer, wrongs = case
    wrong = data.draw(st.sampled_from(wrongs))
    thought, aside, run_on = (data.draw(st.sampled_from(one)).format(wrong) for one in (THOUGHTS, ASIDES, RUN_ON))
    reasoning = data.draw(st.sampled_from(SHAPES)).format(data.draw(NAMES), thought)
    assert read(form, f"{reasoning}{right}.{aside}{run_on}") in (answer, "unparsed")
