"""A real etcd and kube-apiserver on loopback, with TLS, RBAC, NodeRestriction and the rights that we ship.

    cluster = session_cluster()
    name = cluster.add_node({"desiredConfig": "rendered-worker-1"})
    cluster.provision(root, name)  # The host's and the kubelet's kubeconfigs.
    kubeconfig.write_text(cluster.account_kubeconfig())
    cluster.wait_annotation(name, "state", "Done")

One cluster serves a whole session. So each test takes a Node of its own, and removes the singletons that it makes.
"""

import atexit
import base64
import contextlib
import functools
import http.client
import itertools
import json
import secrets
import select
import shutil
import socket
import ssl
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Callable, Mapping, Optional, TypeVar

import yaml

from rigs import CHECKOUT, SHARED
from rigs.needs import need_box, need_program
from rigs.pki import Authority, Pair

Value = TypeVar("Value")

PREFIX = "machineconfiguration.openshift.io/"
NAMESPACE = "openshift-machine-config-operator"
ACCOUNT = f"system:serviceaccount:{NAMESPACE}:mcd-agent"
NODES = "/api/v1/nodes"
LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
CONFIG_MAPS = f"/api/v1/namespaces/{NAMESPACE}/configmaps"
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
MACHINE_CONFIGS = f"/apis/{PREFIX}v1/machineconfigs"
MACHINE_CONFIG_NODES = f"/apis/{PREFIX}v1/machineconfignodes"
MACHINE_CONFIG_POOLS = f"/apis/{PREFIX}v1/machineconfigpools"
PINNED_IMAGE_SETS = f"/apis/{PREFIX}v1/pinnedimagesets"
CONTROLLER_CONFIG = f"/apis/{PREFIX}v1/controllerconfigs/machine-config-controller"
MACHINE_CONFIGURATION = "/apis/operator.openshift.io/v1/machineconfigurations/cluster"
FEATURE_GATE = "/apis/config.openshift.io/v1/featuregates/cluster"
# Collecting garbage less often saves the servers much of their CPU.
SERVER_ENVIRONMENT = {"NO_PROXY": "*", "GOGC": "400"}
OWN_CRDS = Path(__file__).parent / "crds"


class ApiError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"HTTP {status}: {message}")
        self.status = status


def wait_for(probe: Callable[[], Optional[Value]], what: str, timeout: float = 60) -> Value:
    """Returns the first true value that the probe gives."""
    began = time.monotonic()
    while not (value := probe()):
        waited = time.monotonic() - began
        assert waited < timeout, f"timed out waiting for {what}"
        time.sleep(min(0.02 + waited / 10, 0.25))  # Most probes cost a process or a TLS handshake.
    return value


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def kubeconfig(cluster: Mapping[str, Any], user: Mapping[str, Any]) -> str:
    document = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "local", "user": "me"}}],
        "clusters": [{"name": "local", "cluster": dict(cluster)}],
        "users": [{"name": "me", "user": dict(user)}],
    }
    return str(yaml.safe_dump(document))


def collection_of(resource: Mapping[str, Any]) -> str:
    version, namespace = resource["apiVersion"], resource["metadata"].get("namespace")
    base = "/api/v1" if version == "v1" else f"/apis/{version}"
    return base + (f"/namespaces/{namespace}" if namespace else "") + f"/{resource['kind'].lower()}s"


def controller_config(**spec: Any) -> dict[str, Any]:
    """The least that OpenShift's CRD accepts, with `spec` on top."""
    least: dict[str, Any] = dict.fromkeys(["additionalTrustBundle", "cloudProviderCAData", "dns", "infra"])
    least |= {"network": None, "proxy": None, "images": {}, "clusterDNSIP": "172.30.0.10"}
    least |= dict.fromkeys(["baseOSContainerImage", "cloudProviderConfig", "ipFamilies", "releaseImage"], "")
    least |= dict.fromkeys(["kubeAPIServerServingCAData", "rootCAData"], encoded("a CA bundle\n"))
    return {
        "apiVersion": PREFIX + "v1",
        "kind": "ControllerConfig",
        "metadata": {"name": "machine-config-controller"},
        "spec": least | spec,
    }


