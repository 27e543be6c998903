"""Baselines and controls. Each file `KIND.py` assigns its `ViewModel` class to `METHOD`."""
