"""The training loop, its checkpoint format, and device selection."""

from lieflow.training.step import Objective
from lieflow.training.trainer import Trainer

__all__ = ["Objective", "Trainer"]
