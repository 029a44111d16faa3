from collections import Counter

import pytest

from spatialtests import Reply
from spatialtests.answers.choice import Choice
from spatialtests.answers.count import Count
from spatialtests.answers.form import read_reply
from spatialtests.answers.measurement.form import Measurement
from spatialtests.answers.measurement.quantities import known_unit
from spatialtests.answers.places.form import Places
from spatialtests.answers.places.frames import FRAMES
from spatialtests.answers.yes_no import YesNo
from spatialtests.core.geometry import Size
from spatialtests.core.images import ImageHeader, LazyImage
from tests.support.layouts import read_lines
from tests.support.recorded_blink import options_in, real_rows, subset_of


def test_the_reader_agrees_with_blinks_official_readings(real_data):
    forms = {
        row["idx"]: Choice(options_in(row["prompt"]), lettered=True, question=row["prompt"].partition("\n")[0])
        for row in real_rows(real_data)
        if subset_of(row["idx"]) != "jigsaw"
    }
    readings = [
        (read_reply(Reply(line["full_prediction"]), forms[line["idx"]]).answer, line["prediction"])
        for path in (real_data / "blink/recorded").iterdir()
        for line in read_lines(path)
        if line["idx"] in forms
    ]
    differing = [ours for ours, official in readings if f"({ours or 'Z'})" != official]
    contradicting = [ours for ours in differing if ours]
    print(f"{len(readings)} replies: {len(differing)} read differently, {len(contradicting)} of them contradicted")
    assert len(readings) == 8 * 267
    assert len(differing) <= 5
    assert len(contradicting) <= 1


def form_of(case):
    question = case.get("question") or "Which?"
    match case["form"]:
        case "choice":
            options = tuple(text or f"unrecorded{'x' * number}" for number, text in enumerate(case["options"]))
            return Choice(options, lettered=True, question=question)
        case "measurement":
            return Measurement(case["unit"], question, case["unit_asked"])
        case "point" | "box":
            photo = LazyImage("", "", None, ImageHeader(Size(*case["image_size"])))
            return Places(photo, case["form"], frame=FRAMES[case["coordinates"]], question=question)
    return {"count": Count, "yes_no": YesNo}[case["form"]](question)


def agrees(answer, case, form):
    if answer is None or case["expected"] is None:
        return answer is case["expected"]
    if isinstance(form, Measurement):
        return answer.value == pytest.approx(known_unit(form.unit).times(case["expected"]).value, rel=1e-3)
    if isinstance(form, Places):
        span = 2 * form.frame.span(form.image.size, None)
        written = [[number * side for number, side in zip(place, span, strict=False)] for place in answer]
        return written == [pytest.approx(place, abs=0.6) for place in case["expected"]]
    return str(answer) == str(case["expected"])


def test_the_readers_agree_with_the_readings_of_other_models_replies(real_data):
    outcomes = Counter()
    for case in read_lines(real_data / "replies/replies.jsonl"):
        answer = read_reply(Reply(case["reply"]), form := form_of(case)).answer
        outcomes["agree" if agrees(answer, case, form) else "unparsed" if answer is None else "wrong"] += 1
    print(dict(outcomes))
    assert outcomes["agree"] >= 0.97 * outcomes.total() > 500
    assert outcomes["wrong"] <= 2
