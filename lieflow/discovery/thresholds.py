"""Every constant that a verdict depends on. `docs/verdicts.md` shows where each one enters.

Constants that only trade speed for precision stay beside the code that uses them.
"""

# Tests

SIGNIFICANCE_LEVEL = 0.02
"""The probability of rejecting a true symmetry is at most this, over all of its tests together."""
TEST_WEIGHTS = {
    "pose_frequency": 0.08,
    "rare_pose": 0.05,
    "shape_frequency": 0.30,
    "shape_pattern": 0.25,
    "missing_pattern": 0.01,
    "neighbor_poses": 0.05,
    "stratum_frequency": 0.05,
    "empty_cells": 0.06,
    "tilt": 0.05,
    "deformation": 0.02,
    "pose_harmonics": 0.03,
    "point_harmonics": 0.01,
    "spectrum": 0.01,
    "spectrum_orders": 0.03,
}
"""Each test's share of `SIGNIFICANCE_LEVEL`. The shares sum to 1."""
FIRST_STAGE_LEVEL = SIGNIFICANCE_LEVEL / 4
"""A finite group with a smaller p-value is not tested again with a template for each shape."""
RESOLUTION = 0.01
"""Radians, or a fraction of a cloud's radius. A smaller displacement is not a violation."""
SPECTRUM_MARGIN = 0.05
"""The fraction of a spectrum's energy that a group may miss because its frame is an estimate."""
POINT_HARMONICS_MARGIN = 0.05
"""The same for the points' harmonic at the order of an axis."""
FRAME_MULTIPLICITY = 3e3
"""The effective number of groups and frames that a spectrum is searched over."""
MAX_ALIGNED_SHAPE_COUNT = 12
"""With more shapes, the ways to align their labels are too many to correct for."""
MIN_CLOUD_COUNT = 30
"""With fewer clouds no test is run, and only closure under a group can give `exact`."""
MIN_DISTINCT_CLOUD_COUNT, MAX_MULTIPLICITY = 90, 5
"""With fewer distinct noise-free clouds, or more copies of each, the copies are evidence against a
continuous group. Otherwise they are duplicates."""
MAX_AXIS_ORDER = 200
"""The jitter of size `RESOLUTION` leaves exp(-2) of a harmonic of this order."""

# Strata

SHAPE_TOLERANCE = 0.15
"""Radians. Clouds that differ by less than such a rotation have the same shape."""
SHAPE_NOISE_FACTOR = 1.5
"""A stratum of one shape may have this multiple of the variance within the finest strata."""
MIN_SHAPE_SILHOUETTE, MIN_SILHOUETTE_DROP = 0.5, 0.1
"""Shapes recur if their clusters have this mean silhouette, in squared distances, and twice as many
clusters have one that is this much lower."""

# Power

PLANTED_MISSING_FRACTION = 1 / 6
"""The planted violation removes this fraction of the poses, rounded up."""
PLANTED_REPLICATE_COUNT = 64
"""`exact` needs the tests to reject every one of these replicates."""
MAX_MISSING_POSE_RATIO = 0.1
"""`exact` needs "each shape lacks one pose" to have at most this likelihood ratio to the group."""
MAX_RESOLVED_POSE_COUNT = 60
"""For a larger group that ratio is of the pooled clouds: one pose is under 1.7% of a shape's."""
PLANTED_TILT = 0.1
"""Radians. The planted rotation that calibrates the bound on displacement."""
CONFIDENCE_LEVEL = 0.95
"""Of the upper bounds on imbalance and displacement."""
MAX_IMBALANCE_BOUND, MAX_DISPLACEMENT_BOUND = 1 / 3, PLANTED_TILT
"""A wider bound gives `undetermined`. The second is in radians."""
MAX_MISSED_ENERGY_BOUND = 0.5
"""So does a wider bound on the fraction of a spectrum's energy that a group with an axis misses.
About an arbitrary axis, such a group can keep up to half of the energy of the low degrees."""
MAX_POSE_CONTRAST = 0.35
"""If less than this fraction of what distinguishes a cloud's poses recurs in other clouds of its
shape, it is noise: the shape has the group by itself, and no pose can be missing."""

