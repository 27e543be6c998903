"""Poses under a finite group, relative to one template for each shape that recurs.

One template for all clouds splits a shape whose best pose is a near tie, and `build_strata` merges
similar shapes. Both dilute a violation. Here clouds are clustered by the distance between their
orbits, which uses canonical clouds only and so biases no test.
"""

from dataclasses import replace

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward
from scipy.spatial.distance import squareform

from lieflow.discovery import thresholds
from lieflow.discovery.candidates.point_groups import PointGroup
from lieflow.discovery.features.harmonics import compute_representation
from lieflow.discovery.features.moments import Features
from lieflow.discovery.inference.poses import Poses, get_multiplication_table, sum_by_index
from lieflow.discovery.inference.strata import (
    MAX_ANCHOR_COUNT,
    Strata,
    compute_stratum_means,
    subtract_stratum_means,
)

MIN_COUNT_RATIO, MAX_COUNT_RATIO, CUT_COUNT = 1 / 8, 2, 25
"""The numbers of clusters that are tried, relative to the number of strata of shapes."""
MAX_VARIANCE_RATIO = 4
"""To the variance within those strata. Groups of similar shapes also have a high silhouette."""
MAX_SCORE_COUNT = 4_000_000
TIE_NOISE = 0.003
"""As `poses.TIE_NOISE`. It is smaller because a shape's own template fits it closely."""


def match_templates(
    group: PointGroup, features: Features, poses: Poses, strata: Strata, rng: np.random.Generator
) -> tuple[Poses, Strata] | None:
    """Return `poses` and `strata` with the shapes clustered again, or None if no shape recurs."""
    actions = compute_representation(group.components, poses.descriptors.shape[-1])
    # Small clouds would otherwise all be near each other. The scalars still hold their size.
    norms = np.linalg.norm(poses.descriptors, axis=(1, 2), keepdims=True)
    scaled = poses.descriptors * (norms.mean() / (norms + 0.1 * norms.mean()))
    vectors = features.to_vectors(scaled)

    def compute_orbits(descriptors: np.ndarray, scalars: np.ndarray) -> np.ndarray:
        rotated = np.tensordot(descriptors, actions, (2, 1)).transpose(2, 0, 1, 3)
        rotated = rotated.reshape(len(actions), len(descriptors), -1)
        return np.dstack([rotated, np.broadcast_to(scalars, (len(actions), *scalars.shape))])

    count = min(len(vectors) // 2, MAX_ANCHOR_COUNT)
    anchors = vectors[:count]
    orbits = compute_orbits(scaled[:count], features.scalars[:count])
    products = anchors @ orbits[0].T
    for rotated in orbits[1:]:
        np.maximum(products, anchors @ rotated.T, out=products)
    norms = np.square(anchors).sum(1)
    squares = np.maximum(norms + norms[:, None] - products - products.T, 0).astype(float)
    np.fill_diagonal(squares, 0)
    variance = np.square(subtract_stratum_means(vectors, strata.shapes)).sum(1).mean()
    if (clusters := _cluster_anchors(squares, strata.shapes.max() + 1, variance)) is None:
        return None

    is_same = clusters == clusters[:, None]
    totals = (squares * is_same).sum(1)
    medoids = np.where(clusters == np.arange(clusters.max() + 1)[:, None], totals, np.inf).argmin(1)
    offsets = np.vecdot(orbits, anchors[medoids[clusters]]).argmax(0)
    means = compute_stratum_means(orbits[offsets, np.arange(count)], clusters)
    size = poses.descriptors[0].size
    templates = compute_orbits(
        means[:, :size].reshape(-1, *poses.descriptors.shape[1:]), means[:, size:]
    )
    shapes = _find_nearest_orbits(vectors, templates)
    offsets = np.empty(len(vectors), int)
    for shape in np.unique(shapes):
        scores = vectors[shapes == shape] @ templates[:, shape].T
        scale = TIE_NOISE * np.square(means[shape, :size]).sum()
        offsets[shapes == shape] = (scores + scale * rng.normal(size=scores.shape)).argmax(1)
    labels = get_multiplication_table(group)[poses.labels, offsets]
    descriptors = poses.descriptors @ actions[offsets].mT
    partitions = list(strata.partitions)
    partitions[strata.shape_level] = np.unique(shapes, return_inverse=True)[1]
    return (
        replace(poses, elements=group.components[labels], labels=labels, descriptors=descriptors),
        replace(strata, partitions=partitions, has_templates=True),
    )


def _cluster_anchors(squares: np.ndarray, stratum_count: int, variance: float) -> np.ndarray | None:
    """Cut Ward's tree of the squared distances at the best silhouette, if that is high enough."""
    tree = ward(np.sqrt(squareform(squares, checks=False)))
    counts = stratum_count * np.geomspace(MIN_COUNT_RATIO, MAX_COUNT_RATIO, CUT_COUNT)
    variances = np.cumsum(tree[:, 2] ** 2 / 2) / np.arange(1, len(squares))
    min_count = max(len(squares) - np.searchsorted(variances, MAX_VARIANCE_RATIO * variance), 2)
    counts = np.unique(counts.round().clip(min_count, len(squares) // 2).astype(int))
    cuts = [fcluster(tree, count, "maxclust") - 1 for count in counts]
    silhouettes = [_compute_silhouette(squares, clusters) for clusters in cuts]
    best = int(np.argmax(silhouettes))
    # A continuum of few dimensions has a high silhouette too, but at every number of clusters.
    finer = _compute_silhouette(squares, fcluster(tree, 2 * counts[best], "maxclust") - 1)
    limit = max(thresholds.MIN_SHAPE_SILHOUETTE, finer + thresholds.MIN_SILHOUETTE_DROP)
    return cuts[best] if silhouettes[best] >= limit else None


def _compute_silhouette(distances: np.ndarray, clusters: np.ndarray) -> float:
    """Return Rousseeuw's mean silhouette, in which a cluster of one counts as 0."""
    sizes, own = np.bincount(clusters), (clusters, np.arange(len(clusters)))
    sums = sum_by_index(distances, clusters, len(sizes))
    within = sums[own] / np.maximum(sizes[clusters] - 1, 1)
    sums[own] = np.inf
    between = (sums / sizes[:, None]).min(0)
    ratios = (between - within) / (np.maximum(between, within) + 1e-12)
    return float(np.mean(ratios * (sizes[clusters] > 1)))


def _find_nearest_orbits(vectors: np.ndarray, orbits: np.ndarray) -> np.ndarray:
    """Return the index of the nearest of the (elements, templates, d) `orbits` to each vector."""
    flat, half_norms = orbits.reshape(-1, orbits.shape[2]), np.square(orbits[0]).sum(1) / 2
    chunks = np.array_split(vectors, len(vectors) * len(flat) // MAX_SCORE_COUNT + 1)
    products = [(chunk @ flat.T).reshape(-1, *orbits.shape[:2]).max(1) for chunk in chunks]
    return (np.vstack(products) - half_norms).argmax(1)
