"""What a trial costs on a node with 500 services, and how soon it ends."""

import json
import os
import statistics
import time
from pathlib import Path

from measuring import cells, heading
from rigs.kube import wait_for
from rigs.node import Node
from rigs.ostree import write_files
from rigs.scratch import file, machine_config

SERVICES = 500
UNIT = "[Service]\nExecStart=sleep infinity\nExecStartPre=test ! -e /etc/breaks-%p\n"


def apply(node: Node, *paths: str, check: str = "true") -> float:
    """Returns its time."""
    files = [file("/etc/motd", str(time.time())), *map(file, paths)]
    config = machine_config("bench", [*files, file("/etc/mcd-agent/health.d/check", f"#!/bin/sh\n{check}\n", 0o755)])
    began = time.monotonic()
    node.run(["mcd-agent", "apply", "--config=-"], input=json.dumps(config))
    return time.monotonic() - began


def reboot(node: Node) -> None:
    boot = node.boot_id()
    node.run(["systemctl", "reboot"], check=False)
    node.wait_boot(after=boot)


def seconds_to_verdict(node: Node, verdict: str) -> float:
    """From the end of the boot, by the journal."""
    reboot(node)
    wait_for(lambda: not node.is_on_trial(), "the verdict", timeout=300)
    node.wait_boot()
    lines = node.run(
        ["journalctl", "--output=short-unix", f"--grep=^Startup finished|^trial {verdict}"]
    ).stdout.splitlines()
    events = sorted((float(line.split()[0]), "Startup" in line) for line in lines if line[0].isdigit())
    judged = max(at for at, is_boot in events if not is_boot)
    return judged - max(at for at, is_boot in events if is_boot and at < judged)


def busy_seconds(node: Node) -> float:
    """Of PID 1, the bus and the judge."""
    pids = [
        "1",
        *node.run(["systemctl", "show", "--value", "--property=MainPID", "dbus", "mcd-agent-trial"]).stdout.split(),
    ]
    fields = (node.path(f"/proc/{pid}/stat").read_text().split() for pid in pids)
    return sum(int(each[13]) + int(each[14]) for each in fields) / os.sysconf("SC_CLK_TCK")


def run_trials(storage: Path, runs: int) -> None:
    node = Node(storage / "trial")
    node.path("/etc/mcd-agent/config.toml").unlink()
    (node.var / "log/journal").mkdir(exist_ok=True)
    for number in range(SERVICES):
        write_files(node.disk, {f"usr/lib/systemd/system/s{number}.service": UNIT})
        node.path(f"/etc/systemd/system/multi-user.target.wants/s{number}.service").symlink_to(
            f"/usr/lib/systemd/system/s{number}.service"
        )
    with node:
        apply(node)
        commits, passes, failures, statuses = [], [], [], []
        for number in range(runs):
            commits.append(apply(node))
            passes.append(seconds_to_verdict(node, "passed"))
            began = time.monotonic()
            node.status()
            statuses.append(time.monotonic() - began)
            apply(node, f"/etc/breaks-s{number}")
            failures.append(seconds_to_verdict(node, "failed"))
        apply(node, check="false")
        reboot(node)
        time.sleep(10)
        before = busy_seconds(node)
        time.sleep(30)
        busy = (busy_seconds(node) - before) / 30
    heading(f"With {SERVICES} services", "")
    cells("`apply` of an update that needs a reboot", f"{statistics.median(commits):.2f} s")
    cells("From the end of the boot until a healthy update passes", f"{statistics.median(passes):.1f} s")
    cells("From the end of the boot until a failed service fails the trial", f"{statistics.median(failures):.1f} s")
    cells("`status` afterwards", f"{statistics.median(statuses):.2f} s")
    cells("The judge, systemd and D-Bus together, while a trial waits", f"{busy:.1%} of a core")
