"""Updates, drains, and what becomes of a config that cannot be applied or is no longer wanted."""

import subprocess
from typing import Callable

import pytest
from hosts import CURRENT, DRAINS, FORCE, IMPOSSIBLE, QUIET, REBOOTING, RELOADING, A, B, C, Host, config

from rigs.kube import MACHINE_CONFIG_NODES, MACHINE_CONFIGURATION, Cluster
from rigs.managed import name_of
from rigs.scratch import Json, file


def hold_at_drain(host: Host, target: Json) -> None:
    host.controller.hold("drain")
    host.controller.desire(target)
    host.controller.wait_request("drain", target)


def test_an_update_with_no_reboot(host: Host) -> None:
    host.update(B)
    assert host.root.read(QUIET) == "b" and host.root.findings() == []
    assert host.controller.states() == ["Done", "Working", "Done"]
    assert host.controller.sequence("desiredDrain") == []
    assert not any(seen.cordoned for seen in host.controller.history)


def test_nothing_is_written_before_the_drain_nor_done_before_the_uncordon(host: Host, draining: Json) -> None:
    before = host.root.snapshot(["/var/lib/mcd-agent"], identity=True)
    hold_at_drain(host, draining)
    host.wait_idle(0.5)
    assert host.root.snapshot(["/var/lib/mcd-agent"], identity=True) == before
    host.controller.release()
    host.controller.wait_done(draining)
    assert host.root.read(DRAINS) == "new" and host.controller.states() == ["Done", "Working", "Done"]
    assert not any(seen.cordoned and seen["state"] == "Done" for seen in host.controller.history)


def test_a_single_node_is_neither_drained_nor_uncordoned(host: Host, draining: Json) -> None:
    host.controller.annotate(controlPlaneTopology="SingleReplica")
    host.update(draining)
    assert host.root.read(DRAINS) == "new" and host.controller.sequence("desiredDrain") == []


@pytest.mark.parametrize("drains", [False, True])
def test_an_administrators_cordon_stays(host: Host, draining: Json, drains: bool) -> None:
    host.controller.cordon()
    host.controller.forget()
    if drains:
        hold_at_drain(host, draining)
        host.restart_after_kill()
        host.controller.release()
        host.controller.wait_done(draining)
    else:
        host.update(B)
    seen = host.controller.seen
    assert all(each.cordoned for each in host.controller.history)
    assert seen["desiredDrain"] == seen["lastAppliedDrain"] and "mcd-agent-keeps-cordon" not in seen.annotations


def test_a_note_of_a_cordon_that_is_gone_keeps_none(host: Host, draining: Json) -> None:
    host.controller.annotate(**{"mcd-agent-keeps-cordon": "true"})  # Upstream finished that update.
    host.update(draining)
    assert not host.controller.seen.cordoned


def test_a_bad_config_is_withdrawn_and_the_node_is_uncordoned(host: Host, draining: Json) -> None:
    host.update(draining)
    host.update(B)  # So the controller's last answer is already the one that withdrawing asks for.
    hold_at_drain(host, draining)
    host.controller.desire(B)
    assert not host.controller.wait_done(B).cordoned
    assert not host.root.has(DRAINS)


def test_a_replaced_config_is_followed(host: Host, draining: Json) -> None:
    hold_at_drain(host, draining)
    host.controller.desire(B)
    assert not host.controller.wait_done(B).cordoned
    assert not host.root.has(DRAINS) and host.controller.states() == ["Done", "Working", "Done"]


def test_an_answer_to_an_earlier_drain_does_not_count(host: Host, draining: Json) -> None:
    host.controller.hold("uncordon")
    host.controller.desire(draining)
    host.controller.wait_request("uncordon", draining)
    host.daemon.kill()
    host.root.apply(A)
    host.controller.hold("drain")
    host.daemon.start()
    host.controller.wait_request("drain", draining)
    host.wait_idle(0.5)
    assert not host.root.has(DRAINS)
    host.controller.release()
    host.controller.wait_done(draining)


def test_a_node_that_was_uncordoned_after_its_drain_is_drained_again(host: Host, draining: Json) -> None:
    hold_at_drain(host, draining)
    host.daemon.kill()
    host.controller.release()
    host.controller.wait(lambda seen: seen["lastAppliedDrain"] == seen["desiredDrain"], "the answer")
    host.controller.cordon(False)
    host.controller.hold("drain")
    host.daemon.start()
    host.controller.wait_request("drain", draining)
    assert not host.root.has(DRAINS)
    host.controller.release()
    assert not host.controller.wait_done(draining).cordoned


@pytest.mark.parametrize("then", [A, B], ids=["withdrawn", "replaced"])
def test_unreconcilable_and_back(host: Host, then: Json) -> None:
    host.controller.desire(IMPOSSIBLE)
    reason = host.controller.wait_state("Unreconcilable")
    assert reason.startswith(f"can't reconcile config {name_of(A)} with {name_of(IMPOSSIBLE)}") and "Groups" in reason
    host.controller.wait_event("FailedToReconcile", "Groups")
    assert host.wait_condition("NodeDegraded", "True")["Updated"]["status"] == "False"
    host.root.write(FORCE, "")  # It does not get past this.
    host.wait_idle(0.3)
    host.root.path(FORCE).unlink()
    assert host.root.read(QUIET) == "a" and host.controller.sequence("desiredDrain") == []
    assert host.controller.states() == ["Done", "Unreconcilable"]
    host.controller.desire(then)
    assert host.controller.wait_done(then)["reason"] == ""
    assert host.wait_condition("Updated", "True")["NodeDegraded"]["status"] == "False"


