import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

import lieflow
from lieflow.config.figures import ProgressionOptions, ScalarFlowOptions
from lieflow.errors import InputError
from lieflow.groups.targets import build_target_group
from lieflow.plot_style import create_summary_figure
from lieflow.reporting.plots.angles import plot_angles
from lieflow.reporting.plots.models import load_flow
from lieflow.reporting.plots.mollweide import compute_euler_angles
from lieflow.reporting.plots.panels import Panel, ViewPanel
from lieflow.reporting.plots.progression import plot_progressions
from lieflow.reporting.plots.robustness import plot_robustness
from lieflow.reporting.plots.scalar_flow import plot_scalar_flow
from lieflow.reporting.plots.shapes import plot_datasets
from lieflow.reporting.plots.trajectories import plot_trajectories
from lieflow.reporting.plots.views import plot_displacement, plot_misalignment, plot_predictions

C4 = build_target_group(cyclic=4)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def create_panel(directory, shape, method="lieflow", **settings):
    elements = C4.elements[np.arange(200) % 4]
    files = {kind: directory / f"{kind}.npy" for kind in ("samples", "clouds")}
    files["model"] = directory / "model.pt"
    clouds = (np.array(shape) @ elements.mT).astype(np.float32)
    np.save(files["samples"], elements)
    np.save(files["clouds"], clouds)
    lieflow.fit(clouds, "SO2", method, **settings).save(files["model"])
    return Panel("C4", C4, files)


@pytest.fixture(scope="module")
def triangle_panel(tmp_path_factory):
    shape = [[1, 0], [0, 0.3], [-0.2, -0.1]]
    return create_panel(tmp_path_factory.mktemp("triangle"), shape, steps=2)


@pytest.fixture(scope="module")
def scalar_panel(tmp_path_factory):
    return create_panel(tmp_path_factory.mktemp("scalar"), [[1, 0]], "lieflow_scalar", steps=2)


def test_plot_angles_puts_mass_on_true_angles(triangle_panel):
    bars = plot_angles([triangle_panel] * 2).axes[0].patches
    heights = {round(bar.get_center()[0]): bar.get_height() for bar in bars if bar.get_height()}
    assert heights == pytest.approx({-90: 0.25, 0: 0.25, 90: 0.25, 180: 0.25})


def test_plot_progressions_has_one_column_per_time(triangle_panel):
    figure = plot_progressions([triangle_panel], ProgressionOptions(steps=3))
    assert len(figure.axes[0].patches) == 2 * 5 * 4  # initial and current cloud, samples, times


def test_plot_trajectories_spans_unit_interval(triangle_panel):
    titles = [axes.get_title() for axes in plot_trajectories([triangle_panel]).axes]
    assert (titles[0], titles[-1]) == ("t = 0", "t = 1")


@pytest.mark.parametrize(
    ("view", "axes_count"),
    [("one_path", 6), ("posterior", 7), ("grid", 12), ("paths", 1), ("phases", 10)],
)
def test_plot_scalar_flow_selects_view(scalar_panel, view, axes_count):
    assert len(plot_scalar_flow([scalar_panel], ScalarFlowOptions(view=view)).axes) == axes_count


def test_load_flow_rejects_baseline(tmp_path):
    with pytest.raises(InputError, match="Panel 'C4' needs a method of kind 'lieflow'"):
        load_flow(create_panel(tmp_path, [[1, 0], [0, 0.3], [-0.2, -0.1]], "uniform"))


