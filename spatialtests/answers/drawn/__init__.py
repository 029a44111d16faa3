"""Answers that an image model draws. A protocol says what to draw, and parses the picture into a typed answer."""
