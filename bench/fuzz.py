"""Fuzzes one reader with Atheris, guided by coverage: python -m bench.fuzz TARGET SECONDS

An input that raises anything but our own errors, or takes 10 s, is saved in the working directory.
"""

import sys
import tempfile
from pathlib import Path

import atheris


def main(name, seconds):
    with atheris.instrument_imports(include=["spatialtests"]):
        from tests.support.fuzzing import TARGETS, TOKENS, prepare

    with tempfile.TemporaryDirectory() as scratch:
        folder, corpus, words = (Path(scratch, part) for part in ("project", "corpus", "words"))
        prepare(folder)
        corpus.mkdir()
        for number, seed in enumerate(TARGETS[name].seeds):
            (corpus / str(number)).write_bytes(seed)
        escaped = ("".join(f"\\x{byte:02x}" for byte in token[:64]) for token in TOKENS)
        words.write_text("".join(f'"{token}"\n' for token in escaped))
        limits = [f"-max_total_time={seconds}", "-timeout=10", f"-dict={words}", "-print_final_stats=1"]
        atheris.Setup([name, str(corpus), *limits], lambda content: TARGETS[name].try_on(content, folder))
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
