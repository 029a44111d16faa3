from spatialtests import Reply
from spatialtests.reading import Choice, read_reply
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
    assert len(differing) <= 0.01 * len(readings)
    assert len(contradicting) <= 0.003 * len(readings)
