"""Two releases of a model, as recordings, on invented SPHERE rows whose truth is "left"."""

from spatialtests.engine import run_gates
from spatialtests.gating.thresholds import load_thresholds
from tests.support.layouts import sphere_row, write_lines, write_sphere

GATE = "sphere/size_only"
TABLE = "[sphere.size_only]\n"
SIZE = 198


def answers(right=160, *, broken=0, fixed=0, size=SIZE):
    """The first `right` are right, but for the first `broken`; so are the last `fixed`."""
    return ["left" if broken <= number < right or number >= size - fixed else "right" for number in range(size)]


class Releases:
    def __init__(self, folder):
        self.folder = folder
        self.snapshot = folder / "__snapshots__/sphere/size_only.answers"
        self.rows = [sphere_row(number, viewpoint="allo" if number % 2 else "ego") for number in range(SIZE)]
        self.write_rows(self.rows)

    def write_rows(self, rows, subset="size_only"):
        write_sphere(self.folder / "data", subset, rows)

    def recording(self, replies, gates=(GATE,)):
        """The spec of a model that gives these replies. One that is None is missing."""
        lines = [
            {"gate": gate, "id": str(number), "reply": reply}
            for gate in gates
            for number, reply in enumerate(replies)
            if reply is not None
        ]
        return f"replay:{write_lines(self.folder / 'replies.jsonl', lines)}"

    def evaluate(self, replies, thresholds=TABLE, *, update=False, force=False, extend=False, **options):
        """From plain Python, which is quicker than through pytest."""
        (self.folder / "thresholds.toml").write_text(thresholds)
        places = {"data": {"sphere": self.folder / "data"}, "answers": self.folder / "cache"}
        loaded = load_thresholds(
            self.folder / "thresholds.toml", {"model": self.recording(replies), **places, **options}
        )
        return run_gates(loaded, update_baseline=update, force_update=force, extend_baseline=extend)[GATE]

    def accept(self, replies, thresholds=TABLE, **options):
        return self.evaluate(replies, thresholds, update=True, **options)
