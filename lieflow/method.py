"""The base class of symmetry methods: fit to clouds, then sample group elements."""

import base64
import html
import io
from collections.abc import Iterable, Sequence
from dataclasses import replace
from inspect import Parameter, signature
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from lieflow.config.groups import MAX_DIMENSION
from lieflow.config.symmetry import SamplerSettings, SteerableSettings
from lieflow.data.point_clouds import PointClouds, to_point_clouds
from lieflow.encoders import build_encoder
from lieflow.encoders.encoding import Encoding
from lieflow.encoders.normalisation import Normaliser
from lieflow.encoders.steerable import Steerable
from lieflow.errors import InputError, NumericalError, format_suggestion
from lieflow.groups.base import Group
from lieflow.groups.hypotheses import format_hypothesis
from lieflow.training import Trainer
from lieflow.training.checkpoints import save_checkpoint
from lieflow.training.devices import use_seed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

type Clouds = np.ndarray | Tensor | Sequence[np.ndarray] | PointClouds
MIN_CLOUDS_PER_LABEL = 100
MAX_EXAMPLE_POINTS = 1_000_000  # of the training data, kept in memory for `plot`
CHUNK_VECTOR_COUNT = 12_288  # large enough to split among threads, small enough to stay in cache
GPU_CHUNK_VECTOR_COUNT = 131_072  # large enough to amortise kernel launches


