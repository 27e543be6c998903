"""Encoders map a cloud to features that move with it under the hypothesis group."""

from lieflow.config.groups import HARMONIC_HYPOTHESES
from lieflow.config.symmetry import SteerableSettings
from lieflow.encoders.encoding import Points
from lieflow.encoders.frames import Frames
from lieflow.encoders.steerable import Steerable
from lieflow.errors import InputError, get_option
from lieflow.groups.base import Group

Encoder = Points | Frames | Steerable


def build_encoder(
    kind: str, group: Group, point_count: int, steerable: SteerableSettings | None = None
) -> Encoder:
    """Return an unfitted encoder of the `kind` `steerable`, `frames` or `points`."""
    if kind == "steerable":
        if not group.has_harmonics:
            raise InputError(
                f"`encoder: steerable` needs one of {', '.join(HARMONIC_HYPOTHESES)} as the "
                "hypothesis. Set `encoder` to `frames` or `points`."
            )
        return Steerable(group, point_count, steerable or SteerableSettings())
    encoders: dict[str, type[Points | Frames]] = {"frames": Frames, "points": Points}
    return get_option(encoders, kind, "encoder")(group, point_count)
