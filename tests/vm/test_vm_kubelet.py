"""A real kubelet and containerd run the shipped DaemonSet and image, under qemu. The control plane is outside."""

import contextlib
import json
import shutil
import subprocess
from pathlib import Path
from typing import Any, Iterator

import pytest

from rigs.images import PACKAGING, build_image, in_store, run
from rigs.kube import NAMESPACE, NODES, Cluster, session_cluster, wait_for
from rigs.managed import Controller, Seen, name_of
from rigs.needs import need_program
from rigs.ostree import Files, write_files
from rigs.prometheus import serve_monitoring_types
from rigs.scratch import Json, file, machine_config
from rigs.vm import GUEST_ADDRESS, UNITS
from rigs.vm_debian import VmNode

PATIENCE = 1500
PAUSE = "localhost/pause:1"
KUBELET_CONFIG = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "cgroupDriver": "systemd",
    "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
    "runtimeRequestTimeout": "15m",
    "resolvConf": "",
    "makeIPTablesUtilChains": False,
}
NODE_FILES = {
    # The kubelet is not Ready until the runtime has a network. No pod here uses it.
    "etc/cni/net.d/rig.conflist": '{"cniVersion": "1.0.0", "name": "rig", "plugins": [{"type": "loopback"}]}',
    "etc/containerd/config.toml": f"""version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{PAUSE}"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = {{ SystemdCgroup = true }}
""",
    f"{UNITS}/load-images.service": """[Unit]
ConditionPathExists=/var/images.tar
Requires=containerd.service
After=containerd.service
[Service]
Type=oneshot
ExecStart=ctr --namespace k8s.io images import /var/images.tar
ExecStart=rm /var/images.tar
""",
}
KUBELET_UNIT = f"""[Unit]
Requires=containerd.service load-images.service
After=containerd.service load-images.service
[Service]
ExecStart=/usr/local/bin/kubelet --config /etc/kubernetes/kubelet.conf --kubeconfig /var/lib/kubelet/kubeconfig \\
    --node-ip {GUEST_ADDRESS}
Restart=always
RestartSec=5
[Install]
WantedBy=multi-user.target
"""
KUBELET_CONFIG_PATH = "/etc/kubernetes/kubelet.conf"
SETTINGS = "/etc/mcd-agent/config.toml"
SOUND_FILES = {KUBELET_CONFIG_PATH: json.dumps(KUBELET_CONFIG), SETTINGS: '[health]\ntimeout = "30m"\n'}


def config(name: str, files: Files, **spec: Any) -> Json:
    entries = [file(path, text) for path, text in {**SOUND_FILES, **files}.items()]
    kubelet = {"name": "kubelet.service", "enabled": True, "contents": KUBELET_UNIT}
    return machine_config(name, entries, [kubelet], **spec)


FIRST_FILES = {"/etc/release-notes": "first"}
FIRST = config("rendered-vm-1", FIRST_FILES)
SECOND_FILES = {"/usr/local/bin/tool": "second"}
SECOND = config("rendered-vm-2", SECOND_FILES, kernelArguments=["nosmt"])
BROKEN_FILES = {
    KUBELET_CONFIG_PATH: json.dumps(KUBELET_CONFIG | {"maxPods": "many"}),
    SETTINGS: '[health]\ntimeout = "60s"\n',
}
BROKEN = config("rendered-vm-3", SECOND_FILES | BROKEN_FILES, kernelArguments=["nosmt"])


@pytest.fixture(scope="module")
def cluster(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Cluster]:
    """With the shipped manifests, and the controllers that turn a DaemonSet into a scheduled pod."""
    tmp_path = tmp_path_factory.mktemp("cluster")
    cluster = session_cluster()
    write_files(tmp_path, {"kubeconfig": cluster.admin_kubeconfig(), "ca.crt": cluster.ca})
    kubeconfig = f"--kubeconfig={tmp_path}/kubeconfig"
    kubectl = [need_program("kubectl"), kubeconfig, f"--cache-dir={tmp_path}/cache"]
    serve_monitoring_types(cluster)
    run(*kubectl, "apply", "-k", PACKAGING / "kubernetes/base")
    programs: dict[str, list[str]] = {
        "kube-scheduler": [],
        "kube-controller-manager": ["--controllers=daemonset,root-ca-cert-publisher", "--root-ca-file=ca.crt"],
    }
    with contextlib.ExitStack() as stack:
        for name, flags in programs.items():
            log = stack.enter_context(open(tmp_path / f"{name}.log", "wb"))
            argv = [need_program(name), kubeconfig, "--leader-elect=false", "--secure-port=0", *flags]
            process = stack.enter_context(subprocess.Popen(argv, cwd=tmp_path, stdout=log, stderr=log))
            stack.callback(process.kill)
        yield cluster