def test_view_plots_show_stored_scores(tmp_path):
    rng, files = np.random.default_rng(0), {}
    for method, psnr in (("nft", 20), ("rlf", 21)):
        arrays = dict.fromkeys(("source", "target", "predicted"), rng.random((8, 1, 4, 4)))
        arrays |= dict.fromkeys(("true_latent", "predicted_latent"), rng.random((8, 3, 2)))
        arrays |= dict.fromkeys(("angle", "angle_err_deg", "latent_err_relative"), rng.random(8))
        np.savez(tmp_path / f"{method}.npz", psnr=np.full(8, psnr), **arrays)
        files |= {(method, split): tmp_path / f"{method}.npz" for split in ("in", "ood", "sweep")}
    runs = pd.DataFrame({"method": ["nft", "rlf"], "flow_parameters": [np.nan, 8e5]})
    panels = [ViewPanel("Glyphs", runs, files)]
    lines = plot_displacement(panels).axes[0].get_lines()
    psnr_by_label = {line.get_label(): line.get_ydata()[0] for line in lines}
    assert psnr_by_label == {"Base (NFT)": 20, "RLF (0.8M)": 21}
    assert plot_misalignment(panels).axes[0].get_title() == "Glyphs"
    assert plot_predictions(panels).axes[0].images[0].get_array().shape == (4 * 5, 7 * 5)


def test_compute_euler_angles_recovers_rotation():
    rotations = Rotation.concatenate([Rotation.random(500, rng=0), Rotation.create_group("O")])
    recovered = Rotation.from_euler("ZYX", compute_euler_angles(rotations.as_matrix()))
    errors = (recovered.inv() * rotations).magnitude()
    assert np.median(errors) < 1e-9
    assert errors.max() < np.radians(8)  # the diameter of a polar cap
    assert errors[500:].max() < 1e-6


def test_compute_euler_angles_is_continuous_at_poles():
    noise = Rotation.from_rotvec(np.random.default_rng(0).normal(0, 0.005, (200, 3)))
    elements = noise * Rotation.from_euler("ZYX", [0, np.pi / 2, 1])
    angles = compute_euler_angles(elements.as_matrix())
    np.testing.assert_allclose(angles, [[0, np.pi / 2, 1]] * 200, atol=0.03)


def test_plot_robustness_groups_conditions_by_settings():
    conditions = {
        "clean": {},
        "jitter": {"noise": 0.1},
        "mask10": {"mask": 0.1},
        "mask10_rotated": {"mask": 0.1, "rotation_noise": 0.1},
        "unaligned": {"mask": 0.1, "noise": 0.05, "shuffle": True},
    }
    table = pd.DataFrame(
        {"method": f"method{index}", "condition": name, "w1": 0.1, "w1_floor": 0.1, "precision": 0}
        | {"mask": 0, "noise": 0, "clouds": 100}
        | settings
        for name, settings in conditions.items()
        for index in range(7)
    )
    *_, noise_axes, mask_axes, other_axes = plot_robustness(table).axes
    assert list(noise_axes.lines[0].get_xdata()) == [0, 0.1]
    assert list(mask_axes.lines[0].get_xdata()) == [0, 0.1]
    labels = [label.get_text() for label in other_axes.get_xticklabels()]
    assert labels == ["clean", "mask10_rotated", "unaligned"]


def test_plot_datasets_rotates_shapes_by_target(tmp_path):
    surfaces = np.random.default_rng(0).normal(size=(3, 40, 3))
    np.savez(tmp_path / "shapes.npz", shapes=surfaces[:, :8], surfaces=surfaces)
    panel = Panel("Tet", build_target_group(finite="T"), {"shapes": tmp_path / "shapes.npz"})
    grid = np.reshape(plot_datasets([panel]).axes, (2, 5))
    upright = grid[0, 0].collections[0].get_offsets()
    rotated, cloud = (collection.get_offsets() for collection in grid[1, 0].collections)
    assert not np.allclose(upright, rotated)
    assert np.isclose(cloud[:, None], rotated).all(-1).any(-1).all()


def test_summary_figure_grows_to_show_whole_title():
    words = [f"word{index}" for index in range(200)]
    axes_heights = []
    for summary in ("short", " ".join(words)):
        with create_summary_figure(summary, height=3) as figure:
            axes = figure.subplots()
        axes_heights.append(axes.get_position().height * figure.get_figheight())
    assert figure.get_suptitle().split() == words
    assert axes_heights[1] == pytest.approx(axes_heights[0], rel=0.05)
