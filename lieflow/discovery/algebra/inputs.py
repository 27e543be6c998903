"""Validate, sample and whiten the clouds and their labels, before any training."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from lieflow.data.point_clouds import PointClouds, format_count
from lieflow.discovery.actions import get_label_rank, transform_labels
from lieflow.discovery.algebra.coordinates import Whitening
from lieflow.discovery.algebra.label_model import MAX_CLASS_COUNT
from lieflow.errors import InputError
from lieflow.groups.algebra import build_named_basis, compute_span

MIN_CLOUD_COUNT = 256
MAX_CLOUD_COUNT, MAX_UNLABELLED_COUNT, MAX_POINT_COUNT = 200_000, 50_000, 2_000_000
MAX_POINTS_PER_CLOUD, MAX_LABEL_SIZE = 128, 256
MAX_RADIUS = 1000  # in units of the 90th percentile: beyond it, a point is a fill value


@dataclass(frozen=True, eq=False)
class Problem:
    """The input of the search. `clouds`, `labels` and `hypothesis_basis` are whitened."""

    clouds: np.ndarray
    labels: np.ndarray | None
    label_kind: str | None
    is_ordered: bool
    whitening: Whitening
    hypothesis: str
    hypothesis_basis: np.ndarray
    evidence: dict[str, Any]

    @property
    def label_rank(self) -> int:
        """The number of a label's axes on which the group acts."""
        return get_label_rank(self.label_kind or "scalar")

    @property
    def has_finite_search(self) -> bool:
        """Whether the hypothesis contains the rotations of a 2D or 3D space."""
        return self.hypothesis in ("SO2", "SO3", "O3", "GL2", "GL3")


