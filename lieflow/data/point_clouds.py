"""`PointClouds`, the result of `read_clouds`, and conversion of arrays and lists to it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from typing import Any, Literal, Self

import numpy as np

from lieflow.errors import InputError

type SourceKind = Literal["array", "table", "molecule", "protein", "mesh"]

ATOM_DTYPE = np.dtype(
    [
        ("chain", np.int32),
        ("residue_number", np.int32),
        ("insertion_code", "U1"),
        ("residue_name", "U5"),
        ("atom_name", "U4"),
    ]
)
"""One atom of a protein. `chain` indexes `PointClouds.chains`."""


@dataclass(frozen=True)
class Chain:
    """One copy of a polymer chain. Copies of one entity have the same `sequence`."""

    name: str
    sequence: str
    """One-letter codes: the entity's full sequence if the file has it, else the resolved one."""


@dataclass(frozen=True)
class Source:
    """Which part of the input was used, and which was not."""

    kind: SourceKind = "array"
    path: str | None = None
    used: tuple[str, ...] = ()
    """Phrases such as "columns x, y, z" and "one cloud per frame"."""
    omitted: tuple[str, ...] = ()
    """Phrases such as "column mass" and "212 water atoms"."""


@dataclass(frozen=True, eq=False, repr=False)
class PointClouds:
    """Point clouds of any lengths, with the annotations that their file holds.

    The points of all clouds are concatenated, and every per-point attribute is aligned with them.
    `len`, indexing and iteration give the clouds; `np.asarray` gives clouds x points x d,
    zero-padded if the lengths differ.
    """

    points: np.ndarray
    """(total points, d) finite coordinates. May be read-only or memory-mapped."""
    offsets: np.ndarray
    """(clouds + 1,) indices: cloud i is `points[offsets[i] : offsets[i + 1]]`."""
    present: np.ndarray
    """(total points,) mask, false for the padding of a zero-padded array."""
    types: np.ndarray | None = None
    """(total points,) indices into `type_names`. A symmetry maps a point to one of its own type."""
    type_names: tuple[str, ...] = ()
    """Chemical symbols, or the file's own labels."""
    labels: np.ndarray | None = None
    """(clouds, ...) numbers or text: what a symmetry must preserve of each cloud."""
    atoms: np.ndarray | None = None
    """(total points,) records of `ATOM_DTYPE`, for a protein."""
    chains: tuple[Chain, ...] = ()
    faces: tuple[np.ndarray, ...] | None = None
    """For each mesh, (triangles, 3) indices into its own cloud; (0, 3) if it has no faces."""
    is_assembly: bool = False
    """Whether the clouds are the parts of one object in one frame, and not separate samples."""
    rounding_step: float | None = None
    """The value of the last printed decimal, if the coordinates are text with a fixed precision."""
    source: Source = field(default_factory=Source)

    @classmethod
    def from_sizes(
        cls, points: np.ndarray, sizes: Sequence[int] | np.ndarray, **fields: Any
    ) -> Self:
        """Split concatenated `points` into clouds of lengths `sizes`, with every point present."""
        offsets = np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])
        return cls(points, offsets, np.ones(len(points), bool), **fields)

    @cached_property
    def sizes(self) -> np.ndarray:
        """(clouds,) lengths, which include missing points."""
        return np.diff(self.offsets)

    @property
    def dimension(self) -> int:
        """The number of coordinates of a point."""
        return self.points.shape[1]

    @property
    def shape(self) -> tuple[int, int, int]:
        """The shape of `np.asarray(self)`."""
        return len(self), int(self.sizes.max()), self.dimension

    @property
    def is_ragged(self) -> bool:
        """Whether the clouds differ in length."""
        return bool(np.ptp(self.sizes))

    @property
    def is_single_object(self) -> bool:
        """Whether all the points form one molecule, mesh, cloud or assembly."""
        return self.is_assembly or len(self) == 1

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        """Return one cloud's points, a subset of the clouds, or an index into the padded array."""
        if isinstance(index, tuple):
            return np.asarray(self)[index]
        if isinstance(index, int | np.integer):
            index = range(len(self))[index]
            return self.points[self.offsets[index] : self.offsets[index + 1]]
        return self.select(np.arange(len(self))[index])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.pad(self.points), dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        return f"<PointClouds: {self.describe()}>"

    def pad(self, values: np.ndarray, fill_value: Any = 0) -> np.ndarray:
        """Reshape per-point `values` to (clouds, longest cloud, ...); a view unless ragged."""
        shape = (*self.shape[:2], *values.shape[1:])
        if not self.is_ragged:
            return values.reshape(shape)
        padded = np.full(shape, fill_value, values.dtype)
        padded[np.arange(shape[1]) < self.sizes[:, None]] = values
        return padded

    def select(self, indices: Sequence[int] | np.ndarray) -> Self:
        """Return the clouds at `indices`, in that order, with their annotations."""
        indices = np.asarray(indices, np.int64)
        sizes = self.sizes[indices]
        offsets = np.concatenate([[0], np.cumsum(sizes)])
        rows = np.arange(offsets[-1]) + np.repeat(self.offsets[indices] - offsets[:-1], sizes)
        return replace(
            self,
            points=self.points[rows],
            offsets=offsets,
            present=self.present[rows],
            types=None if self.types is None else self.types[rows],
            labels=None if self.labels is None else self.labels[indices],
            atoms=None if self.atoms is None else self.atoms[rows],
            faces=None if self.faces is None else tuple(self.faces[index] for index in indices),
        )

    def describe(self) -> str:
        """Return one line that names the clouds, points and columns used, and what was omitted."""
        shortest, longest = self.sizes.min(), self.sizes.max()
        size = f"{shortest:,} to {longest:,} points"
        if shortest == longest:
            size = format_count(longest, "point")
        parts = [f"{format_count(len(self), 'cloud')} of {size} in {self.dimension}D"]
        parts += self.source.used
        if self.source.omitted:
            parts.append(f"left out: {', '.join(self.source.omitted)}")
        return "; ".join(parts)

    def summarize(self) -> dict[str, Any]:
        """Return what `describe` says as a dictionary that `json` can serialize."""
        return {
            "kind": self.source.kind,
            "path": self.source.path,
            "cloud_count": len(self),
            "point_count": int(np.count_nonzero(self.present)),
            "types": list(self.type_names),
            "rounding_step": self.rounding_step,
            "used": list(self.source.used),
            "omitted": list(self.source.omitted),
        }


