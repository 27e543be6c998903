import json
from pathlib import Path

import pytest

import lieflow

RELEASE_DIRECTORY = Path(__file__).parents[1] / "formats" / "release" / "symmetry_json"
RELEASED_RESULTS = {
    "cyclic": ("C4", 4, "exact", "50 held-out clouds"),
    "finite": ("D3", 6, "exact", "30 held-out clouds"),
    "continuous": ("SO2", None, "exact", "60 held-out clouds"),
    "partial": ("C4", 4, "partial", "67% of the other elements"),
    "approximate": ("C4", 4, "approximate", "off by 13.6%"),
    "gl2": ("C5", 5, "exact", "searched GL2"),
    "closed": ("T", 12, "exact", "onto each other"),
}


@pytest.mark.parametrize("name", RELEASED_RESULTS)
def test_load_opens_released_result_whole(name):
    path, (*expected, phrase) = RELEASE_DIRECTORY / f"{name}.json", RELEASED_RESULTS[name]
    symmetry = lieflow.Symmetry.load(path)
    assert [symmetry.group, symmetry.order, symmetry.verdict] == expected
    assert json.loads(symmetry.to_json()) == json.loads(path.read_text())
    assert len(str(symmetry).splitlines()) == 3
    assert phrase in str(symmetry)
    assert len(symmetry.figure().axes) >= 3


@pytest.mark.parametrize(("text", "cause"), [('{"format": 3}', "format 3"), ('{"form', "complete")])
def test_load_refuses_unreadable_file(text, cause, tmp_path):
    (tmp_path / "symmetry.json").write_text(text)
    with pytest.raises(lieflow.InputError, match=cause):
        lieflow.Symmetry.load(tmp_path)
