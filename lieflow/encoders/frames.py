"""Encode each cloud once, as its pose relative to the most similar of a few anchor clouds.

The flow then transforms one d x d frame instead of every point. Because an anchor is one of the
clouds, the frames of different shapes agree without a learnt offset.
"""

import torch
from torch import Tensor

from lieflow.encoders.encoding import Encoding, VectorEncoder
from lieflow.errors import InputError
from lieflow.groups.base import Group

MAX_CANDIDATES = 4096  # clouds among which the anchors are selected
CHUNK_SIZE = 2048  # clouds encoded at a time, which bounds memory
SAME_SHAPE_TOLERANCE = 1e-4  # the descriptor MSE that rounding can cause
MIN_CLOUDS_PER_ANCHOR = 4  # an anchor's own frame is the identity, which carries no information
MIN_ORDERED_CORRELATION = 0.5


class Frames(VectorEncoder):
    """The vectors are the columns of the cloud's pose, and the label is its anchor's index."""

    anchors: Tensor
    count: Tensor  # the number of anchors in use
    ordered: Tensor  # whether point i corresponds across clouds
    waves: Tensor  # frequencies of the descriptor of unordered clouds

    def __init__(self, group: Group, point_count: int, max_anchors: int = 256) -> None:
        super().__init__(group, group.space)
        self.labels = max_anchors  # the number of labels
        self.register_buffer("anchors", torch.zeros(max_anchors, point_count, group.space))
        self.register_buffer("count", torch.tensor(0))
        self.register_buffer("ordered", torch.tensor(True))
        self.register_buffer("waves", 2 * torch.randn(group.space, 64))

    def fit(self, clouds: Tensor) -> None:
        """Select the anchors among (n, point_count, d) `clouds`, and detect point order.

        Raises
        ------
        InputError
            If the group has no closed forms, and registration cannot determine the clouds' poses.
        """
        candidates = clouds[torch.randperm(len(clouds), device=clouds.device)[:MAX_CANDIDATES]]
        self._select_anchors(candidates)
        group = self.group
        if not group.has_harmonics:
            self._check_poses(candidates)
        elif (
            group.compact
            and self._compute_correlations(candidates).median() < MIN_ORDERED_CORRELATION
        ):
            self.ordered.fill_(False)
            self._select_anchors(candidates)

    def forward(self, clouds: Tensor) -> Encoding:
        anchors = self.anchors[: int(self.count)]
        anchor_descriptors = self._compute_descriptors(anchors)
        frames, labels = [], []
        for chunk in clouds.split(CHUNK_SIZE):
            distances = compute_masked_mse(self._compute_descriptors(chunk), anchor_descriptors)
            labels.append(distances.argmin(1))
            frames.append(self._estimate_poses(anchors[labels[-1]], chunk))
        return Encoding(torch.cat(frames).mT.contiguous(), torch.cat(labels))

    def _check_poses(self, clouds: Tensor) -> None:
        tangents = self.anchors[0] @ self.group.get_basis().mT
        if (rank := torch.linalg.matrix_rank(tangents.flatten(1), rtol=1e-4)) < len(tangents):
            reason = (
                f"a cloud of {clouds.shape[1]} points in {self.group.point_dimension} dimensions "
                f"determines only {rank} of an element's {len(tangents)} coordinates. Check that "
                "the array's axes are clouds x points x dimensions"
            )
        elif (worst := self._compute_correlations(clouds).quantile(0.1)) < MIN_ORDERED_CORRELATION:
            reason = (
                f"a tenth have a correlation of at most {worst:.2f} with their registered anchor, "
                "so shapes do not repeat within the group, or points are in no fixed order"
            )
        else:
            return
        raise InputError(
            f"`encoder: frames` cannot register these clouds: {reason}. `encoder: points` needs no "
            "registration, but is less precise."
        )

    def _select_anchors(self, candidates: Tensor) -> None:
        median_index = candidates.flatten(1).norm(dim=1).argsort()[len(candidates) // 2]
        self.anchors[0] = candidates[median_index]  # it sets the descriptors' unit of length
        pool = torch.cat([self.anchors[:1], candidates])
        max_count = min(len(self.anchors), len(candidates) // MIN_CLOUDS_PER_ANCHOR)
        indices = sample_farthest_points(self._compute_descriptors(pool), max_count)
        self.anchors[: len(indices)] = pool[indices]
        self.count.fill_(len(indices))

    def _compute_descriptors(self, clouds: Tensor) -> Tensor:
        """Return a pose-invariant vector for each cloud, in units of the first anchor's radius."""
        anchor = self.anchors[0]
        if self.group.is_affine:
            anchor = anchor[anchor.any(-1)] - anchor.sum(0) / anchor.any(-1).sum()
        radius = anchor.square().sum(-1).mean().sqrt()
        if self.ordered:
            return self.group.compute_invariants(clouds / radius).flatten(1)
        chunks = clouds.split(256)
        return torch.cat([compute_signatures(chunk / radius, self.waves) for chunk in chunks])

    def _estimate_poses(self, anchors: Tensor, clouds: Tensor) -> Tensor:
        anchors, clouds = anchors.to(self.group.dtype), clouds.to(self.group.dtype)
        if self.ordered:
            return self.group.register_clouds(anchors, clouds)
        return compute_principal_axes(clouds) @ compute_principal_axes(anchors).mT

    def _compute_correlations(self, clouds: Tensor) -> Tensor:
        """Return the pointwise correlation between each cloud and its registered anchor."""
        encoding = self(clouds)
        registered = self.anchors[encoding.labels] @ encoding.vectors
        mask = registered.any(-1, keepdim=True) & clouds.any(-1, keepdim=True)
        weights = mask / mask.sum(1, keepdim=True).clamp_min(1)
        a, b = (((x - weights.mT @ x) * mask).flatten(1) for x in (registered, clouds))
        return torch.cosine_similarity(a, b)


def compute_masked_mse(a: Tensor, b: Tensor) -> Tensor:
    """Return the MSE between each row of `a` and of `b`, over entries that are nonzero in both."""
    mask_a, mask_b = (a != 0).to(a.dtype), (b != 0).to(b.dtype)
    total = a.square() @ mask_b.T - 2 * a @ b.T + mask_a @ b.square().T
    return (total / (mask_a @ mask_b.T)).nan_to_num(nan=1e9)


def sample_farthest_points(descriptors: Tensor, max_count: int) -> list[int]:
    """Return row indices by farthest point sampling, until all rows are within the tolerance."""
    indices, distances = [0], compute_masked_mse(descriptors, descriptors[:1])[:, 0]
    while len(indices) < max_count and distances.max() > SAME_SHAPE_TOLERANCE:
        indices.append(int(distances.argmax()))
        latest = compute_masked_mse(descriptors, descriptors[indices[-1:]])[:, 0]
        distances = distances.minimum(latest)
    return indices


def compute_principal_axes(clouds: Tensor) -> Tensor:
    """Return an equivariant rotation for each cloud, whose columns are its principal axes."""
    axes = torch.linalg.eigh(clouds.mT @ clouds).eigenvectors
    skewness = (clouds @ axes).pow(3).sum(-2)
    axes = axes * torch.where(skewness < 0, -1, 1)[:, None]
    # The least skewed axis has the least certain sign, so it is flipped to make det = 1.
    axis_indices = torch.arange(skewness.shape[-1], device=skewness.device)
    is_least_skewed = skewness.abs().argmin(-1, keepdim=True) == axis_indices
    return axes * torch.where(is_least_skewed, axes.det().sign()[:, None], 1)[:, None]


def compute_signatures(clouds: Tensor, frequencies: Tensor) -> Tensor:
    """Return each cloud's characteristic function in its principal axes at (d, m) `frequencies`."""
    phase = clouds @ compute_principal_axes(clouds) @ frequencies
    is_present = clouds.any(-1, keepdim=True)
    return ((phase.sin() + phase.cos()) * is_present).sum(-2) / is_present.sum(-2).clamp_min(1)
