import json

import pytest

from spatialtests.answers.sample import Sample
from spatialtests.core.errors import UsageError
from spatialtests.core.records import NoReply, Reply
from spatialtests.models.registry import resolve

TWO_ORDERS = Sample("2", (None, None), "left", "photo")
LINE = '{"gate": "sphere/size_only", "id": "2", "reply": "left"}\n'


@pytest.fixture
def replies(tmp_path):
    def replay(content):
        path = tmp_path / "replies.jsonl"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return resolve(f"replay:{path}", version=None, cache=tmp_path).recording.replies("sphere/size_only", TWO_ORDERS)

    return replay


@pytest.mark.parametrize(
    "content",
    [
        LINE,
        LINE + LINE,
        "\ufeff\r\n" + LINE.replace("\n", "\r\n\r\n"),
        LINE.encode("utf-16"),
        '{"Gate": " Sphere/Size_Only", "ID": 2, "Reply": "left"}',
        LINE.replace('"2"', "2.0"),
    ],
)
def test_a_lone_reply_serves_every_order_however_the_file_was_saved(replies, content):
    assert replies(content) == (Reply("left"), Reply("left"))


def test_a_list_of_replies_wins_and_keeps_its_outcomes(replies):
    orders = [{"reply": "a\u2028b", "outcome": "truncated"}, {"reply": None, "outcome": "refused"}]
    line = json.dumps({**json.loads(LINE), "replies": orders}, ensure_ascii=False)
    assert replies(line) == (Reply("a\u2028b", truncated=True), Reply("", refused=True))


@pytest.mark.parametrize(
    "content",
    [
        LINE.replace("size_only", "size_only@other"),
        LINE.replace('"left"', "null"),
        LINE.replace("}", ', "outcome": "error"}'),
        LINE.replace("}", ', "replies": ["left"]}'),
    ],
)
def test_what_was_not_recorded_is_no_reply(replies, content):
    assert [type(reply) for reply in replies(content)] == [NoReply, NoReply]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("{", "not JSON"),
        ("[]", "expected a JSON object"),
        ('{"id": "3", "reply": "x"}', 'needs a "gate"'),
        ('{"gate": "g", "id": "3", "text": "x"}', 'needs a "reply"'),
        (LINE.replace("left", "right"), "line 1 has another reply"),
    ],
)
def test_a_bad_line_is_named(replies, line, message):
    with pytest.raises(UsageError, match=f"replies.jsonl, line 2: .*{message}"):
        replies(LINE + line)
