"""On a node with systemd as PID 1: reloads, restarts and real reboots."""

import contextlib
import json
import subprocess
from pathlib import Path
from typing import Callable

from hosts import FORCE, QUIET, REBOOTING, REBOOTS, RELOADING, RELOADS, UNIT, A, B, Live, config, lay_down

from rigs import kube
from rigs.kube import Cluster, encoded, wait_for
from rigs.managed import Controller, Service, name_of
from rigs.needs import need_program
from rigs.node import Node
from rigs.scratch import Json, service

RESTART_CRIO = {"type": "Restart", "restart": {"serviceName": "crio.service"}}


def test_an_update_with_a_drain_and_a_reboot(live: Live, cluster: Cluster) -> None:
    live.start()
    assert live.daemon.show("StatusText") == "Done"
    boot = live.node.boot_id()
    live.update(REBOOTING)
    assert live.node.boot_id() != boot and live.node.boots == 2 and live.read(REBOOTS) == "new"
    history, name = live.controller.history, name_of(REBOOTING)
    assert live.controller.states() == ["Done", "Working", "Done"]
    assert live.controller.sequence("desiredDrain") == [f"drain-{name}", f"uncordon-{name}"]
    rebooting = next(seen for seen in history if seen["post-config-action"] == "Rebooting")
    assert rebooting.cordoned and rebooting["lastAppliedDrain"] == f"drain-{name}"
    assert rebooting["currentConfig"] == name_of(A) and not history[-1]["post-config-action"]
    assert not history[-1].cordoned and live.controller.events("Reboot")
    wait_for(lambda: "a new boot ID" in cluster.conditions(live.controller.name)["RebootedNode"]["message"], "that")


def test_the_policys_actions_and_a_failing_one(live: Live, set_policy: Callable[..., None]) -> None:
    live.start()
    live.update(RELOADING)
    assert live.calls() == ["reload-crio new"]
    live.controller.wait_event("ServiceReload", "crio.service")

    set_policy(RELOADS, {"type": "Drain"}, {"type": "DaemonReload"}, RESTART_CRIO)
    live.node.path("/etc/systemd/system/crio.service.d").mkdir()
    live.node.path("/etc/systemd/system/crio.service.d/name.conf").write_text("[Unit]\nDescription=reread\n")
    restarting = config("restarting", {RELOADS: "newer"})
    live.update(restarting)
    assert live.calls()[1:] == ["start-crio newer"]
    assert live.node.run(["systemctl", "show", "-p", "Description", "crio"]).stdout == "Description=reread\n"
    live.controller.wait_event("ServiceRestart", "crio.service")

    live.controller.forget()
    live.controller.desire(config("bad", {RELOADS: "bad", QUIET: "bad"}))
    reason = live.controller.wait_state("Degraded")
    assert "restarting crio.service service failed. Error: " in reason and "rolled back" in reason
    assert live.calls()[2:4] == ["start-crio bad", "start-crio newer"]
    live.controller.wait_event("FailedServiceRestart", "crio.service")
    wait_for(lambda: len(live.calls()) >= 6, "a second try")
    assert name_of(restarting) in live.agent("--once") and live.read(QUIET) == "a"
    assert live.controller.states() == ["Done", "Working", "Degraded"]
    live.controller.wait(lambda seen: seen["state"] == "Degraded" and not seen.cordoned, "the uncordon")
    live.controller.desire(restarting)
    assert not live.controller.wait_done(restarting).cordoned and live.node.boots == 1


def test_an_owed_action_survives_a_kill_and_a_stop_waits_for_one(live: Live) -> None:
    live.start()
    hold = live.node.path("/run/hold")
    hold.touch()
    live.controller.desire(RELOADING)
    wait_for(live.calls, "the reload")
    live.daemon.kill()
    hold.unlink()
    wait_for(lambda: not live.node.run(["systemctl", "list-jobs", "--no-legend"]).stdout, "that reload to end")
    live.daemon.start()
    live.controller.wait_done(RELOADING)
    assert live.calls() == ["reload-crio new"] * 2

    hold.touch()
    live.controller.desire(A)
    wait_for(lambda: len(live.calls()) == 3, "the reload")
    live.node.run(["systemctl", "stop", "--no-block", Service.UNIT])
    wait_for(lambda: live.daemon.show("SubState") == "stop-sigterm", "the signal")
    assert "stopping" not in live.daemon.log()
    hold.unlink()
    assert live.daemon.stop() == 0 and "matches " + name_of(A) in live.agent("--once")
    (deferred,) = live.controller.events("GotSigtermDuringUpdate")
    assert name_of(A) in deferred["message"]
    live.start()
    assert len(live.calls()) == 3


def test_a_stop_after_the_commit_still_reboots_the_drained_node(live: Live) -> None:
    live.start()
    live.controller.hold("drain")
    live.controller.desire(REBOOTING)
    live.controller.wait_request("drain", REBOOTING)
    init = Path(f"/proc/{live.node.pid}/task/{live.node.pid}/children")
    pid = next(pid for pid in init.read_text().split() if Path(f"/proc/{pid}/comm").read_text() == "mcd-agent\n")
    inject = "inject=renameat,renameat2:signal=TERM:when=1"
    argv = [need_program("strace"), "-o", "/dev/null", "-e", "trace=renameat,renameat2", "-e", inject, "-p", pid]
    with subprocess.Popen(argv, stderr=subprocess.PIPE) as tracer:
        try:
            assert tracer.stderr and b"attached" in tracer.stderr.readline()
            live.controller.release()
            live.controller.wait_done(REBOOTING)
        finally:
            tracer.kill()
    assert live.node.boots == 2


