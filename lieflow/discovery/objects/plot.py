"""The figure of one object, with its rotation axes and mirror planes."""

from typing import Any

import numpy as np
from ase.data import atomic_numbers, covalent_radii
from ase.data.colors import jmol_colors
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import NullLocator
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from lieflow.discovery.objects.geometry import get_principal_frame
from lieflow.discovery.objects.naming import decompose_elements
from lieflow.discovery.objects.summary import format_object_summary
from lieflow.discovery.record import SymmetryRecord
from lieflow.plot_style import GREY, PALETTE, create_summary_figure

AXIS_COLOURS = [PALETTE[3], PALETTE[2], PALETTE[4]]
MIRROR_COLOUR = PALETTE[0]
AXIS_LENGTH, MIRROR_RADIUS = 1.35, 1.15
OBLIQUE_VIEW = Rotation.from_euler("zx", [-22, -65], degrees=True).as_matrix()


def create_object_figure(symmetry: SymmetryRecord) -> Figure:
    """Return views of the object along and across its principal axis, and the nested groups."""
    assert symmetry.object is not None
    drawing, padding = symmetry.object, 3 - len(symmetry.centre)
    points = np.pad(np.subtract(drawing["points"], symmetry.centre), ((0, 0), (0, padding)))
    radius = np.linalg.norm(points, axis=1).max() or 1.0
    axes, normals = list_symmetry_elements(symmetry)
    frame = np.eye(3) if padding else _choose_frame(points, axes, normals)
    has_axis = bool(axes) or len(normals) > 0
    views = {"Along the principal axis" if has_axis else "From above": frame.T}
    if not padding:
        views = {"Oblique view": OBLIQUE_VIEW @ frame.T} | views

    with create_summary_figure(format_object_summary(symmetry), height=4.0) as figure:
        *panels, chart = figure.subplots(1, len(views) + 1, width_ratios=[2.4] * len(views) + [1])
        for panel, (name, view) in zip(panels, views.items(), strict=True):
            _draw_object(panel, drawing, points @ view.T / radius, radius)
            handles = _draw_elements(panel, axes, normals, view)
            limits = (-AXIS_LENGTH, AXIS_LENGTH)
            panel.set(title=name, xlim=limits, ylim=limits, aspect="equal")
            panel.set_axis_off()
        if not padding and np.isclose(symmetry.components, -np.eye(3)).all((1, 2)).any():
            for panel in panels:
                marker = panel.plot(0, 0, "k+", zorder=5, label="inversion centre")
            handles += marker
        if handles:
            figure.legend(handles=handles, loc="outside lower left", ncols=len(handles))
        _draw_deviations(chart, symmetry, radius)
    return figure


def list_symmetry_elements(symmetry: SymmetryRecord) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Return (n, 3) directions of the axes by symbol, highest first, and the mirrors' normals."""
    if len(symmetry.centre) == 2:
        symbol = f"C{symmetry.order or '∞'}"
        return ({} if symmetry.order == 1 else {symbol: np.eye(3)[2:]}), np.empty((0, 3))
    signs, angles, directions = decompose_elements(symmetry.components)
    is_mirror = (signs < 0) & np.isclose(angles, np.pi)
    is_axis = (angles > 1e-6) & ~is_mirror
    is_parallel = np.abs(directions[is_axis] @ directions[is_axis].T) > 1 - 1e-9
    axes: dict[tuple[float, str], list[np.ndarray]] = {}
    if symmetry.order is None and symmetry.axis is not None:
        axes[np.inf, "C∞"] = [symmetry.axis]
    for index in np.unique(is_parallel.argmax(1)) if is_axis.any() else ():
        order = 1 + (signs[is_axis][is_parallel[index]] > 0).sum()
        # An improper rotation of twice the order that is not the product with a mirror: S4, S6.
        direction = directions[is_axis][index]
        has_mirror = (np.abs(directions[is_mirror] @ direction) > 1 - 1e-9).any()
        is_improper = (signs[is_axis][is_parallel[index]] < 0).any() and not has_mirror
        symbol = f"C{order}, S{2 * order}" if is_improper else f"C{order}"
        axes.setdefault((order, symbol), []).append(direction)
    by_symbol = {key[1]: np.array(axes[key]) for key in sorted(axes, reverse=True)}
    return by_symbol, directions[is_mirror]


def _choose_frame(
    points: np.ndarray, axes: dict[str, np.ndarray], normals: np.ndarray
) -> np.ndarray:
    """Return a rotation whose last column is the principal axis, and whose first is another."""
    principal = get_principal_frame(points).T
    directions = np.concatenate([*axes.values(), normals, principal])
    across = np.cross(directions[0], directions)
    second = across[(np.linalg.norm(across, axis=1) > 0.1).argmax()]
    second /= np.linalg.norm(second)
    return np.column_stack([np.cross(second, directions[0]), second, directions[0]])


