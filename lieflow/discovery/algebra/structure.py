"""From estimated generators to the nearest Lie algebra, and its name."""

from dataclasses import dataclass

import numpy as np
import torch

from lieflow.groups.algebra import (
    TOLERANCE,
    compute_brackets,
    compute_invariant_forms,
    compute_span,
    orthonormalize_basis,
    subtract_projections,
)

CLOSURE_TOLERANCE = 1e-3
MAX_CLOSURE_ITERATIONS, MAX_PROBE_COUNT = 200, 8
MIN_FORM_CONDITION = 1e-2  # the smallest eigenvalue of a nondegenerate form, over the largest
FORM_TOLERANCE_COUNT = 7
RANK_TOLERANCE = 0.02
UNNAMED = "unnamed"


@dataclass(frozen=True, eq=False)
class Algebra:
    """A Lie algebra in whitened coordinates."""

    name: str
    basis: np.ndarray
    """(dimension, d, d) orthonormal generators. If `has_scaling`, the last is the identity's."""
    has_scaling: bool
    form: np.ndarray | None
    """A nondegenerate symmetric form that all generators but the scaling preserve, if any."""


def fit_algebra(generators: np.ndarray, metric: np.ndarray, tolerance: float) -> Algebra | None:
    """Return the Lie algebra nearest to the span of `generators`, or None if none is near.

    Parameters
    ----------
    generators
        (dimension, d, d) orthonormal matrices.
    metric
        (d, d) form to prefer, where the algebra preserves several.
    tolerance
        The angle in radians by which each generator may be off.
    """
    basis, size = project_to_subalgebra(generators), generators.shape[1]
    if (
        basis is None
        or np.linalg.norm(subtract_projections(generators, basis), axis=(1, 2)).max()
        > 2 * tolerance
    ):
        return None
    scaling = np.eye(size)[None] / np.sqrt(size)
    has_scaling = bool(np.linalg.norm(subtract_projections(scaling, basis)) < tolerance)
    if has_scaling:
        basis = compute_span(subtract_projections(basis, scaling), 0.5)
    form = _find_form(basis, metric, tolerance) if len(basis) else None
    if form is not None:
        skew = orthonormalize_basis(basis - np.linalg.solve(form, basis.mT @ form))
        closed = project_to_subalgebra(skew)
        basis, form = (basis, None) if closed is None else (closed, form)
    names = [_identify_algebra(basis, form, tolerance)] if len(basis) else []
    name = " x ".join(names + ["scaling"] * has_scaling)
    name = f"GL{size}" if name == f"SL{size} x scaling" else name
    return Algebra(name, np.concatenate([basis, scaling[: int(has_scaling)]]), has_scaling, form)


def project_to_subalgebra(generators: np.ndarray) -> np.ndarray | None:
    """Move orthonormal `generators` until their span is closed under the bracket; None if stuck."""
    count, size, _ = generators.shape
    # Brackets with a few generic elements vanish only if all do.
    probes = np.linalg.qr(np.random.default_rng(0).normal(size=(count, count))).Q[:MAX_PROBE_COUNT]
    rows = torch.tensor(generators.reshape(count, -1), requires_grad=True)
    optimizer = torch.optim.LBFGS(
        [rows], max_iter=MAX_CLOSURE_ITERATIONS, history_size=10, line_search_fn="strong_wolfe"
    )

    def compute_loss() -> torch.Tensor:
        optimizer.zero_grad()
        flat = torch.linalg.qr(rows.T).Q.T
        basis = flat.view(count, size, size)
        elements = torch.tensordot(torch.from_numpy(probes), basis, 1)[:, None]
        brackets = (elements @ basis - basis @ elements).flatten(2)
        loss = 1e4 * (brackets - brackets @ flat.T @ flat).square().sum()
        loss.backward()
        return loss

    optimizer.step(compute_loss)
    basis = orthonormalize_basis(rows.detach().numpy().reshape(generators.shape))
    return basis if compute_closure_error(basis) < CLOSURE_TOLERANCE else None


def compute_closure_error(basis: np.ndarray) -> float:
    """Return the largest distance from the span of orthonormal `basis` to one of its brackets."""
    residuals = subtract_projections(compute_brackets(basis), basis)
    return float(np.linalg.norm(residuals, axis=(-2, -1)).max())


def is_abelian(basis: np.ndarray) -> bool:
    """Return whether all brackets of the orthonormal `basis` vanish."""
    return bool(np.abs(compute_brackets(basis)).max() < 0.02)


