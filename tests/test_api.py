import numpy as np
import pytest
import torch
from scipy import linalg

import lieflow
from lieflow.config.symmetry import BUILTIN_METHODS, MethodEntry, resolve_method
from lieflow.errors import InputError, NumericalError
from lieflow.registry import build_method

CLOUDS = np.random.default_rng(0).normal(size=(60, 5, 3))


@pytest.fixture(scope="module")
def model():
    return lieflow.fit(CLOUDS, steps=2, device="cpu")


def test_sample_depends_only_on_seed(model, tmp_path):
    model.save(tmp_path / "model.pt")
    rng_state, expected = torch.get_rng_state(), model.sample(CLOUDS, 50, seed=1)
    loaded = lieflow.load(tmp_path / "model.pt", "cpu")
    np.testing.assert_array_equal(loaded.sample(CLOUDS, 50, 1), expected)
    assert not np.array_equal(model.sample(CLOUDS, 50, seed=2), expected)
    assert torch.equal(torch.get_rng_state(), rng_state)
    assert loaded.history["losses"] == model.history["losses"] != []


def test_model_plots_samples_and_losses(model, tmp_path):
    angles, axes, *others = model.plot(n=50).axes
    assert sum(bar.get_height() for bar in angles.patches) == pytest.approx(1)
    assert axes.name == "mollweide"
    assert len(others[-1].lines) == 3  # the encoder, and the flows on clouds and on bags
    model.save(tmp_path / "model.pt")
    assert "encoder steerable" in lieflow.load(tmp_path / "model.pt")._repr_html_()


@pytest.mark.parametrize("shape", [(1, 5, 3), (2, 1, 3), (30, 2), (9, 2, 2)])
def test_fit_gives_rotations_on_degenerate_input(shape, rng):
    clouds = rng.normal(size=shape)
    samples = lieflow.fit(clouds, steps=2).sample(clouds, 5)
    np.testing.assert_allclose(samples @ samples.mT, [np.eye(shape[-1])] * 5, atol=1e-4)


@pytest.mark.parametrize("method", ["lieflow", "liegan_aligned", "liegan_tuned", "align"])
def test_model_on_custom_affine_basis_samples_its_group_after_loading(method, rng, tmp_path):
    screw = np.array([[0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 0, 0.5], [0, 0, 0, 0]])
    poses = linalg.expm(rng.normal(size=(40, 1, 1)) * screw)
    clouds = (np.c_[CLOUDS[0], np.ones(5)] @ poses.mT)[..., :3]
    settings = {"kept": 20} if method == "align" else {"steps": 2}
    model = lieflow.fit(clouds, {"basis": screw[None], "affine": True}, method, **settings)
    model.save(tmp_path / "model.pt")
    samples = lieflow.load(tmp_path / "model.pt").sample(clouds, 20)
    np.testing.assert_array_equal(samples, model.sample(clouds, 20))
    expected = linalg.expm(2 * samples[:, 2, 3, None, None] * screw)
    np.testing.assert_allclose(samples, expected, atol=1e-3)
    assert "a basis of shape (1, 4, 4)" in model.describe()


def test_model_plots_angles_in_any_dimension(rng):
    clouds = rng.normal(size=(20, 1, 8))
    angles, _ = lieflow.fit(clouds, "GL8", "liegan", steps=2).plot(n=50).axes
    assert sum(bar.get_height() for bar in angles.patches) == pytest.approx(1)


@pytest.mark.parametrize("method", BUILTIN_METHODS)
def test_sample_rejects_unknown_keyword(method):
    entries = {name: MethodEntry(**entry) for name, entry in BUILTIN_METHODS.items()}
    resolved = resolve_method(entries, method)
    with pytest.raises(InputError, match=r"'sed' of sample\. Did you mean 'seed'"):
        build_method(resolved.kind, "SO3", 5, resolved.settings).sample(CLOUDS, 5, sed=1)


@pytest.mark.parametrize(
    ("clouds", "keywords", "message"),
    [
        (CLOUDS, {"n": 5, "steps": 0}, "steps.*greater than or equal to 1"),
        (CLOUDS, {"n": 0}, "n=0"),
        (CLOUDS[:, :4], {"n": 5}, "5 points, but got 4"),
    ],
)
def test_sample_rejects_invalid_value(model, clouds, keywords, message):
    with pytest.raises(InputError, match=message):
        model.sample(clouds, **keywords)


def test_sample_rejects_nan_weights():
    model = lieflow.fit(CLOUDS, steps=1)
    for parameter in model.parameters():
        parameter.data.fill_(np.nan)
    with pytest.raises(NumericalError, match="NaN"):
        model.sample(CLOUDS, 5)


def test_fit_rejects_nan_loss():
    with pytest.raises(NumericalError, match="The loss is"):
        lieflow.fit(CLOUDS, steps=20, optimiser={"learning_rate": 1e30})


@pytest.mark.parametrize(
    ("clouds", "keywords", "message"),
    [
        (np.ones((9, 4, 3, 3)), {}, "clouds x points x dimensions"),
        (np.ones((9, 4, 2)), {"hypothesis": "SO3"}, "clouds x points x 3"),
        (np.full((9, 4, 3), np.nan), {}, "NaN"),
        (CLOUDS, {"hypothesis": "O3", "method": "sgm"}, "O3 needs LieFlow"),
        (CLOUDS, {"network": {"kind": "mlp"}}, "Set `encoder`"),
        (CLOUDS, {"network": {"kind": "furier"}}, "settings.network.kind.*Did you mean 'fourier'"),
        (CLOUDS, {"hypothesis": np.ones((1, 3, 3))}, "at hypothesis: .*dictionary"),
        (CLOUDS, {"hypothesis": "SO1_3"}, r"hypothesis: SO1_3 needs .* x 4, .* \(60, 5, 3\)"),
        (CLOUDS, {"hypothesis": {"basis": [np.eye(2)]}}, r"shape \(1, 2, 2\) needs .* x 2"),
        (CLOUDS, {"hypothesis": {"basis": [np.eye(3)], "prior": {"max_angle": 7}}}, "angle: 7"),
        (CLOUDS, {"hypothesis": "GL3", "method": "lieflow_pooled"}, "pooled: .*steerable"),
        (CLOUDS[:, :1], {"hypothesis": "GL3"}, "determines only 3 of an element's 9"),
        (np.random.default_rng(0).normal(size=(60, 80, 4)), {}, "shapes do not repeat"),
        (CLOUDS, {"step": 5}, "Did you mean 'steps'"),
        (CLOUDS, {"method": "uniform", "steps": 5}, "unknown key 'steps'"),
        (CLOUDS, {"method": "ligan"}, "Did you mean 'liegan'"),
    ],
)
def test_fit_rejects_invalid_input(clouds, keywords, message):
    with pytest.raises(InputError, match=message):
        lieflow.fit(clouds, **keywords)
