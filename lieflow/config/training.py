"""Settings of the optimiser, which every trained method shares."""

from typing import Annotated, Literal

from pydantic import Field

from lieflow.config.base import NonNegative, Positive, Settings

Beta = Annotated[NonNegative, Field(lt=1)]


class OptimiserSettings(Settings):
    """AdamW and its learning rate schedule."""

    learning_rate: Positive
    rate_schedule: Literal["one_cycle", "constant"] = "one_cycle"
    """`one_cycle` is a linear warm-up over a tenth of the steps, then cosine decay to zero."""
    weight_decay: NonNegative = 0
    betas: tuple[Beta, Beta] = (0.9, 0.999)
    clip: Positive | None = None
    """The maximum gradient norm."""
