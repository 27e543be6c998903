from pathlib import Path

import pytest
from ruamel.yaml import YAML

from lieflow.config.base import merge_config, parse_settings
from lieflow.config.views import ViewsConfig

WORKFLOW_DIRECTORY = Path(__file__).parents[2] / "workflow"


def read_views_section(relative_path):
    return (YAML(typ="safe").load(WORKFLOW_DIRECTORY / relative_path) or {}).get("views", {})


@pytest.fixture
def view_config():
    """A factory of the shipped `views` config, with a preset and overrides merged in."""

    def create_config(preset="smoke", **overrides):
        values = read_views_section("config/views.yaml")
        values = merge_config(values, read_views_section(f"presets/{preset}.yaml"))
        return parse_settings(ViewsConfig, merge_config(values, overrides), "views")

    return create_config
