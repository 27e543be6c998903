"""`discover_object`: the point group of one molecule, assembly, mesh or point set."""

from dataclasses import replace
from typing import Any

import numpy as np

from lieflow.data.point_clouds import PointClouds
from lieflow.discovery.objects.assembly import Assembly
from lieflow.discovery.objects.inputs import ObjectInput, check_same_molecule, create_object_input
from lieflow.discovery.objects.naming import make_oriented_group, restrict_group
from lieflow.discovery.objects.search import Fit
from lieflow.discovery.objects.selection import find_looser_fit, get_largest_fit, is_exact
from lieflow.discovery.record import Verdict
from lieflow.discovery.result import Symmetry
from lieflow.errors import InputError

MIN_SAMPLE_COUNT = 30
"""Fewer points than this are too few to test as samples of a distribution."""
MAX_CHANCE_DEVIATION = 0.05
"""As a fraction of the extent of the object."""


def discover_object(
    clouds: PointClouds,
    hypothesis: str | None = None,
    tolerance: float | None = None,
    *,
    unordered: bool = False,
) -> Symmetry | None:
    """Name the point group of `clouds`, if they are one object. See `docs/objects.md`.

    Parameters
    ----------
    clouds
        Any input of `discover`.
    hypothesis
        "O3" (the default in 3D), "SO3" or "SO2". It must fit the dimension of `clouds`.
    tolerance
        If given, the largest group whose deviation is at most this is named, and an array is
        always read as one object.
    unordered
        Whether several clouds are samples whose points do not correspond.

    Returns
    -------
    Symmetry or None
        None if `clouds` is a data set, whose distribution is to be tested.

    Raises
    ------
    InputError
        If `tolerance` is not a positive number or is given for a data set, or if the frames of a
        molecule file are different molecules.
    """
    if tolerance is not None and not 0 < tolerance < np.inf:
        raise InputError(f"tolerance must be a positive distance, not {tolerance}.")
    is_data_set = unordered and not clouds.is_single_object and clouds.sizes.max() > 1
    if not is_data_set:
        check_same_molecule(clouds)
    source = None if is_data_set or hypothesis == "GL2" else create_object_input(clouds, tolerance)
    if source is None:
        if tolerance is not None:
            raise InputError(
                f"tolerance applies to one object under SO2, SO3 or O3, not to {clouds.describe()}"
                f"{' under GL2' * (hypothesis == 'GL2')}."
            )
        return None

    hypothesis = hypothesis or ("O3" if clouds.dimension == 3 else "SO2")
    fit, exact_fits, fits = _find_groups(source, hypothesis, tolerance)
    verdict = Verdict.EXACT if fit in exact_fits else Verdict.APPROXIMATE
    if fit.missing_count:
        verdict = Verdict.PARTIAL
    if fit.group.name == "C1":
        verdict = Verdict.NONE
    helix = source.target.helix if isinstance(source.target, Assembly) else None
    if not (source.is_certain or helix or _is_conclusive(fit, verdict, clouds)):
        return None

    looser = find_looser_fit(fit, fits)
    evidence = {
        "clouds": len(clouds),
        "clouds_used": len(clouds),
        "input": clouds.summarize(),
        "description": "; ".join([source.description, clouds.describe()]),
        "deviation_measure": "rmsd" if isinstance(source.target, Assembly) else "distance",
        "requested_tolerance": tolerance,
        "missing_chains": fit.missing_count,
        "helix": helix and {"rise": source.scale * helix.rise, "twist": helix.twist_degrees},
        "groups": [
            {
                "group": other.group.name,
                "deviation": source.scale * other.deviation,
                "exact": other in exact_fits and not other.missing_count,
                "missing_chains": other.missing_count,
            }
            for other in fits
            if other in (fits[0], fit, looser) or not _is_superseded(other, fits, exact_fits)
        ],
    }
    return Symmetry.from_group(
        fit.group,
        fit.oriented.frame,
        source.origin + source.scale * fit.oriented.centre[: clouds.dimension],
        verdict=verdict,
        hypothesis=hypothesis,
        evidence=evidence,
        tolerance=source.scale * fit.deviation,
        looser_group=looser and looser.group.name,
        looser_tolerance=looser and source.scale * looser.deviation,
        object=_serialize_drawing(source),
    )


def _find_groups(
    source: ObjectInput, hypothesis: str, tolerance: float | None
) -> tuple[Fit, list[Fit], list[Fit]]:
    """Return the fit to name, the exact fits and all fits, each restricted to `hypothesis`."""
    if (target := source.target) is None:
        fit = Fit(restrict_group(make_oriented_group("Kh"), hypothesis))
        return fit, [fit], [fit]

    # Reflections are searched under every hypothesis, because they are evidence about the noise.
    full_fits = target.find_groups()
    restrictions, exact_names = {}, set()
    for full_fit in full_fits:
        oriented = restrict_group(full_fit.oriented, hypothesis)
        fit = replace(full_fit, oriented=oriented)
        if oriented.group.name == "C1":
            fit = Fit(oriented)
        elif oriented.group is not full_fit.group and not oriented.group.dimension:
            fit = target.fit_group(oriented) or fit
        restrictions[full_fit] = fit
        thresholds = target.thresholds
        if fit.max_distance <= thresholds.rounding or is_exact(full_fit, full_fits, thresholds):
            exact_names.add((fit.group.name, fit.missing_count))

    distinct: dict[tuple[str, int], Fit] = {}
    for fit in sorted(restrictions.values(), key=lambda fit: (fit.group.size, fit.deviation)):
        distinct.setdefault((fit.group.name, fit.missing_count), fit)
    fits = list(distinct.values())
    if tolerance is None:
        fit = restrictions[target.select_fit(full_fits)]
        fit = distinct[fit.group.name, fit.missing_count]
    else:
        fit = get_largest_fit(fit for fit in fits if fit.deviation <= tolerance / source.scale)
    return fit, [fit for key, fit in distinct.items() if key in exact_names], fits


def _is_superseded(fit: Fit, fits: list[Fit], exact_fits: list[Fit]) -> bool:
    """Return whether a larger group holds about as closely as that of `fit`."""
    return any(
        other.group.size > fit.group.size
        and other.missing_count <= fit.missing_count
        and (other in exact_fits if fit in exact_fits else other.deviation <= 1.1 * fit.deviation)
        for other in fits
    )


def _is_conclusive(fit: Fit, verdict: Verdict, clouds: PointClouds) -> bool:
    """Return whether independent samples would not have had the group of `fit` by chance."""
    if verdict == Verdict.NONE:
        return False
    if clouds.sizes.max() > 1 and len(clouds) > 1:
        # A few poses of one shape are often loosely related by some rotation.
        return verdict == Verdict.EXACT or fit.deviation < MAX_CHANCE_DEVIATION
    # Samples in a plane or on a line have its symmetry, and may have more as a distribution.
    is_planar = fit.group.name == "Cs" and fit.degrees_of_freedom < len(clouds.points)
    is_trivial = is_planar or fit.group.dimension > 0
    return len(clouds.points) < MIN_SAMPLE_COUNT or not is_trivial


def _serialize_drawing(source: ObjectInput) -> dict[str, Any]:
    decimals = 4 - int(np.floor(np.log10(source.scale)))
    drawing = source.drawing | {"points": source.drawing["points"].round(decimals)}
    return {key: np.asarray(value).tolist() for key, value in drawing.items()}
