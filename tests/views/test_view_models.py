import json
import re
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch
from ruamel.yaml import YAML
from scipy.spatial.transform import Rotation

from lieflow.config.base import merge_config
from lieflow.data.images.datasets.digits import generate_glyphs
from lieflow.data.images.splits import create_pair_sampler, split_dataset
from lieflow.data.images.transforms import build_z_poses, rotate_images
from lieflow.data.images.types import MultiViewDataset
from lieflow.errors import InputError
from lieflow.metrics.images import psnr
from lieflow.training import Trainer
from lieflow.views.base import Task, compute_pixel_loss
from lieflow.views.evaluation import evaluate_models, score_views
from lieflow.views.networks import COLOR_GAIN, COLOR_OFFSET, MaskCompositor
from lieflow.views.registry import build_model
from lieflow.views.training import TrainedModel, train_model

CPU, META = torch.device("cpu"), torch.device("meta")
METHODS = ["nft", "rlf", "regression", "spatialvae", "giae", "lga", "enr"]


@pytest.fixture(scope="module")
def glyphs():
    rng = np.random.default_rng(0)
    return split_dataset(generate_glyphs(200, 12, rng), 0.2, 100, rng)


@pytest.fixture
def fit(view_config, glyphs):
    config = view_config()

    def fit_method(name, base=None, trainer=None, **overrides):
        method = config.resolve_method(name, "glyphs")
        settings = merge_config(method.settings, overrides)
        options = {"seed": 0, "device": CPU, "trainer": trainer or Trainer(), "base": base}
        return train_model(glyphs.training, method.kind, settings, **options)

    return fit_method


def build_untrained(config, name, dataset="glyphs", size=12):
    method = config.resolve_method(name, dataset)
    return build_model(method.kind, Task("SO2", 1, size), method.settings)


def test_nft_generalizes_to_held_out_glyphs(fit, glyphs):
    training = {"steps": 250, "batch": 32, "learning_rate": 1e-2}
    shape = {"degree": 6, "copies": 6, "encoder": {"patch": 1, "channels": [], "shortcut": True}}
    model = fit("nft", **shape, decoder={"shortcut": True}, training=training).model
    pairs = glyphs.tests["ood"]
    _, scores = score_views(model, pairs)
    assert scores["pred_err"].mean() < 0.2 * (pairs.source - pairs.target).square().mean()
    assert scores["angle_err_deg"].median() < 20  # chance is 90


@pytest.mark.parametrize("method", ["rlf", "regression"])
def test_correction_aligns_latents_with_frozen_encoder(method, fit, glyphs):
    base = fit("nft")
    corrected = fit(method, base, training={"steps": 120, "batch": 32, "learning_rate": 1e-2})
    torch.testing.assert_close(
        corrected.model.encoder.state_dict(), base.model.encoder.state_dict()
    )
    before, after = (score_views(m.model, glyphs.tests["ood"])[1] for m in (base, corrected))
    assert after["latent_err"].mean() < 0.4 * before["latent_err"].mean()


@pytest.mark.parametrize("channel_count", [1, 3])
def test_mask_compositor_draws_sharp_edge_from_coarse_planes(channel_count):
    """Logits that are linear in x give a vertical edge at their zero, between coarse pixels."""
    planes = torch.ones(1, 1 + channel_count, 8, 8)
    planes[:, 0] = 10 * (torch.arange(8) + 0.5 - 3.5)
    image = MaskCompositor(1, 8, 32)(planes)
    expected = (COLOR_GAIN + COLOR_OFFSET) * (torch.arange(32) >= 14)
    torch.testing.assert_close(image, expected.expand(1, channel_count, 32, 32), atol=0.01, rtol=0)


def test_log_loss_equals_psnr_up_to_scale(rng):
    target = torch.rand(4, 1, 12, 12)
    predicted = target + torch.tensor([0.1, 0.2, 0.4, 0.8]).view(4, 1, 1, 1)
    loss = compute_pixel_loss(predicted, target, logarithmic=True)
    torch.testing.assert_close(
        -10 * loss / np.log(10), psnr(predicted, target).mean(), atol=0.02, rtol=0
    )


