from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageSequence
from scipy.spatial.transform import Rotation

import lieflow
from lieflow.cli import main
from lieflow.data.images.transforms import build_z_poses, compute_z_angles, rotate_images
from lieflow.errors import InputError
from lieflow.views.base import Task
from lieflow.views.prediction import ViewPredictor

RELEASE_DIRECTORY = Path(__file__).parents[1] / "formats/release"
IMAGES = np.random.default_rng(0).integers(0, 256, (3, 1, 12, 12), np.uint8)


class ExactRotation(torch.nn.Linear):
    def forward(self, source, rotation):
        self.rotation = rotation
        return rotate_images(source, compute_z_angles(rotation))


def create_predictor(group="SO2", channels=1):
    return ViewPredictor(ExactRotation(1, 1), Task(group, channels, 12))


@pytest.mark.parametrize("name", ["nft_so2", "nft_so3", "rlf", "enr"])
def test_load_predicts_stored_views(name, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)  # no bfloat16, as when stored
    outputs, state = np.load(RELEASE_DIRECTORY / "outputs.npz"), torch.get_rng_state()
    model = lieflow.load(RELEASE_DIRECTORY / f"views/{name}.pt", "cpu")
    predicted = model.predict(outputs[f"{name}.source"], outputs[f"{name}.rotation"])
    np.testing.assert_allclose(predicted, outputs[f"{name}.predicted"].clip(0, 1), atol=1e-4)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("images", [IMAGES, IMAGES[:, 0], IMAGES / 255, torch.tensor(IMAGES)])
@pytest.mark.parametrize(
    "rotations",
    [np.pi / 2, [np.pi / 2] * 3, build_z_poses(np.pi / 2)[0], Rotation.from_euler("z", np.pi / 2)],
)
def test_predict_accepts_equivalent_inputs(images, rotations):
    predicted = create_predictor().predict(images, rotations)
    np.testing.assert_allclose(predicted, np.rot90(IMAGES, 1, (2, 3)) / 255, atol=1e-4)


@pytest.mark.parametrize("channels", [1, 3])
def test_predict_crops_and_resizes_file(channels, tmp_path):
    wide = np.pad(IMAGES[0, 0].repeat(2, 0).repeat(2, 1), [(0, 0), (5, 5)])
    Image.fromarray(wide).convert("RGB").save(tmp_path / "image.png")
    predicted = create_predictor(channels=channels).predict(tmp_path / "image.png", [0] * 150)
    assert predicted.shape == (150, channels, 12, 12)
    np.testing.assert_allclose(predicted[-1, -1], IMAGES[0, 0] / 255, atol=1e-4)


@pytest.mark.parametrize(
    ("images", "rotations", "message"),
    [
        (IMAGES[..., :8], 0, r"takes \(image_count, 1, 12, 12\)"),
        (IMAGES.astype(float), 0, "uint8 or lie in"),
        (IMAGES * np.nan, 0, "from nan"),
        (IMAGES, [0, 1], "3 images and 2 rotations"),
        (IMAGES, [], "must have shape"),
        (IMAGES, np.nan, "finite"),
        (IMAGES, "left", "real numbers"),
        (IMAGES, np.diag([1, -1, 1]), "determinant 1"),
        (IMAGES, Rotation.from_euler("y", 1), "about z"),
        ("missing.png", 0, "Cannot read missing.png"),
    ],
)
def test_predict_rejects_invalid_input(images, rotations, message):
    with pytest.raises(InputError, match=message):
        create_predictor().predict(images, rotations)


def test_write_turntable_rotates_about_the_vertical(tmp_path):
    predictor = create_predictor("SO3")
    predictor.write_turntable(IMAGES[0], tmp_path / "turn.gif", frame_count=4, elevation=40)
    poses = Rotation.from_euler("XZ", [(40 - 90, 90 * k) for k in range(4)], degrees=True)
    expected = (poses * poses[0].inv()).as_matrix()
    np.testing.assert_allclose(predictor.model.rotation, expected, atol=1e-6)


def test_turntable_command_writes_gif(tmp_path, capsys):
    Image.fromarray(IMAGES[0, 0]).save(tmp_path / "image.png")

    def run_command(model, output_name, *options):
        paths = [RELEASE_DIRECTORY / model, tmp_path / "image.png", "--out", tmp_path / output_name]
        return main(["turntable", *map(str, paths), *options])

    assert run_command("views/nft_so3.pt", "turn.gif", "--frames", "5") == 0
    with Image.open(tmp_path / "turn.gif") as gif:
        assert len({frame.tobytes() for frame in ImageSequence.Iterator(gif)}) == 5
    for arguments, message in (
        (("symmetry/uniform.pt", "turn.gif"), "is a symmetry model"),
        (("views/nft_so3.pt", "image.png"), "must name a .gif"),
        (("views/nft_so3.pt", "turn.gif", "--frames", "0"), "at least 2"),
    ):
        assert run_command(*arguments) == 2
        assert message in capsys.readouterr().err
