"""LGA (Jin et al., 2024): learning group actions on latent representations."""

from lieflow.config.views import LGASettings, NFTSettings
from lieflow.views.base import Task
from lieflow.views.nft import NFT


class LGA(NFT):
    """The latent consists of vectors, which rotate, and invariant scalars.

    That is the base model with degrees 0 and 1 only, trained on the reconstruction loss alone.
    """

    settings_class = LGASettings

    def __init__(self, task: Task, settings: LGASettings) -> None:
        base_settings = NFTSettings(
            **dict(settings), degree=1, latent_weight=0, relative_latent_loss=False, input_noise=0
        )
        super().__init__(task, base_settings)


METHOD = LGA
