"""Loading a stored model of either paper. Apart from `api`, so that jobs hash only their own."""

from pathlib import Path

from lieflow.api import restore_method
from lieflow.method import Method
from lieflow.training.checkpoints import load_checkpoint
from lieflow.training.devices import select_device
from lieflow.views.prediction import ViewPredictor
from lieflow.views.training import TrainedModel


def load(path: Path | str, device: str = "auto") -> Method | ViewPredictor:
    """Return the model that `save` or the workflow stored at `path`, on `device`.

    Returns
    -------
    Method or ViewPredictor
        A symmetry model, which has `sample`, or a view-synthesis model, which has `predict`.

    Raises
    ------
    InputError
        If the file is corrupt, has another format, or is not a model.
    """
    checkpoint = load_checkpoint(Path(path))
    if "task" not in checkpoint.get("origin", ()):
        return restore_method(checkpoint, path, device)
    trained = TrainedModel.restore_model(checkpoint, select_device(device))
    return ViewPredictor(trained.model, trained.task)
