"""The trial compares a booted node with itself. No config here names the OS's units, which are stand-ins."""

import contextlib
import json
import subprocess
from datetime import datetime, timedelta, timezone

import pytest
from hosts import POLICY, REBOOTS, A, Live
from hosts import config as rendered
from test_trial_commands import agent, apply_and_reboot, wait_for_verdict

from rigs.kube import LEASES, NODES, wait_for
from rigs.node import Node
from rigs.ostree import write_files
from rigs.scratch import Json, file, machine_config

SSHD_CONFIG = "/etc/ssh/sshd_config.d/50.conf"
QUADLET = "/etc/containers/systemd/web.container"
CHECK = "/etc/mcd-agent/health.d/check"
WANTED = "[Install]\nWantedBy=multi-user.target\n"
OS_UNITS = {
    # Like sshd, it takes a reload at once, and dies of a bad file a moment later.
    "sshd.service": "[Service]\nExecStart=/usr/bin/sshd\nExecReload=touch /run/reloaded\n",
    "chrony-wait.service": "[Service]\nType=oneshot\nTimeoutStartSec=2\nExecStart=sh -c '! test -e /var/no-ntp || sleep 9'\n",
    "fstrim.service": "[Service]\nType=oneshot\nExecStart=test ! -e /var/no-ntp\n",
}
SSHD = f"""#!/bin/sh
while ! grep typo {SSHD_CONFIG}; do
    until [ -e /run/reloaded ] && [ "$(systemctl is-active sshd)" = active ]; do sleep 0.2; done
    rm /run/reloaded
done
exit 255
"""
PROGRAMS = {
    "/usr/bin/sshd": SSHD,
    "/usr/lib/systemd/system-generators/quadlet": f"#!/bin/sh\n[ ! -e {QUADLET} ] || cp {QUADLET} $1/web.service\n",
}


def rule(action: str, service: str) -> list[Json]:
    return [{"type": action, action.lower(): {"serviceName": service}}]


RULES = {
    "files": [
        {"path": SSHD_CONFIG, "actions": rule("Reload", "sshd.service")},
        {"path": QUADLET, "actions": rule("Restart", "web.service")},
    ],
    "units": [{"name": "extra.service", "actions": rule("Restart", "extra.service")}],
}


def config(motd: str = "a", sshd: str = "fine", *more: Json, units: tuple[Json, ...] = ()) -> Json:
    """The timeout is the default, which no test here waits for."""
    job = "[Service]\nType=oneshot\nExecStart=sh -c '! rm /var/unlucky && ! grep breaks-the-job /etc/motd'\n" + WANTED
    files = [file("/etc/motd", motd), file(SSHD_CONFIG, sshd), file(POLICY, '[health]\nwatch = "2s"\n'), *more]
    return machine_config("edge", files, [{"name": "job.service", "enabled": True, "contents": job}, *units])


@pytest.fixture
def node(unbooted: Node) -> Node:
    policy = {"apiVersion": "operator.openshift.io/v1", "kind": "MachineConfiguration"}
    files = {f"/usr/lib/systemd/system/{name}": text + WANTED for name, text in OS_UNITS.items()}
    write_files(unbooted.path(), files | PROGRAMS | {"/var/policy.json": json.dumps(policy | {"spec": {"nodeDisruptionPolicy": RULES}})})
    for program in PROGRAMS:
        unbooted.path(program).chmod(0o755)
    for name in OS_UNITS:
        unbooted.path(f"/etc/systemd/system/multi-user.target.wants/{name}").symlink_to(f"/usr/lib/systemd/system/{name}")
    argv = [str(unbooted.build_dir / "mcd-agent"), "apply", "--root", str(unbooted.path()), "--config=-"]
    subprocess.run(argv, input=json.dumps(config()), text=True, check=True)
    unbooted.start()
    return unbooted


def reason(node: Node) -> str:
    return str(node.status()["lastResult"]["reason"])


def test_a_service_of_the_os_that_a_plain_file_breaks_goes_back_at_once(node: Node) -> None:
    reloaded = agent(node, "apply", given=config("a", "typo"))
    assert reloaded.returncode == 2 and "sshd.service has failed with result exit-code" in reloaded.stderr
    assert f"it worked before the update, which changed {SSHD_CONFIG}" in reloaded.stderr
    assert node.path(SSHD_CONFIG).read_text() == "fine"
    node.run(["systemctl", "is-active", "sshd"])

    apply_and_reboot(node, config("b", "typo"))
    wait_for_verdict(node, boots=3)
    assert f"sshd.service has failed with result exit-code; it worked before the update, which changed {SSHD_CONFIG}, " in reason(node)
    node.run(["systemctl", "is-active", "sshd"])


