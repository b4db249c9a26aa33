import pytest

from rigs.repository import Repository
from rigs.scratch import Scratch


@pytest.fixture
def root(tmp_path):
    with Scratch(tmp_path / "root") as scratch:
        yield scratch


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path)
