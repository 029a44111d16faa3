"""Finds the conclusion of a reply in words. The forms for options, counts and measurements share these rules."""
