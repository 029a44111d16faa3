"""Decides from the first photos of a random order what all of them would show.

`betting` is the test, `checks` words thresholds for it, `monitor` follows a run's gates, and `race` many checkpoints.
docs/reference/statistics.md has the formulas.
"""
