"""Times the readers on the replies that are slowest to read: loops as long as the size limit allows.

python -m bench.readers
"""

import sys
import time

from PIL import Image

from spatialtests import Reply
from spatialtests.answers.choice import Choice
from spatialtests.answers.count import Count
from spatialtests.answers.form import MAX_ANSWER_CHARACTERS, read_reply
from spatialtests.answers.measurement.form import Measurement
from spatialtests.answers.places.form import Places
from spatialtests.answers.yes_no import YesNo
from spatialtests.benchmarks.definition import Source
from spatialtests.benchmarks.registry import all_benchmarks
from spatialtests.core.images import LazyImage

TARGET_MS = 50
PIECES = [
    *("1 m ", "1", "1,", "1. ", "14 boats. ", "1 + ", "1 + 1 = ", "7*", "twenty ", "5 ft 6 in or "),
    *("A", "(A) ", "A or ", "B.\n", "left ", "not left, ", "no, ", "the pony is nearer than the goat. "),
    *("answer is the ", "Answer: ", "Final answer:\n", "The answer is B. Wait, ", "\nQuestion: ", "Therefore, "),
    *(
        "<answer>",
        "<answer>B</answer>",
        "\\boxed{",
        "\\boxed{B}",
        '"answer": [',
        "```",
        "```\nB\n",
        "<a",
        "<ab>cd ef</ab>",
    ),
    *("<think>a</think>", "</think>B", "(0.1, 0.2), ", "It is at (0.1, 0.2). ", "[", "(", "x=1 ", "<box>1 ", "(1, "),
    *("{}", "{", '{"a": 1}', '{"objects": []}', "{a}", " ", "\n", "*", "'", "答案是B。", "三个", "一", "é"),
]


def forms():
    photo, options = LazyImage.from_image(Image.new("RGB", (640, 480))), ("goat", "pony", "left", "right")
    scene = all_benchmarks()["tabletop"].load("reconstruction", Source()).samples[0].questions[0].form
    return {
        "choice": Choice(options, lettered=True, question="Which animal is nearest to the fence?"),
        "numbers as options": Choice(("1", "14")),
        "yes or no": YesNo("Is the kettle left of the toaster?"),
        "count": Count("How many boats are at the pier?"),
        "measurement": Measurement("m", "How tall is the wardrobe?", unit_was_asked_for=True),
        "point": Places(photo),
        "scene": scene,
    }


def milliseconds(piece, form):
    """The least of three, each on another text so that nothing is cached."""
    times = []
    for fewer in range(3):
        reply = Reply(piece * (MAX_ANSWER_CHARACTERS // len(piece) - fewer))
        began = time.process_time()
        read_reply(reply, form)
        times.append(1000 * (time.process_time() - began))
    return min(times)


def main():
    slowest = 0
    for name, form in forms().items():
        ranked = sorted(((milliseconds(piece, form), piece) for piece in PIECES), reverse=True)
        print(f"{name}: " + ", ".join(f"{piece!r} {took:.0f} ms" for took, piece in ranked[:4]))
        slowest = max(slowest, ranked[0][0])
    print(f"slowest of {len(PIECES)} loops: {slowest:.0f} ms, against a target of {TARGET_MS}")
    return slowest >= TARGET_MS


if __name__ == "__main__":
    sys.exit(main())
