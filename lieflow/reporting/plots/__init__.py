"""The figures that the notebooks plot."""
