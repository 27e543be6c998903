"""Baselines that learn from labels. They are not workflow methods, which take none."""