def test_rlf_integrates_its_field(view_config):
    model = build_untrained(view_config(), "rlf")
    model.euler_steps, z = 200, torch.randn(3, *model.latent_shape)
    assert torch.equal(model.integrate_field(z), z)
    model.field.forward = lambda z, t: -2 * t.view(-1, 1, 1) * z
    torch.testing.assert_close(model.integrate_field(z), z / np.e, rtol=0.01, atol=0)


@pytest.mark.parametrize(("method", "parameters"), [("rlf", 2.1e6), ("rlf_small", 0.8e6)])
def test_paper_preset_matches_published_flow_sizes(method, parameters, view_config):
    field = build_untrained(view_config("paper"), method, "furniture_shiny", size=16).field
    assert sum(p.numel() for p in field.parameters()) == pytest.approx(parameters, rel=0.02)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_preset_networks_accept_their_image_sizes(preset, view_config):
    """The smoke run uses other networks and sizes, so it does not cover these."""
    config, checked = view_config(preset), set()
    for table in config.tables.values():
        names = table.datasets or config.datasets
        datasets = {*names, *(config.datasets[name].stand_in or name for name in names)}
        for dataset, method in product(datasets, table.methods):
            size = config.datasets[dataset].size
            settings = config.resolve_method(method, dataset).settings
            networks = {k: v for k, v in settings.get("base", settings).items() if k != "training"}
            if (key := json.dumps([networks, size, "base" in settings])) in checked:
                continue
            checked.add(key)
            with META:
                model = build_untrained(config, method, dataset, size=size)
                images = torch.empty(2, 1, size, size)
                assert model.to(META)(images, torch.empty(2, 3, 3)).shape == images.shape


@pytest.mark.parametrize("method", METHODS)
def test_trained_model_round_trips_through_checkpoint(method, fit, glyphs, tmp_path):
    trained = fit(method)
    trained.save(tmp_path / "model.pt")
    loaded = TrainedModel.load(tmp_path / "model.pt", CPU)
    first, second = (score_views(m.model, glyphs.tests["in"])[0] for m in (trained, loaded))
    assert torch.equal(first, second)


def test_rlf_resumes_fine_tuning_exactly(fit, tmp_path):
    base = fit("nft")
    uninterrupted = fit("rlf", base, Trainer(tmp_path))
    (tmp_path / "stage2.pt").unlink()
    resumed = fit("rlf", base, Trainer(tmp_path))
    torch.testing.assert_close(resumed.model.state_dict(), uninterrupted.model.state_dict())


@pytest.mark.parametrize("method", METHODS)
def test_training_step_avoids_device_synchronization(method, view_config):
    """A meta tensor has no values, so reading one raises."""
    views = MultiViewDataset(
        "SO2", np.zeros((8, 1, 12, 12), np.uint8), build_z_poses(range(8)), np.arange(8) // 4
    )
    pairs = create_pair_sampler(views, META)(4).append_reversed()
    assert build_untrained(view_config(), method).to(META).loss(pairs).device == META


@pytest.mark.parametrize("method", ["giae", "spatialvae"])
def test_in_plane_baselines_rotate_counterclockwise(method, view_config, rng):
    model, source = build_untrained(view_config(), method), torch.rand(2, 1, 12, 12)
    unrotated, rotated = (
        model(source, torch.tensor(build_z_poses([a, a]))) for a in (0, np.pi / 2)
    )
    assert (rotated - unrotated.rot90(1, (2, 3))).abs().mean() < 0.1 * (
        rotated - unrotated
    ).abs().mean()


