from pathlib import Path
from typing import Iterator

import pytest
from os_node import ARGUMENTS

from rigs.needs import SUITES, need_tree
from rigs.ostree import OstreeNode


@pytest.fixture(params=SUITES)
def tree(request: pytest.FixtureRequest) -> Path:
    """A test that uses this runs on the libostree and systemd of each Debian release."""
    return need_tree(request.param)


@pytest.fixture
def node(tmp_path: Path, tree: Path) -> Iterator[OstreeNode]:
    with OstreeNode(tmp_path / "node", arguments=ARGUMENTS, tree=tree) as made:
        yield made
