"""Shapes, readers and data sets."""
