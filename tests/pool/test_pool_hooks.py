"""Workloads that hold an update: by an annotation, and by hooks."""

import json

import pytest
from troubles import let_pass

from rigs.pools.base_config import DRAINS, QUIET, REBOOTS
from rigs.pools.machine import Machine
from rigs.pools.objects import Json
from rigs.pools.pool import Pool
from rigs.scratch import file

HOOKS = "/etc/mcd-agent/hooks.d"
LOG = "/var/log/hooks"


def hook(name: str, script: str = "", mode: int = 0o755) -> Json:
    """It notes its input, and says "not yet" while /var/ has a file of its directory's name."""
    gate = f"if test -e /var/{name.split('/')[0]}; then echo ceph is degraded; exit 1; fi"
    return file(f"{HOOKS}/{name}", f"#!/bin/sh\ncat >>{LOG}\n{script or gate}\n", mode)


ALL = [hook("before-drain/10-ceph"), hook("before-reboot/10-ceph"), hook("after-update/10-ceph")]


def calls(machine: Machine) -> list[Json]:
    return [json.loads(line) for line in (machine.read(LOG) or "").splitlines()]


def wait_for_reason(pool: Pool, machine: Machine, text: str) -> None:
    pool.wait(lambda: text in machine["reason"], f"the reason {text!r}")


def test_an_annotation_holds_the_drain_until_it_is_removed(pool: Pool) -> None:
    (machine,) = pool.join("agent")
    machine.annotate({"mcd-agent-hold": "a backup is running"})
    pool.put("quiet", file(QUIET, "new"))
    pool.settle(reboots=0)
    pool.put("motd", file(REBOOTS, "new"))
    wait_for_reason(pool, machine, "mcd-agent-hold is removed: a backup is running")
    let_pass(pool, 10)
    assert machine["state"] == "Working" and machine.drains() == 0 and machine.read(REBOOTS) != "new"
    machine.annotate({"mcd-agent-hold": None})
    pool.settle(reboots=1)


def test_a_drain_that_drift_ended_is_asked_for_again(pool: Pool) -> None:
    pool.put("hooks", *ALL, file("/etc/guarded", "right"))
    (machine,) = pool.join("pod")
    machine.write("/var/before-reboot", "")
    pool.put("motd", file(REBOOTS, "new"))
    wait_for_reason(pool, machine, "waiting to reboot")
    machine.write("/etc/guarded", "wrong")
    pool.wait(lambda: calls(machine)[-1]["hook"] == "after-update", "the end of the first try")
    machine.write("/var/before-drain", "")
    machine.write("/etc/guarded", "right")
    wait_for_reason(pool, machine, f"waiting to drain, as the hook {HOOKS}/before-drain/10-ceph")
    pool.wait(lambda: not machine.node.cordoned, "the uncordon")


def test_each_hook_gets_the_plan_and_holds_its_step(pool: Pool) -> None:
    old = pool.put("hooks", *ALL)
    (machine,) = pool.join("pod")
    for name in ("before-drain", "before-reboot", "after-update"):
        machine.write(f"/var/{name}", "")
    new = pool.put("motd", file(REBOOTS, "new"))
    wait_for_reason(pool, machine, f"waiting to drain, as the hook {HOOKS}/before-drain/10-ceph exits with status 1")
    assert machine["reason"].endswith("ceph is degraded") and machine.drains() == 0
    machine.host.path("/var/before-drain").unlink()
    wait_for_reason(pool, machine, "waiting to reboot")
    assert machine.node.cordoned and machine.read(REBOOTS) != "new"
    machine.host.path("/var/before-reboot").unlink()
    pool.settle(reboots=1)

    first, *_, last = calls(machine)
    assert (first["hook"], first["previous"], first["config"]) == ("before-drain", old, new)
    assert [change["path"] for change in first["changes"]] == [REBOOTS]
    assert [action["type"] for action in first["actions"]] == ["drain", "reboot"]
    assert last == first | {"hook": "after-update", "outcome": "applied"}
    assert [call["hook"] for call in calls(machine)].count("after-update") == 1
    pool.wait(lambda: machine.events("HookFailed"), "the failure of the last hook")


@pytest.mark.parametrize("name", ["before-drain", "before-reboot"])
def test_an_update_that_a_hook_holds_is_degraded_in_time_and_can_be_withdrawn(pool: Pool, name: str) -> None:
    old = pool.put("hooks", *ALL, file("/etc/mcd-agent/config.toml", '[hooks]\ndegrade-after = "3s"\n'))
    (machine,) = pool.join("agent")
    machine.write(f"/var/{name}", "")
    pool.put("motd", file(REBOOTS, "new"))
    wait_for_reason(pool, machine, "for more than 3s the node has been waiting")
    assert machine["state"] == "Degraded"
    assert pool.drop("motd") == old
    pool.settle(reboots=0)
    assert machine.read(REBOOTS) != "new" and calls(machine)[-1]["outcome"] == "abandoned"


@pytest.mark.parametrize("remedy", ["removed", "mended"])
@pytest.mark.parametrize("flaw", ["hangs", "is writable"])
def test_a_config_gets_past_the_broken_hook_that_it_ends(pool: Pool, flaw: str, remedy: str) -> None:
    name = "before-drain/10-broken"
    # No update may bring one that is writable, so the node is provisioned with it.
    pool.put("hooks", hook(name, "exec sleep 1000") if flaw == "hangs" else hook(name, "true", 0o777))
    (machine,) = pool.join("agent")
    pool.put("app", file(DRAINS, "fine"))
    if flaw == "hangs":
        pool.wait(lambda: calls(machine), "the hook to start")
    else:
        wait_for_reason(pool, machine, "is refused: it has mode 0777, so others than root can write to it")
        assert not calls(machine)
    if remedy == "removed":
        pool.drop("hooks")
    else:
        pool.put("hooks", hook(name, "touch /var/mended-ran"))
    pool.settle(reboots=0)
    assert machine.read(DRAINS) == "fine" and (machine.read("/var/mended-ran") is not None) == (remedy == "mended")