def test_giae_separates_invariant_latent_from_equivariant_angle(view_config, glyphs):
    model, images = build_untrained(view_config(), "giae"), glyphs.tests["in"].source[:20]
    (code, angle), (rotated_code, rotated_angle) = map(
        model.encode_images, (images, images.rot90(1, (2, 3)))
    )
    torch.testing.assert_close(code, rotated_code, atol=0.02, rtol=0)
    assert (rotated_angle - angle).sin().median() > 0.99


def test_enr_volume_rotation_matches_scene_rotation(view_config):
    model = build_untrained(view_config(), "enr", size=48)
    point = torch.tensor([0.4, 0.2, -0.1])
    blob = torch.exp(-30 * (model.voxels - point).square().sum(-1))[None, None]
    rotation = torch.tensor(Rotation.from_rotvec([[0.5, -1, 0.8]]).as_matrix()).float()
    rotated = model.rotate_volume(blob, rotation)[0, 0, ..., None]
    centroid = (rotated * model.voxels).sum((0, 1, 2)) / rotated.sum()
    torch.testing.assert_close(centroid, rotation[0] @ point, atol=0.02, rtol=0)
    front_view = model.rotate_volume(blob, torch.tensor(build_z_poses(1))).sum(2)
    torch.testing.assert_close(
        front_view, rotate_images(blob.sum(2), torch.ones(1)), atol=0.05, rtol=0
    )


def test_evaluate_models_scores_its_stored_predictions(fit, glyphs, tmp_path):
    base = fit("nft")
    paths = {"nft": tmp_path / "a.pt", "rlf": tmp_path / "b.pt"}
    base.save(paths["nft"])
    fit("rlf", base).save(paths["rlf"])
    options = {"device": CPU, "results_directory": tmp_path}
    evaluate_models(paths, glyphs.tests, glyphs.mean_image, tmp_path / "scores", **options)
    records = json.loads((tmp_path / "scores/scores.json").read_text())
    rows = {(record["method"], record["split"]): record for record in records}
    assert set(rows) == set(product([*paths, "mean_image", "copy_source"], ["in", "ood"]))
    assert rows["copy_source", "in"]["psnr"] == pytest.approx(records[0]["psnr_of_source"])
    assert rows["mean_image", "in"]["psnr"] == pytest.approx(records[0]["psnr_of_mean"])
    assert "lpips" not in records[0]
    assert "weights were not found" in records[0]["note"]
    assert records[2]["parameters"] == records[0]["parameters"] + records[2]["flow_parameters"]
    for record in records:
        arrays = np.load(tmp_path / record["predictions"])
        mse = np.square(arrays["predicted"] - arrays["target"]).mean((1, 2, 3))
        assert record["psnr"] == pytest.approx(-10 * np.log10(mse).mean(), abs=1e-3)


def test_documented_baseline_needs_only_one_file_and_one_entry(
    view_config, glyphs, tmp_path, monkeypatch
):
    manual = (Path(__file__).parents[2] / "docs/view-synthesis.md").read_text(encoding="utf-8")
    source, entry = re.findall(r"```\w+\n(.*?)```", manual.split("## Adding a method")[1], re.S)[:2]
    (tmp_path / "conditional.py").write_text(source)
    monkeypatch.setattr("lieflow.config.views.BASELINE_DIRECTORY", tmp_path)
    monkeypatch.setattr("lieflow.views.baselines.__path__", [str(tmp_path)])
    config = view_config(**YAML(typ="safe").load(entry)["views"])
    assert config.get_method_label("conditional") == "Conditional autoencoder"
    method, options = config.resolve_method("conditional", "glyphs"), {"seed": 0, "device": CPU}
    settings = merge_config(method.settings, {"training": {"steps": 60}})
    trained = train_model(glyphs.training, method.kind, settings, trainer=Trainer(), **options)
    pairs = glyphs.tests["ood"]
    error = score_views(trained.model, pairs)[1]["pred_err"].mean()
    assert error < (pairs.source - pairs.target).square().mean()
    with pytest.raises(InputError, match="Did you mean 'encoder'"):
        build_model(method.kind, trained.task, settings | {"encodr": {}})