def format_count(count: int | np.integer, noun: str) -> str:
    """Return `count` and `noun`, in the plural unless `count` is 1."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def encode_types(labels: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return the `types` and `type_names` of points with the (points,) array `labels`."""
    names = np.sort(np.unique(labels, sorted=False))
    names_text = (
        name.decode() if isinstance(name, bytes) else str(name) for name in names.tolist()
    )
    return np.searchsorted(names, labels), tuple(names_text)


def to_point_clouds(data: Any, max_dimension: int = 3) -> PointClouds:
    """Validate `data` and convert it to `PointClouds`, without copying a contiguous array.

    Parameters
    ----------
    data
        `PointClouds`, which is returned unchanged; an array or tensor of clouds x points x d; one
        of samples x d, which gives clouds of one point; or a list of (points, d) clouds of any
        lengths.
    max_dimension
        The largest d. The smallest is 2.

    Raises
    ------
    InputError
        If `data` is empty, has another shape, or holds a value that is not a finite real number.
    """
    if isinstance(data, PointClouds):
        return data
    if isinstance(data, str | PathLike):
        raise InputError(f"Give points, not a path: lieflow.data.readers.read_clouds reads {data}.")
    if isinstance(data, list | tuple) and data and _to_real_array(data[0]).ndim == 2:
        arrays = [_to_real_array(cloud) for cloud in data]
        _check_point_shapes({array.shape[1:] for array in arrays}, max_dimension)
        clouds = PointClouds.from_sizes(np.concatenate(arrays), [len(array) for array in arrays])
    else:
        array = _to_real_array(data)
        if not array.size:
            raise InputError(f"The data is empty: its shape is {array.shape}.")
        if array.ndim not in (2, 3):
            raise InputError(
                f"The data has shape {array.shape}. Give clouds x points x dimensions, "
                "or samples x dimensions."
            )
        _check_point_shapes({array.shape[-1:]}, max_dimension)
        sizes = np.full(len(array), array.shape[1] if array.ndim == 3 else 1)
        clouds = PointClouds.from_sizes(array.reshape(-1, array.shape[-1]), sizes)
    if not len(clouds.points):
        raise InputError("The data is empty: no cloud has a point.")
    check_finite(clouds)
    return mask_zero_padding(clouds)


