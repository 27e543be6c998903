"""Typed settings and their defaults. No module here imports torch."""
