import errno
import os

import pytest
import torch

import lieflow
from lieflow.errors import InputError
from lieflow.io import write_text
from lieflow.training.checkpoints import load_checkpoint, save_checkpoint


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_failed_write_keeps_previous_file(error, tmp_path, monkeypatch):
    def raise_error(descriptor):
        raise error

    save_checkpoint(path := tmp_path / "model.pt", {"step": 1})
    monkeypatch.setattr(os, "fsync", raise_error)
    with pytest.raises(type(error)):
        save_checkpoint(path, {"step": 2})
    with pytest.raises(type(error)):
        write_text(path, "table")
    assert list(tmp_path.iterdir()) == [path]
    assert load_checkpoint(path)["step"] == 1


def test_load_does_not_execute_pickled_code(tmp_path):
    class MaliciousPickle:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "marker"),)

    torch.save({"format": 1, "weights": MaliciousPickle()}, tmp_path / "model.pt")
    with pytest.raises(InputError, match="non-tensor objects"):
        lieflow.load(tmp_path / "model.pt")
    assert not (tmp_path / "marker").exists()


@pytest.mark.parametrize(("version", "message"), [(2, "has format 2"), (1, "not a symmetry model")])
def test_load_rejects_other_file(version, message, tmp_path):
    torch.save({"format": version}, tmp_path / "model.pt")
    with pytest.raises(InputError, match=message):
        lieflow.load(tmp_path / "model.pt")