def prepare_problem(
    clouds: PointClouds,
    hypothesis: str | None,
    label_kind: str,
    unordered: bool,
    rng: np.random.Generator,
) -> Problem:
    """Return the problem of `clouds`, or raise `InputError` with the setting or value at fault."""
    size, label_rank = clouds.dimension, get_label_rank(label_kind)
    hypothesis = hypothesis or f"{'GL' if size > 3 or label_rank else 'SO'}{size}"
    basis = _build_hypothesis_basis(hypothesis, clouds)
    if len(clouds) < MIN_CLOUD_COUNT:
        raise InputError(
            f"The data has {format_count(len(clouds), 'cloud')}, but a search with labels or in "
            f"more than 3 dimensions needs at least {MIN_CLOUD_COUNT}. Its shape, as "
            f"clouds x points x dimensions, is {clouds.shape}."
        )
    max_count = MAX_UNLABELLED_COUNT if clouds.labels is None else MAX_CLOUD_COUNT
    count = min(len(clouds), max_count, max(MAX_POINT_COUNT // clouds.shape[1], MIN_CLOUD_COUNT))
    # The order is kept, since the tests treat neighbouring clouds as correlated.
    sample = clouds.select(np.sort(rng.choice(len(clouds), count, replace=False)))
    points, omitted = _pad_points(sample, unordered, rng)
    if clouds.types is not None:
        omitted.append("point types")
    present = points[points.any(2)]
    if not len(present) or (whitening := Whitening.from_points(present)).rank < 2:
        raise InputError("All points lie on one line through the origin, so no group can be found.")
    _check_fill_values(present)
    labels = sample.labels
    if labels is not None:
        labels = transform_labels(
            whitening.matrix, _reshape_labels(labels, label_kind, size), label_rank
        )
    evidence = {
        "clouds": len(clouds),
        "clouds_used": count,
        "rank": whitening.rank,
        "span": whitening.axes.T.tolist() if whitening.rank < size else None,
        "input": clouds.summarize(),
        "description": clouds.describe(),
        "omitted": omitted,
    }
    return Problem(
        points @ whitening.matrix.T,
        labels,
        None if labels is None else label_kind,
        not unordered,
        whitening,
        hypothesis,
        _restrict_to_span(basis, whitening, hypothesis),
        evidence,
    )


def _build_hypothesis_basis(hypothesis: str, clouds: PointClouds) -> np.ndarray:
    size = clouds.dimension
    if re.fullmatch(r"O3|GL\d+|SO\d+(_\d+)?", hypothesis):
        basis = build_named_basis(hypothesis)
        if basis.shape[1] == size:
            return basis
    names = [f"SO{size}", *["O3"] * (size == 3), f"SO1_{size - 1}", f"GL{size}"]
    raise InputError(
        f"The hypothesis {hypothesis!r} does not fit {size}D points. "
        f"Choose one of: {', '.join(names)}. The data is {clouds.describe()}."
    )


def _restrict_to_span(basis: np.ndarray, whitening: Whitening, hypothesis: str) -> np.ndarray:
    """Return the whitened action of the generators that map the span of the points to itself."""
    leaks = (whitening.complement.T @ basis @ whitening.axes).reshape(len(basis), -1)
    values, vectors = np.linalg.eigh(leaks @ leaks.T)
    restricted = (
        whitening.axes.T @ np.tensordot(vectors.T[values < 1e-6], basis, 1) @ whitening.axes
    )
    if not len(restricted) or not len(span := compute_span(restricted)):
        raise InputError(
            f"The points span {whitening.rank} dimensions, and no generator of the hypothesis "
            f"{hypothesis} acts within them. Choose GL{len(whitening.axes)}."
        )
    return span * whitening.scales / whitening.scales[:, None]


def _pad_points(
    clouds: PointClouds, unordered: bool, rng: np.random.Generator
) -> tuple[np.ndarray, list[str]]:
    """Return at most `MAX_POINTS_PER_CLOUD` points of each cloud, and what was left out."""
    points, omitted = np.array(clouds, float), []
    if unordered:
        order = np.argsort(rng.random(points.shape[:2]) - clouds.pad(clouds.present), 1)
        points = np.take_along_axis(points, order[:, :, None], 1)
    if points.shape[1] > MAX_POINTS_PER_CLOUD:
        omitted.append(f"all but {MAX_POINTS_PER_CLOUD} points of each cloud")
    return points[:, :MAX_POINTS_PER_CLOUD], omitted


def _check_fill_values(points: np.ndarray) -> None:
    magnitudes = np.abs(points)
    limits = MAX_RADIUS * np.quantile(magnitudes, 0.9, axis=0)
    if (is_far := (magnitudes > limits) & (limits > 0)).any():
        raise InputError(
            f"A coordinate is {points[is_far][0]:g}, over {MAX_RADIUS} times the usual size of "
            "that coordinate. If it is a fill value, leave out its cloud or set its point to 0."
        )


def _reshape_labels(labels: np.ndarray, label_kind: str, size: int) -> np.ndarray:
    """Return (n, values), (n, vectors, d) or (n, tensors, d, d) labels."""
    rank, flat = get_label_rank(label_kind), labels.reshape(len(labels), -1)
    if flat.shape[1] > MAX_LABEL_SIZE:
        raise InputError(
            f"Each label has {flat.shape[1]:,} values, but the limit is {MAX_LABEL_SIZE}."
        )
    is_text = labels.dtype.kind in "SU"
    if is_text and (count := len(np.unique(flat, axis=0))) > MAX_CLASS_COUNT:
        raise InputError(
            f"The labels are text with {count:,} distinct values, but the limit is "
            f"{MAX_CLASS_COUNT} classes."
        )
    has_other_axes = labels.ndim > 2 and rank and labels.shape[-1] not in (size, size**rank)
    if rank and (is_text or flat.shape[1] % size**rank or has_other_axes):
        raise InputError(
            f"label_kind {label_kind!r} needs {' x '.join([str(size)] * rank)} numbers for each "
            f"{label_kind} of {size}D points, but the labels are {labels.dtype} of shape "
            f"{labels.shape}."
        )
    return flat.reshape(len(labels), -1, *[size] * rank)
