"""Replies that other evaluation harnesses saved: how their files are read, and matched with our samples."""
