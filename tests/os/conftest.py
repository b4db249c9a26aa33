from pathlib import Path
from typing import Iterator

import pytest
from os_node import ARGUMENTS

from rigs.ostree import OstreeNode


@pytest.fixture
def node(tmp_path: Path) -> Iterator[OstreeNode]:
    with OstreeNode(tmp_path / "node", arguments=ARGUMENTS) as made:
        yield made