def test_jobs_that_wait_for_the_world_or_are_unlucky_once_do_not_fail_it(node: Node) -> None:
    write_files(node.path(), {"/var/no-ntp": "", "/var/unlucky": ""})
    apply_and_reboot(node, config("b"))
    wait_for_verdict(node, boots=3)
    assert node.path("/etc/motd").read_text() == "b" and node.status()["healthy"]
    assert "chrony-wait.service has failed with result timeout, but it is a job" in reason(node)
    assert "fstrim.service has failed with result exit-code, but it is a job of the OS" in reason(node)

    # It worked before this update, unlike those two.
    node.run(["systemctl", "reset-failed"])
    apply_and_reboot(node, config("breaks-the-job"))
    wait_for_verdict(node, boots=6)
    assert "went back to edge: job.service has failed" in reason(node)


def test_a_failure_that_was_reset_does_not_count_as_working(node: Node) -> None:
    write_files(node.path(), {"/var/unlucky": ""})
    node.run(["sh", "-c", "systemctl restart job; systemctl reset-failed"])
    apply_and_reboot(node, config("breaks-the-job"))
    wait_for_verdict(node, boots=2)
    assert reason(node).endswith("but it is new or was not working before the update")


def test_an_ordering_cycle_that_only_a_generator_makes_goes_back(node: Node) -> None:
    cycle = "[Unit]\\nAfter=multi-user.target\\nBefore=multi-user.target\\n"
    generator = f"#!/bin/sh\nmkdir $1/sshd.service.d\nprintf '{cycle}' >$1/sshd.service.d/cycle.conf\n"
    apply_and_reboot(node, config("a", "fine", file("/etc/systemd/system-generators/cycle", generator, 0o755)))
    wait_for_verdict(node, boots=3)
    assert "sshd.service was never started" in reason(node)


def test_a_service_that_the_update_turns_off_is_not_missed(node: Node) -> None:
    unless = file("/etc/systemd/system/fstrim.service.d/off.conf", "[Unit]\nConditionPathExists=/nonexistent\n")
    off = ({"name": "sshd.service", "enabled": False}, {"name": "chrony-wait.service", "mask": True})
    apply_and_reboot(node, config("a", "fine", unless, units=off))
    wait_for_verdict(node, boots=2)
    assert node.status()["lastResult"]["reason"] is None and node.status()["healthy"]


def test_a_service_whose_target_the_update_masks_is_not_missed(node: Node) -> None:
    app = {"name": "app.service", "enabled": True, "contents": "[Service]\nExecStart=sleep 1d\n[Install]\nWantedBy=apps.target\n"}
    wants = file("/etc/systemd/system/multi-user.target.d/apps.conf", "[Unit]\nWants=apps.target\n")
    targets: list[Json] = [{"contents": "[Unit]\nDescription=Apps\n"}, {"mask": True}]
    for boots, target in enumerate(targets, start=2):
        apply_and_reboot(node, config("a", "fine", wants, units=(app, {"name": "apps.target"} | target)))
        wait_for_verdict(node, boots)
        assert node.status()["lastResult"]["reason"] is None
    assert node.run(["systemctl", "is-active", "app"], check=False).stdout == "inactive\n"


def test_a_quadlet_and_a_unit_with_a_restart_rule_come_change_and_go(node: Node) -> None:
    def with_both(command: str) -> Json:
        text = f"[Service]\nExecStart={command}\n"
        return config("a", "fine", file(QUADLET, text), units=({"name": "extra.service", "contents": "[Service]\nExecStart=sleep 1000\n"},))

    def runs() -> str:
        return node.run(["systemctl", "show", "--value", "--property=ExecStart,ActiveState", "web", "extra"]).stdout

    for seconds in (1001, 1002):
        assert agent(node, "apply", given=with_both(f"sleep {seconds}")).returncode == 0
        assert f"sleep {seconds}" in runs() and "inactive" not in runs()
    assert agent(node, "apply", given=with_both("sh -c 'sleep 1; exit 125'")).returncode == 2
    assert "sleep 1002" in runs() and "failed" not in runs()
    removed = agent(node, "apply", given=config())
    assert removed.returncode == 0 and runs().split() == ["inactive", "inactive"], removed.stderr


def test_a_new_check_must_be_able_to_run_and_is_run_by_its_own_update(node: Node) -> None:
    for path in (CHECK, "/etc/mcd-agent/hooks.d/after-update/a"):
        refused = agent(node, "apply", given=config("a", "fine", file(path, "#!/bin/sh\n")))
        assert refused.returncode == 2 and f'"{path}" would never run: it has mode 0644' in refused.stderr
        assert not node.path(path).exists()
    failing = config("a", "fine", file(CHECK, "#!/bin/sh\nexit 3\n", 0o755))
    failing["spec"]["config"]["storage"]["files"][2] = file(POLICY, '[health]\ntimeout = "1s"\n')
    assert "check exits with status 3" in agent(node, "apply", given=failing).stderr
    assert not node.path(CHECK).exists() and node.boots == 1


