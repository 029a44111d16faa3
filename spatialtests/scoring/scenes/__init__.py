"""Scores a reconstructed 3D scene by geometry alone: nothing is rendered."""
