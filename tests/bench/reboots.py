"""How long each kind of reboot takes under qemu, on a node with GRUB, composefs and SELinux."""

import contextlib
import json
import statistics
import time
from pathlib import Path

from measuring import cells, heading
from rigs.kube import wait_for
from rigs.scratch import file, machine_config
from rigs.vm import BOOT_TIMEOUT
from rigs.vm_coreos import CoreosVm

# A kernel's second soft reboot finds more in its cache, so each follows a new kernel.
METHODS = ["full", "soft", "kexec"]
# The node's clock does not outlast a reboot, so both ends are timed from outside, by its console.
BEGINS, ENDS = b"the reboot begins", b"the kubelet runs"
KUBELET = f"""[Unit]
After=basic.target
[Service]
ExecStart=sh -c 'echo {ENDS.decode()} >/dev/ttyS0; exec sleep infinity'
[Install]
WantedBy=multi-user.target
"""
APPLY = f"mcd-agent apply --config=- && echo {BEGINS.decode()} >/dev/ttyS0 && mcd-agent recover --reboot"


def is_judged(node: CoreosVm) -> bool:
    with contextlib.suppress(OSError):
        return node.run(["test", "!", "-e", "/var/lib/mcd-agent/trial.json"], check=False).returncode == 0
    return False


def time_until_the_kubelet(node: CoreosVm, script: str) -> float:
    seen = len(node.console.read_bytes())
    node.run(["systemd-run", "sh", "-c", script])
    times, deadline = [], time.monotonic() + BOOT_TIMEOUT
    for mark in (BEGINS, ENDS):
        while mark not in node.console.read_bytes()[seen:]:
            assert time.monotonic() < deadline, f"the console never showed {mark!r}"
            time.sleep(0.1)
        times.append(time.monotonic())
    node.wait_boot()
    return times[1] - times[0]


def reboot(node: CoreosVm, method: str) -> float:
    settings = file("/etc/mcd-agent/config.toml", f'[health]\nwatch = "0s"\n[reboot]\nmethods = ["{method}"]\n')
    units = [{"name": "kubelet.service", "enabled": True, "contents": KUBELET}]
    node.write(
        "/var/tmp/next", json.dumps(machine_config("bench", [settings, file("/etc/motd", str(time.time()))], units))
    )
    boots, kernel = node.boots, node.boot_id()
    seconds = time_until_the_kubelet(node, f"exec </var/tmp/next; {APPLY}")
    wait_for(lambda: is_judged(node), "the verdict", BOOT_TIMEOUT)
    assert method == ("full" if node.boots > boots else "soft" if node.boot_id() == kernel else "kexec")
    return seconds


def soft_reboot_by_hand(node: CoreosVm) -> float:
    """No update is open, so none of the agent's units runs."""
    seconds = time_until_the_kubelet(node, f"sleep 2; echo {BEGINS.decode()} >/dev/ttyS0; systemctl soft-reboot")
    node.run(["systemctl", "is-system-running", "--wait"], check=False)
    return seconds


def run_reboots(storage: Path, runs: int) -> None:
    with CoreosVm(storage / "vm") as node:
        node.run(["mcd-agent", "apply", "--config=-"], input=json.dumps(machine_config("first")))
        samples = [[*(reboot(node, method) for method in METHODS), soft_reboot_by_hand(node)] for _ in range(runs)]
    medians = [statistics.median(times) for times in zip(*samples)]
    heading("From the request until the kubelet's unit runs", "Time", "Of a full reboot")
    for method, seconds in zip([*METHODS, "soft, with no agent"], medians):
        cells(method, f"{seconds:.1f} s", f"{seconds / medians[0]:.0%}")