class Method(nn.Module):
    """A distribution over a hypothesis group, conditioned on a cloud.

    A subclass takes `(hypothesis, point_count, ...)` and implements `learn` and `draw`. All that
    it learns must be in parameters or buffers, because only those are saved.

    Parameters
    ----------
    group
        The hypothesis group.
    point_count
        The number of points in a cloud.
    encoder
        `points`, `frames` or `steerable`.
    steerable
        The settings of the steerable encoder.

    Attributes
    ----------
    origin
        The arguments of `build_method` that rebuild this model.
    history
        `seconds` of training, `snapshots` of the parameters by step, and `losses`: a list of
        records with the keys `stage`, `step`, `objective` and `loss`.
    """

    whitening: Tensor
    common: Tensor  # a mask of the labels that have at least MIN_CLOUDS_PER_LABEL clouds
    origin: dict[str, Any]
    history: dict[str, Any]
    supports_reflections = False
    _example_clouds: PointClouds | None = None

    def __init__(
        self,
        group: Group,
        point_count: int,
        encoder: str = "points",
        steerable: SteerableSettings | None = None,
    ) -> None:
        super().__init__()
        if group.has_reflections and not (self.supports_reflections and encoder == "steerable"):
            raise InputError("The hypothesis O3 needs LieFlow with `encoder: steerable`. Use SO3.")
        self.group, self.point_count, self._encoder_kind = group, point_count, encoder
        self.encoder = build_encoder(encoder, group, point_count, steerable)
        self.normaliser = Normaliser(group, point_count)
        self.register_buffer("whitening", torch.eye(group.space, dtype=group.dtype))
        self.register_buffer("common", torch.zeros(self.encoder.labels, dtype=torch.bool))

    @property
    def chunk_size(self) -> int:
        """The number of clouds in one forward pass outside training."""
        vector_count = GPU_CHUNK_VECTOR_COUNT if self.whitening.is_cuda else CHUNK_VECTOR_COUNT
        return max(vector_count // self.encoder.vector_count, 1)

    @property
    def encoder_name(self) -> str:
        """What reads the clouds, for the `encoder` column of tables."""
        return self._encoder_kind

    @property
    def centre(self) -> np.ndarray:
        """The (d,) point about which the group acts: g maps x to centre + g (x - centre).

        It is zero for an affine group, whose elements include their translation.
        """
        centre = self.normaliser.centre.cpu().numpy()
        return np.zeros_like(centre) if self.group.is_affine else centre.copy()

    def learn(self, data: Encoding, trainer: Trainer) -> None:
        """Train on the encoded clouds `data`, with one call of `trainer.train` for each stage."""

    def draw(self, x: Encoding) -> Tensor:
        """Return one element for each cloud of `x`, with shape (len(x), d, d).

        An override may declare further parameters, which `sample` then accepts. `**sampler`
        stands for the fields of `SamplerSettings`.
        """
        raise NotImplementedError

    def fit(self, points: Clouds, trainer: Trainer, estimates_centre: bool = False) -> None:
        """Fit the normalisation and the encoder to `points`, then call `learn`.

        Unless `estimates_centre`, the group acts about the origin.
        """
        self.fit_encoded(self.fit_encoder(points, trainer, estimates_centre), trainer)

    def fit_encoder(
        self, points: Clouds, trainer: Trainer, estimates_centre: bool = False
    ) -> Encoding:
        """Fit everything that precedes `learn`, and return the encoded clouds to train on."""
        clouds = to_point_clouds(points, MAX_DIMENSION)
        self.normaliser.check_clouds(clouds)
        self.normaliser.fit_padding(clouds)
        stride = -(-len(clouds.points) // MAX_EXAMPLE_POINTS)
        self._example_clouds = clouds.select(np.arange(0, len(clouds), stride))
        if estimates_centre or self.group.is_affine:
            self.normaliser.fit_frame(clouds)
        normalised = self.normaliser(clouds)
        self.whitening.copy_(self.group.compute_whitening(normalised))
        normalised = self._whiten_clouds(normalised)
        if isinstance(self.encoder, Steerable):
            held_out = self.encoder.learn(normalised, trainer)
            trainer.snapshots.clear()  # the method's own stage has the same step numbers
            return held_out
        self.encoder.fit(normalised)
        data = self.encoder(normalised)
        self.common.copy_(data.labels.bincount(minlength=len(self.common)) >= MIN_CLOUDS_PER_LABEL)
        return self._pool_rare_labels(data)

    def copy_encoder(self, source: Method) -> None:
        """Copy what `source.fit_encoder` has fitted. Both must have the same encoder settings."""
        self.normaliser.load_state_dict(source.normaliser.state_dict())
        self.encoder.load_state_dict(source.encoder.state_dict())
        self.whitening.copy_(source.whitening)
        self.common.copy_(source.common)

    def fit_encoded(self, data: Encoding, trainer: Trainer) -> None:
        """Call `learn` in training mode."""
        self.train()
        self.learn(data, trainer)
        self.eval()

    @torch.no_grad()
    def sample(self, points: Clouds, n: int, seed: int = 0, **sampler: Any) -> np.ndarray:
        """Sample independent group elements, which act about `centre`.

        Each is conditioned on a random one of the clouds or, if `pooled`, on all of them.

        Parameters
        ----------
        points
            Clouds in any form that `fit` takes. Pass `cloud[None]` to condition on one cloud.
        n
            The number of elements.
        seed
            Seeds the sampling. The caller's random state is not changed.
        **sampler
            Overrides of the method's `sampler` settings, if it has any.

        Returns
        -------
        numpy.ndarray
            float32, with shape (n, d, d), in the coordinates of `points`. For an affine group, the
            shape is (n, d + 1, d + 1), and an element acts on (x, 1).

        Raises
        ------
        InputError
            If `points`, `n` or a keyword is invalid.
        NumericalError
            If an element is not finite.
        """
        keywords = self.list_sampler_keywords()
        for key in sampler.keys() - keywords:
            suggestion = format_suggestion(key, ["seed", *keywords])
            raise InputError(f"Unknown keyword {key!r} of sample. {suggestion}")
        if n < 1:
            raise InputError(f"Cannot sample n={n} elements.")
        with use_seed(seed):
            x, rows = self.encode_conditions(to_point_clouds(points, MAX_DIMENSION), n, sampler)
            chunks = [self.draw(x[chunk], **sampler) for chunk in rows.split(self.chunk_size)]
        elements = self.unwhiten_elements(torch.cat(chunks)).float()
        if not elements.isfinite().all():
            raise NumericalError("A sampled element is NaN or infinite: the model has diverged.")
        return elements.cpu().numpy()

    def plot(self, points: Clouds | None = None, n: int = 2000, **sampler: Any) -> Figure:
        """Plot the angles and axes of `sample(points, n, **sampler)`, and the training losses.

        `points` defaults to the training clouds. A loaded model has none, and plots its losses.
        """
        from lieflow.metrics.plot import plot_diagnostics  # matplotlib is slow to import

        points = self._example_clouds if points is None else points
        elements = None if points is None else self.sample(points, n, **sampler)
        return plot_diagnostics(elements, self.history["losses"], not self.group.has_harmonics)

    def describe(self) -> str:
        """Return one line with the method, hypothesis group, encoder, centre and training time."""
        centre = ", ".join(f"{value:.4g}" for value in self.centre)
        hypothesis = format_hypothesis(self.origin["hypothesis"])
        return (
            f"{self.origin['kind']} on {hypothesis}, encoder {self.encoder_name}, "
            f"centre ({centre}), trained in {self.history['seconds']:.0f} s"
        )

    def _repr_html_(self) -> str:
        self.plot().savefig(buffer := io.BytesIO(), format="png", dpi=120)
        image = base64.b64encode(buffer.getvalue()).decode()
        return (
            f"<pre>{html.escape(self.describe())}</pre>"
            f'<img alt="Samples and losses" src="data:image/png;base64,{image}">'
        )

    def save(self, path: Path | str) -> None:
        """Write the model to `path` atomically, for `lieflow.load`."""
        contents = {"origin": self.origin, "history": self.history, "weights": self.state_dict()}
        save_checkpoint(Path(path), contents)

    def list_sampler_keywords(self) -> list[str]:
        """Return the keywords that `sample` passes on to `draw`."""
        keywords: list[str] = []
        for parameter in list(signature(self.draw).parameters.values())[1:]:
            is_variadic = parameter.kind is Parameter.VAR_KEYWORD
            names: Iterable[str] = SamplerSettings.model_fields if is_variadic else [parameter.name]
            keywords.extend(names)
        return keywords

    def encode_conditions(
        self, clouds: PointClouds, n: int, sampler: dict[str, Any]
    ) -> tuple[Encoding, Tensor]:
        """Return encodings, and the row on which each of `n` samples is conditioned."""
        # Encoding is independent for each cloud, so only the sampled ones are encoded.
        indices, rows = torch.randint(len(clouds), (n,)).unique(return_inverse=True)
        return self.encode_clouds(clouds, indices.numpy()), rows

    def encode_clouds(self, points: Clouds, indices: np.ndarray | slice = slice(None)) -> Encoding:
        """Normalise, whiten and encode the clouds at `indices`."""
        clouds = to_point_clouds(points, MAX_DIMENSION)
        self.normaliser.check_clouds(clouds, allows_longer=isinstance(self.encoder, Steerable))
        x = self.encoder(self._whiten_clouds(self.normaliser(clouds, indices)))
        return self._pool_rare_labels(x)

    def unwhiten_elements(self, elements: Tensor) -> Tensor:
        """Conjugate (..., d, d) elements from whitened coordinates to those of the data."""
        elements = self.whitening.inverse() @ elements.to(self.whitening.dtype) @ self.whitening
        return self.normaliser.restore_elements(elements)

    def _pool_rare_labels(self, x: Encoding) -> Encoding:
        """Map rare labels to 0, or a network would memorise the few poses of each."""
        return replace(x, labels=(x.labels + 1) * self.common[x.labels])

    def _whiten_clouds(self, clouds: Tensor) -> Tensor:
        return clouds if self.group.compact else clouds @ self.whitening.float().mT
