"""Spectra: operators on the harmonics, whose range a symmetry leaves fixed.

Each source pairs a held-out cloud with reference clouds, and gives a matrix T for each degree that
becomes T D(g)^T if g moves the held-out cloud. If a group with projector P is a symmetry, the mean
of T is unchanged by P, so the energy tr(P T) is all of tr(T).
"""

from dataclasses import dataclass

import numpy as np

from lieflow.discovery.candidates.registration import SearchSpace, register_pairs
from lieflow.discovery.features.harmonics import (
    MAX_DEGREE,
    Blocks,
    compute_wigner_blocks,
    flatten_blocks,
    split_degrees,
)
from lieflow.discovery.features.moments import Features
from lieflow.discovery.features.neighbors import find_nearest

BATCH_COUNT = 48
NEIGHBOR_COUNT = 4
MAX_QUERY_COUNT = 1200
PAIR_COUNT = 288
POOLED_SOURCE, BY_SHAPE_SOURCE = "moments", "moments by shape"


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The mean of T over each of several disjoint batches of held-out clouds."""

    source: str
    batches: Blocks
    """(batches, 2l + 1, 2l + 1) for each degree l."""

    @property
    def energies(self) -> np.ndarray:
        """(batches,) traces."""
        return np.sum([np.linalg.trace(block) for block in self.batches], axis=0)

    @property
    def z_score(self) -> float:
        """The mean energy in units of its standard error."""
        energies = self.energies
        return float(energies.mean() * np.sqrt(len(energies)) / (energies.std(ddof=1) + 1e-12))

    def weight_low_degrees(self) -> Spectrum:
        """Return the spectrum with degree l divided by l squared."""
        batches = [block / degree**2 for degree, block in enumerate(self.batches, 1)]
        return Spectrum(f"{self.source}, low degrees", batches)


def compute_moment_spectra(features: Features) -> list[Spectrum]:
    """Return the spectra of held-out moments with the mean moments and with similar shapes'.

    The first is best if no shape recurs. In the second, unrelated shapes do not cancel.
    """
    half = len(features) // 2
    batch_count = _choose_batch_count(half)
    references = features[half:]
    held_out = features.moments[: half - half % batch_count]
    sums = held_out.reshape(batch_count, -1, *held_out.shape[1:]).mean(1)
    pooled = _multiply_moments(references.moments.mean(0)[None], sums)
    query_count = min(len(held_out), MAX_QUERY_COUNT - MAX_QUERY_COUNT % batch_count)
    nearest = find_nearest(features.invariants[:query_count], references.invariants, NEIGHBOR_COUNT)
    neighbors = references.moments[nearest[:, 0]]
    for column in nearest.T[1:]:
        neighbors += references.moments[column]
    shape = batch_count, -1, held_out.shape[-1]
    by_shape = _multiply_moments(neighbors.reshape(shape), held_out[:query_count].reshape(shape))
    scale = batch_count / query_count / NEIGHBOR_COUNT
    return [
        Spectrum(POOLED_SOURCE, pooled),
        Spectrum(BY_SHAPE_SOURCE, [scale * b for b in by_shape]),
    ]


def register_similar_clouds(
    features: Features, space: SearchSpace, rng: np.random.Generator, split: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """Return elements that map clouds to others of similar shape, and weights in (0, 1].

    If `split`, held-out clouds are mapped to reference clouds, and the pairs of one cloud are
    adjacent. Otherwise any cloud is mapped to any other.
    """
    start = len(features) // 2 if split else 0
    references = features.invariants[start:]
    queries = features.invariants[:start] if split else references
    neighbor_count = int(np.clip(PAIR_COUNT // len(queries), 1, len(references) - 1))
    targets = start + find_nearest(queries, references, neighbor_count, PAIR_COUNT).ravel()
    sources = features.descriptors[np.arange(len(targets)) // neighbor_count]
    elements, residuals = register_pairs(sources, features.descriptors[targets], space, rng)
    scale = 2 * np.quantile(residuals, 0.2) + 3e-4 * features.inertia
    weights = 1 / (1 + (residuals / scale) ** 4)
    return elements.reshape(-1, neighbor_count, 3, 3), weights.reshape(-1, neighbor_count)


def compute_element_spectrum(source: str, elements: np.ndarray, weights: np.ndarray) -> Spectrum:
    """Return the spectrum with T = D(g), for (clouds, neighbors, 3, 3) `elements`.

    It is best if shapes recur. Degrees are scaled so that each has the same sampling noise.
    """
    batch_count = _choose_batch_count(len(elements))
    count = len(elements) - len(elements) % batch_count
    weights = weights[:count].reshape(batch_count, 1, -1).astype(np.float32)
    batches = []
    for block in compute_wigner_blocks(elements[:count].reshape(-1, 3, 3)):
        size = block.shape[1]
        sums = weights @ block.reshape(batch_count, -1, size * size)
        batches.append(sums.reshape(-1, size, size) * (size / weights.shape[2]))
    return Spectrum(source, batches)


def combine_spectra(spectra: list[Spectrum]) -> Blocks:
    """Return the symmetrized sum of the mean spectra, each in units of its own noise."""
    total = [np.zeros((2 * degree + 1,) * 2) for degree in range(1, MAX_DEGREE + 1)]
    for spectrum in spectra:
        noise = np.sqrt(flatten_blocks(spectrum.batches).var(0).mean()) + 1e-12
        for block, batches in zip(total, spectrum.batches, strict=True):
            block += batches.mean(0) / noise
    return [(block + block.T) / 2 for block in total]


def _choose_batch_count(cloud_count: int) -> int:
    """Return at most `BATCH_COUNT`, such that equal batches leave few clouds over."""
    return cloud_count // -(-cloud_count // BATCH_COUNT)


def _multiply_moments(neighbors: np.ndarray, moments: np.ndarray) -> Blocks:
    return [p.mT @ m for p, m in zip(split_degrees(neighbors), split_degrees(moments), strict=True)]
