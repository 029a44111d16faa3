"""`python:MODULE:FACTORY`: any object with a `generate` method."""
