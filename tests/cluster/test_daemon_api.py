"""What the daemon tells the cluster, what it asks of it, and an API server that fails."""

import contextlib
import json
import shutil
import subprocess
from typing import Any, Callable

import pytest
from hosts import DRAINS, QUIET, SECRET, A, B, Host, config

from rigs import kube
from rigs.kube import ApiError, Cluster, encoded, wait_for
from rigs.managed import name_of
from rigs.needs import need_program
from rigs.scratch import Json, file

KUBELET_CA = "/etc/kubernetes/kubelet-ca.crt"
DRAIN_STEPS = {"Cordoned", "Drained"}  # The drain controller's conditions.


def true_of(conditions: dict[str, Any]) -> set[str]:
    return {name for name, condition in conditions.items() if condition["status"] == "True"}


def test_conditions_and_events_through_an_update(host: Host, draining: Json, cluster: Cluster) -> None:
    assert true_of(host.wait_condition("Updated", "True")) == {"Updated"}
    host.controller.hold("drain", "uncordon")
    host.controller.desire(draining)
    assert true_of(host.wait_condition("UpdatePrepared", "True")) - DRAIN_STEPS == {"UpdatePrepared"}
    node = cluster.get(f"{kube.MACHINE_CONFIG_NODES}/{host.controller.name}")
    assert node["status"]["configVersion"] == {"current": name_of(A), "desired": name_of(draining)}
    assert (node["spec"]["configVersion"]["desired"], node["spec"]["pool"]["name"]) == (name_of(draining), "worker")

    host.controller.release("drain")
    steps = {"UpdatePrepared", "UpdateExecuted", "AppliedFilesAndOS", "UpdatePostActionComplete"}
    assert true_of(host.wait_condition("UpdatePostActionComplete", "True")) - DRAIN_STEPS == steps
    host.controller.release()
    assert true_of(host.wait_condition("Updated", "True")) == {"Updated"}
    node = cluster.get(f"{kube.MACHINE_CONFIG_NODES}/{host.controller.name}")
    assert node["status"]["configVersion"]["current"] == name_of(draining)

    assert host.controller.wait_event("NodeDone", name_of(draining))["source"]["component"] == "machineconfigdaemon"
    reasons = [event["reason"] for event in host.controller.events()]
    assert reasons == [
        *("ConfigDriftMonitorStarted", "NodeDone", "Cordon", "Drain"),
        *("ConfigDriftMonitorStopped", "AddSigtermProtection", "RemoveSigtermProtection", "SkipReboot"),
        *("ConfigDriftMonitorStarted", "Uncordon", "NodeDone"),
    ]


def test_metrics_pass_promtool_whatever_a_path_holds(bare: Host) -> None:
    odd = config("odd", more=[file('/etc/a "quote", a \\ and a\nline')])
    bare.root.write("/etc/os-release", 'ID="rhel"\nVERSION_ID="9.6"\n')
    bare.provision(odd)
    bare.start(odd)
    bare.root.path('/etc/a "quote", a \\ and a\nline').unlink()
    bare.controller.wait_state("Degraded")
    page = bare.daemon.metrics()
    result = subprocess.run([need_program("promtool"), "check", "metrics"], input=page, capture_output=True, text=True)
    # Alerts rely on upstream's name for that gauge.
    assert result.stderr.strip() == 'mcd_pivot_errors_total non-counter metrics should not have "_total" suffix'
    assert 'mcd_host_os_and_version{os="RHEL",version="9.6"} 1' in page
    assert page.count("\nmcd_state{") == page.count('state="Degraded"') == page.count("\nmcd_update_state{") == 1


def test_an_idle_daemon_neither_asks_nor_wakes(host: Host, cluster: Cluster) -> None:
    host.update(B)
    host.wait_idle(3)
    before = len(cluster.requests())
    heartbeat = {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}
    cluster.patch(f"{kube.NODES}/{host.controller.name}/status", heartbeat)
    host.controller.annotate(unrelated="value")
    host.controller.publish(config("for-another-pool"))
    host.root.write("/etc/unmanaged", "text")
    host.replace(QUIET, "b")
    host.wait_idle()
    assert len(cluster.requests()) == before


