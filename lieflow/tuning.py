"""Selection among a method's settings on held-out clouds, without the target group."""

import logging
from typing import Any

import torch
from torch import Tensor, nn

from lieflow.config.groups import Hypothesis
from lieflow.config.symmetry import BestOfSettings
from lieflow.encoders.encoding import Encoding
from lieflow.encoders.frames import Frames
from lieflow.groups.base import Group
from lieflow.groups.hypotheses import hypothesis_group
from lieflow.method import Method
from lieflow.metrics.elements import compute_w1_between
from lieflow.registry import build_method
from lieflow.training import Trainer

logger = logging.getLogger(__name__)

MAX_VALIDATION_CLOUDS = 1000


class HoldoutValidator:
    """A random split of `clouds`, which scores a model against the validation clouds' poses.

    A distance from transformed clouds to the data would not do: the identity minimises it.
    """

    def __init__(self, clouds: Tensor, group: Group) -> None:
        shuffled = clouds[torch.randperm(len(clouds), device=clouds.device)]
        count = min(MAX_VALIDATION_CLOUDS, len(clouds) // 5 + 1)
        points = shuffled[..., : group.point_dimension]  # without a homogeneous coordinate
        self.validation_clouds, self.training_clouds = points[:count], points[count:]
        frames = Frames(group, clouds.shape[1]).to(clouds.device)
        frames.fit(shuffled[count:])
        self.poses = frames(shuffled[:count]).vectors.mT.cpu().numpy()

    def compute_validation_w1(self, model: Method) -> float:
        """Return W1 between the samples of `model` and the validation clouds' relative poses."""
        return compute_w1_between(model.sample(self.validation_clouds, len(self.poses)), self.poses)


class BestOf(Method):
    """Fits every candidate, and samples from the one with the lowest validation W1."""

    chosen: Tensor  # the index of that candidate

    def __init__(self, hypothesis: Hypothesis, point_count: int, settings: BestOfSettings) -> None:
        super().__init__(hypothesis_group(hypothesis), point_count)
        self.candidates = [
            build_method(settings.kind, hypothesis, point_count, candidate)
            for candidate in settings.candidates
        ]
        self.stored = nn.ModuleList(self.candidates)
        self.register_buffer("chosen", torch.tensor(0))

    @property
    def encoder_name(self) -> str:
        return self.candidates[0].encoder_name

    def learn(self, data: Encoding, trainer: Trainer) -> None:
        validator, scores = HoldoutValidator(data.vectors.float(), self.group), []
        fitted: dict[str, tuple[Method, Encoding]] = {}  # candidates share equal encoders
        for model in self.candidates:
            key = repr((model.encoder_name, model.origin["settings"].get("steerable")))
            if key not in fitted:
                fitted[key] = model, model.fit_encoder(validator.training_clouds, trainer)
            model.copy_encoder(fitted[key][0])
            model.fit_encoded(fitted[key][1], trainer)
            scores.append(validator.compute_validation_w1(model))
        self.chosen.fill_(scores.index(min(scores)))
        logger.info("validation W1 %s: selected candidate %d", scores, int(self.chosen) + 1)

    def draw(self, x: Encoding, **sampler: Any) -> Tensor:
        model = self.candidates[int(self.chosen)]
        encoding = model.encode_clouds(x.vectors[..., : self.group.point_dimension])
        return model.unwhiten_elements(model.draw(encoding, **sampler))

    def list_sampler_keywords(self) -> list[str]:
        return self.candidates[0].list_sampler_keywords()


METHOD = BestOf
