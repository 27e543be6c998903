import pytest

from lieflow.config.views import parse_dataset_settings
from lieflow.errors import InputError

BUILT_IN = {"furniture_upright", "furniture_light", "furniture_shiny", "glyphs"}


def test_view_table_uses_fallback_only_without_real_data(view_config):
    config = view_config("default")
    assert set(config.list_table_datasets("rlf_table1", BUILT_IN)) >= BUILT_IN
    assert config.list_table_datasets("rlf_table3", BUILT_IN) == ["furniture_upright"]

    available = BUILT_IN | {"mnist", "smallnorb"}
    assert "glyphs" not in config.list_table_datasets("rlf_table1", available)
    assert config.list_table_datasets("rlf_table2", available) == ["mnist"]
    assert config.list_table_datasets("rlf_table3", available) == ["smallnorb"]


@pytest.mark.parametrize(("preset", "expected"), [("default", False), ("paper", True)])
def test_view_table_shows_tumbling_renders_only_under_paper(view_config, preset, expected):
    datasets = view_config(preset).list_table_datasets("rlf_table1", BUILT_IN)
    assert ("furniture_renders" in datasets) == expected


def test_resolve_dataset_merges_defaults(view_config):
    config = view_config(
        "default", datasets={"mugs": {"source": "own", "csv": "a.csv", "size": 24}}
    )
    mugs = config.resolve_dataset("mugs")
    assert (mugs.label, mugs.size, mugs.test_pairs) == ("mugs", 24, 1000)
    assert parse_dataset_settings(mugs.dump_content_settings()).csv == "a.csv"


@pytest.mark.parametrize("preset", ["default", "paper", "smoke"])
def test_control_settings_match_flow_budget(view_config, preset):
    config = view_config(preset)
    for dataset in config.datasets:
        base, flow, regression, longer = (
            config.resolve_method(name, dataset)
            for name in ("nft", "rlf", "regression", "nft_longer")
        )
        steps = flow.settings["training"]["steps"] + flow.settings["fine_tuning"]["steps"]
        assert longer.settings["training"]["steps"] == steps
        assert longer.settings["training"]["batch"] == flow.settings["training"]["batch"]
        assert regression.settings == flow.settings
        assert flow.settings["base"] == base.settings
        assert (base.base, flow.base, regression.base, longer.base) == (None, "nft", "nft", "nft")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"methods": {"nft": {"settings": {"degre": 3}}}}, "Did you mean 'degree'"),
        ({"methods": {"nft": {"per_dataset": {"minst": {}}}}}, "Did you mean 'mnist'"),
        ({"methods": {"enr": {"per_dataset": {"coil20": {"features": 0}}}}}, "coil20.*features"),
        ({"methods": {"nft": {"like": "rlf"}}}, "nft -> rlf -> nft"),
        ({"methods": {"rlf": {"base": "giae"}}}, "of kind nft, not giae"),
        ({"methods": {"rlf_small": {"label": "RLF"}}}, "distinct labels"),
        ({"methods": {"gaie": {}}}, "Did you mean 'giae'"),
        ({"datasets": {"mine": {"source": "own"}}}, "'csv' is required"),
        ({"datasets": {"mine": {"csv": "a.csv"}}}, "needs the key 'source'"),
        ({"datasets": {"mnist": {"objects": 5}}}, "unknown key 'objects'"),
        ({"datasets": {"mnist": {"stand_in": "glyph"}}}, "Did you mean 'glyphs'"),
        ({"tables": {"rlf_table1": {"methods": ["nft", "nft"]}}}, "more than once"),
        ({"tables": {"rlf_table1": {"methods": ["rfl"]}}}, "Did you mean 'rlf'"),
        ({"tables": {"rlf_table1": {"datasets": ["coil"]}}}, "Did you mean 'coil20'"),
        ({"figures": {"rlf_samples": {"table": "rlf_table"}}}, "Unknown table"),
    ],
)
def test_view_config_rejects_invalid_setting(view_config, overrides, message):
    with pytest.raises(InputError, match=message):
        view_config(**overrides)