@pytest.mark.parametrize(
    "entry, cause",
    [
        (file("/etc/owned", user={"name": "nobody-here"}), "nobody-here"),
        ({"path": "/etc/garbled", "contents": {"source": "data:;base64,!!"}}, "base64"),
        ({"path": "/etc/sanitized", "contents": {"_REDACTED": "This field has been redacted", "length": 30}}, "never applied"),
        (file("/etc/passwd/beneath"), "/etc/passwd"),
        (file("/etc/mcd-agent/config.toml", "[drift]\ndefault = 'shrug'\n"), "line 2"),
    ],
)
def test_what_can_be_checked_is_checked_before_the_drain(host: Host, entry: Json, cause: str) -> None:
    before = host.root.snapshot()
    host.controller.desire(config("bad", {DRAINS: "new"}, [entry]))
    assert cause in host.controller.wait(lambda seen: seen["reason"], "a failure")["reason"]
    assert "Working" not in host.controller.states() and host.controller.sequence("desiredDrain") == []
    assert host.root.snapshot() == before


@pytest.mark.parametrize("target, need", [(REBOOTING, "a reboot"), (RELOADING, "a reload crio.service")])
def test_a_host_whose_systemd_is_out_of_reach_is_found_before_the_drain(host: Host, target: Json, need: str) -> None:
    before = host.root.snapshot()
    host.controller.desire(target)
    assert need in host.controller.wait_state("Degraded", "has no systemd bus socket")
    assert host.controller.sequence("desiredDrain") == [] and host.root.snapshot() == before
    host.update(A)


def test_a_full_disk_is_found_before_the_drain_and_waited_out(host: Host, draining: Json) -> None:
    def resize(size: str) -> None:
        etc = host.root.path("/etc")
        subprocess.run(["mount", "-o", f"remount,size={size}", etc], check=True)

    resize("256k")
    large = config("large", {DRAINS: "x" * 300_000})
    host.controller.desire(large)
    assert "/etc" in host.controller.wait_state("Degraded", "space")
    assert host.controller.sequence("desiredDrain") == []
    resize("64m")
    host.controller.wait_done(large)


def test_the_copy_on_disk_serves_when_the_api_no_longer_has_a_config(host: Host) -> None:
    host.controller.unpublish(A)
    host.restart_after_kill()
    host.update(B)
    host.controller.desire(name_of(A))
    host.controller.wait_done(A)
    assert host.root.read(QUIET) == "a" and "Degraded" not in host.controller.states()


def test_a_config_that_is_nowhere_degrades_until_it_appears(host: Host) -> None:
    host.controller.desire(name_of(C))
    assert host.controller.wait_state("Degraded").startswith(f"missing MachineConfig {name_of(C)}")
    host.controller.publish(C)
    host.controller.wait_done(C)


@pytest.mark.parametrize("damage", ["removed", "cut short"])
def test_a_lost_currentconfig_is_made_good(host: Host, damage: str) -> None:
    recorded = host.root.read(CURRENT)
    if damage == "removed":
        host.root.path(CURRENT).unlink()
    else:
        host.replace(CURRENT, recorded[:100])
    host.wait_content(CURRENT, recorded)
    host.update(B)
    assert host.controller.states() == ["Done", "Working", "Done"]


def test_a_policy_that_the_operator_has_yet_to_merge_is_waited_for(
    host: Host, cluster: Cluster, set_policy: Callable[..., None]
) -> None:
    set_policy(DRAINS, {"type": "Reboot"})
    rules = {"files": [{"path": DRAINS, "actions": [{"type": "None"}]}]}
    cluster.patch(MACHINE_CONFIGURATION, {"spec": {"nodeDisruptionPolicy": rules}})
    target = config("quiet-now", {DRAINS: "new"})
    host.controller.desire(target)
    host.daemon.wait_log("waiting for the operator")
    status = {"observedGeneration": 2, "nodeDisruptionPolicyStatus": {"clusterPolicies": rules}}
    cluster.patch(MACHINE_CONFIGURATION + "/status", {"status": status})
    host.controller.wait_done(target)
    assert not any(seen.cordoned for seen in host.controller.history)


def test_annotations_that_someone_else_changes_are_put_right(host: Host) -> None:
    host.controller.annotate(state="Degraded", reason="by hand", currentConfig="rendered-worker-other")
    assert host.controller.wait_done(A)["reason"] == ""


def test_a_machineconfignode_that_is_made_again_gets_its_conditions_back(host: Host, cluster: Cluster) -> None:
    host.wait_condition("Updated", "True")
    path = f"{MACHINE_CONFIG_NODES}/{host.controller.name}"
    old = cluster.get(path)
    cluster.delete(path)
    cluster.create({key: old[key] for key in ("apiVersion", "kind", "spec")} | {"metadata": {"name": host.controller.name}})
    assert host.wait_condition("Updated", "True")["NodeDegraded"]["status"] == "False"


def test_a_verdict_that_the_drain_controller_writes_over_comes_back(host: Host, cluster: Cluster) -> None:
    path = f"{MACHINE_CONFIG_NODES}/{host.controller.name}"
    for condition in ("Updated", "NodeDegraded"):
        if condition == "NodeDegraded":
            host.controller.desire("rendered-worker-missing")
        stale = [each | {"status": "False"} for each in host.wait_condition(condition, "True").values()]
        cluster.patch(path + "/status", {"status": {"conditions": stale}})
        host.wait_condition(condition, "True")


def test_a_layered_image_is_recorded_and_its_annotations_go_with_it(host: Host) -> None:
    host.controller.desire(A, "registry.example/os@sha256:" + "0" * 64)
    image = host.controller.seen["desiredImage"]
    host.controller.wait_done(A, image)
    assert host.root.read("/etc/machine-config-daemon/currentimage") == image
    host.update(B)
    assert host.root.read("/etc/machine-config-daemon/currentimage") == ""
