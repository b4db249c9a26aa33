"""The configs of these tests, and a node under the daemon as each test gets it."""

import base64
import json
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Mapping, Optional, Sequence

from rigs import BUILD_DIR
from rigs.kube import MACHINE_CONFIG_NODES, wait_for
from rigs.managed import Controller, Daemon, Process, Service
from rigs.node import Node
from rigs.scratch import RECORDS, STATE, Json, Scratch, file, machine_config, service

# What the default disruption policy asks for when each of these changes:
QUIET = "/etc/nmstate/openshift/cluster.yml"  # Nothing.
PULL_SECRET = "/var/lib/kubelet/config.json"  # Nothing.
RELOADS = "/etc/containers/policy.json"  # A reload of CRI-O.
REBOOTS = "/etc/motd"  # A drain and a reboot.
DRAINS = "/etc/drains.conf"  # The same, but only a drain under the policy of the `draining` fixture.

UNIT = "/etc/systemd/system/example.service"
POLICY = "/etc/mcd-agent/config.toml"
FORCE = "/run/machine-config-daemon-force"
CURRENT = f"{STATE}/currentconfig"
SECRET = "planted-s3cr3t-planted"

Skip = Callable[[int], None]


def config(tag: str, changes: Optional[Mapping[str, str]] = None, more: Sequence[Json] = (), **fields: Any) -> Json:
    files = {QUIET: "a", RELOADS: "a", REBOOTS: "a", PULL_SECRET: SECRET, **(changes or {})}
    units = [{"name": "example.service", "enabled": True, "contents": service()}]
    entries = [*(file(path, text) for path, text in files.items()), *more]
    return machine_config(f"rendered-worker-{tag}", entries, units, keys=["ssh-ed25519 AAAA"], **fields)


A = config("a")
B = config("b", {QUIET: "b"})
C = config("c", {QUIET: "c"})
REBOOTING = config("rebooting", {REBOOTS: "new"})
RELOADING = config("reloading", {RELOADS: "new"})
IMPOSSIBLE = config("impossible", {QUIET: "never"})
IMPOSSIBLE["spec"]["config"]["passwd"]["groups"] = [{"name": "admins"}]


def lay_down(root: Path, first: Json) -> None:
    """As Ignition does: the files and units, and no daemon's records."""
    argv = [str(BUILD_DIR / "mcd-agent"), "apply", "--root", str(root), "--config", "-"]
    subprocess.run(argv, input=json.dumps(first).encode(), check=True, stdout=subprocess.DEVNULL)
    for path in (*RECORDS, f"{STATE}/orig", f"{STATE}/noorig"):
        shutil.rmtree(root / path[1:], ignore_errors=True)
        (root / path[1:]).unlink(missing_ok=True)


def assert_keeps_the_secret(daemon: Daemon) -> None:
    controller = daemon.controller
    status = controller.cluster.get(f"{MACHINE_CONFIG_NODES}/{controller.name}")
    said = json.dumps([daemon.log(), controller.events(), [seen.annotations for seen in controller.history], status])
    assert SECRET not in said and base64.b64encode(SECRET.encode()).decode()[:24] not in said


@dataclass
class Host:
    """A scratch root, with the daemon as a process."""

    root: Scratch
    controller: Controller
    daemon: Process

    def provision(self, first: Json) -> None:
        lay_down(self.root.root, first)
        self.controller.provision(self.root.root, first)

    def start(self, at: Json = A) -> None:
        self.daemon.start()
        self.controller.wait_done(at)
        self.controller.forget()

    def update(self, to: Json) -> None:
        self.controller.desire(to)
        self.controller.wait_done(to)

    def restart_after_kill(self) -> None:
        self.daemon.kill()
        self.daemon.start()

    def replace(self, path: str, text: str) -> None:
        """In one step, so that no half-written file is seen."""
        self.root.write(path + ".new", text).rename(self.root.path(path))

    def wait_content(self, path: str, text: str) -> None:
        wait_for(lambda: self.root.has(path) and self.root.read(path) == text, f"{path} to hold {text!r}")

    def wait_condition(self, name: str, status: str) -> dict[str, Any]:
        """Returns them all."""

        def probe() -> Optional[dict[str, Any]]:
            conditions = self.controller.cluster.conditions(self.controller.name)
            return conditions if conditions.get(name, {}).get("status") == status else None

        return wait_for(probe, f"{name}={status}")

    def activity(self) -> tuple[int, str]:
        """How many requests the daemons have made, and how often this one has gone to sleep."""
        status = Path(f"/proc/{self.daemon.pid}/status").read_text()
        return len(self.controller.cluster.requests()), status[status.index("\nvoluntary_ctxt_switches") :].split()[1]

    def wait_idle(self, seconds: float = 1) -> None:
        """Until it has neither made a request nor woken up for that long."""

        def is_idle() -> bool:
            before = self.activity()
            time.sleep(seconds)
            return self.activity() == before

        wait_for(is_idle, "the daemon to fall idle")


# It notes each start and reload with what it read, waits while /run/hold exists, and fails on a bad file.
STAND_IN = f"""#!/bin/sh
echo "$1 $(cat {RELOADS})" >>/var/log/calls
while [ -e /run/hold ]; do sleep 0.1; done
! grep -q bad {RELOADS}
"""
STAND_IN_UNIT = """[Unit]
StartLimitIntervalSec=0
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/usr/bin/stand-in start-%p
ExecReload=/usr/bin/stand-in reload-%p
"""


@dataclass
class Live:
    """A booted node, with the daemon as a service, and stand-ins for CRI-O and the kubelet."""

    node: Node
    controller: Controller
    daemon: Service

    def start(self, at: Json = A) -> None:
        self.daemon.start()
        self.controller.wait_done(at)
        self.controller.forget()

    def calls(self) -> list[str]:
        return self.read("/var/log/calls").splitlines()

    def agent(self, *arguments: str, config: Optional[Json] = None, check: bool = True) -> str:
        """Runs a local command, and returns all that it printed."""
        named = ["--config", "-"] if config else []
        result = self.node.run(["mcd-agent", *arguments, *named], check=check, input=json.dumps(config))
        return result.stdout + result.stderr

    def update(self, to: Json) -> None:
        self.controller.desire(to)
        self.controller.wait_done(to)

    def read(self, path: str) -> str:
        return self.node.path(path).read_text()
