"""Augerino (Benton et al., 2020): widen a box of augmentations while a classifier is accurate."""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, softplus

from lieflow.config.groups import Hypothesis
from lieflow.config.symmetry import AugerinoSettings
from lieflow.encoders.encoding import Encoding
from lieflow.encoders.frames import Frames
from lieflow.groups.hypotheses import hypothesis_group
from lieflow.method import Method
from lieflow.networks import build_network
from lieflow.training import Objective, Trainer

MAX_REWARDED_WIDTH = 10.0  # as in the original
MIN_EXAMPLE_COUNT = 100_000  # too many transformed copies to memorise


class Augerino(Method):
    """Augerino needs a classification task, and clouds have no labels.

    With the steerable encoder, the task is to distinguish the clouds from copies transformed by
    the prior, so exactly the symmetries preserve the labels. With another encoder, the label is
    the cloud's nearest anchor, which takes registration.
    """

    def __init__(
        self, hypothesis: Hypothesis, point_count: int, settings: AugerinoSettings
    ) -> None:
        super().__init__(
            hypothesis_group(hypothesis), point_count, settings.encoder, settings.get_steerable()
        )
        self.settings, label_count = settings, 2
        if settings.encoder != "steerable":
            self.labeller = Frames(self.group, self.encoder.vector_count)
            label_count = self.labeller.labels
        self.classifier = build_network(self.encoder, label_count, **dict(settings.network))
        raw_width = torch.tensor(float(settings.first_width)).expm1().log()  # inverse softplus
        self.raw_widths = nn.Parameter(raw_width.repeat(self.group.dimension))

    def learn(self, data: Encoding, trainer: Trainer) -> None:
        if self.settings.encoder == "steerable":
            data = data.draw(max(len(data), MIN_EXAMPLE_COUNT))
            labels = torch.arange(len(data), device=data.device) % 2
            transformed = data.moved(self.group.sample_prior(len(data), data.device))
            vectors = torch.where(labels[:, None, None] == 1, transformed.vectors, data.vectors)
        else:
            vectors = data.vectors
            self.labeller.fit(vectors.float())
            labels = self.labeller(vectors.float()).labels
        self.fit_labelled(replace(data, vectors=vectors, labels=labels), trainer)

    def fit_labelled(self, data: Encoding, trainer: Trainer) -> None:
        """Train the classifier and the widths on `data.labels`."""
        objective = Objective(
            lambda: self.loss(data.draw(self.settings.batch)),
            [self.raw_widths, *self.classifier.parameters()],
            **dict(self.settings.optimiser),
            capturable=True,  # only for a loss that reads no changing Python value
        )
        trainer.train(self, [objective], self.settings.steps)

    def loss(self, x: Encoding) -> Tensor:
        augmented = x.unlabelled().add_noise(self.settings.feature_noise).moved(self.draw(x))
        logits = self.classifier(augmented, torch.zeros(len(x), 1, device=x.device))
        width = softplus(self.raw_widths).clamp_max(MAX_REWARDED_WIDTH).norm()
        return cross_entropy(logits, x.labels) - self.settings.reward * width

    def draw(self, x: Encoding) -> Tensor:
        unit_box = torch.rand(len(x), self.group.dimension, device=x.device) - 0.5
        return self.group.exp(unit_box * softplus(self.raw_widths))


METHOD = Augerino
