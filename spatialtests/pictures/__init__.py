"""Visual protocols: a model is told to draw its answer, and its picture is parsed into a typed answer."""

PARSER_VERSION = 1
"""Raise it when some picture would be parsed otherwise."""
