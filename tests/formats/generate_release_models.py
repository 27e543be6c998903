"""Store one tiny model of every kind in `release/`, with its input and output in `outputs.npz`.

This script runs only at the released commit 863551d, whose files every later version must load:

    git worktree add /tmp/release 863551d
    PYTHONPATH=/tmp/release python -P tests/formats/generate_release_models.py
"""

# ruff: noqa: I001
from pathlib import Path

import numpy as np
import torch
from scipy.spatial.transform import Rotation

import lieflow
from lieflow.data.images.views import Views
from lieflow.experiments.config import overlay, read_config
from lieflow.experiments.study import Study
from lieflow.experiments.views import ViewStudy
from lieflow.training import Trainer
from lieflow.views.methods import train

OUTPUT_DIRECTORY = Path(__file__).parent / "release"
FOURIER = {"network": {"width": 8, "depth": 2, "waves": 4}, "steps": 20, "batch": 32}
FLOW = FOURIER | {"sampler": {"steps": 4, "hops": 2}}
PAPER = FLOW | {"encoder": "points", "paths": "exponential", "predict": "velocity"}
MLP = {"kind": "mlp", "width": 8, "depth": 2}
TRANSFORMER = {"kind": "transformer", "width": 8, "depth": 2, "heads": 2, "clock": 4}
SYMMETRY_MODELS = {  # name: (method, hypothesis, data set, settings)
    "lieflow_so3": ("lieflow", "SO3", "3d", FLOW),
    "lieflow_so2": ("lieflow", "SO2", "2d", FLOW),
    "lieflow_gl2_l": ("lieflow", "GL2_L", "2d", FLOW),
    "lieflow_gl2_m": ("lieflow", "GL2_M", "2d", FLOW),
    "lieflow_unordered": ("lieflow", "SO3", "unordered", FLOW),
    "lieflow_mlp_gl2_m": ("lieflow", "GL2_M", "2d", PAPER | {"network": MLP}),
    "lieflow_transformer": ("lieflow", "SO3", "3d", PAPER | {"network": TRANSFORMER}),
    "liegan": ("liegan", "SO3", "3d", FOURIER),
    "best_of": ("liegan_tuned", "SO3", "3d", FOURIER | {"encoder": "points", "network": MLP}),
    "augerino": ("augerino", "SO3", "3d", FOURIER),
    "sgm": ("sgm", "SO3", "3d", FOURIER | {"kernels": 8, "density_steps": 10}),
    "align": ("align", "SO3", "3d", {"kept": 50}),
    "uniform": ("uniform", "GL2_L", "2d", {}),
    "identity": ("identity", "SO2", "2d", {}),
}
ENCODER = {"patch": 2, "channels": [2], "hidden": [8], "shortcut": True}
LATENT = {"copies": 2, "encoder": ENCODER, "decoder": {"hidden": [8], "channels": [2]}}
NFT = LATENT | {"degree": 2}
VIEW_MODELS = {  # name: (method, group, settings)
    "nft_so2": ("nft", "SO2", NFT),
    "nft_so3": ("nft", "SO3", NFT),
    "rlf": ("rlf", "SO3", {"base": NFT, "parameters": 2000}),
    "regression": ("regression", "SO2", {"base": NFT, "parameters": 2000}),
    "lga": ("lga", "SO3", LATENT),
    "giae": ("giae", "SO2", {"code": 4, "encoder": ENCODER, "decoder": {"hidden": [8]}}),
    "spatialvae": ("spatialvae", "SO2", {"code": 4, "encoder": ENCODER, "pixels": 16}),
    "enr": ("enr", "SO3", {"channels": [4], "blocks_2d": 1}),
}


def sample_planar_rotations(count, rng):
    return Rotation.from_rotvec(rng.uniform(-3, 3, (count, 1)) * [0, 0, 1]).as_matrix()


def generate_symmetry_models(rng):
    tetrahedral = rng.choice(Rotation.create_group("T").as_matrix(), 400)
    cyclic = rng.choice(Rotation.create_group("C4").as_matrix()[:, :2, :2], 400)
    skewed = rng.exponential(size=(12, 3)) * [1, 2, 3] @ tetrahedral.mT
    order = rng.random((400, 12, 1)).argsort(1)
    datasets = {
        "3d": rng.choice(rng.normal(size=(2, 4, 3)), 400) @ tetrahedral.mT,
        "2d": rng.choice(rng.normal(size=(2, 4, 2)), 400) @ cyclic.mT,
        "unordered": np.take_along_axis(skewed - skewed.mean(1, keepdims=True), order, 1),
    }
    for name, (method, hypothesis, dataset, settings) in SYMMETRY_MODELS.items():
        model = lieflow.fit(datasets[dataset], hypothesis, method, device="cpu", **settings)
        model.save(OUTPUT_DIRECTORY / "symmetry" / f"{name}.pt")
        clouds = datasets[dataset][:8].astype(np.float32)
        yield f"{name}.clouds", clouds
        yield f"{name}.samples", model.sample(clouds, 16, seed=0)


def generate_view_models(rng):
    study = ViewStudy(Study(read_config() | {"preset": "smoke"}))
    for name, (method, group, settings) in VIEW_MODELS.items():
        rotations = Rotation.random(12, rng=rng).as_matrix()
        if group == "SO2":
            rotations = sample_planar_rotations(12, rng)
        rotations = rotations.astype(np.float32)
        images = rng.integers(256, size=(12, 1, 8, 8), dtype=np.uint8)
        data = Views(images=images, objects=np.arange(12) // 4, poses=rotations, group=group)
        config = overlay(study.learner(method, "furniture_renders"), {"settings": settings})
        trained = train(data, **config, seed=0, device=torch.device("cpu"), trainer=Trainer())
        trained.save(OUTPUT_DIRECTORY / "views" / f"{name}.pt")
        source = images[:3].astype(np.float32) / 255
        with torch.no_grad():
            predicted = trained.model(torch.from_numpy(source), torch.from_numpy(rotations[:3]))
        yield f"{name}.source", source
        yield f"{name}.rotation", rotations[:3]
        yield f"{name}.predicted", predicted.numpy()


def main():
    torch.cpu.get_capabilities = dict  # no bfloat16, so that outputs do not depend on the CPU
    rng = np.random.default_rng(0)
    arrays = dict([*generate_symmetry_models(rng), *generate_view_models(rng)])
    np.savez_compressed(OUTPUT_DIRECTORY / "outputs.npz", **arrays)


if __name__ == "__main__":
    main()
