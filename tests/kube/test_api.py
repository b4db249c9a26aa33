"""Api against a real API server, with the rights that we ship."""

import contextlib
import time
from pathlib import Path
from typing import Any, Callable

import yaml
from kube_driver import Driver

from rigs import kube
from rigs.kube import Cluster, wait_for


def users_of(cluster: Cluster, node: str, verb: str) -> set[str]:
    requests = [r for r in cluster.requests() if r["verb"] == verb and r.get("objectRef", {}).get("name") == node]
    return {request["user"]["username"] for request in requests}


def wait_annotation(driver: Driver, key: str, value: str) -> None:
    wait_for(lambda: driver("node")["annotations"].get(key) == value, f"{key}={value} in the view")


def test_the_server_has_openshifts_crds_and_not_our_stand_ins(cluster: Cluster, shared: Path) -> None:
    wanted = yaml.safe_load((shared / "crds/machineconfigs.yaml").read_text())
    served = cluster.get(f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{wanted['metadata']['name']}")
    assert served and served["spec"]["versions"][0]["schema"] == wanted["spec"]["versions"][0]["schema"]


def test_the_account_reads_and_the_kubelet_writes(pod: Driver, cluster: Cluster, node: str) -> None:
    assert pod("identities").startswith("reading as the pod's service account, writing as the kubelet")
    pod("annotate", {"state": "Done", "reason": "", "currentConfig": None})
    expected = {"state": "Done", "reason": "", "desiredConfig": "rendered-my-pool-b2"}
    assert pod("node")["annotations"] == cluster.annotations(node) == expected
    assert users_of(cluster, node, "patch") == {f"system:node:{node}"}
    assert users_of(cluster, node, "list") == {kube.ACCOUNT}


def test_one_identity_does_both(
    start: Callable[..., Driver], cluster: Cluster, node: str, root: Path, account: Path
) -> None:
    nowhere = root / "nowhere"
    start().connect(node, nowhere).watch_node()("annotate", {"state": "Working"})
    assert users_of(cluster, node, "list") == {f"system:node:{node}"}

    (root / "var/lib/kubelet/kubeconfig").unlink()
    (root / "etc/kubernetes/kubeconfig").unlink()
    outside = root.parent / "admin.kubeconfig"
    outside.write_text(cluster.admin_kubeconfig())
    start().connect(node, nowhere, str(outside))("annotate", {"state": "Done"})
    assert cluster.annotations(node)["state"] == "Done"
    assert "no credentials" in str(start().failure("api", node, "", str(nowhere), None))

    in_pod = start(KUBERNETES_SERVICE_HOST="127.0.0.1", KUBERNETES_SERVICE_PORT=str(cluster.port))
    assert in_pod.connect(node, account, patience_ms=0)("read_node")["pool"] == "my-pool"
    assert in_pod.failure("annotate", {"state": "Degraded"}).kind == "forbidden"
    cluster.provision(root, node)  # The kubelet joins.
    in_pod("annotate", {"state": "Degraded"})


def test_the_view_follows_the_node(pod: Driver, cluster: Cluster, node: str) -> None:
    path = f"{kube.NODES}/{node}"
    changes = pod("node_changes")
    ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": "2030-01-01T00:00:00Z"}
    beat = cluster.patch(path + "/status", {"status": {"conditions": [ready]}})["metadata"]["resourceVersion"]
    wait_for(lambda: pod("node")["version"] == beat, "the heartbeat")
    assert pod("node_changes") == changes
    cluster.patch(path + "/status", {"status": {"nodeInfo": {"bootID": "1"}}})
    changes += 1
    wait_for(lambda: pod("node_changes") == changes, "the new boot")
    cluster.patch(path, {"spec": {"unschedulable": True}})
    wait_for(lambda: pod("node")["unschedulable"], "the cordon")
    assert pod("node_changes") == changes + 1

    cluster.delete(path)
    wait_for(lambda: pod("node") is None, "the deletion")
    assert pod("is_watching") and f'there is no Node "{node}"' in pod.log() and pod("read_node") is None
    cluster.add_node(name=node)
    cluster.patch(path, {"metadata": {"labels": {f"node-role.kubernetes.io/{r}": "" for r in ("worker", "infra")}}})
    wait_for(lambda: (pod("node") or {}).get("pool") == "infra", "the new Node")


def test_many_changes_arrive_while_requests_share_the_connection(pod: Driver, cluster: Cluster, node: str) -> None:
    for number in range(40):
        pod.send("read_node")
        cluster.annotate(node, desiredConfig=f"{number}", padding=f"{number}" * 30000)
        pod.receive()
        wait_annotation(pod, "desiredConfig", f"{number}")


def test_a_conditional_patch_loses_to_the_controller(pod: Driver, cluster: Cluster, node: str) -> None:
    stale = pod("node")["version"]
    cluster.annotate(node, desiredConfig="c")
    assert pod("annotate_if", {"state": "Done"}, stale) is False
    assert "state" not in cluster.annotations(node) and pod("node")["annotations"]["desiredConfig"] == "c"
    assert pod("annotate_if", {"state": "Done"}, pod("node")["version"]) is True


def test_a_rejected_write_has_the_servers_message(pod: Driver) -> None:
    failure = pod.failure("annotate", {"no spaces": "x"})
    assert failure.kind == "invalid" and "metadata.annotations: Invalid value" in str(failure)


def test_idle_means_no_requests(pod: Driver, cluster: Cluster, node: str) -> None:
    pod("certificates", False)
    time.sleep(0.5)
    wait_for(lambda: users_of(cluster, node, "watch"), "the watch")

    def count() -> int:
        return sum(request.get("userAgent") == "mcd-agent" for request in cluster.requests())

    before = count()
    time.sleep(2)
    assert count() == before > 0


def test_machine_configs_are_fetched_by_name(pod: Driver, cluster: Cluster, node: str) -> None:
    spec = {"config": {"ignition": {"version": "3.4.0"}}, "kernelArguments": ["a" * 900000]}
    assert pod("machine_config", node) is None
    config = {"apiVersion": kube.PREFIX + "v1", "kind": "MachineConfig", "metadata": {"name": node}, "spec": spec}
    cluster.create(config)
    assert pod("machine_config", node)["spec"] == spec


def singleton(api_version: str, kind: str, spec: Any) -> dict[str, Any]:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": "cluster"}, "spec": spec}


def test_disruption_policy(pod: Driver, cluster: Cluster, cleanup: contextlib.ExitStack) -> None:
    assert pod("policy", "/var/lib/kubelet/config.json") == {"covers": True, "lagging": False}
    assert not pod("policy", "/etc/mine")["covers"]
    rules = {"files": [{"path": "/etc/mine", "actions": [{"type": "None"}]}]}
    spec = {"managementState": "Managed", "nodeDisruptionPolicy": rules}
    cluster.create(singleton("operator.openshift.io/v1", "MachineConfiguration", spec))
    cleanup.callback(cluster.delete, kube.MACHINE_CONFIGURATION)
    assert pod("policy", "/etc/mine")["lagging"]
    status = {"observedGeneration": 1, "nodeDisruptionPolicyStatus": {"clusterPolicies": rules}}
    cluster.patch(kube.MACHINE_CONFIGURATION + "/status", {"status": status})
    assert pod("policy", "/etc/mine") == {"covers": True, "lagging": False}


def test_a_type_that_is_not_served_yet_is_waited_for(
    pod: Driver, cluster: Cluster, cleanup: contextlib.ExitStack
) -> None:
    crd = f"{kube.CRDS}/featuregates.config.openshift.io"
    cluster.delete(crd)
    wait_for(lambda: not cluster.get(crd) and not cluster.get(kube.FEATURE_GATE.removesuffix("/cluster")), "removal")
    pod.send("feature_gates", "4.20")
    try:
        pod.wait_log("does not serve this resource type yet")
    finally:
        cluster.install_crd("featuregates")
    assert pod.receive() == []

    cluster.create(singleton("config.openshift.io/v1", "FeatureGate", {}))
    cleanup.callback(cluster.delete, kube.FEATURE_GATE)
    gates = [{"version": f"4.{n}", "enabled": [{"name": f"On{n}"}], "disabled": [{"name": "Off"}]} for n in (20, 19)]
    cluster.patch(kube.FEATURE_GATE + "/status", {"status": {"featureGates": gates}})
    assert pod("feature_gates", "4.19") == ["On19"] and pod("feature_gates", "5") == pod("feature_gates", "") == ["On20"]


def test_a_kubeconfig_on_the_host_follows_the_hosts_ca(start: Callable[..., Driver], cluster: Cluster, node: str, root: Path) -> None:
    outdated = cluster.admin_kubeconfig().replace(kube.encoded(cluster.ca), kube.encoded(cluster.new_ca().pem))
    (root / "etc/service.kubeconfig").write_text(outdated)
    assert start().connect(node, root / "nowhere", "/etc/service.kubeconfig", 0)("read_node")["pool"] == "my-pool"
    (root / "etc/kubernetes/kubeconfig").unlink()
    assert "certificate" in str(start().connect(node, root / "nowhere", "/etc/service.kubeconfig", 0).failure("read_node"))
