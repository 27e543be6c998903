"""Clouds and shapes (Figures 5 and 6), and the 2D projection of a cloud."""

import math
from collections.abc import Sequence
from itertools import combinations, cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.typing import ColorType
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from lieflow.plot_style import PAGE_WIDTH, PALETTE, create_subplots
from lieflow.reporting.plots.panels import Panel

CAMERA = Rotation.from_euler("zx", [-30, -70], degrees=True).as_matrix()  # z points up the page
FACES = np.array(list(combinations(range(4), 3)))
LIGHT_DIRECTION = np.array([-0.36, 0.8, 0.48])  # a unit vector in camera coordinates
GALLERY_SIZE = 10


def plot_projection(
    axes: Axes, cloud: np.ndarray, offset: tuple[float, float], color: ColorType | None
) -> None:
    """Plot a cloud at `offset`: a polygon if it is 2D, a tetrahedron if it has 4 points, or points.

    If `color` is None, each face of a tetrahedron gets a different color.
    """
    if cloud.shape[1] == 2:
        axes.fill(*(cloud + offset).T, color=color or PALETTE[0], linewidth=0)
        return
    projected = cloud @ CAMERA.T
    if len(cloud) != 4:
        x, y = (projected[:, :2] + offset).T
        axes.scatter(x, y, s=1, color=color or PALETTE[0], linewidths=0)
        return
    back_to_front = projected[FACES, 2].mean(1).argsort()
    colors = [color or PALETTE[face] for face in back_to_front]
    faces = list(projected[FACES[back_to_front], :2] + offset)
    axes.add_collection(PolyCollection(faces, facecolors=colors, edgecolors="w", linewidths=0.3))


def _configure_3d_axes(axes: Axes, limits: tuple[float, float]) -> None:
    ticks = [round(limits[0]), round(limits[1])]
    axes.set(xlim=limits, ylim=limits, zlim=limits, xticks=ticks, yticks=ticks, zticks=ticks)
    for name in "xyz":
        getattr(axes, f"set_{name}label")(name, labelpad=-12)
    axes.tick_params(pad=-3)
    axes.set_box_aspect((1, 1, 1), zoom=0.85)  # type: ignore[arg-type,call-arg]


def _plot_shapes(panels: Sequence[Panel]) -> Figure:
    figure, grid = create_subplots(1, len(panels), 2.6, 0.75 * PAGE_WIDTH)
    for planar_axes, panel in zip(grid[0], panels, strict=True):
        shape = panel.load_array("shapes")[0]
        if shape.shape[1] == 2:
            planar_axes.fill(*shape.T, color=PALETTE[0], alpha=0.25)
            planar_axes.plot(*shape.T, "o", color=PALETTE[0], markersize=3)
            planar_axes.set(title=panel.label, aspect="equal", xlabel="x", ylabel="y", xlim=(-1, 1))
            continue
        axes = figure.add_subplot(planar_axes.get_subplotspec(), projection="3d", title=panel.label)
        planar_axes.remove()
        axes.plot_trisurf(*shape.T, triangles=FACES, color=PALETTE[0], alpha=0.25, edgecolor="0.3")
        axes.scatter(*shape.T, color=PALETTE[0], depthshade=False)
        _configure_3d_axes(axes, (0, 1.1))
    return figure


def _plot_surface(axes: Axes, surface: np.ndarray, alpha: float) -> None:
    """Plot (n, 3) points in camera coordinates as discs, shaded by their estimated normals."""
    neighborhoods = surface[KDTree(surface).query(surface, min(12, len(surface)))[1]]
    normals = np.linalg.svd(neighborhoods - neighborhoods.mean(1, keepdims=True)).Vh[:, -1]
    normals *= np.sign(normals[:, 2:])  # towards the camera
    brightness = 0.3 + 0.6 * (normals @ LIGHT_DIRECTION).clip(0)
    order = surface[:, 2].argsort()
    colors = (1 - alpha * (1 - brightness[order, None])).repeat(3, axis=1)
    x, y, _ = surface[order].T
    axes.scatter(x, y, s=9, c=colors, linewidths=0, rasterized=True)


def _plot_gallery(panel: Panel) -> Figure:
    """Plot evenly spaced shapes as upright surfaces, and their clouds under target elements."""
    shapes, surfaces = panel.load_array("shapes"), panel.load_array("surfaces")
    indices = np.arange(len(shapes))[:: math.ceil(len(shapes) / GALLERY_SIZE)]
    elements = cycle(panel.target.get_grid(GALLERY_SIZE)[::-1])
    block_count = math.ceil(len(indices) / 5)
    figure, grid = create_subplots(2 * block_count, 5, 2.6 * block_count)
    for axes in grid.flat:
        axes.set(aspect="equal", xlim=(-1, 1), ylim=(-1, 1))
        axes.set_axis_off()
    for index, element, upper_axes, lower_axes in zip(
        indices, elements, grid[::2].flat, grid[1::2].flat, strict=False
    ):
        center = (surfaces[index].min(0) + surfaces[index].max(0)) / 2
        radius = 1.05 * np.linalg.norm(surfaces[index] - center, axis=1).max()
        surface, cloud = (surfaces[index] - center) / radius, (shapes[index] - center) / radius
        _plot_surface(upper_axes, surface @ CAMERA.T, alpha=1)
        _plot_surface(lower_axes, surface @ (CAMERA @ element).T, alpha=0.45)
        x, y, _ = CAMERA @ element @ cloud.T
        lower_axes.scatter(x, y, s=3, color=PALETTE[0], linewidths=0)
    return figure


def _plot_clouds(panel: Panel) -> Figure:
    figure, grid = create_subplots(2, 5, 2.8, sharex=True, sharey=True)
    for axes, cloud in zip(grid.flat, panel.load_array("clouds"), strict=False):
        plot_projection(axes, cloud, (0, 0), None)
        axes.set_aspect("equal")
        axes.autoscale_view()
    return figure


def plot_datasets(panels: Sequence[Panel]) -> Figure:
    """Plot the first panel's `clouds` if it reads them, and otherwise `shapes`.

    Polygons and tetrahedra get one subplot per panel. Larger 3D shapes get a gallery of the first.
    """
    if "shapes" not in panels[0].files:
        return _plot_clouds(panels[0])
    _, point_count, dimension = panels[0].load_array("shapes").shape
    is_surface = dimension == 3 and point_count > 4
    return _plot_gallery(panels[0]) if is_surface else _plot_shapes(panels)