def save_images(archive: Path) -> None:
    image = build_image()
    pause = """c=$(buildah from $0) && buildah copy $c /bin/sleep /bin/sleep &&
        buildah config --entrypoint '["/bin/sleep"]' --cmd infinity $c && buildah commit --rm $c $1"""
    in_store("sh", "-c", pause, image, PAUSE)
    in_store("podman", "save", "--multi-image-archive", "--output", archive, image, PAUSE)


def prepare(node: VmNode, controller: Controller, staging: Path) -> None:
    write_files(staging, {**NODE_FILES, **SOUND_FILES, **FIRST_FILES, f"{UNITS}/kubelet.service": KUBELET_UNIT})
    controller.provision(staging, FIRST)
    controller.cluster.provision(staging, controller.name)
    save_images(staging / "var/images.tar")
    run("cp", "-a", staging / "etc", node.root)
    run("cp", "-a", staging / "var", node.sysroot.var.parent)
    shutil.copy(need_program("kubelet"), node.sysroot.var / "usrlocal/bin")
    node.enable("kubelet.service")
    node.forward(controller.cluster.port)


@contextlib.contextmanager
def logs_shown(node: VmNode) -> Iterator[None]:
    """pytest shows them for a test that fails."""
    try:
        yield
    finally:
        logs = "journalctl -n 40 -u kubelet -u containerd; journalctl -u 'mcd-agent-*'; cat /var/log/pods/*/*/*.log"
        with contextlib.suppress(OSError):
            print(node.run(["sh", "-c", logs], check=False).stdout)


@pytest.fixture(scope="module")
def updated(cluster: Cluster, tmp_path_factory: pytest.TempPathFactory) -> Iterator[tuple[VmNode, Controller]]:
    """A node with only the pod, and none of the package's units, that has gone from FIRST to SECOND."""

    def has_ended(seen: Seen) -> bool:
        return seen["currentConfig"] == name_of(SECOND) or seen["state"] == "Degraded"

    node = VmNode(tmp_path_factory.mktemp("vm"))
    with Controller(cluster, name="node") as controller:
        cluster.patch(f"{NODES}/{controller.name}", {"metadata": {"labels": {"mcd-agent": "manage"}}})
        prepare(node, controller, tmp_path_factory.mktemp("staging"))
        with node:
            with logs_shown(node):
                controller.wait_done(FIRST, timeout=PATIENCE)
                controller.desire(SECOND)
                controller.wait(has_ended, "the update", PATIENCE)
                controller.wait_done(SECOND)
            yield node, controller


def test_the_daemon_set_takes_the_node_to_the_next_config(cluster, updated):
    node, controller = updated
    assert controller.states() == ["Done", "Working", "Done"]
    assert controller.sequence("lastAppliedDrain")[-2:] == ["drain-rendered-vm-2", "uncordon-rendered-vm-2"]
    assert node.boots == 2
    assert "nosmt" in node.read("/proc/cmdline").split()
    assert node.read("/usr/local/bin/tool") == "second"
    node.run(["test", "!", "-e", "/etc/release-notes"])
    node.run(["mcd-agent", "--once"])
    node.run(["systemctl", "is-active", "mcd-agent-boot-recover.service"])
    wait_for(lambda: cluster.conditions("node")["Updated"]["status"] == "True", "the condition")
    (pod,) = cluster.get(f"/api/v1/namespaces/{NAMESPACE}/pods")["items"]
    # The node has neither the sidecar's image nor its certificate, and the agent needs neither.
    (agent,) = [each for each in pod["status"]["containerStatuses"] if each["name"] == "mcd-agent"]
    assert agent["restartCount"] <= 1, "it ended other than by the reboot"


def test_a_broken_kubelet_config_is_rolled_back_with_no_person(cluster, updated):
    node, controller = updated
    boots = node.boots
    with logs_shown(node):
        controller.desire(BROKEN)
        reason = controller.wait_state("Degraded", timeout=2 * PATIENCE)
        seen = controller.wait(lambda seen: not seen.cordoned, "the uncordon", PATIENCE)
    assert "rendered-vm-3 failed its trial, and the node went back to rendered-vm-2" in reason
    assert "kubelet.service" in reason and "maxPods" in reason, "it lacks the kubelet's own complaint"
    assert seen["currentConfig"] == "rendered-vm-2" and node.boots == boots + 2
    status = cluster.get(f"{NODES}/node")["status"]
    assert status["nodeInfo"]["bootID"] == node.boot_id()
    assert [each["status"] for each in status["conditions"] if each["type"] == "Ready"] == ["True"]
    assert json.loads(node.read(KUBELET_CONFIG_PATH)) == KUBELET_CONFIG
    node.run(["mcd-agent", "--once"])
