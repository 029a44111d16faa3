"""An answer in the model's own words, which only a judge can grade."""

from dataclasses import dataclass

MAX_CHARACTERS = 8000
"""So that the judge can take in all of it."""


@dataclass(frozen=True)
class FreeText:
    def read(self, text: str, *, cut_short: bool = False) -> str | None:
        """A text that was cut short is no answer: it might have gone on to take back what it said."""
        answer = text.strip()
        return answer if answer and not cut_short and len(answer) <= MAX_CHARACTERS else None
