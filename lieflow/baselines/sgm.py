"""SGM (Allingham et al., 2024): infer each cloud's prototype, then model the poses around it."""

import roma
import torch
from torch import Tensor, nn

from lieflow.config.groups import Hypothesis
from lieflow.config.symmetry import SGMSettings
from lieflow.encoders.encoding import Encoding
from lieflow.encoders.steerable import Steerable
from lieflow.errors import InputError
from lieflow.groups.hypotheses import format_hypothesis, hypothesis_group
from lieflow.groups.rotations import build_rotations_2d
from lieflow.method import Method
from lieflow.networks import build_network
from lieflow.training import Objective, Trainer


class SGM(Method):
    """Stage 1 learns the pose T_x that maps a prototype to x. Stage 2 fits the density of T_x.

    That density is one mixture of `kernels` components for all prototypes, where the original has
    a normalising flow conditioned on the prototype. A prototype's own pose is arbitrary, so the
    poses fill a coset, and a group element is T T_x^-1.
    """

    def __init__(self, hypothesis: Hypothesis, point_count: int, settings: SGMSettings) -> None:
        super().__init__(
            hypothesis_group(hypothesis), point_count, settings.encoder, settings.get_steerable()
        )
        if not self.group.has_invariant_prior:
            raise InputError(
                f"SGM needs the hypothesis SO2 or SO3, but got {format_hypothesis(hypothesis)}."
            )
        self.settings = settings
        d = self.group.space
        self.network = build_network(self.encoder, d * (d - 1), **dict(settings.network))
        self.centres = nn.Parameter(torch.zeros(settings.kernels, d, d - 1))
        self.log_widths = nn.Parameter(torch.full((settings.kernels,), -2.0))
        self.logits = nn.Parameter(torch.zeros(settings.kernels))

    def learn(self, data: Encoding, trainer: Trainer) -> None:
        settings = self.settings
        pose_objective = Objective(
            lambda: self.compute_pose_loss(
                data.draw(settings.batch).add_noise(settings.feature_noise)
            ),
            self.network.parameters(),
            **dict(settings.optimiser),
            capturable=True,
        )
        trainer.train(self, [pose_objective], settings.steps)
        with torch.no_grad():
            chunks = torch.arange(len(data), device=data.device).split(self.chunk_size)
            poses = torch.cat([self._infer_poses(data[chunk]) for chunk in chunks])

        def sample_poses(count: int) -> Tensor:
            return poses[torch.randint(len(poses), (count,), device=poses.device)]

        # The columns are normalised, so their length lowers the centres' effective learning rate.
        self.centres.data.copy_(50 * sample_poses(len(self.centres))[..., :-1])
        density_objective = Objective(
            lambda: self.compute_density_loss(sample_poses(settings.batch)),
            [self.centres, self.log_widths, self.logits],
            **dict(settings.density_optimiser),
            capturable=True,
        )
        trainer.train(self, [density_objective], settings.density_steps)

    def draw(self, x: Encoding) -> Tensor:
        components = self.logits.softmax(0).multinomial(len(x), replacement=True)
        noise = torch.randn(len(x), self.group.dimension, device=x.device)
        jitter = self.group.exp(noise * self.log_widths[components, None].exp())
        return jitter @ build_rotations(self.centres)[components] @ self.predict_poses(x).mT

    def predict_poses(self, x: Encoding) -> Tensor:
        """Return T_x, with shape (len(x), d, d)."""
        # With labels, the network would learn an unrelated prototype pose for each shape.
        output = self.network(x.unlabelled(), torch.zeros(len(x), 1, device=x.device))
        return build_rotations(output.unflatten(1, (self.group.space, -1)))

    def compute_pose_loss(self, x: Encoding) -> Tensor:
        """Return the MSE between x and T_x T_y^-1 y, for a randomly transformed copy y."""
        y = x.moved(self.group.sample_prior(len(x), x.device))
        reconstructed = y.moved(self.predict_poses(x) @ self.predict_poses(y).mT)
        if isinstance(self.encoder, Steerable):
            features = [self.encoder.compute_features(side) for side in (reconstructed, x)]
            return (features[0] - features[1]).square().sum(1).mean()
        return (reconstructed.vectors - x.vectors).square().mean()

    def _infer_poses(self, x: Encoding) -> Tensor:
        """Return each cloud's pose relative to the prototype of a randomly transformed copy."""
        g = self.group.sample_prior(len(x), x.device)
        return g.mT @ self.predict_poses(x.moved(g))

    def compute_density_loss(self, poses: Tensor) -> Tensor:
        """Return the mixture's negative log-likelihood of `poses`, up to a constant."""
        # For narrow kernels, half the squared Frobenius distance is the squared angle.
        inner_products = poses.flatten(1) @ build_rotations(self.centres).flatten(1).T
        squared_angles = (self.group.space - inner_products).clamp_min(0)
        log_widths = self.log_widths.clamp_min(-6)  # the angular resolution of float32
        log_kernels = (
            -squared_angles / 2 * (-2 * log_widths).exp() - self.group.dimension * log_widths
        )
        # Distant kernels would underflow to denormal numbers, which are slow.
        terms = log_kernels + self.logits.log_softmax(0)
        return -terms.maximum(terms.detach().amax(1, keepdim=True) - 30).logsumexp(1).mean()


def build_rotations(columns: Tensor) -> Tensor:
    """Return rotations whose first columns are the orthonormalised (..., d, d - 1) `columns`."""
    if columns.shape[-2] == 3:
        return roma.special_gramschmidt(columns, epsilon=1e-9)
    return build_rotations_2d(torch.atan2(columns[..., 1, 0], columns[..., 0, 0]))


METHOD = SGM
