import zlib
from pathlib import Path
from typing import Iterator

import pytest
from os_node import ARGUMENTS

from rigs.needs import EXHAUSTIVE, SUITES, need_tree
from rigs.ostree import OstreeNode


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """The daemon's tests reboot most, and other files try the same calls on each release. So these take turns."""
    chosen = any(mark.args[0] == "tree" for mark in metafunc.definition.iter_markers("parametrize"))
    if "tree" not in metafunc.fixturenames or chosen:
        return
    turn = zlib.crc32(metafunc.definition.name.encode()) % len(SUITES)
    takes_turns = metafunc.definition.path.stem in ("test_os_cluster", "test_os_trials") and not EXHAUSTIVE
    suites: list[str] = [SUITES[turn]] if takes_turns else SUITES
    metafunc.parametrize("tree", suites, indirect=True)


@pytest.fixture
def tree(request: pytest.FixtureRequest) -> Path:
    """The libostree and systemd of a Debian release."""
    return need_tree(request.param)


@pytest.fixture
def node(tmp_path: Path, tree: Path) -> Iterator[OstreeNode]:
    with OstreeNode(tmp_path / "node", arguments=ARGUMENTS, tree=tree) as made:
        yield made
