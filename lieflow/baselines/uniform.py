"""A baseline that ignores the data: the hypothesis group's prior."""

from torch import Tensor

from lieflow.config.groups import Hypothesis
from lieflow.config.symmetry import EmptySettings
from lieflow.encoders.encoding import Encoding
from lieflow.groups.hypotheses import hypothesis_group
from lieflow.method import Method


class Uniform(Method):
    def __init__(self, hypothesis: Hypothesis, point_count: int, settings: EmptySettings) -> None:
        super().__init__(hypothesis_group(hypothesis), point_count)

    @property
    def encoder_name(self) -> str:
        return "none"

    def draw(self, x: Encoding) -> Tensor:
        return self.group.sample_prior(len(x), x.device)


METHOD = Uniform