def attach_labels(clouds: PointClouds, labels: Any, name: str = "labels") -> PointClouds:
    """Return `clouds` with `labels`, an array, tensor or list with an entry for each cloud.

    Raises
    ------
    InputError
        If the lengths differ, or a label is missing, or all are equal. The message gives `name`.
    """
    if isinstance(labels, str):
        raise InputError(f"Give {name} as values, not a name: read_clouds(path, label={labels!r}).")
    try:
        labels = np.asarray(_detach_tensor(labels))
    except ValueError as error:
        raise InputError(f"The entries of {name} differ in length.") from error
    if labels.shape[:1] != (len(clouds),) or not labels.size:
        raise InputError(
            f"{name} has shape {labels.shape}, but there are {format_count(len(clouds), 'cloud')}. "
            "Give one label for each."
        )
    if labels.dtype.kind == "O":  # as pandas gives text, with None or NaN where it is missing
        is_text = np.array([isinstance(label, str) for label in labels.flat])
        labels = labels.astype(str) if is_text.all() else labels
        if labels.dtype.kind == "O":
            labels = np.where(is_text.reshape(labels.shape), 0, labels).astype(float)
            if is_text.any() and np.isfinite(labels).all():
                raise InputError(f"{name} mixes text and numbers.")
    if labels.dtype.kind not in "biufSU":
        raise InputError(f"{name} must be real numbers or text, not {labels.dtype}.")
    if labels.dtype.kind == "f" and len(invalid := np.argwhere(~np.isfinite(labels))):
        raise InputError(
            f"{name} is {labels[tuple(invalid[0])]} for cloud {invalid[0, 0]} (counting from 0). "
            "Leave out the clouds that have no label."
        )
    if (labels == labels[0]).all():
        raise InputError(
            f"{name} is {labels[0].squeeze().tolist()!r} for every cloud, and every transformation "
            "preserves a constant. Give labels that vary, or none."
        )
    return replace(clouds, labels=labels)


def check_finite(clouds: PointClouds) -> None:
    """Raise `InputError`, with the index of the cloud, if a coordinate is NaN or infinite."""
    if np.isfinite([clouds.points.min(), clouds.points.max()]).all():
        return
    row = np.isfinite(clouds.points).all(1).argmin()
    raise InputError(
        f"Cloud {np.searchsorted(clouds.offsets, row, 'right') - 1} (counting from 0) holds NaN "
        "or infinity. Leave missing points out, or set all their coordinates to 0."
    )


def mask_zero_padding(clouds: PointClouds) -> PointClouds:
    """Mark the all-zero points of equally long clouds as missing.

    A point that is at the origin in every cloud, such as a central atom or a root joint, is real,
    unless it is one of several such points at the end.
    """
    if clouds.is_ragged or clouds.shape[1] == 1:
        return clouds
    present = clouds.points[:, 0] != 0
    for coordinates in clouds.points.T[1:]:
        present |= coordinates != 0
    present = clouds.pad(present)
    is_always_zero = ~present.any(0)
    is_trailing = np.logical_and.accumulate(is_always_zero[::-1])[::-1]
    is_padded = is_trailing.sum() > 1 or not present[:, ~is_always_zero].all()
    present[:, is_always_zero & ~(is_trailing & is_padded)] = True
    if not (missing_count := present.size - np.count_nonzero(present)):
        return clouds
    omitted = (*clouds.source.omitted, f"{format_count(missing_count, 'all-zero point')} (padding)")
    return replace(clouds, present=present.ravel(), source=replace(clouds.source, omitted=omitted))


def _check_point_shapes(shapes: set[tuple[int, ...]], max_dimension: int) -> None:
    if shapes not in [{(size,)} for size in range(2, max_dimension + 1)]:
        found = " and ".join(sorted(" x ".join(map(str, shape)) or "no" for shape in shapes))
        raise InputError(
            f"The data has the wrong shape: points have {found} coordinates, where all need the "
            f"same number, from 2 to {max_dimension}. Give clouds x points x dimensions."
        )


def _detach_tensor(data: Any) -> Any:
    if hasattr(data, "detach"):
        data = data.detach().cpu()
        # NumPy has no bfloat16.
        data = data.float() if data.is_floating_point() and data.element_size() < 4 else data
    return data


def _to_real_array(data: Any) -> np.ndarray:
    try:
        array = np.asarray(_detach_tensor(data))
    except ValueError as error:
        raise InputError("The data has the wrong shape: its rows differ in length.") from error
    if array.dtype.kind not in "iuf":
        raise InputError(f"Coordinates must be real numbers, not {array.dtype}.")
    return array