def _draw_object(panel: Axes, drawing: dict[str, Any], points: np.ndarray, radius: float) -> None:
    """Draw `points`, which are in view coordinates and units of `radius`, from back to front."""
    if drawing["kind"] == "mesh":
        triangles = points[np.array(drawing["faces"])]
        triangles = triangles[np.argsort(triangles[..., 2].mean(1))]
        normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30
        shades = np.repeat(0.45 + 0.45 * np.abs(normals @ [[-0.3], [0.5], [0.8]]), 3, axis=1)
        panel.add_collection(PolyCollection([*triangles[..., :2]], color=shades, linewidths=0.2))
        return
    labels = np.array(drawing["labels"])
    colours = np.array(PALETTE)[labels % len(PALETTE)]
    if drawing["kind"] == "assembly":
        starts = np.flatnonzero(labels[1:] == labels[:-1])
        starts = starts[np.argsort(points[starts, 2])]
        segments = np.stack([points[starts, :2], points[starts + 1, :2]], 1)
        fading = 0.5 - 0.3 * points[starts, 2:]
        faded = colours[starts] + fading * (1 - colours[starts])
        panel.add_collection(LineCollection([*segments], colors=faded, linewidths=0.9))
        return
    sizes = np.full(len(points), np.clip(2000 / len(points), 1, 60))
    if drawing["kind"] == "molecule" and drawing["label_names"]:
        numbers = np.array([atomic_numbers.get(name, 0) for name in drawing["label_names"]])[labels]
        colours, radii = jmol_colors[numbers], covalent_radii[numbers] / radius
        sizes = np.clip(80 * radii, 1, 20) ** 2
        # A bond joins atoms within 1.2 times the sum of their covalent radii, in angstroms.
        distances, neighbours = KDTree(points).query(points, 13)
        is_bond = distances <= 1.2 * (radii[:, None] + np.append(radii, 0)[neighbours])
        bonds = np.stack([points[is_bond.nonzero()[0], :2], points[neighbours[is_bond], :2]], 1)
        panel.add_collection(LineCollection([*bonds], colors="0.35", linewidths=1, zorder=1))
    order = np.argsort(points[:, 2])
    edge_width = 0.4 if len(points) < 1000 else 0
    panel.scatter(  # type: ignore[misc]
        *points[order, :2].T,
        s=sizes[order],
        c=colours[order],
        edgecolors="k",
        linewidths=edge_width,
    )


def _draw_elements(
    panel: Axes, axes: dict[str, np.ndarray], normals: np.ndarray, view: np.ndarray
) -> list[Any]:
    """Draw each mirror as a disc and each axis as a line, and return the legend's handles."""
    handles: list[Any] = []
    for rank, (symbol, directions) in enumerate(axes.items()):
        colour = AXIS_COLOURS[rank % len(AXIS_COLOURS)]
        ends = AXIS_LENGTH * (directions @ view.T)[:, :2]
        width = 1.3 if rank == 0 else 0.7
        segments = np.stack([-ends, ends], 1)
        panel.add_collection(
            LineCollection([*segments], colors=[colour], linewidths=width, zorder=3)
        )
        if (np.linalg.norm(ends, axis=1) < 1e-3).any():
            panel.plot(0, 0, "o", color=colour, markersize=5, zorder=4)
        label = f"{len(directions)} {'axis' if len(directions) == 1 else 'axes'} {symbol}"
        handles.append(Line2D([], [], color=colour, linewidth=width, label=label))
    if len(normals):
        angles = np.linspace(0, 2 * np.pi, 90)
        circle = MIRROR_RADIUS * np.column_stack([np.cos(angles), np.sin(angles)])
        discs = [circle @ np.linalg.svd([normal])[2][1:] @ view[:2].T for normal in normals]
        fill = (*MIRROR_COLOUR, min(0.15, 0.3 / len(normals)))
        style: dict[str, Any] = {"facecolor": fill, "edgecolor": (*MIRROR_COLOUR, 0.7), "lw": 0.5}
        panel.add_collection(PolyCollection(discs, zorder=2, **style))
        label = f"{len(normals)} mirror plane{'s' * (len(normals) > 1)}"
        handles.append(Patch(label=label, **style))
    return handles


def _draw_deviations(chart: Axes, symmetry: SymmetryRecord, radius: float) -> None:
    entries = symmetry.evidence["groups"][1:]
    if not entries:
        chart.set_axis_off()
        return
    floor = 1e-7 * radius
    names = [entry["group"] + " (partial)" * bool(entry["missing_chains"]) for entry in entries]
    deviations = np.maximum([entry["deviation"] for entry in entries], floor)
    colours = [PALETTE[0] if entry["group"] == symmetry.group else GREY for entry in entries]
    chart.scatter(deviations, range(len(entries)), c=colours, zorder=2)
    for row, (entry, deviation) in enumerate(zip(entries, deviations, strict=True)):
        text = f"{entry['deviation']:.2g}"
        chart.annotate(text, (deviation, row), (5, 0), textcoords="offset points", va="center")
    chart.set_yticks(range(len(entries)), names)
    chart.set(xscale="log", xlim=(deviations.min() / 100, 3 * radius), ylim=(-0.6, len(entries)))
    chart.set(title="Groups by tolerance", xlabel="Deviation")
    chart.xaxis.set_major_formatter("{x:.0e}")
    chart.xaxis.set_minor_locator(NullLocator())
    chart.set_box_aspect(1.8)
