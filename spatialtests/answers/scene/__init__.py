"""Answers that are a 3D scene. They are scored by geometry alone: nothing is rendered."""
