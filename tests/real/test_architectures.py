"""The image of each architecture, under qemu-user."""

import json
import platform
from pathlib import Path

import pytest

from rigs import CHECKOUT
from rigs.images import PACKAGING, in_store, run
from rigs.needs import given, need_shared
from rigs.scratch import Scratch

OCI_NAMES = {"x86_64": "amd64", "aarch64": "arm64", "ppc64le": "ppc64le", "s390x": "s390x"}
CHOSEN = (given("arch") or "").split()


@pytest.fixture(scope="module")
def manifest_list() -> str:
    if not CHOSEN:
        pytest.skip("needs --arch of ./dev test-real")
    return in_store("env", "--chdir", CHECKOUT, PACKAGING / "image/build-list.sh", " ".join(CHOSEN)).strip()


def test_one_list_has_them_all(manifest_list: str) -> None:
    listed = json.loads(in_store("buildah", "manifest", "inspect", manifest_list))["manifests"]
    assert [each["platform"]["architecture"] for each in listed] == [OCI_NAMES[arch] for arch in CHOSEN]


@pytest.mark.parametrize("arch", OCI_NAMES)
def test_its_agent_applies_a_full_size_config_as_this_machines_does(
    manifest_list: str, arch: str, tmp_path: Path
) -> None:
    if arch not in CHOSEN:
        pytest.skip(f"needs --arch {arch}")
    configs, image, root = need_shared() / "configs", tmp_path / "image", tmp_path / "root"
    copy_out = 'cp -a "$(buildah mount "$(buildah from --pull-never --arch "$0" "$1")")" "$2"'
    in_store("sh", "-ec", copy_out, OCI_NAMES[arch], f"{manifest_list}-{arch}", image)
    emulator = [] if arch == platform.machine() else [f"qemu-{arch}", "-L", str(image)]
    with Scratch(root) as scratch:
        for name in ("master-a.json", "master-b.yaml"):
            run(*emulator, image / "usr/bin/mcd-agent", "apply", "--root", scratch.root, "--config", configs / name)
            run(*emulator, image / "usr/bin/mcd-agent", "--once", "--root", scratch.root)
            assert scratch.findings(configs / name) == []
        assert scratch.findings(configs / "master-a.json") != []
