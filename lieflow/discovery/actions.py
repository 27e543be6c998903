"""How a matrix acts on a label, or on a network's output."""

from typing import Any

from lieflow.errors import get_option

LABEL_RANKS = {"scalar": 0, "vector": 1, "tensor": 2}
"""A scalar stays as it is, a vector y becomes g y, and a tensor Y becomes g Y g^T."""


def get_label_rank(label_kind: str, option: str = "label_kind") -> int:
    """Return the number of indices on which g acts, or raise `InputError` for an unknown kind."""
    return get_option(LABEL_RANKS, label_kind, option)


def transform_labels(elements: Any, labels: Any, rank: int) -> Any:
    """Apply (..., e, d) `elements` to the last `rank` axes of `labels`, arrays or tensors.

    The leading axes of `elements` broadcast against those of `labels`, which may have more.
    """
    if not rank:
        return labels
    extra_count = labels.ndim - rank - (elements.ndim - 2)
    elements = elements.reshape(*elements.shape[:-2], *[1] * extra_count, *elements.shape[-2:])
    if rank == 1:
        return (elements @ labels[..., None])[..., 0]
    return elements @ labels @ elements.mT
