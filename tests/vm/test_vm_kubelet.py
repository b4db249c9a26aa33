"""A real kubelet and containerd run the shipped DaemonSet and image, under qemu. The control plane is outside."""

import contextlib
import json
import shutil
import subprocess
from pathlib import Path
from typing import Iterator

import pytest

from rigs.images import PACKAGING, build_image, in_store, run
from rigs.kube import NAMESPACE, Cluster, session_cluster
from rigs.managed import Controller
from rigs.needs import need_program
from rigs.ostree import write_files
from rigs.scratch import file, machine_config
from rigs.vm import GUEST_ADDRESS, UNITS, VmNode

PATIENCE = 1500
PAUSE = "localhost/pause:1"
FIRST = machine_config("rendered-vm-1", [file("/etc/release-notes", "first")])
SECOND = machine_config("rendered-vm-2", [file("/usr/local/bin/tool", "second", 0o755)], kernelArguments=["nosmt"])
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
    "etc/release-notes": "first",
    "etc/kubernetes/kubelet.conf": json.dumps(KUBELET_CONFIG),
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
    f"{UNITS}/kubelet.service": f"""[Unit]
Requires=containerd.service load-images.service
After=containerd.service load-images.service
[Service]
ExecStart=/usr/local/bin/kubelet --config /etc/kubernetes/kubelet.conf --kubeconfig /var/lib/kubelet/kubeconfig \\
    --node-ip {GUEST_ADDRESS}
Restart=always
RestartSec=5
[Install]
WantedBy=multi-user.target
""",
}


@pytest.fixture
def cluster(tmp_path) -> Iterator[Cluster]:
    """With the shipped manifests, and the controllers that turn a DaemonSet into a scheduled pod."""
    cluster = session_cluster()
    write_files(tmp_path, {"kubeconfig": cluster.admin_kubeconfig(), "ca.crt": cluster.ca})
    kubeconfig = f"--kubeconfig={tmp_path}/kubeconfig"
    kubectl = [need_program("kubectl"), kubeconfig, f"--cache-dir={tmp_path}/cache"]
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
    write_files(staging, NODE_FILES)
    recovery = (PACKAGING / "units/mcd-agent-recover.service.in").read_text().replace("@bindir@", "/usr/bin")
    dropin = (PACKAGING / "units/10-mcd-agent-recover.conf").read_text()
    write_files(staging / UNITS, {"mcd-agent-recover.service": recovery, "kubelet.service.d/recover.conf": dropin})
    controller.provision(staging, FIRST)
    controller.cluster.provision(staging, controller.name)
    save_images(staging / "var/images.tar")
    run("cp", "-a", staging / "etc", node.root)
    run("cp", "-a", staging / "var", node.sysroot.var.parent)
    shutil.copy(need_program("kubelet"), node.sysroot.var / "usrlocal/bin")
    node.enable("kubelet.service")
    node.forward(controller.cluster.port)


def test_the_daemon_set_takes_the_node_to_the_next_config(cluster, tmp_path):
    node = VmNode(tmp_path / "vm")
    with Controller(cluster, name="node") as controller:
        prepare(node, controller, tmp_path / "staging")
        with node:
            try:
                controller.wait_done(FIRST, timeout=PATIENCE)
                controller.desire(SECOND)
                controller.wait_done(SECOND, timeout=PATIENCE)
            finally:  # pytest shows it for a test that fails.
                logs = "journalctl -n 40 -u kubelet -u containerd -u load-images; cat /var/log/pods/*/*/*.log"
                print(node.run(["sh", "-c", logs], check=False).stdout)

            assert controller.states() == ["Done", "Working", "Done"]
            assert controller.sequence("lastAppliedDrain")[-2:] == ["drain-rendered-vm-2", "uncordon-rendered-vm-2"]
            assert node.boots == 2
            assert "nosmt" in node.read("/proc/cmdline").split()
            assert node.read("/usr/local/bin/tool") == "second"
            node.run(["test", "!", "-e", "/etc/release-notes"])
            node.run(["mcd-agent", "--once"])
            node.run(["systemctl", "is-active", "mcd-agent-recover.service"])

    assert cluster.conditions("node")["Updated"]["status"] == "True"
    (pod,) = cluster.get(f"/api/v1/namespaces/{NAMESPACE}/pods")["items"]
    assert pod["status"]["containerStatuses"][0]["restartCount"] <= 1, "it ended other than by the reboot"
