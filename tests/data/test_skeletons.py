import numpy as np
import pytest

from lieflow.data.skeletons import generate_stick_figures, read_skeletons
from lieflow.errors import InputError


def test_stick_figure_heading_is_normal_to_hip_line(rng):
    points, headings = generate_stick_figures(200, rng)
    x, _, z = np.cross(points[:, 0] - points[:, 6], [0, 1, 0]).T
    errors = (np.degrees(np.arctan2(x, z)) - headings + 180) % 360 - 180
    assert np.abs(errors).mean() < 5


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"points": np.ones((4, 5, 3))}, "heading_deg"),
        ({"points": np.ones((4, 5, 3)), "heading_deg": np.ones(3)}, r"\(4, 5, 3\) and \(3,\)"),
        ({"points": np.ones((1, 5, 3)), "heading_deg": [np.nan]}, "NaN"),
    ],
)
def test_read_skeletons_names_invalid_array(arrays, message, tmp_path):
    np.savez(path := tmp_path / "skeletons.npz", **arrays)
    with pytest.raises(InputError, match=message):
        read_skeletons(path)
