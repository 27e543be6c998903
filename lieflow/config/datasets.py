"""Settings of the point-cloud data sets: their shapes, target groups and conditions."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from lieflow.config.base import (
    Count,
    Integer,
    Name,
    NonNegative,
    NonNegativeInteger,
    Number,
    Settings,
)
from lieflow.config.groups import MAX_DIMENSION, Matrices, Matrix

POLYHEDRAL_ORDERS = {"T": 12, "O": 24, "I": 60}
Point = Annotated[tuple[Number, ...], Field(min_length=2, max_length=MAX_DIMENSION)]
Shape = Annotated[tuple[Point, ...], Field(min_length=1)]


class TargetSettings(Settings):
    """A target group, given by exactly one of its first five keys."""

    cyclic: Count | None = None
    """The order of a cyclic group in 2D."""
    finite: str | None = None
    """A rotation group in 3D: T, O, I, C<n> or D<n>."""
    axis: tuple[Number, Number, Number] | None = None
    """The axis of an SO(2) subgroup of SO(3)."""
    generators: Matrices | None = None
    """Elements that generate a finite group."""
    basis: Matrices | None = None
    """Generators of the Lie algebra of a compact, connected group."""
    conjugate_by: Matrix | None = None
    """A matrix M, such as a boost. Each element h becomes M h M^-1."""
    centre: Point | None = None
    """The point about which the group acts. Elements then act on homogeneous coordinates."""
    observed: Annotated[tuple[NonNegativeInteger, ...], Field(min_length=1)] | None = None
    """The indices of the elements that occur in the data. The default is all."""

    @property
    def dimension(self) -> int:
        """The dimension of the space that the group acts on."""
        if matrices := self.generators or self.basis:
            return len(matrices[0])
        return 2 if self.cyclic else 3

    @model_validator(mode="after")
    def _check_group(self) -> Self:
        if [self.cyclic, self.finite, self.axis, self.generators, self.basis].count(None) != 4:
            raise ValueError(
                "expected exactly one of the keys `cyclic`, `finite`, `axis`, `generators` and "
                "`basis`"
            )
        for key, value in (("conjugate_by", self.conjugate_by), ("centre", self.centre)):
            if value and len(value) != self.dimension:
                raise ValueError(f"the group is {self.dimension}D, but `{key}` is {len(value)}D")
        if self.axis is not None and not any(self.axis):
            raise ValueError("`axis` must not be zero")
        if (self.axis or self.basis) and self.observed:
            raise ValueError(
                "a group with `axis` or `basis` is continuous, so it takes no `observed`"
            )
        if self.axis or self.basis or self.generators:
            return self
        name = f"C{self.cyclic}" if self.finite is None else self.finite
        if not re.fullmatch(r"[TOI]|[CD][1-9][0-9]*", name):
            raise ValueError(f"`finite` must be T, O, I, C<n> or D<n>, but got {name!r}")
        order = POLYHEDRAL_ORDERS.get(name) or int(name[1:]) * (2 if name[0] == "D" else 1)
        if self.observed and max(self.observed) >= order:
            raise ValueError(
                f"{name} has {order} elements, indexed from 0, but `observed` has "
                f"{max(self.observed)}"
            )
        return self


class ShapeSettings(Settings):
    """The canonical shapes of a data set."""

    source: Literal["angle", "arrow", "tetrahedron", "modelnet", "furniture", "listed", "gaussian"]
    shapes: Annotated[tuple[Shape, ...], Field(min_length=1)] | None = None
    """For `listed`: shapes x points x dimensions."""
    size: tuple[Count, Count, Annotated[Integer, Field(ge=2, le=MAX_DIMENSION)]] | None = None
    """For `gaussian`: the numbers of shapes, points and dimensions."""
    per_class: Count | None = None
    """For meshes: how many to take from each class."""
    points: Annotated[Integer, Field(ge=4)] | None = None
    """For meshes: how many surface points a cloud has."""
    normalize: bool = True
    """For meshes: whether each cloud is centered and scaled into the unit ball."""

    @property
    def dimension(self) -> int:
        """The number of coordinates of a point."""
        if self.source == "gaussian" and self.size:
            return self.size[2]
        if self.shapes:
            return len(self.shapes[0][0])
        return 2 if self.source in ("angle", "arrow") else 3

    @model_validator(mode="after")
    def _check_source_keys(self) -> Self:
        mesh_keys = {"per_class", "points"}
        keys_by_source = {"listed": {"shapes"}, "modelnet": mesh_keys, "furniture": mesh_keys}
        keys_by_source["gaussian"] = {"size"}
        for key in sorted(keys_by_source.get(self.source, ())):
            if getattr(self, key) is None:
                raise ValueError(f"source: {self.source} requires the key {key!r}")
        if self.shapes and self.source != "listed":
            raise ValueError(f"`shapes` requires source: listed, but got {self.source!r}")
        if self.size and self.source != "gaussian":
            raise ValueError(f"`size` requires source: gaussian, but got {self.source!r}")
        sizes = {f"{len(s)} points in {len(point)}D" for s in self.shapes or () for point in s}
        if len(sizes) > 1:
            raise ValueError(f"`shapes` must have one size, but mix {' and '.join(sorted(sizes))}")
        return self


class DatasetSettings(ShapeSettings):
    """An entry under `datasets`."""

    clouds: Count
    stand_in: Name | None = None
    """The data set that runs, under its own name, if this one's files are absent."""


class ConditionSettings(Settings):
    """An entry under `conditions`: how a data set is degraded."""

    mask: Annotated[Number, Field(ge=0, lt=1)] = 0.0
    """The fraction of the points that are set to zero."""
    noise: NonNegative = 0.0
    """The standard deviation of Gaussian noise on each coordinate."""
    rotation_noise: NonNegative = 0.0
    """The standard deviation, in radians, of each component of a rotation of the whole cloud."""
    clouds: Count | None = None
    """Overrides the data set's number of clouds."""
    shuffle: bool = False
    """Permute the points of each cloud."""
    new_shapes: bool = False
    """Give every cloud a shape of its own."""