def pinned_image_set(name: str, role: str, *images: str) -> dict[str, Any]:
    return {
        "apiVersion": PREFIX + "v1",
        "kind": "PinnedImageSet",
        "metadata": {"name": name, "labels": {PREFIX + "role": role}},
        "spec": {"pinnedImages": [{"name": image} for image in images]},
    }


class Cluster:
    """Its own requests are an administrator's. The CRDs are OpenShift's where ../shared has them, else ours."""

    def __init__(self) -> None:
        need_box()
        self._programs = {name: need_program(name) for name in ("etcd", "kube-apiserver")}
        self.directory = Path(tempfile.mkdtemp(prefix="cluster-", dir="/run"))  # A tmpfs, in the box.
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self._etcd_url = f"http://127.0.0.1:{free_port()}"
        self._processes: dict[str, "subprocess.Popen[bytes]"] = {}
        self._idle: list[http.client.HTTPSConnection] = []  # A handshake costs several times what a request does.
        self._numbers = itertools.count(1)
        self._admin_token = secrets.token_hex(16)
        self._clients = Authority(self.directory, "client-signer")
        self._account_signer = self._clients.issue("/CN=service-accounts")
        self._serve_from(self.new_ca())

    def __enter__(self) -> "Cluster":
        try:
            self._start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for name in list(self._processes):
            self._end(name)
        shutil.rmtree(self.directory)

    def _spawn(self, name: str, flags: Mapping[str, object]) -> None:
        argv = [self._programs[name], *(f"--{flag}={value}" for flag, value in flags.items())]
        with open(self.directory / f"{name}.log", "ab") as log:
            self._processes[name] = subprocess.Popen(argv, stdout=log, stderr=log, env=SERVER_ENVIRONMENT)

    def _end(self, name: str) -> None:
        process = self._processes.pop(name)
        process.kill()
        process.wait()
        while connection := self._take_idle():
            connection.close()

    def _start(self) -> None:
        peer = f"http://127.0.0.1:{free_port()}"
        flags = {"data-dir": self.directory / "etcd", "initial-cluster": f"default={peer}"}
        flags |= dict.fromkeys(["listen-client-urls", "advertise-client-urls"], self._etcd_url)
        flags |= dict.fromkeys(["listen-peer-urls", "initial-advertise-peer-urls"], peer)
        self._spawn("etcd", flags)
        (self.directory / "tokens.csv").write_text(f"{self._admin_token},admin,admin,system:masters\n")
        rules = [{"level": "None", "users": ["admin", "system:apiserver"]}, {"level": "Metadata"}]
        policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules}
        (self.directory / "audit.yaml").write_text(json.dumps(policy))
        self.start_server()
        self.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}})
        for resource in yaml.safe_load_all((CHECKOUT / "packaging/kubernetes/base/rbac.yaml").read_text()):
            self.create(resource)
        for path in OWN_CRDS.iterdir():
            self.install_crd(path.stem)

    def install_crd(self, plural: str) -> None:
        path = (SHARED / "crds" if SHARED else OWN_CRDS) / f"{plural}.yaml"
        self.add_crd(yaml.load(path.read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader)))

    def add_crd(self, crd: Mapping[str, Any]) -> None:
        spec = self.create(crd)["spec"]
        collection = f"/apis/{spec['group']}/{spec['versions'][0]['name']}/{spec['names']['plural']}"
        wait_for(lambda: self.get(collection), f"{collection} to be served")

    def start_server(self) -> None:
        self._spawn(
            "kube-apiserver",
            {
                "etcd-servers": self._etcd_url,
                "bind-address": "127.0.0.1",
                "advertise-address": "127.0.0.1",
                "secure-port": self.port,
                "endpoint-reconciler-type": "none",
                "service-cluster-ip-range": "10.0.0.0/24",
                "tls-cert-file": self._serving.certificate,
                "tls-private-key-file": self._serving.key,
                "client-ca-file": self._clients.pair.certificate,
                "token-auth-file": self.directory / "tokens.csv",
                "service-account-issuer": self.url,
                "service-account-key-file": self._account_signer.certificate,
                "service-account-signing-key-file": self._account_signer.key,
                "authorization-mode": "Node,RBAC",
                "enable-admission-plugins": "NodeRestriction",
                "allow-privileged": "true",
                "audit-policy-file": self.directory / "audit.yaml",
                "audit-log-path": self.directory / "audit.log",
                "feature-gates": "WatchList=false",  # It needs a newer etcd than Debian's.
            },
        )
        wait_for(self._is_ready, "kube-apiserver", timeout=180)

    def _is_ready(self) -> bool:
        for name, process in self._processes.items():
            assert process.poll() is None, (self.directory / f"{name}.log").read_text()[-2000:]
        time.sleep(0.1)
        try:
            return bool(self.request("GET", "/readyz"))
        except (OSError, ApiError):
            return False

    def stop_server(self) -> None:
        """As in a crash. etcd keeps running."""
        self._end("kube-apiserver")

    def restart(self) -> None:
        if "kube-apiserver" in self._processes:
            self.stop_server()
        self.start_server()

    def new_ca(self, name: str = "serving-signer") -> Authority:
        return Authority(self.directory, f"{name}@{next(self._numbers)}")

    def _serve_from(self, authority: Authority) -> None:
        self.ca = authority.pem
        self._serving = authority.issue("/CN=kube-apiserver", "IP:127.0.0.1,DNS:localhost")
        self._tls = ssl.create_default_context(cadata=self.ca)

    def rotate_ca(self, authority: Optional[Authority] = None) -> None:
        """Restarts with a certificate that no earlier kubeconfig trusts. Client credentials stay good."""
        self._serve_from(authority or self.new_ca())
        self.restart()

    def _take_idle(self) -> Optional[http.client.HTTPSConnection]:
        with contextlib.suppress(IndexError):
            while True:
                connection = self._idle.pop()
                poll = select.poll()
                poll.register(connection.sock, select.POLLIN)
                if not poll.poll(0):
                    return connection
                connection.close()  # The server has closed its end.
        return None

    def send(
        self, method: str, path: str, body: Any = None, content_type: str = "application/json"
    ) -> http.client.HTTPSConnection:
        """The caller reads the response, and closes the connection."""
        connection = self._take_idle() or http.client.HTTPSConnection(
            "127.0.0.1", self.port, context=self._tls, timeout=60
        )
        headers = {"Authorization": f"Bearer {self._admin_token}", "Content-Type": content_type}
        connection.request(method, path, None if body is None else json.dumps(body), headers)
        return connection

    def request(self, method: str, path: str, body: Any = None, content_type: str = "application/json") -> Any:
        # With etcd 3.5, a server whose cache of a type is still empty asks for the request again later.
        for _ in range(300):
            connection = self.send(method, path, body, content_type)
            response = connection.getresponse()
            text = response.read().decode()
            if not response.will_close:
                self._idle.append(connection)
            if response.status != 429:
                break
            time.sleep(0.1)
        if response.status >= 300:
            raise ApiError(response.status, text)
        return json.loads(text) if text.startswith("{") else text

    def _unless_missing(self, method: str, path: str) -> Any:
        try:
            return self.request(method, path)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def get(self, path: str) -> Any:
        """None when there is no such object."""
        return self._unless_missing("GET", path)

    def delete(self, path: str) -> None:
        self._unless_missing("DELETE", path)

    def create(self, resource: Mapping[str, Any]) -> Any:
        return self.request("POST", collection_of(resource), resource)

    def patch(self, path: str, patch: Mapping[str, Any]) -> Any:
        return self.request("PATCH", path, patch, "application/merge-patch+json")

    def add_node(self, annotations: Optional[Mapping[str, str]] = None, name: str = "") -> str:
        """Returns its name. Here and below, annotations are named without their prefix."""
        name = name or f"node-{next(self._numbers)}"
        metadata = {"name": name, "annotations": {PREFIX + key: value for key, value in (annotations or {}).items()}}
        self.create({"apiVersion": "v1", "kind": "Node", "metadata": metadata})
        return name

    def annotate(self, node: str, **annotations: Optional[str]) -> None:
        prefixed = {PREFIX + key: value for key, value in annotations.items()}
        self.patch(f"{NODES}/{node}", {"metadata": {"annotations": prefixed}})

    def annotations(self, node: str) -> dict[str, str]:
        found = self.get(f"{NODES}/{node}")["metadata"].get("annotations", {})
        return {key.removeprefix(PREFIX): value for key, value in found.items() if key.startswith(PREFIX)}

    def wait_annotation(self, node: str, key: str, value: Optional[str], timeout: float = 60) -> None:
        try:
            wait_for(lambda: self.annotations(node).get(key) == value, f"{key}={value}", timeout)
        except AssertionError as error:
            raise AssertionError(f"{error}; the node has {self.annotations(node)}") from None

    def events(self, node: str) -> list[Any]:
        """From every namespace, oldest first."""
        items = self.get(f"/api/v1/events?fieldSelector=involvedObject.name%3D{node}")["items"]
        return sorted(items, key=lambda event: event["metadata"]["name"])

    def conditions(self, node: str) -> dict[str, Any]:
        """Those of its MachineConfigNode, by type."""
        status = (self.get(f"{MACHINE_CONFIG_NODES}/{node}") or {}).get("status", {})
        return {condition["type"]: condition for condition in status.get("conditions", [])}

    def requests(self) -> list[Any]:
        """The audit record of each request so far, but for the administrator's and the server's own."""
        lines = (self.directory / "audit.log").read_text().split("\n")[:-1]
        return [json.loads(line) for line in lines if '"stage":"RequestReceived"' in line]

    def account_token(self, account: str = "mcd-agent", node: str = "") -> str:
        """With `node`, it names that Node, as the token of a pod there does."""
        path = f"/api/v1/namespaces/{NAMESPACE}/serviceaccounts/{account}/token"
        bound = {"boundObjectRef": {"apiVersion": "v1", "kind": "Node", "name": node}} if node else {}
        return str(self.request("POST", path, {"spec": {"expirationSeconds": 86400, **bound}})["status"]["token"])

    def _kubeconfig(self, user: Mapping[str, str]) -> str:
        return kubeconfig({"server": self.url, "certificate-authority-data": encoded(self.ca)}, user)

    def client_pair(self, subject: str) -> Pair:
        return self._clients.issue(subject)

    def admin_kubeconfig(self) -> str:
        return self._kubeconfig({"token": self._admin_token})

    def account_kubeconfig(self, account: str = "mcd-agent", node: str = "") -> str:
        return self._kubeconfig({"token": self.account_token(account, node)})

    def provision(self, root: Path, node: str) -> None:
        """Writes the host's kubeconfig, and the kubelet's with its certificate, as a node that has joined has them."""
        pair = self._clients.issue(f"/O=system:nodes/CN=system:node:{node}")
        current = "/var/lib/kubelet/pki/kubelet-client-current.pem"
        files = {
            "etc/kubernetes/kubeconfig": self._kubeconfig({"token": "spent-bootstrap-token"}),
            "var/lib/kubelet/kubeconfig": self._kubeconfig({"client-certificate": current, "client-key": current}),
            "var/lib/kubelet/pki/kubelet-client-1.pem": pair.certificate.read_text() + pair.key.read_text(),
        }
        for path, text in files.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(text)
            (root / path).chmod(0o600)
        (root / current[1:]).unlink(missing_ok=True)
        (root / current[1:]).symlink_to("/var/lib/kubelet/pki/kubelet-client-1.pem")

    def mount_account(self, directory: Path, account: str = "mcd-agent") -> None:
        """Writes what a pod finds in /var/run/secrets/kubernetes.io/serviceaccount."""
        directory.mkdir(parents=True, exist_ok=True)
        (directory / "token").write_text(self.account_token(account))
        (directory / "ca.crt").write_text(self.ca)


@functools.cache
def session_cluster() -> Cluster:
    """Started on first use, and the same for the fixtures of every folder."""
    cluster = Cluster().__enter__()
    atexit.register(cluster.close)
    return cluster