def test_a_restart_does_not_pass_for_a_reboot(live: Live) -> None:
    live.start()
    live.node.run(["systemctl", "mask", "--runtime", "reboot.target", "systemd-logind.service", "--now"])
    live.controller.desire(REBOOTING)
    live.controller.wait_state("Degraded", "reboot command failed")
    wait_for(lambda: live.daemon.metric("mcd_reboots_failed_total") >= 2, "a second try")
    assert live.controller.states() == ["Done", "Working", "Degraded"]
    live.daemon.kill()
    live.daemon.start()
    wait_for(lambda: live.daemon.metric("mcd_reboots_failed_total"), "a try by the new process")
    assert live.controller.seen["currentConfig"] == name_of(A) and live.controller.seen.cordoned
    live.node.power_cut()  # Any new boot will do.
    live.node.start()
    assert not live.controller.wait_done(REBOOTING).cordoned and live.node.boots == 2


def test_an_edited_unit_is_rewritten_when_the_force_file_appears(live: Live) -> None:
    live.start()
    live.node.path(UNIT).write_text(service(command="/bin/echo edited"))
    live.controller.wait_state("Degraded", UNIT)
    live.node.path(FORCE).touch()
    assert not live.controller.wait_done(A).cordoned
    assert live.read(UNIT) == service() and live.node.boots == 2
    assert live.controller.states() == ["Done", "Degraded", "Working", "Done"]


def test_local_apply_runs_actions_and_reboots_only_when_asked(live: Live) -> None:
    live.agent("apply", config=A)
    assert "reload crio.service" in live.agent("apply", "--reboot", config=RELOADING)
    assert "rolled back" in live.agent("apply", config=config("bad", {RELOADS: "bad"}), check=False)
    assert live.calls() == ["reload-crio new", "reload-crio bad", "reload-crio new"]
    boot = live.node.boot_id()
    assert "reboot" in live.agent("apply", config=REBOOTING).split("pending:")[1]
    assert live.node.run(["systemctl", "is-system-running"], check=False).stdout.strip() != "stopping"
    live.agent("apply", "--reboot", config=REBOOTING, check=False)  # The shutdown can end it.
    live.node.wait_boot(after=boot)
    assert "pending:" not in live.agent("apply", "--reboot") and live.node.boots == 2

    boot = live.node.boot_id()
    live.node.path("/etc/more.json").write_text(json.dumps(config("more", {"/etc/more": "text"})))
    live.agent("start", "--root-mount=/", "--once-from=/etc/more.json", check=False)
    live.node.wait_boot(after=boot)
    assert live.read("/etc/more") == "text"


def test_the_daemon_reboots_for_a_local_change_only_once_the_cluster_asks_for_it(live: Live) -> None:
    live.start()
    live.node.path(REBOOTS).write_text("edited")
    live.controller.wait_state("Degraded")
    assert "reboot" in live.agent("apply").split("pending:")[1]
    live.controller.wait_done(A)
    live.update(B)
    live.agent("apply", config=REBOOTING)
    live.controller.wait_state("Degraded", "which the cluster did not ask for")
    assert live.node.boots == 1 and not any(seen.cordoned for seen in live.controller.history)
    live.update(REBOOTING)
    assert live.node.boots == 2

    boot = live.node.boot_id()
    live.agent("rollback", "--force", "--reboot", check=False)
    live.node.wait_boot(after=boot)
    live.controller.wait_state("Degraded", f"the node holds {name_of(B)}")
    live.update(B)
    assert live.node.boots == 3


def test_a_new_ca_in_mid_update_needs_no_restart(
    live: Live, cluster: Cluster, draining: Json, cleanup: contextlib.ExitStack
) -> None:
    live.start()
    pid = live.daemon.show("MainPID")
    live.controller.hold("uncordon")
    live.controller.desire(draining)
    live.controller.wait_request("uncordon", draining)

    signer = cluster.new_ca()
    metadata = {"name": "kubeconfig-data", "namespace": kube.NAMESPACE}
    data = {"ca-bundle.crt": encoded(cluster.ca + signer.pem)}
    cluster.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "binaryData": data})
    cleanup.callback(cluster.delete, kube.CONFIG_MAPS + "/kubeconfig-data")
    rotating = kube.controller_config()
    rotating["metadata"]["annotations"] = {kube.PREFIX + "service-ca-rotate": "true"}
    cluster.create(rotating)
    cleanup.callback(cluster.delete, kube.CONTROLLER_CONFIG)
    live.controller.wait(lambda seen: seen["lastObservedServerCAAnnotation"] == "true", "the new bundle")
    assert live.calls() == ["start-kubelet a"]

    cluster.rotate_ca(signer)
    live.controller.release()
    live.daemon.wait_log("certificate")
    (live.daemon.account / "ca.crt").write_text(signer.pem)  # As the kubelet does for a pod.
    live.controller.wait_done(draining)
    assert live.controller.states() == ["Done", "Working", "Done"] and live.daemon.show("MainPID") == pid


def test_master_a_to_master_b(unbooted: Node, controller: Controller, shared: Path) -> None:
    first, second = (json.loads((shared / f"configs/master-{tag}.json").read_text()) for tag in "ab")
    lay_down(unbooted.path(), first)
    controller.provision(unbooted.path(), first)
    unbooted.start()
    with Service(controller, unbooted, ["--strict"]):
        controller.wait_done(first)
        controller.desire(second)
        controller.wait_done(second)
    assert controller.states() == ["Done", "Working", "Done"] and unbooted.boots == 2
    unbooted.run(["mcd-agent", "--once", "--config", "-"], input=json.dumps(second))
