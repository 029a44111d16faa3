"""Thresholds files for tests whose data is a few invented rows."""

import re


def on_few_rows(text):
    """The file with a default `min_samples`, without which data shorter than the published set is an error."""
    if not re.search(r"(?m)^\[defaults\]", text):
        return f"{text}\n[defaults]\nmin_samples = 1\n"
    return re.sub(r"(?m)^\[defaults\]", "[defaults]\nmin_samples = 1", text)
