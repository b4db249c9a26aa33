"""An update that applies and then breaks the node. Nobody does anything, and the node is Ready again on its old config.

A "pod" runs only while the kubelet does, on a host that has no agent installed. An "agent" runs regardless, as the
host's service does.
"""

import pytest
from troubles import let_pass, wait_until_parked

from rigs import services
from rigs.ostree import FIRST_IMAGE, OstreeNode
from rigs.pools.base_config import BROKEN, KUBELET_CONFIG, MUTES, OFFLINE, REBOOTS, RESTARTS
from rigs.pools.machine import Daemon, Machine
from rigs.pools.objects import Json
from rigs.pools.pool import Pool
from rigs.scratch import file

either_way = pytest.mark.parametrize("daemon", ["pod", "agent"])

SETTINGS = "/etc/mcd-agent/config.toml"
CHECK = "/etc/mcd-agent/health.d/50-check"
# The new config's deadline counts, so the old one keeps the default, which no slow machine reaches.
IMPATIENT = file(SETTINGS, '[health]\ntimeout = "3s"\n')
# For a config that is to pass in the end, or to fail at its last check.
PATIENT = file(SETTINGS, '[health]\ntimeout = "25s"\n')
WATCHFUL = file(SETTINGS, '[health]\nwatch = "30s"\n')
PASSWORD = "hunter2-hunter2-77"


def check(script: str) -> Json:
    return file(CHECK, f"#!/bin/sh\n{script}\n", 0o755)


def unit(name: str, *lines: str) -> Json:
    contents = "\n".join(["[Unit]", "StartLimitIntervalSec=0", "[Service]", *lines, "[Install]", "WantedBy=multi-user.target"])
    return {"name": name, "enabled": True, "contents": contents + "\n"}


def expect_rollback(pool: Pool, good: str, cause: str, reboots: int) -> Machine:
    """`reboots` includes that of the update."""
    machine = pool.first(lambda node: node.failing, "the trial to fail")
    if reboots:
        wait_until_parked(pool, machine)
    pool.wait(lambda: not machine.host.is_on_trial(), "the verdict on the old config")
    reason = machine["reason"]
    assert f"{pool.target} failed its trial, and the node went back to {good}: {cause}" in reason
    assert machine["currentConfig"] == good and pool.target not in machine.sequence("currentConfig")
    assert machine.files_are_at() == good and pool.reboots_of(machine) == reboots
    pool.wait(lambda: machine.events("TrialFailed"), "the event")
    return machine


@either_way
def test_a_broken_kubelet_config_reaches_one_node_of_three(pool: Pool, daemon: Daemon) -> None:
    machines = pool.join(daemon, daemon, daemon)
    good = pool.target
    bad = pool.put("kubelet", IMPATIENT, file(KUBELET_CONFIG, f"{BROKEN} {PASSWORD}", 0o600))
    failed = expect_rollback(pool, good, "kubelet.service keeps restarting after 3s", reboots=2)
    assert "its journal ends with:" in failed["reason"] and "cannot load:" in failed["reason"]
    assert PASSWORD not in str([node.resource for _, node in failed.history] + failed.events("TrialFailed"))
    pool.wait(lambda: pool.has("Degraded"), "the pool to be Degraded")
    let_pass(pool, 20)
    assert [machine for machine in machines if bad in machine.sequence("desiredConfig")] == [failed]
    assert pool.reboots_of(failed) == 2 and failed.drains() == 1 and pool.most_out_of_service == 1

    pool.drop("kubelet")
    pool.settle(reboots=None)
    assert sorted(machine.host.boots for machine in machines) == [1, 1, 3]


def test_a_typo_for_the_real_sshd_reaches_one_node_of_three(pool: Pool) -> None:
    machines = pool.join("pod", "pod", "pod", host=lambda directory: services.node_with(directory, services.SSHD))
    good = pool.target
    bad = pool.put("sshd", file(services.SSHD.path, services.SSHD.typo))
    failed = expect_rollback(pool, good, "ssh.service has failed with result exit-code", reboots=2)
    assert "Bad configuration option" in failed["reason"]
    pool.wait(lambda: pool.has("Degraded"), "the pool to be Degraded")
    let_pass(pool, 20)
    assert [machine for machine in machines if bad in machine.sequence("desiredConfig")] == [failed]
    assert all(services.SSHD.works(machine.host) for machine in machines)