def test_a_certificate_that_is_deleted_comes_back_and_one_that_is_renewed_by_hand_stays(
    host: Host, cluster: Cluster, cleanup: contextlib.ExitStack
) -> None:
    registry, secret = "/etc/docker/certs.d/registry.example/ca.crt", "/etc/mco/internal-registry-pull-secret.json"
    host.root.path("/etc/docker/certs.d").mkdir(parents=True)
    made = kube.controller_config(imageRegistryBundleData=[{"file": "registry.example", "data": encoded("theirs")}])
    made["spec"]["kubeAPIServerServingCAData"] = encoded("serving")
    cluster.create(made)
    cleanup.callback(cluster.delete, kube.CONTROLLER_CONFIG)
    host.controller.wait(lambda seen: seen["lastSyncedControllerConfigResourceVersion"], "the sync")
    host.wait_idle(0.3)

    host.replace(secret, "by hand")
    for _ in range(2):
        host.root.path(KUBELET_CA).unlink()
        host.wait_content(KUBELET_CA, "serving\n")
        host.root.path("/etc/docker").rename(host.root.path("/etc/moved"))
        host.wait_content(registry, "theirs")
        shutil.rmtree(host.root.path("/etc/moved"))
    assert host.root.read(secret) == "by hand" and host.controller.states() == ["Done"]
    host.wait_idle()


def test_certificates_arrive_in_every_state_with_no_drain(
    bare: Host, draining: Json, cluster: Cluster, cleanup: contextlib.ExitStack
) -> None:
    registry = "/etc/docker/certs.d/mine.example/ca.crt"
    first, second = (config(tag, {KUBELET_CA: "old\n", registry: "mine", DRAINS: tag}) for tag in ("first", "second"))
    bare.provision(first)
    bare.root.write("/etc/docker/certs.d/administrators.example/ca.crt", "by hand")
    bundles = [{"file": "registry.example..5000", "data": encoded("theirs")}]
    cluster.create(kube.controller_config(imageRegistryBundleData=bundles, internalRegistryPullSecret=encoded(SECRET)))
    cleanup.callback(cluster.delete, kube.CONTROLLER_CONFIG)

    def rotate(text: str) -> None:
        made = cluster.patch(kube.CONTROLLER_CONFIG, {"spec": {"kubeAPIServerServingCAData": encoded(text)}})
        version = made["metadata"]["resourceVersion"]
        bare.controller.wait(lambda seen: seen["lastSyncedControllerConfigResourceVersion"] == version, "the sync")
        assert bare.root.read(KUBELET_CA) == text + "\n"

    bare.controller.unpublish(first)
    bare.daemon.start()
    bare.controller.wait_state("Degraded", "missing MachineConfig")
    rotate("with no config")
    bare.controller.publish(first)
    bare.controller.wait_done(first)
    bare.controller.forget()
    rotate("at rest")
    assert bare.root.read("/etc/mco/internal-registry-pull-secret.json") == SECRET + "\n"
    kept = {path.parent.name: path.read_text() for path in bare.root.path("/etc/docker/certs.d").glob("*/ca.crt")}
    assert kept == {"administrators.example": "by hand", "mine.example": "mine", "registry.example:5000": "theirs"}
    bare.controller.hold("drain")
    bare.controller.desire(second)
    bare.controller.wait_request("drain", second)
    rotate("in a drain")
    bare.controller.release()
    bare.controller.wait_done(second)
    assert bare.root.read(KUBELET_CA) == "in a drain\n" and bare.controller.states() == ["Done", "Working", "Done"]


