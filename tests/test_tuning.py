import pandas as pd
import torch

import lieflow
from lieflow.api import train_method
from lieflow.groups.hypotheses import hypothesis_group
from lieflow.groups.targets import build_target_group
from lieflow.metrics.elements import compute_precision
from lieflow.search import select_greedy_subset
from lieflow.tuning import HoldoutValidator

TET = build_target_group(finite="T")


def test_validator_ranks_group_before_uniform_before_identity(rng):
    clouds = torch.tensor(rng.normal(size=(4, 3)) @ TET.draw(1500, rng).mT).float()
    validator = HoldoutValidator(clouds, hypothesis_group("SO3"))
    group, uniform, identity = (
        validator.compute_validation_w1(lieflow.fit(validator.training_clouds, method=method))
        for method in ("align", "uniform", "identity")
    )
    assert 2 * group < uniform < identity


def test_best_of_samples_from_best_candidate(rng):
    clouds = rng.normal(size=(4, 3)) @ TET.draw(500, rng).mT
    candidates = [{"kept": 1}, {"kept": 400}, {"kept": 2}]
    model = train_method(clouds, "SO3", "best_of", {"kind": "align", "candidates": candidates})
    assert model.chosen == 1
    assert compute_precision(model.sample(clouds, 100), TET) < 1e-3


def test_select_greedy_subset_prefers_complementary_rows():
    scores = pd.DataFrame([[1, 4], [1.1, 4.1], [5, 1]], index=["best", "similar", "complement"])
    assert select_greedy_subset(scores, 2) == ["best", "complement"]
