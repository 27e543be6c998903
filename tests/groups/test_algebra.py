import numpy as np
import pytest

from lieflow.errors import InputError
from lieflow.groups.algebra import (
    build_named_basis,
    check_basis,
    close_basis,
    compute_invariant_forms,
    parse_hypothesis,
    subtract_projections,
)

SO3 = build_named_basis("SO3")


@pytest.mark.parametrize(
    ("name", "shape"),
    [("SO5", (10, 5, 5)), ("SE2", (3, 3, 3)), ("SO1_3", (6, 4, 4)), ("GL3", (9, 3, 3))],
)
def test_named_basis_is_a_lie_algebra(name, shape):
    basis = build_named_basis(name)
    assert basis.shape == close_basis(basis).shape == shape
    check_basis(basis, "basis")


@pytest.mark.parametrize(("name", "signs"), [("SO4", [1, 1, 1, 1]), ("SO1_3", [1, -1, -1, -1])])
def test_invariant_form_is_the_metric(name, signs):
    (form,) = compute_invariant_forms(build_named_basis(name))
    np.testing.assert_allclose(form / form[0, 0], np.diag(signs), atol=1e-12)


def test_close_basis_generates_lorentz_algebra_from_boosts():
    lorentz = build_named_basis("SO1_3")
    closed = close_basis(lorentz[:3])
    assert len(closed) == 6
    np.testing.assert_allclose(subtract_projections(lorentz, closed), 0, atol=1e-12)


def test_parse_hypothesis_accepts_rounded_entries(rng):
    frame = np.linalg.qr(rng.normal(size=(3, 3))).Q
    basis = (frame @ SO3 @ frame.T).round(3)
    assert parse_hypothesis({"basis": basis, "prior": {"max_angle": 3.1416}}).dimension == 3


@pytest.mark.parametrize(
    ("hypothesis", "message"),
    [
        ({"basis": SO3[:2]}, r"hypothesis\.basis: .*not closed.* 0 and 1 is \[\[0.0, -1.0.*sion 3"),
        ({"basis": [SO3[0], 2 * SO3[0]]}, r"hypothesis\.basis\.1: \[\[.*linear combination"),
        ({"basis": [0 * SO3[0]]}, r"hypothesis\.basis\.0: .* is zero"),
        ({"basis": SO3[:, :2]}, r"hypothesis\.basis\.0: .*square.*\[3, 3\]"),
        ({"basis": [SO3[0], np.eye(2)]}, r"hypothesis\.basis: .*sizes \[2, 3\]"),
        ({"basis": SO3, "affine": True}, r"basis\.0: .*last row.*\[0.0, 1.0, 0.0\]"),
        ({"basis": SO3, "prior": {"max_angle": 4}}, r"prior\.max_angle: 4 is outside.*logarithm"),
        ({"basis": np.nan * SO3}, r"hypothesis\.basis\.0\.0\.0: .*finite"),
        ("SO17", "SO17 is 17D"),
        ("so4", "Unknown hypothesis group 'so4'"),
    ],
)
def test_parse_hypothesis_names_invalid_key_and_value(hypothesis, message):
    with pytest.raises(InputError, match=message):
        parse_hypothesis(hypothesis)
