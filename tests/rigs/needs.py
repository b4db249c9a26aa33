"""What a test needs of the machine. Each of these skips the test, saying why, when the need is not met."""

import os
import shutil
from pathlib import Path
from typing import Optional

import pytest

from rigs import SHARED

SUITES = ["bookworm", "trixie"]
EXHAUSTIVE = os.environ.get("MCD_EXHAUSTIVE") == "1"


def need_box() -> None:
    """Mounts and the network are private."""
    if os.environ.get("IN_BOX") != "1":
        pytest.skip("needs private namespaces: run it through ./dev test or tests/rigs/box.sh")


def need_root() -> None:
    """Real root, inside the box. The root of a user namespace can neither change owners nor attach loop devices."""
    if os.geteuid() != 0 or Path("/proc/self/uid_map").read_text().split()[2] == "1":
        pytest.skip("needs root")
    need_box()


def need_shared() -> Path:
    """Returns the folder that has OpenShift's full-size configs and its CRDs."""
    if SHARED is None:
        pytest.skip("needs OpenShift's full-size configs and CRDs, in ../shared")
    return SHARED


def need_program(name: str) -> str:
    """Returns the program's path."""
    directories = [os.environ.get("KUBEBUILDER_ASSETS"), os.environ.get("PATH"), "/usr/sbin", "/sbin"]
    path = shutil.which(name, path=os.pathsep.join(filter(None, directories)))
    if path is None:
        pytest.skip(f"needs the program {name}")
    return path


def given(option: str) -> Optional[str]:
    """An option of ./dev test-real, without its dashes."""
    return os.environ.get("MCD_REAL_" + option.upper().replace("-", "_"))


def need_given(option: str) -> Path:
    if not (path := given(option)):
        pytest.skip(f"needs --{option} of ./dev test-real")
    return Path(path)


def need_tree(suite: str = "") -> Path:
    """Containers can boot. Returns a Debian tree of tree.sh, by default the oldest that runs this build.
    No test may change it."""
    need_root()
    need_program("systemd-nspawn")
    if os.environ.get("BOX_CGROUP") != "1":
        pytest.skip("needs a writable cgroup v2 hierarchy")
    variable = "MCD_TRIXIE_TREE" if suite == "trixie" else "MCD_TEST_TREE"
    tree = os.environ.get(variable)
    if not tree:
        pytest.skip(f"needs a Debian tree: set {variable} to what `tests/rigs/tree.sh {suite}` prints")
    if f"VERSION_CODENAME={suite}" not in Path(tree, "usr/lib/os-release").read_text():
        pytest.skip(f"needs a build that runs on Debian {suite}, and {variable} to name such a tree")
    return Path(tree)