# Rejected groups

MIN_RELATIVE_FIT = 0.9
"""A rejected group is examined only if its fit is this fraction of the accepted group's."""
MIN_FIT_GAIN = 1.1
"""Its fit must also be this multiple of the fit of C1."""
MAX_IMBALANCE, MAX_CONTINUOUS_IMBALANCE = 0.5, 0.25
"""A rejected finite or continuous group with a smaller imbalance is `approximate`."""
MAX_MISSED_ENERGY = 0.25
"""So is the group of best fit, if it misses a smaller fraction of the spectrum's energy."""
MIN_PARTIAL_FRACTION, MAX_PARTIAL_FRACTION = 0.05, 0.45
"""`partial` needs a fraction of missing poses in this range. A subgroup misses at least 1/2."""
MAX_PARTIAL_IMBALANCE, PARTIAL_DIVERGENCE_FACTOR = 0.6, 3.0
"""It also needs at most this imbalance, and this multiple of the missing poses' divergence."""
MAX_PARTIAL_DISPLACEMENT = SHAPE_TOLERANCE / 3
"""And at most this displacement, in radians."""
MARGINAL_P_VALUE = 1e-5
"""While a group is rejected with only a larger p-value, no smaller group is `exact`."""
SEPARATION_PER_ELEMENT, MAX_SEPARATION = 0.1, 0.5
"""A subgroup of an approximate group is `exact` only if its upper bound is at most
min(MAX_SEPARATION, SEPARATION_PER_ELEMENT * (order - 1)) of that group's divergence; for order 2,
half of that unless the group is `partial`."""

# Closure

MIN_CLOSURE_CLOUD_COUNT = 12
"""Fewer clouds may be closed under a group by chance."""
CLOSURE_TOLERANCE = 0.2
"""How far an element may move a cloud from its image, as a fraction of a cloud's radius."""
MIN_SCREW_FRACTION = 0.6
"""The clouds form a helix if one screw motion maps this fraction of them onto others."""
MIN_SCREW_RISE = 4.0
"""Its advance along the axis must be this multiple of the uncertainty in that advance."""
MIN_SCATTER = 1.0
"""If their poses leave this many radii of the clouds' positions unexplained, the result says that
the group is one of orientations only."""

# Input

FILL_VALUE_GAP, RECURRING_FILL_VALUE_GAP = 3.0, 0.1
"""The gap from an extreme coordinate to the others, over their range, that makes it a fill value:
if it is alone, and if it recurs."""
CLIP_RADIUS, OUTLIER_RADIUS, GROSS_OUTLIER_RADIUS = 3.0, 5.0, 100.0
"""In a cloud's median radii: beyond the second, a cloud's points are clipped to the first; beyond
the third, a point is left out."""
MAX_OUTLIER_FRACTION = 0.1
"""Gross outliers that are more frequent than this are data, and are only clipped."""
ROUNDING_ERROR = 0.5
"""The fraction of the grid step that is added to `RESOLUTION` for rounded coordinates."""
ROUNDING_TILT = 3.0
"""Rounding tilts a cloud of n points by at most this multiple of that resolution over sqrt(n)."""
MAX_ROUNDING_IMBALANCE = 0.2
"""A group with more imbalance was not rejected for rounding."""
MAX_ROUNDING_DISPLACEMENT = PLANTED_TILT / 4
"""A larger tilt is `approximate` even if rounding can cause it, since a real one looks the same."""
MAX_DITHER = 0.5
"""The most noise, as a fraction of a cloud's radius, that is added to mask rounding."""
STATIC_FRAME_QUANTILE = 0.03
"""Of the distances between independent clouds. A correlated frame that moved less is dropped."""
MAX_AUTOCORRELATION = 0.1
"""Correlated frames are thinned to the lag at which the autocorrelation falls below this."""
MAX_CORRELATED_IMBALANCE = 0.25
"""A group that correlated frames have with less imbalance is `approximate` without thinning."""
MIN_SPECTRUM_Z_SCORE = 8.0
"""If no spectrum's energy is this many standard errors, the flow proposes frames as well."""
