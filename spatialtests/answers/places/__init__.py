"""Answers that are points, boxes or a path on the image."""
