import contextlib
from pathlib import Path
from typing import Any, Callable, Iterator

import pytest
from fake_server import FakeServer
from kube_driver import Driver

from rigs.kube import Cluster, encoded, kubeconfig, session_cluster
from rigs.needs import need_box
from rigs.pki import Authority, Pair


@pytest.fixture(scope="session")
def cluster() -> Cluster:
    return session_cluster()


@pytest.fixture(scope="session")
def ca(tmp_path_factory: pytest.TempPathFactory) -> Authority:
    return Authority(tmp_path_factory.mktemp("ca"), "fake-signer")


@pytest.fixture(scope="session")
def serving(ca: Authority) -> Pair:
    return ca.issue("/CN=fake", "IP:127.0.0.1,IP:::1,DNS:api.example.test")


@pytest.fixture
def root(tmp_path: Path) -> Path:
    (tmp_path / "root/etc").mkdir(parents=True)
    return tmp_path / "root"


@pytest.fixture
def cleanup() -> Iterator[contextlib.ExitStack]:
    need_box()
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def start(build_dir: Path, root: Path, cleanup: contextlib.ExitStack) -> Callable[..., Driver]:
    """Starts a driver on the root or another, with these environment variables."""

    def make(host: Path = root, **environment: str) -> Driver:
        log = root.parent / f"driver-{len(list(root.parent.glob('driver-*')))}.log"
        driver = Driver(build_dir / "tests/kube/kube-driver", host, log, environment)
        cleanup.callback(driver.close)
        return driver

    return make


@pytest.fixture
def driver(start: Callable[..., Driver]) -> Driver:
    return start()


@pytest.fixture
def serve(cleanup: contextlib.ExitStack) -> Callable[..., FakeServer]:
    def make(*arguments: Any, **options: Any) -> FakeServer:
        return cleanup.enter_context(contextlib.closing(FakeServer(*arguments, **options)))

    return make


@pytest.fixture
def fake(serve: Callable[..., FakeServer], ca: Authority, serving: Pair, root: Path) -> FakeServer:
    """The server of the root's /etc/kubeconfig."""
    server = serve(serving, ca)
    trusted = {"server": server.url, "certificate-authority-data": encoded(ca.pem)}
    (root / "etc/kubeconfig").write_text(kubeconfig(trusted, {"token": "secret-token"}))
    return server


@pytest.fixture
def account(tmp_path: Path) -> Path:
    """Where the pod's service account is, if a test mounts it."""
    return tmp_path / "serviceaccount"


@pytest.fixture
def node(cluster: Cluster, root: Path, account: Path) -> str:
    """A Node that has joined, with both identities in place."""
    name = cluster.add_node({"currentConfig": "rendered-my-pool-a1", "desiredConfig": "rendered-my-pool-b2"})
    cluster.provision(root, name)
    cluster.mount_account(account)
    return name


@pytest.fixture
def pod(driver: Driver, node: str, account: Path) -> Driver:
    """A driver with those identities, which is watching the Node."""
    return driver.connect(node, account).watch_node()
