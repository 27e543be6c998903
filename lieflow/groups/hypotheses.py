"""Hypothesis groups by name or by basis."""

import numpy as np

from lieflow.config.groups import Hypothesis
from lieflow.errors import InputError, get_option
from lieflow.groups.algebra import orthonormalize_basis, parse_hypothesis
from lieflow.groups.base import Group
from lieflow.groups.linear import (
    GL2,
    MatrixSO2,
    PolarGL2,
    transform_to_prior_l,
    transform_to_prior_m,
)
from lieflow.groups.rotations import O3, SO2, SO3


def hypothesis_group(
    name: Hypothesis, paths: str = "exponential", algebra: str = "hypothesis"
) -> Group:
    """Return a hypothesis group.

    Parameters
    ----------
    name
        `SO<n>`, `O3`, `SE<n>`, `SO<p>_<q>` or `GL<n>`; or a mapping with the keys `basis`, `affine`
        and `prior`. `GL2_L` and `GL2_M` name the paper's priors; `GL2` has M.
    paths
        `exponential` or `polar`. They differ only in GL(2)+.
    algebra
        `hypothesis`, or `free` for all four matrix entries as the coordinates of SO(2).

    Raises
    ------
    InputError
        If a name, the basis or the prior is invalid, or `algebra` is `free` beyond SO2 and GL2.
    """
    linear = get_option({"exponential": GL2, "polar": PolarGL2}, paths, "kind of path")
    planar = get_option({"hypothesis": SO2, "free": MatrixSO2}, algebra, "algebra")
    if name == "SO2":
        return planar()
    if name in ("GL2", "GL2_L", "GL2_M"):
        return linear(transform_to_prior_l if name == "GL2_L" else transform_to_prior_m)
    settings = parse_hypothesis(name)
    if algebra == "free":
        raise InputError(
            f"`algebra: free` needs a 2D hypothesis, SO2 or GL2, but got {format_hypothesis(name)}."
        )
    if name in ("SO3", "O3"):
        return SO3() if name == "SO3" else O3()
    # With this norm, the coordinate of a plane rotation is its angle.
    basis = 2**0.5 * orthonormalize_basis(np.array(settings.basis))
    return Group(basis, settings.prior, settings.affine)


def format_hypothesis(hypothesis: Hypothesis) -> str:
    """Return the name of a built-in group, or the size of a user's basis."""
    if isinstance(hypothesis, str):
        return hypothesis
    return f"a basis of shape {np.shape(hypothesis['basis'])}"
