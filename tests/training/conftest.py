from pathlib import Path

import pytest
import yaml

from lieflow.config.base import merge_config
from lieflow.config.symmetry import BUILTIN_METHODS, MethodEntry, resolve_method

PRESET_DIRECTORY = Path(__file__).parents[2] / "workflow" / "presets"


@pytest.fixture(scope="session")
def presets():
    paths = PRESET_DIRECTORY.glob("*.yaml")
    return {path.stem: yaml.safe_load(path.read_text()) or {} for path in paths}


@pytest.fixture(scope="session")
def resolve_preset(presets):
    """Return a function that gives a method's `kind` and `settings` under a preset."""

    def resolve_settings(preset, method, dataset="tetrahedron", **overrides):
        merged = merge_config(BUILTIN_METHODS, presets[preset].get("methods", {}))
        entries = {name: MethodEntry(**entry) for name, entry in merged.items()}
        return vars(resolve_method(entries, method, dataset, overrides))

    return resolve_settings
