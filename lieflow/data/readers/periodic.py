"""Unwrapping molecules that a periodic boundary has split."""

import numpy as np

MAX_TREE_ATOMS = 2000
"""The spanning tree takes quadratic time, so a larger frame is cut at its widest gaps."""
MIN_GAP = 3.0
"""In ångströms: no bond spans an empty slab this thick."""
_BLOCK_ATOMS = 100_000


def unwrap_frames(
    positions: np.ndarray, cells: np.ndarray, is_periodic: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Translate atoms by cell vectors so that the atoms of each frame are contiguous.

    The first atom of a frame stays in place. A frame that fills its cell, as a crystal or a liquid
    does, has no such arrangement, and is returned unchanged.

    Parameters
    ----------
    positions
        (frames, atoms, 3) Cartesian coordinates.
    cells
        (frames, 3, 3) invertible matrices whose rows are the cell vectors.
    is_periodic
        (frames, 3) mask of the cell vectors along which the frame repeats.

    Returns
    -------
    unwrapped : (frames, atoms, 3) ndarray
    fills_cell : (frames,) ndarray of bool
    """
    inverse_cells = np.linalg.inv(cells)
    fractions = positions @ inverse_cells
    shifts, gaps, inner_gaps = _find_widest_gaps(fractions)
    heights = 1 / np.linalg.norm(inverse_cells, axis=1)
    fills_cell = (is_periodic & (gaps * heights < MIN_GAP)).any(1)
    is_clear = (gaps > 0.5) | ((gaps * heights > MIN_GAP) & (inner_gaps * heights < MIN_GAP / 2))
    if positions.shape[1] <= MAX_TREE_ATOMS:
        unclear = np.flatnonzero((is_periodic & ~is_clear).any(1))
        fills_cell[:] = False
        block_size = _BLOCK_ATOMS // positions.shape[1]
        for start in range(0, len(unclear), block_size):
            block = unclear[start : start + block_size]
            shifts[block], fills_cell[block] = _build_spanning_trees(
                fractions[block], cells[block], is_periodic[block]
            )
    shifts = (shifts - shifts[:, :1]) * is_periodic[:, None] * ~fills_cell[:, None, None]
    return positions + shifts @ cells, fills_cell


def _find_widest_gaps(fractions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return shifts that put each axis's widest empty slab outside, its width, and the next."""
    wrapped = np.sort(fractions % 1, 1)
    gaps = np.diff(wrapped, axis=1, append=wrapped[:, :1] + 1)
    cuts = np.take_along_axis(wrapped + gaps / 2, gaps.argmax(1)[:, None], 1)
    gaps = np.sort(gaps, 1)
    return -np.floor(fractions - cuts), gaps[:, -1], gaps[:, :-1].max(1, initial=0)


def _build_spanning_trees(
    fractions: np.ndarray, cells: np.ndarray, is_periodic: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Run Prim's algorithm on minimum-image distances, in all frames at once.

    Return each atom's shift, and whether a frame is as close to its own image as the longest edge.
    """
    frames = np.arange(len(fractions))
    shifts = np.zeros_like(fractions)
    distances = np.full(fractions.shape[:2], np.inf)
    in_tree = np.zeros(distances.shape, bool)
    newest = np.zeros(len(fractions), int)
    longest_edge, image_distance = np.zeros(len(fractions)), np.full(len(fractions), np.inf)
    for _ in range(fractions.shape[1]):
        in_tree[frames, newest] = True
        offsets = fractions - (fractions[frames, newest] + shifts[frames, newest])[:, None]
        nearest_shifts = -np.round(offsets) * is_periodic[:, None]
        lengths = np.linalg.norm((offsets + nearest_shifts) @ cells, axis=2)
        is_image = in_tree & (nearest_shifts != shifts).any(2)
        image_distance = np.minimum(image_distance, lengths.min(1, where=is_image, initial=np.inf))
        is_closer = ~in_tree & (lengths < distances)
        distances[is_closer], shifts[is_closer] = lengths[is_closer], nearest_shifts[is_closer]
        newest = np.where(in_tree, np.inf, distances).argmin(1)
        edge = np.where(in_tree[frames, newest], 0, distances[frames, newest])
        longest_edge = np.maximum(longest_edge, edge)
    return shifts, image_distance < 1.01 * longest_edge