def _is_definite(form: np.ndarray) -> bool:
    return bool(np.linalg.eigvalsh(form)[0] > 0)


def _find_form(basis: np.ndarray, metric: np.ndarray, tolerance: float) -> np.ndarray | None:
    """Return a nondegenerate form at the tightest tolerance that admits one; definite if it can."""
    eigenvalues = np.linalg.eigvals(basis)
    is_torus = (
        is_abelian(basis) and np.abs(eigenvalues.real).max() < tolerance * np.abs(eigenvalues).max()
    )
    for form_tolerance in np.geomspace(TOLERANCE, tolerance / 2, FORM_TOLERANCE_COUNT):
        if not len(forms := compute_invariant_forms(basis, form_tolerance)):
            continue
        for target in (metric, np.eye(len(metric))):
            form = np.tensordot(np.tensordot(forms, target), forms, 1)
            values = np.linalg.eigvalsh(form)
            if values[0] > MIN_FORM_CONDITION * values[-1] > 0:
                return form / values[-1]
        generic = np.tensordot(np.random.default_rng(0).normal(size=(32, len(forms))), forms, 1)
        conditions = np.linalg.cond(generic)
        if not is_torus and conditions.min() < 1 / MIN_FORM_CONDITION:
            return generic[conditions.argmin()]
    return None


def _has_symplectic_form(basis: np.ndarray, tolerance: float) -> bool:
    """Return whether `basis` preserves a nondegenerate antisymmetric form."""
    forms = compute_invariant_forms(basis, tolerance / 2, sign=-1)
    return len(forms) == 1 and np.linalg.cond(forms[0]) < 1 / MIN_FORM_CONDITION


def _list_block_sizes(basis: np.ndarray, form: np.ndarray) -> list[int]:
    """Return the descending dimensions of a compact algebra's irreducible subspaces."""
    forms = compute_invariant_forms(basis)
    generic = np.tensordot(np.random.default_rng(0).normal(size=len(forms)), forms, 1)
    values = np.sort(np.linalg.eigvals(np.linalg.solve(form, generic)).real)
    edges = np.flatnonzero(np.diff(values, prepend=-np.inf, append=np.inf) > 1e-3)
    return sorted(np.diff(edges).tolist(), reverse=True)


def _identify_algebra(basis: np.ndarray, form: np.ndarray | None, tolerance: float) -> str:
    """Name the algebra by the forms that it preserves on the subspace that it moves."""
    count = len(basis)
    vectors, values, _ = np.linalg.svd(np.hstack(list(basis)), full_matrices=False)
    moved = vectors[:, values > RANK_TOLERANCE * values[0]]
    size, restricted = moved.shape[1], moved.T @ basis @ moved
    # If the action on the moved subspace is not faithful, the dimension identifies nothing.
    is_faithful = len(compute_span(restricted, RANK_TOLERANCE)) == count
    is_compact = form is not None and _is_definite(form)
    if is_abelian(basis) and is_compact:
        return " x ".join(["SO2"] * count)
    if is_faithful and form is not None and count == size * (size - 1) // 2:
        negative_count = int((np.linalg.eigvalsh(moved.T @ form @ moved) < 0).sum())
        p, q = sorted([negative_count, size - negative_count])
        return f"SO{p}_{q}" if p else f"SO{q}"
    if is_abelian(basis):
        eigenvalues = np.linalg.eigvals(basis)
        return " x ".join(["R"] * count) if np.abs(eigenvalues.imag).max() < tolerance else UNNAMED
    if is_faithful and count >= size**2 - 1:
        is_traceless = np.abs(np.trace(restricted, axis1=1, axis2=2)).max() < tolerance
        return f"GL{size}" if count == size**2 else f"SL{size}" if is_traceless else UNNAMED
    if is_faithful and is_compact and (count, size) == (3, 4):
        return "SU2"
    if is_faithful and _has_symplectic_form(restricted, tolerance):
        names = {size * (size + 1) // 2: f"Sp{size}"}
        if is_compact:
            names = {size**2 // 4: f"U{size // 2}", size**2 // 4 - 1: f"SU{size // 2}"}
        if count in names:
            return names[count]
    if form is not None and is_compact:
        sizes = _list_block_sizes(basis, form)
        if count == sum(size * (size - 1) // 2 for size in sizes):
            return " x ".join(f"SO{size}" for size in sizes if size > 1)
    return "SO3" if is_compact and count == 3 else UNNAMED
