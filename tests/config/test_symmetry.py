import json

import pytest

from lieflow.config.base import merge_config, parse_settings
from lieflow.config.symmetry import BUILTIN_METHODS, MethodEntry, resolve_method
from lieflow.errors import InputError


def resolve_entry(entries, name, *arguments):
    merged = merge_config(BUILTIN_METHODS, entries)
    parsed = {key: parse_settings(MethodEntry, entry) for key, entry in merged.items()}
    return resolve_method(parsed, name, *arguments)


def test_resolve_method_merges_in_order_of_precedence():
    entries = {
        "sgm": {"settings": {"steps": 1, "batch": 1}, "per_dataset": {"a": {"batch": 2}}},
        "child": {"like": "sgm", "settings": {"network": {"width": 8}, "kernels": 3}},
    }
    settings = resolve_entry(entries, "child", "a", {"kernels": 4}).settings
    assert [settings[key] for key in ("steps", "batch", "kernels")] == [1, 2, 4]
    assert (settings["network"]["width"], settings["network"]["waves"]) == (8, 4)
    assert json.loads(json.dumps(settings)) == settings


def test_resolve_method_replaces_network_of_other_kind():
    settings = resolve_entry({}, "liegan", None, {"network": {"kind": "mlp"}}).settings
    assert settings["network"] == {"kind": "mlp", "width": 512, "depth": 4}


def test_resolve_method_applies_overrides_to_inherited_candidates():
    resolved = resolve_entry({"child": {"like": "liegan_tuned"}}, "child", None, {"spread": 7})
    assert (resolved.kind, resolved.settings["kind"]) == ("best_of", "liegan")
    assert [candidate["spread"] for candidate in resolved.settings["candidates"]] == [7] * 4


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"a": {"like": "b"}, "b": {"model": "a"}}, "cycle: a -> b -> a"),
        ({"a": {"like": "liegann"}}, "Did you mean 'liegan'"),
        ({"a": {"kind": "sgn"}}, "Did you mean 'sgm'"),
        ({"a": {"kind": "sgm", "like": "sgm"}}, "exactly one"),
        ({"a": {"model": "sgm", "settings": {"steps": 1}}}, "takes only `sampler`"),
        ({"a": {"model": "lieflow", "sampler": {"hop": 1}}}, "a.sampler.*Did you mean 'hops'"),
        ({"a": {"like": "sgm", "candidates": [{"steps": 0}]}}, "a.candidates.steps"),
        (
            {"a": {"like": "sgm", "settings": {"network": {"kind": "transformer", "heads": 3}}}},
            "not a multiple of heads=3",
        ),
    ],
)
def test_resolve_method_rejects_invalid_entry(entries, message):
    with pytest.raises(InputError, match=message):
        resolve_entry(entries, "a")
