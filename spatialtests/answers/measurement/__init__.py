"""Answers that are a number with a unit."""