def test_an_api_server_restart_in_mid_update(host: Host, draining: Json, cluster: Cluster) -> None:
    host.controller.hold("drain")
    host.controller.desire(draining)
    host.controller.wait_request("drain", draining)
    cluster.stop_server()
    try:
        host.daemon.wait_log("waiting to watch nodes/")
        assert host.daemon.stop() == 0
        host.daemon.start()
        host.daemon.wait_log("waiting to watch nodes/", 2)
        assert host.daemon.metric("mcd_reboots_failed_total") == 0
    finally:
        cluster.start_server()
    host.controller.release()
    assert not host.controller.wait_done(draining).cordoned
    assert host.controller.states() == ["Done", "Working", "Done"]


def test_a_resource_type_that_is_not_served_yet_is_waited_for(host: Host, cluster: Cluster) -> None:
    crd = f"{kube.CRDS}/machineconfigurations.operator.openshift.io"
    cluster.delete(crd)
    try:
        wait_for(lambda: not cluster.get(crd) and not cluster.get(kube.MACHINE_CONFIGURATION[:-8]), "its removal")
        host.controller.desire(B)
        host.daemon.wait_log("does not serve this resource type yet")
    finally:
        cluster.install_crd("machineconfigurations")
    host.controller.wait_done(B)
    assert host.controller.states() == ["Done", "Working", "Done"]


def test_a_release_with_no_machineconfignodes_is_served_all_the_same(host: Host, cluster: Cluster) -> None:
    crd = f"{kube.CRDS}/machineconfignodes.machineconfiguration.openshift.io"
    cluster.delete(crd)
    try:
        wait_for(lambda: not cluster.get(crd), "its removal")
        host.update(B)
        host.daemon.wait_log("does not serve this resource type yet")
    finally:
        cluster.install_crd("machineconfignodes")
    host.wait_condition("Updated", "True")


@pytest.fixture
def reject(host: Host, cluster: Cluster, cleanup: contextlib.ExitStack) -> Callable[[str], Callable[[], None]]:
    """Makes the server reject the node's changes to any of some states with 422. Returns what ends that."""
    name, base = host.controller.name, "/apis/admissionregistration.k8s.io/v1/validatingadmission"

    def is_rejected() -> bool:
        patch = {"metadata": {"annotations": {kube.PREFIX + "state": "Working"}}}
        try:
            return not cluster.patch(f"{kube.NODES}/{name}?dryRun=All", patch)
        except ApiError as error:
            return error.status == 422

    def begin(states: str) -> Callable[[], None]:
        rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["nodes"]}
        check = f"!(object.metadata.annotations['{kube.PREFIX}state'] in {json.dumps(states.split())})"
        spec = {"matchConstraints": {"resourceRules": [rule | {"resourceNames": [name]}]}}
        policy = spec | {"validations": [{"expression": check, "message": "the state is frozen"}]}
        binding = {"policyName": name, "validationActions": ["Deny"]}
        for plural, body in (("policies", policy), ("policybindings", binding)):
            cluster.request("POST", base + plural, {"metadata": {"name": name}, "spec": body})
            cleanup.callback(cluster.delete, f"{base}{plural}/{name}")
        wait_for(is_rejected, "the policy to take effect")
        return lambda: cluster.delete(f"{base}policybindings/{name}")

    return begin


def test_a_rejected_write_degrades_with_the_servers_message(host: Host, reject: Callable[[str], object]) -> None:
    reject("Working")
    host.controller.desire(B)
    host.controller.wait_state("Degraded", "the state is frozen")


def test_a_rejected_write_is_reported_once_with_no_hot_loop(
    host: Host, cluster: Cluster, reject: Callable[[str], Callable[[], None]]
) -> None:
    def tries() -> list[Any]:
        return [request for request in cluster.requests()[earlier:] if request["requestURI"].endswith(name_of(B))]

    allow = reject("Working Degraded")
    earlier = len(cluster.requests())
    host.controller.desire(B)
    assert "the state is frozen" in host.wait_condition("NodeDegraded", "True")["NodeDegraded"]["message"]
    wait_for(lambda: len(tries()) >= 2, "a second try")
    host.wait_idle(0.5)
    assert host.daemon.log().count("state Degraded") == 1 and host.daemon.log().count("cannot report") == 1
    assert host.root.read(QUIET) == "a"
    allow()
    host.controller.wait_done(B)