def test_a_kubelet_that_restarts_and_never_reports_does_not_pass_on_the_old_ready(pool: Pool) -> None:
    (machine,) = pool.join("pod")
    good = pool.target
    pool.put("mute", IMPATIENT, file(MUTES))
    expect_rollback(pool, good, "the kubelet has not renewed its Lease since it started", reboots=0)
    assert all(node.ready for _, node in machine.history[1:])


@either_way
def test_a_broken_network_is_rolled_back(pool: Pool, daemon: Daemon) -> None:
    (machine,) = pool.join(daemon)
    # The host's judge ignores what an update sets for all services, but would lose a real network too.
    judges = machine.host.path("/etc/systemd/system/mcd-agent-trial.service.d")
    judges.mkdir()
    (judges / "offline.conf").symlink_to(OFFLINE)
    good = pool.target
    pool.put("network", IMPATIENT, file(OFFLINE, "[Service]\nRestrictAddressFamilies=AF_UNIX AF_NETLINK\n"))
    expect_rollback(pool, good, "the API server does not answer the node after 9s", reboots=2)


@either_way
def test_a_new_os_whose_service_fails_is_rolled_back(pool: Pool, daemon: Daemon) -> None:
    fails_on_new_os = unit("os.service", "Type=oneshot", "RemainAfterExit=yes", "ExecStart=test ! -e /usr/share/sick")
    good = pool.put("os", units=[fails_on_new_os], osImageURL=FIRST_IMAGE)
    (machine,) = pool.join(daemon, host=OstreeNode)
    assert isinstance(machine.host, OstreeNode)
    sysroot = machine.host.sysroot
    old_deployment = sysroot.deployment()
    image = sysroot.remote.publish("os/sick", {"usr/share/sick": ""})
    pool.put("upgrade", IMPATIENT, file(REBOOTS, "new"), osImageURL=image, kernelArguments=["new"])
    pool.wait(lambda: machine.host.boots > 1, "the reboot")
    sysroot.remote.available = False
    # It is a job, so it gets a second boot. The last is for what the old deployment read of the new files.
    expect_rollback(pool, good, "os.service has failed with result exit-code", reboots=4)
    assert sysroot.deployment() == machine.host.disk == old_deployment and len(sysroot.boot_entries()) == 1
    assert machine.read(REBOOTS) != "new"

    pool.drop("upgrade")
    pool.settle(reboots=4)


@either_way
def test_a_failing_check_is_rolled_back_and_a_retry_may_pass(pool: Pool, daemon: Daemon) -> None:
    (machine,) = pool.join(daemon)
    good = pool.target
    pool.put("check", PATIENT, file(REBOOTS, "new"), check("test -e /var/mended || { echo no storage; exit 3; }"))
    expect_rollback(pool, good, f"the check {CHECK} exits with status 3 after 25s; its output ends with: no storage", 2)

    machine.write("/var/mended", "")
    machine.annotate({"mcd-agent-request": "retry"})
    pool.settle(reboots=3)
    assert machine.read(REBOOTS) == "new"


def test_a_changed_service_that_crash_loops_after_the_reboot_is_rolled_back(pool: Pool) -> None:
    crashes = "ExecStart=sh -c 'sleep 1; test -e /etc/app.conf || exec sleep infinity; exit 1'"
    good = pool.put("app", units=[unit("app.service", crashes, "Restart=always")])
    pool.join("pod")
    pool.put("crash", file(SETTINGS, '[health]\nwatch = "30s"\ntimeout = "3s"\n'), file("/etc/app.conf", "crash"))
    expect_rollback(pool, good, "app.service keeps restarting after 3s; it worked before the update", reboots=2)


@either_way
def test_a_restart_that_succeeds_and_then_crash_loops_is_rolled_back(pool: Pool, daemon: Daemon) -> None:
    crashes = f"ExecStart=sh -c 'sleep 1; grep -qs crash {RESTARTS} && exit 1; exec sleep infinity'"
    good = pool.put("app", units=[unit("app.service", crashes, "Restart=always")])
    (machine,) = pool.join(daemon)
    pool.put("crash", WATCHFUL, file(RESTARTS, "crash"))
    expect_rollback(pool, good, "app.service keeps restarting", reboots=0)
    assert machine.drains() == 0 and machine.read(RESTARTS) is None
    pool.drop("crash")
    pool.settle(reboots=0)
    assert machine.host.run(["systemctl", "show", "--value", "-p", "NRestarts", "app"]).stdout == "0\n"


