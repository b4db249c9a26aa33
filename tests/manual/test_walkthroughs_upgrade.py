"""The steps of an upgrade, under the real DaemonSet controller. The test takes the scheduler's part."""

import json
import shutil
import subprocess
from pathlib import Path
from typing import Any, Iterator

import pytest
from walkthrough import Walkthrough, in_directory

from rigs import BUILD_DIR, CHECKOUT
from rigs.images import run
from rigs.kube import NAMESPACE, NODES, Cluster, wait_for
from rigs.needs import need_program
from rigs.prometheus import serve_monitoring_types
from rigs.scratch import Scratch, machine_config

PODS = f"/api/v1/namespaces/{NAMESPACE}/pods"
DAEMON_SETS = f"/apis/apps/v1/namespaces/{NAMESPACE}/daemonsets"
BASE = "resources: [../mcd-agent/packaging/kubernetes/base]\n"
# How the manifests of 0.2.0 differed.
EVERY_NODE = {"op": "remove", "path": "/spec/template/spec/nodeSelector/mcd-agent"}
EVERY_KUBELET = {"op": "add", "path": "/subjects/-", "value": {"kind": "Group", "name": "system:nodes"}}


@pytest.fixture
def cluster(tmp_path: Path) -> Iterator[Cluster]:
    with Cluster() as made:
        serve_monitoring_types(made)
        (tmp_path / "kubeconfig").write_text(made.admin_kubeconfig())
        flags = [f"--kubeconfig={tmp_path}/kubeconfig", "--controllers=daemonset"]
        flags += ["--leader-elect=false", "--secure-port=0"]
        with subprocess.Popen([need_program("kube-controller-manager"), *flags], stderr=subprocess.DEVNULL) as manager:
            yield made
            manager.kill()


def nodes_with(cluster: Cluster, daemon_set: str) -> list[str]:
    """Binds each new pod to the node that it was made for, and ends each pod that was deleted."""
    nodes = []
    for pod in cluster.get(PODS)["items"]:
        metadata, spec = pod["metadata"], pod["spec"]
        required = spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
        (node,) = required["nodeSelectorTerms"][0]["matchFields"][0]["values"]
        if "deletionTimestamp" in metadata:
            cluster.delete(f"{PODS}/{metadata['name']}?gracePeriodSeconds=0")
        elif "nodeName" not in spec:
            binding = {"metadata": {"name": metadata["name"]}, "target": {"kind": "Node", "name": node}}
            cluster.request("POST", f"{PODS}/{metadata['name']}/binding", binding)
        elif metadata["ownerReferences"][0]["name"] == daemon_set:
            nodes.append(node)
    return sorted(nodes)


def upstreams_daemon_set() -> dict[str, Any]:
    labels = {"k8s-app": "machine-config-daemon"}
    pod: dict[str, Any] = {"serviceAccountName": "mcd-agent", "nodeSelector": {"upstream": "yes"}}
    pod |= {"tolerations": [{"operator": "Exists"}], "containers": [{"name": "daemon", "image": "none"}]}
    template = {"metadata": {"labels": labels}, "spec": pod}
    metadata = {"name": "machine-config-daemon", "namespace": NAMESPACE}
    spec = {"selector": {"matchLabels": labels}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": metadata, "spec": spec}


def test_upgrading(cluster: Cluster, tmp_path: Path) -> None:
    need_program("jq")
    for folder in ("bin", "deploy"):
        (tmp_path / folder).mkdir()
    (tmp_path / "bin/oc").symlink_to(need_program("oc"))
    (tmp_path / "bin/mcd-agent").write_text(f'#!/bin/sh\nexec {BUILD_DIR}/mcd-agent "$@" --root {tmp_path}/root\n')
    (tmp_path / "bin/mcd-agent").chmod(0o755)
    shutil.copytree(CHECKOUT / "packaging/kubernetes", tmp_path / "mcd-agent/packaging/kubernetes")
    shell = in_directory(tmp_path, KUBECONFIG=str(tmp_path / "kubeconfig"))

    def patched(target: dict[str, str], change: dict[str, Any]) -> None:
        patches = json.dumps([{"target": target, "patch": json.dumps([change])}])
        (tmp_path / "deploy/kustomization.yaml").write_text(f"{BASE}patches: {patches}\n")
        run(*shell("oc apply -k deploy"))
        (tmp_path / "deploy/kustomization.yaml").write_text(BASE)

    def kubelets_may(what: str) -> bool:
        question = f"oc auth can-i {what} --as system:node:a --as-group system:nodes"
        return "yes" in run(*shell(question), status=None).split()

    with Walkthrough("../CHANGELOG.md", shell, shell) as page:
        with Scratch(tmp_path / "root") as root:
            contents = "[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=multi-user.target\n"
            units = [{"name": f"{state}.service", "enabled": state, "contents": contents} for state in (True, False)]
            root.apply(machine_config("a", units=units))
            for verb, unit in (("disable", "True.service"), ("enable", "False.service")):
                run("systemctl", f"--root={root.root}", verb, unit)
            assert root.run("--once", "-o", "json", status=1).stdout.count('"degrade"') == 2
            page.section("Units that were enabled or disabled by hand")
            root.run("--once")

        nodes: dict[str, dict[str, str]] = {"labelled": {"mcd-agent": "manage"}, "taken": {}}
        nodes["upstream"] = {"upstream": "yes"}
        for node, labels in nodes.items():
            labels["kubernetes.io/os"] = "linux"
            cluster.patch(f"{NODES}/{cluster.add_node(name=node)}", {"metadata": {"labels": labels}})
        cluster.create(upstreams_daemon_set())
        patched({"kind": "DaemonSet"}, EVERY_NODE)
        wait_for(lambda: nodes_with(cluster, "mcd-agent") == ["labelled", "taken", "upstream"], "the old pods")
        wait_for(lambda: nodes_with(cluster, "machine-config-daemon") == ["upstream"], "upstream's pod")
        page.section("A DaemonSet of 0.2.0 or older")
        wait_for(lambda: cluster.get(f"{DAEMON_SETS}/mcd-agent")["status"]["observedGeneration"] == 2, "the controller")
        assert cluster.get(f"{DAEMON_SETS}/mcd-agent")["status"]["desiredNumberScheduled"] == 2
        wait_for(lambda: nodes_with(cluster, "mcd-agent") == ["labelled", "taken"], "the new pods")

        patched({"kind": ".*RoleBinding", "name": "mcd-agent"}, EVERY_KUBELET)
        granted = ["get machineconfigs", "list nodes", f"get configmaps/kubeconfig-data -n {NAMESPACE}"]
        page.step()
        assert all(map(kubelets_may, granted))
        page.step(patience=10)
        assert not any(map(kubelets_may, granted))
