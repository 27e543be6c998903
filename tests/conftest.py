import os
from pathlib import Path

import numpy as np
import pytest
import torch

from lieflow.workflow.fork_server import start_server
from lieflow.workflow.launcher import STEP_ENVIRONMENT

torch.set_num_threads(1)


@pytest.fixture(scope="session")
def fork_server():
    """One server for all runs of the workflow, each of which would otherwise start its own."""
    with start_server(STEP_ENVIRONMENT):
        yield


@pytest.fixture(scope="session")
def real_data():
    directory = os.environ.get("LIEFLOW_TEST_DATA")
    if not directory or not Path(directory).is_dir():
        pytest.skip("needs real data: set LIEFLOW_TEST_DATA to a directory that holds it")
    return Path(directory).resolve()


@pytest.fixture
def random():
    torch.manual_seed(0)
    return np.random.default_rng(0)


@pytest.fixture
def rng():
    torch.manual_seed(0)
    return np.random.default_rng(0)