def test_a_restart_that_takes_the_pod_with_it_is_rolled_back_by_the_host(pool: Pool) -> None:
    ends_pod = f"ExecStart=sh -c 'grep -qs deadly {RESTARTS} && systemctl stop daemon && exit 1; systemctl start --no-block daemon; exec sleep infinity'"
    good = pool.put("app", units=[unit("app.service", ends_pod)])
    (machine,) = pool.join("pod")
    pool.put("deadly", WATCHFUL, file(RESTARTS, "deadly"))
    expect_rollback(pool, good, "app.service has failed", reboots=0)
    assert "has failed its trial" in machine.host.run(["journalctl", "--unit=mcd-agent-trial"]).stdout


@either_way
def test_an_old_config_that_is_as_sick_gets_one_rollback_and_no_loop(pool: Pool, daemon: Daemon) -> None:
    good = pool.put("check", PATIENT, check("exit 1"))
    (machine,) = pool.join(daemon)
    pool.put("motd", file(REBOOTS, "new"))
    expect_rollback(pool, good, f"the check {CHECK} exits with status 1", reboots=2)
    pool.wait(lambda: f"unhealthy on {good} too, so the update may not be the cause" in machine["reason"], "the reason")
    let_pass(pool, 20)
    assert pool.reboots_of(machine) == 2 and machine.node.ready

    pool.drop("check")
    pool.settle(reboots=3)
    assert machine.read(REBOOTS) == "new" and machine.read(CHECK) is None


@pytest.mark.parametrize("is_harmful", [False, True])
def test_an_update_gets_one_more_try_when_the_equally_sick_old_config_recovers(pool: Pool, is_harmful: bool) -> None:
    harm = f"! grep -qs new {REBOOTS}" if is_harmful else "true"
    pool.put("check", file(SETTINGS, '[health]\ntimeout = "10s"\n'), check(f"test ! -e /var/outage && {harm}"))
    (machine,) = pool.join("pod")
    machine.write("/var/outage", "")
    pool.put("motd", file(REBOOTS, "new"))
    pool.wait(lambda: "the update is tried once more by itself" in machine["reason"] and machine.node.ready, "the wait")
    assert pool.reboots_of(machine) == 2

    machine.host.path("/var/outage").unlink()
    if not is_harmful:
        return pool.settle(reboots=3)
    pool.wait(lambda: pool.reboots_of(machine) == 4 and not machine.host.is_on_trial(), "the second rollback")
    let_pass(pool, 35)
    assert pool.reboots_of(machine) == 4 and "mcd-agent-request=retry" in machine["reason"] and machine.node.ready


@either_way
def test_a_slow_boot_is_not_rolled_back(pool: Pool, daemon: Daemon) -> None:
    (machine,) = pool.join(daemon)
    slow = unit("slow.service", "Type=oneshot", "ExecStart=sleep 35")
    slow["contents"] = slow["contents"].replace("[Unit]", "[Unit]\nBefore=kubelet.service")
    pool.put("slow", PATIENT, units=[slow])
    pool.settle(reboots=1)
    assert machine.sequence("state") == ["Done", "Working", "Done"]


@either_way
def test_an_api_outage_longer_than_the_timeout_is_not_rolled_back(pool: Pool, daemon: Daemon) -> None:
    (machine,) = pool.join(daemon)
    # The kubelet's credentials name a port on which nothing listens, from the next boot until this unit ends the outage.
    kubeconfig = "/var/lib/kubelet/kubeconfig"
    machine.write("/var/lib/whole", machine.read(kubeconfig) or "")
    machine.write("/var/lib/cut-off", (machine.read(kubeconfig) or "").replace("https://127.0.0.1:", "https://127.0.0.2:"))
    outage = unit("outage.service", f"ExecStartPre=cp /var/lib/cut-off {kubeconfig}", "ExecStartPre=systemctl stop daemon",
                  f"ExecStart=sh -c 'sleep 35; cp /var/lib/whole {kubeconfig}; systemctl start daemon'")
    outage["contents"] = outage["contents"].replace("[Unit]", "[Unit]\nBefore=kubelet.service")
    pool.put("outage", PATIENT, units=[outage])
    pool.settle(reboots=1)
    assert machine.sequence("state") == ["Done", "Working", "Done"]
    assert "the API server does not answer" in machine.host.run(["journalctl", "--boot", "--unit=mcd-agent-trial"]).stdout


def test_a_new_unit_that_fails_only_warns(pool: Pool) -> None:
    (machine,) = pool.join("pod")
    pool.put("new", units=[unit("new.service", "Type=oneshot", "ExecStart=false")])
    pool.settle(reboots=1)
    (event,) = pool.wait(lambda: machine.events("TrialWarning"), "the warning")
    assert "new.service has failed" in event["message"]
