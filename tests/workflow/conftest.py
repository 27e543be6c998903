import pytest


@pytest.fixture(scope="session", autouse=True)
def use_fork_server(fork_server):
    pass
