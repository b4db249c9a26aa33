"""Each way in which a unit of OpenShift's templates or of RHCOS fails, stalls, exits or restarts on a healthy node.

The units here only behave as those do.
"""

import json
import subprocess

from hosts import POLICY
from test_trial_commands import agent, wait_for_verdict
from test_trial_evidence import reason

from rigs.kube import wait_for
from rigs.node import Node
from rigs.ostree import write_files
from rigs.scratch import Json, file, machine_config

WANTED = "\n[Install]\nWantedBy=multi-user.target\n"
JOB = "[Service]\nType=oneshot\n"
# Each works under the old config. The shell's `new` is true from the update on, and `first NAME` only once then.
SCRIPT = """new() { grep -q new /etc/motd; }
first() { new && mkdir "/var/once-$1" 2>/dev/null; }
eval "$*"
"""
RUN = "ExecStart=sh /usr/lib/behave"
OF_THE_CONFIG = {
    "times-out.service": f"{JOB}TimeoutSec=1\n{RUN} '! new || sleep 9'{WANTED}",
    "waits-in-a-loop.service": f"[Unit]\nBefore=daemon.service\n{JOB}{RUN} '! new || sleep 2'{WANTED}",
    "daemon.service": f"[Service]\nExecStart=sleep infinity{WANTED}",
    "restarts-a-daemon.service": f"[Unit]\nAfter=daemon.service\n{JOB}ExecStart=systemctl restart daemon{WANTED}",
    "first-boot-only.service": f"[Unit]\nConditionPathExists=!/var/done\n{JOB}RemainAfterExit=yes\nExecStart=touch /var/done{WANTED}",
    "not-for-this-node.service": f"{JOB}ExecCondition=sh /usr/lib/behave '! new'\nExecStart=true{WANTED}",
    "simple-and-retried.service": f"[Service]\nRestart=on-failure\nRestartSec=2\n{RUN} '! first a'{WANTED}",
    "job-and-retried.service": f"{JOB}Restart=on-failure\nRestartSec=2\n{RUN} '! first b'{WANTED}",
    "crashes-at-first.service": f"[Service]\nRestart=always\n{RUN} 'first c || exec sleep infinity; exit 1'{WANTED}",
    "exits-when-idle.service": f"[Service]\n{RUN} 'new || exec sleep infinity'{WANTED}",
    "triggered.path": f"[Path]\nPathExists=/run/trigger{WANTED}",
    "triggered.service": f"[Unit]\nStartLimitBurst=1\n[Service]\n{RUN} 'new || rm /run/trigger'\n",
    "triggers.service": f"{JOB}ExecStart=touch /run/trigger{WANTED}",
    "on-demand.service": f"[Service]\n{RUN} 'new || exec sleep infinity; exit 1'\n",
    "demands.service": f"{JOB}ExecStart=systemctl start --no-block on-demand{WANTED}",
    "nightly.timer": f"[Timer]\nOnActiveSec=0\nAccuracySec=1ms{WANTED}",
    "nightly.service": f"{JOB}{RUN} '! new || sleep infinity'\n",
    # As another operator does, before the verdict.
    "reboots.service": f"{JOB}{RUN} 'if first d; then systemctl reboot; sleep infinity; fi'{WANTED}",
}
OF_THE_OS = {"fails.service": f"{JOB}{RUN} '! new'{WANTED}"}


def release(motd: str, **more: str) -> Json:
    texts = OF_THE_CONFIG | {f"{name}.service": f"[Service]\nExecStart=sleep infinity{WANTED}" for name in more}
    units = [
        {"name": name, "contents": text} | ({"enabled": True} if WANTED in text else {}) for name, text in texts.items()
    ]
    return machine_config(motd, [file("/etc/motd", motd), file(POLICY, '[health]\nwatch = "1s"\n')], units)


def boot(node: Node, first: Json) -> None:
    argv = [str(node.build_dir / "mcd-agent"), "apply", "--root", str(node.path()), "--config=-"]
    subprocess.run(argv, input=json.dumps(first), text=True, check=True)
    write_files(
        node.path(), {"/var/policy.json": '{"apiVersion": "operator.openshift.io/v1", "kind": "MachineConfiguration"}'}
    )
    node.start()


def test_none_of_them_fails_a_trial_or_costs_a_boot(unbooted: Node) -> None:
    node = unbooted
    write_files(
        node.path(),
        {"/usr/lib/behave": SCRIPT, **{f"/usr/lib/systemd/system/{name}": text for name, text in OF_THE_OS.items()}},
    )
    node.path("/etc/systemd/system/multi-user.target.wants/fails.service").symlink_to(
        "/usr/lib/systemd/system/fails.service"
    )
    boot(node, release("old", dropped="", named=""))
    wait_for(lambda: not node.path("/run/trigger").exists(), "the path unit")
    assert node.run(["systemctl", "is-system-running"]).stdout == "running\n"

    assert agent(node, "apply", given=release("new", renamed="")).returncode == 0
    watched = json.loads(node.path("/var/lib/mcd-agent/trial.json").read_text())["workingUnits"]
    assert {name for name in OF_THE_CONFIG | OF_THE_OS if name.endswith(".service")} | {"dropped.service"} <= set(
        watched
    )
    node.run(["systemctl", "reboot"], check=False)
    wait_for(lambda: not node.is_on_trial(), "the verdict")
    node.run(["systemctl", "stop", "nightly"])  # Until then, systemd says that it is booting.
    wait_for_verdict(node, boots=3)
    assert node.path("/etc/motd").read_text() == "new"
    warned = {warning.split()[0] for warning in reason(node).split("; ")}
    assert warned >= {"times-out.service", "fails.service", "on-demand.service", "nightly.service"}
