"""What an administrator can ask for in an annotation, and where the daemon stops trying by itself."""

import contextlib
import json
from typing import Callable

import pytest
from hosts import QUIET, REBOOTING, REBOOTS, RELOADS, A, B, Host, Live, config

from rigs.kube import NODES, PREFIX, Cluster
from rigs.managed import Controller, name_of
from rigs.scratch import STATE, Json

REQUEST = "mcd-agent-request"
UPDATE = "mcd-agent-update"
POOLS = f"/apis/{PREFIX}v1/machineconfigpools"
OWN = "/var/lib/mcd-agent"
RESTART_CRIO = {"type": "Restart", "restart": {"serviceName": "crio.service"}}


def ask(controller: Controller, request: str, answer: str = "RequestDone") -> str:
    controller.annotate(**{REQUEST: request})
    controller.wait(lambda seen: REQUEST not in seen.annotations, "the request to go")
    return str(controller.wait_event(answer, f'{REQUEST}="{request[:20]}')["message"])


@pytest.fixture
def pool_wants(controller: Controller, cluster: Cluster, cleanup: contextlib.ExitStack) -> Callable[..., None]:
    """Puts the node in a pool that no controller serves."""
    name = controller.name
    cluster.patch(f"{NODES}/{name}", {"metadata": {"labels": {"pool": name}}})
    spec = {"nodeSelector": {"matchLabels": {"pool": name}}}
    cluster.create({"apiVersion": PREFIX + "v1", "kind": "MachineConfigPool", "metadata": {"name": name}, "spec": spec})
    cleanup.callback(cluster.delete, f"{POOLS}/{name}")

    def want(target: Json, paused: bool = False) -> None:
        cluster.patch(f"{POOLS}/{name}", {"spec": {"configuration": {"name": name_of(target)}, "paused": paused}})

    return want


def test_a_repair_is_made_once_and_keeps_the_edit(host: Host) -> None:
    host.replace(REBOOTS, "edited")
    assert f"{PREFIX}{REQUEST}=repair" in host.controller.wait_state("Degraded", REBOOTS)
    assert "put 1 of the paths" in ask(host.controller, "repair")
    host.controller.wait_done(A)
    kept = host.controller.wait_event("EditKept", REBOOTS)["message"].split(" is kept at ")[1]
    assert (host.root.read(REBOOTS), host.root.read(kept)) == ("a", "edited")
    host.replace(REBOOTS, "again")
    host.controller.wait_state("Degraded", REBOOTS)
    assert host.root.read(REBOOTS) == "again" and host.controller.sequence("desiredDrain") == []


@pytest.mark.parametrize("request_", ["reboot", "Repair", "x" * 5000], ids=["unknown", "capital", "long"])
def test_any_other_request_is_refused_and_removed(host: Host, request_: str) -> None:
    host.replace(QUIET, "edited")
    host.controller.wait_state("Degraded")
    assert ask(host.controller, request_, "RequestRefused").endswith("it must be repair, retry, accept or force")
    assert host.root.read(QUIET) == "edited" and host.controller.states() == ["Done", "Degraded"]


@pytest.mark.parametrize("record", [f"{OWN}/owed.json", f"{OWN}/journal.undo", f"{STATE}/mcd-agent-ledger.json"])
def test_force_gets_past_a_damaged_record_with_no_login(live: Live, record: str) -> None:
    live.start()
    live.node.path(record).write_text('{"format": 1, "half')
    live.controller.desire(B)
    live.controller.wait_state("Degraded", "is damaged")
    ask(live.controller, "force")
    assert not live.controller.wait_done(B).cordoned
    assert live.node.boots == 2 and "matches " + name_of(B) in live.agent("--once")


def test_force_leaves_the_record_of_a_later_release(host: Host) -> None:
    later = json.dumps({"format": 2})
    host.replace(f"{OWN}/owed.json", later)
    host.controller.wait_state("Degraded", "a later release")
    assert "a later release" in ask(host.controller, "force", "RequestRefused")
    assert host.root.read(f"{OWN}/owed.json") == later and not host.root.has("/run/machine-config-daemon-force")


def test_the_fourth_failed_drain_is_the_last_until_a_retry_is_asked_for(
    live: Live, set_policy: Callable[..., None]
) -> None:
    controller = live.controller
    set_policy(RELOADS, {"type": "Drain"}, RESTART_CRIO)
    live.start()
    bad = config("bad", {RELOADS: "bad"})
    controller.hold("drain")
    controller.desire(bad)
    assert controller.wait_request("drain", bad)[UPDATE] == f"0 {name_of(bad)}"
    controller.annotate(**{UPDATE: f"3 {name_of(bad)}"})  # The pauses between four would take ten minutes.
    controller.release()
    reason = controller.wait_state("Degraded", "failed after 4 drains")
    assert "restarting crio.service service failed. Error: " in reason and reason.endswith(f"{PREFIX}{REQUEST}=retry")

    said = live.daemon.log().count("failed after 4 drains")
    live.daemon.kill()
    live.daemon.start()
    live.daemon.wait_log("failed after 4 drains", said + 1)
    assert controller.seen["reason"] == reason and not controller.seen.cordoned
    assert live.calls() == ["start-crio bad", "start-crio a"]

    ask(controller, "retry")
    controller.wait(lambda seen: seen[UPDATE] == f"1 {name_of(bad)}", "another try")
    assert live.calls()[2:4] == ["start-crio bad", "start-crio a"]


def test_a_paused_pool_gets_no_retry_that_drains(
    live: Live, set_policy: Callable[..., None], pool_wants: Callable[..., None]
) -> None:
    set_policy(RELOADS, {"type": "Drain"}, RESTART_CRIO)
    live.start()
    bad = config("bad", {RELOADS: "bad"})
    pool_wants(bad, paused=True)
    live.controller.desire(bad)
    live.controller.wait_state("Degraded", "when the pool is no longer paused")
    assert len(live.calls()) == 2 and not live.controller.seen.cordoned
    pool_wants(bad)
    live.controller.wait(lambda seen: seen[UPDATE] == f"2 {name_of(bad)}", "the retry")
    pool_wants(A, paused=True)
    live.controller.wait_done(A)
    live.controller.wait_event("UpdateWithdrawn", name_of(bad))


def test_after_an_etcd_restore_to_an_older_pool_the_node_says_what_it_holds(
    live: Live, pool_wants: Callable[..., None]
) -> None:
    live.start()
    live.update(REBOOTING)
    pool_wants(A)
    live.controller.forget()
    live.controller.annotate(currentConfig=name_of(A), desiredConfig=name_of(A))
    live.controller.wait_done(REBOOTING)
    assert live.node.boots == 2 and not any(seen.cordoned for seen in live.controller.history)


def test_a_local_rescue_stays_until_the_pool_is_corrected(host: Host, pool_wants: Callable[..., None]) -> None:
    pool_wants(A)
    host.root.apply(REBOOTING)
    host.root.path(f"{OWN}/owed.json").unlink()  # As its reboot does.
    host.controller.wait_state("Degraded", "which the cluster did not ask for")
    host.wait_idle(0.5)
    assert host.controller.seen["desiredConfig"] == name_of(A)
    pool_wants(B)
    host.controller.wait_done(REBOOTING)
    assert host.controller.sequence("desiredDrain") == []
