"""One build serves every test here: the RPM's, from a clone, with g++ 11 where that is installed."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator

import pytest

from rigs import CHECKOUT
from rigs.images import PACKAGING, run
from rigs.kube import session_cluster
from rigs.needs import need_program
from rigs.prometheus import serve_monitoring_types


@dataclass(frozen=True)
class Release:
    """The clone and its build tree are gone by the time that a test has this."""

    rpm: Path
    source_rpm: Path
    prefix: Path  # Where `meson install` put the same build.
    log: str


@pytest.fixture(scope="session")
def release(tmp_path_factory: pytest.TempPathFactory) -> Release:
    for program in ("git", "meson", "rpmbuild", "rpmlint"):
        need_program(program)
    top = tmp_path_factory.mktemp("release")
    origin, clone = top / "origin.git", top / "clone"
    # A commit of the working tree, so that edits count before they are committed.
    git = ["git", f"--git-dir={origin}", f"--work-tree={CHECKOUT}", "-c", "user.name=test", "-c", "user.email=test"]
    run("git", "init", "--bare", origin)
    run(*git, "add", "--all")
    run(*git, "commit", "--message=The working tree")
    run("git", "clone", f"file://{origin}", clone)

    argv = [str(clone / "packaging/rpm/build.sh"), "--noclean", "--nodebuginfo", "--with", "werror"]
    build = subprocess.run(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    (top / "build.log").write_text(build.stdout)
    if build.returncode != 0:
        pytest.fail(f"the end of {top}/build.log:\n{build.stdout[-3000:]}", pytrace=False)
    (plan,) = (clone / "build-rpm/BUILD").glob("**/meson-info/intro-install_plan.json")
    run("meson", "install", "-C", plan.parents[1], "--no-rebuild", "--destdir", top / "installed")

    dist = Path(shutil.move(str(clone / "dist"), top))
    for directory in (clone, origin):
        shutil.rmtree(directory)
    (rpm,), (source_rpm,) = dist.glob(f"*.{os.uname().machine}.rpm"), dist.glob("*.src.rpm")
    return Release(rpm, source_rpm, top / "installed/usr", build.stdout)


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
