"""summary.md in a real renderer."""

from html.parser import HTMLParser

from markdown_it import MarkdownIt

from spatialtests.reporting import markdown
from spatialtests.reporting.stored import read_run


class Tags(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def test_markup_stays_text(release):
    rendered = Tags(MarkdownIt().enable("table").render((release / "summary.md").read_text()))
    assert not {"script", "img", "a", "em", "b"} & set(rendered.tags)
    assert [rendered.tags.count(tag) for tag in ("tr", "strong", "code", "details")] == [5, 4, 1, 3]
    assert '<script>document.title="run"</script>' in rendered.text
    assert "@team" not in rendered.text


def test_replies_that_became_unparsed_are_not_among_the_changed(release):
    line = "lab/sides: 30 broke, 2 fixed, 6 became unparsed (1 of those broke), 1 only reworded;"
    assert line in (release / "summary.md").read_text()


def test_a_long_summary_is_cut(release, monkeypatch):
    monkeypatch.setattr(markdown, "MAX_CHARACTERS", 900)
    summary = markdown.markdown(read_run(release).report)
    assert len(summary) < 1000
    assert summary.endswith("It is in report.html._\n")
