"""The RPM that `./dev test` has built, from the build that all the other tests run too."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator

import pytest

from rigs import BUILD_DIR, CHECKOUT
from rigs.images import PACKAGING, run
from rigs.kube import session_cluster
from rigs.needs import need_program
from rigs.prometheus import serve_monitoring_types


@dataclass(frozen=True)
class Release:
    rpm: Path
    source_rpm: Path
    prefix: Path  # Where `meson install` put the same build.


@pytest.fixture(scope="session")
def release(tmp_path_factory: pytest.TempPathFactory) -> Release:
    need_program("meson")
    dist = CHECKOUT / "dist"
    if BUILD_DIR != CHECKOUT / "build-rpm/meson":
        pytest.skip("needs the RPM's build: run it through ./dev test")
    top = tmp_path_factory.mktemp("release")
    run("meson", "install", "-C", BUILD_DIR, "--no-rebuild", "--destdir", top)
    (rpm,), (source_rpm,) = dist.glob(f"*.{os.uname().machine}.rpm"), dist.glob("*.src.rpm")
    return Release(rpm, source_rpm, top / "usr")


@pytest.fixture
def kubectl(tmp_path: Path) -> Iterator[Callable[..., str]]:
    """As an administrator. Afterwards the cluster has the base's rights again, and no DaemonSet."""
    serve_monitoring_types(session_cluster())
    kubeconfig = tmp_path / "admin.kubeconfig"
    kubeconfig.write_text(session_cluster().admin_kubeconfig())
    command = [need_program("kubectl"), f"--kubeconfig={kubeconfig}", f"--cache-dir={tmp_path}/cache"]
    yield lambda *argv, **options: run(*command, *argv, **options)
    base = PACKAGING / "kubernetes/base"
    run(*command, "replace", "-f", base / "rbac.yaml")
    others = [path for path in base.iterdir() if path.stem not in ("rbac", "kustomization")]
    others.append(PACKAGING / "kubernetes/host-service/account.yaml")
    run(*command, "delete", "--ignore-not-found", "--wait=false", *(f"--filename={path}" for path in others))
