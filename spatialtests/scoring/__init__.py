"""Pure functions of answers and truth."""

SCORER_VERSION = 1
