import pytest

from rigs.scratch import Scratch


@pytest.fixture
def root(tmp_path):
    with Scratch(tmp_path / "root") as scratch:
        yield scratch