def test_a_person_can_accept_an_update_and_status_still_says_what_is_down(node: Node) -> None:
    assert "no update is on trial" in agent(node, "judge", "--accept").stderr
    apply_and_reboot(node, config("b", "fine", file(CHECK, "#!/bin/sh\nexit 1\n", 0o755)))
    assert node.status()["trial"]["stage"] == "testing"
    assert agent(node, "judge", "--accept").returncode == 0
    wait_for_verdict(node, boots=2)
    assert reason(node) == "`mcd-agent judge --accept` ended the trial before its verdict" and node.status()["healthy"]

    node.run(["systemctl", "kill", "--signal=KILL", "sshd"])
    down = "error [unit] the unit sshd.service has failed with result signal, and it worked before the last update"
    wait_for(lambda: down in agent(node, "doctor").stdout, "the error")
    assert agent(node, "status").returncode == 1


def test_a_ready_node_needs_a_lease_that_the_new_kubelet_renewed_and_a_person_outranks_the_trial(live: Live) -> None:
    controller, cluster = live.controller, live.controller.cluster

    def renewed(ago: int) -> Json:
        return {"renewTime": (datetime.now(timezone.utc) - timedelta(seconds=ago)).strftime("%Y-%m-%dT%H:%M:%S.%fZ")}

    def restarting(tag: str) -> Json:
        return rendered(tag, {"/etc/kubernetes/credential-providers/a": tag, POLICY: '[health]\ntimeout = "1s"\nwatch = "0s"\n'})

    live.node.run(["systemctl", "start", "kubelet"])
    status = {"conditions": [{"type": "Ready", "status": "True"}], "nodeInfo": {"bootID": live.node.boot_id()}}
    cluster.patch(f"/api/v1/nodes/{controller.name}/status", {"status": status})
    metadata = {"name": controller.name, "namespace": "kube-node-lease"}
    cluster.create({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": renewed(5)})
    live.start()

    controller.desire(restarting("silent"))
    controller.wait_state("Degraded", "the kubelet has not renewed its Lease since it started")
    cluster.patch(f"{LEASES}/{controller.name}", {"spec": renewed(0)})  # The old config's kubelet works.
    controller.desire(A)
    controller.wait_done(A)

    controller.annotate(**{"mcd-agent-hold": "looking"})
    for tag in ("late", "accepted"):
        controller.desire(restarting(tag))
        controller.wait_state("Working", "the hold annotation keeps the node from going back")
        if tag == "late":
            cluster.patch(f"{LEASES}/{controller.name}", {"spec": renewed(0)})
        else:
            controller.annotate(**{"mcd-agent-request": "accept"})
        controller.wait_done(restarting(tag))
    controller.wait_event("TrialWarning", "a request on the Node ended the trial")


def test_a_ready_control_plane_node_goes_back_only_when_the_others_are_ready(
    live: Live, cleanup: contextlib.ExitStack
) -> None:
    controller, cluster = live.controller, live.controller.cluster

    def report(name: str, ready: str, boot: str = "") -> None:
        status = {"conditions": [{"type": "Ready", "status": ready}], "nodeInfo": {"bootID": boot}}
        cluster.patch(f"{NODES}/{name}/status", {"status": status})

    for node in cluster.get(NODES)["items"]:
        if node["metadata"]["name"] != controller.name:
            cluster.delete(f"{NODES}/{node['metadata']['name']}")  # Those of earlier tests never report.
    peer = cluster.add_node()
    for name in (controller.name, peer):
        cluster.patch(f"{NODES}/{name}", {"metadata": {"labels": {"node-role.kubernetes.io/master": ""}}})
        cleanup.callback(cluster.delete, f"{NODES}/{name}")
    live.node.run(["systemctl", "add-wants", "multi-user.target", "kubelet"])
    boot = live.node.boot_id()
    report(controller.name, "True", boot)
    live.start()

    failing = [file(CHECK, "#!/bin/sh\nexit 1\n", 0o755)]
    controller.desire(rendered("bad", {REBOOTS: "new", POLICY: '[health]\ntimeout = "6s"\nwatch = "0s"\n'}, failing))
    live.node.wait_boot(after=boot)
    report(controller.name, "True", live.node.boot_id())
    waiting = f"it does not reboot to go back while the control-plane node {peer} is not Ready"
    controller.wait_state("Working", waiting)
    wait_for(
        lambda: waiting in live.node.run(["journalctl", "--unit=mcd-agent-trial"]).stdout,
        "the host's judge to wait too",
    )
    assert live.node.boots == 2

    report(peer, "True")
    controller.wait_state("Degraded", "rendered-worker-bad failed its trial")
    wait_for(lambda: live.node.boots == 3, "the way back")
