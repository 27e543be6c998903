"""A control for Residual Latent Flow that replaces its flow by plain regression."""

from torch import Tensor

from lieflow.config.views import RLFSettings
from lieflow.views.base import Task
from lieflow.views.rlf import RLF


class Regression(RLF):
    """z_0 + f(z_0), fitted by least squares: the same vector field, used only at t = 0."""

    def __init__(self, task: Task, settings: RLFSettings) -> None:
        super().__init__(task, settings)
        self.euler_steps = 1

    def _sample_times(self, z: Tensor) -> Tensor:
        return z.new_zeros(len(z), 1, 1)


METHOD = Regression
