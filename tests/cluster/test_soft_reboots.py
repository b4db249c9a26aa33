"""Soft reboots, on Debian 13's systemd. tests/vm has them on ostree, and has kexec."""

import contextlib
import json
import subprocess
from pathlib import Path
from typing import Any

import pytest
from hosts import POLICY, REBOOTS, A, config, lay_down
from test_trial_commands import agent

from rigs.kube import LEASES, NODES, wait_for
from rigs.managed import Controller, Service
from rigs.needs import need_tree
from rigs.node import Node
from rigs.ostree import write_files
from rigs.scratch import Json, file, machine_config

SETTINGS = '[health]\nwatch = "0s"\n[reboot]\nmethods = ["soft", "kexec", "full"]\n'
WANTED = "[Install]\nWantedBy=multi-user.target\n"
# /run outlasts a soft reboot, and so does a failure that lies there.
BASE = "[Service]\nType=notify\nNotifyAccess=all\nExecStart=sh -c 'test ! -e /run/stale && ! grep bad /etc/motd && systemd-notify --ready && exec sleep infinity'\n"
APP = "[Unit]\nRequires=base.service\nAfter=base.service\n[Service]\nExecStart=sleep infinity\n"


def edge(motd: str, *more: Json) -> Json:
    units: list[Json] = [
        {"name": "app.service", "enabled": True, "contents": APP + WANTED},
        {"name": "base.service", "contents": BASE},
    ]
    return machine_config("edge", [file(REBOOTS, motd), file(POLICY, SETTINGS), *more], units)


@pytest.fixture
def unbooted(tmp_path: Path, cleanup: contextlib.ExitStack) -> Node:
    node = Node(tmp_path / "node", tree=need_tree("trixie"))
    cleanup.callback(node.stop)
    return node


@pytest.fixture
def node(unbooted: Node) -> Node:
    argv = [str(unbooted.build_dir / "mcd-agent"), "apply", "--root", str(unbooted.path()), "--config=-"]
    subprocess.run(argv, input=json.dumps(edge("a")), text=True, check=True)
    write_files(unbooted.path(), {"/var/policy.json": '{"kind": "MachineConfiguration", "spec": {}}'})
    unbooted.start()
    return unbooted


def soft_reboots(node: Node) -> str:
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        return node.run(
            ["systemctl", "show", "--value", "--property=SoftRebootsCount"], check=False, timeout=10
        ).stdout.strip()
    return ""


def update(node: Node, target: Json) -> list[str]:
    """Returns what the trail says of its reboots."""
    before = len(reboots_of(node))
    agent(node, "apply", "--reboot", given=target)
    wait_for(lambda: not node.is_on_trial(), "the verdict")
    node.wait_boot()
    return [entry["reason"] for entry in reboots_of(node)][before:]


def reboots_of(node: Node) -> list[Any]:
    return list(json.loads(agent(node, "log", "--kind=reboot", "--output=json").stdout)["entries"])


def test_it_takes_the_first_method_that_is_enough(node: Node) -> None:
    assert "it would be a soft reboot\n" in agent(node, "plan", given=edge("b")).stdout
    assert update(node, edge("b")) == ["a soft reboot"]
    assert (node.boots, soft_reboots(node)) == (1, "1")
    status = node.status()
    assert status["healthy"] and status["owed"] == [] and not status["lastResult"]["reason"]

    with_module = edge("b", file("/etc/modprobe.d/a.conf"))
    planned = json.loads(agent(node, "plan", "--output=json", given=with_module).stdout)["reboot"]
    objections = ["no soft reboot, as /etc/modprobe.d/a.conf bears on kernel modules, which would stay loaded"]
    objections.append("no kexec, as the host is a container")
    assert planned == {"method": "full", "objections": objections}

    # Nor does a person's soft reboot pass for it.
    agent(node, "apply", given=with_module)
    node.run(["systemctl", "soft-reboot"], check=False)
    wait_for(lambda: soft_reboots(node) == "2", "the soft reboot")
    node.wait_boot()
    assert "reboot" in [action["type"] for action in node.status()["owed"]]
    [reason] = update(node, with_module)
    assert reason.startswith("; ".join(["a full reboot", objections[0]])) and node.boots == 2

    node.run(["sh", "-c", "rm -r /usr/lib/systemd/system/var.mount.d && systemctl daemon-reload"])
    assert (
        "as var.mount has no unit file" in agent(node, "plan", given=edge("c", file("/etc/modprobe.d/a.conf"))).stdout
    )


def test_a_failure_gets_a_full_boot_before_the_update_is_blamed(node: Node) -> None:
    node.path("/run/stale").touch()
    _, doubt = update(node, edge("b"))
    assert "one full boot decides" in doubt and node.boots == 2
    assert node.path(REBOOTS).read_text() == "b" and node.status()["healthy"]

    assert update(node, edge("bad"))[0] == "a soft reboot"
    assert (node.boots, soft_reboots(node)) == (4, "0")
    assert node.path(REBOOTS).read_text() == "b" and "failed its trial" in node.status()["lastResult"]["reason"]


def test_a_unit_that_ran_only_before_the_soft_reboot_is_missed(node: Node) -> None:
    needs = file(
        "/etc/systemd/system/app.service.d/needs.conf", "[Unit]\nRequisite=rescue.service\nAfter=rescue.service\n"
    )
    assert "app.service cannot start" in update(node, edge("a", needs))[1]
    assert not node.path(needs["path"]).exists()


def test_the_daemon_waits_for_a_kubelet_of_the_new_boot(
    unbooted: Node, controller: Controller, cleanup: contextlib.ExitStack
) -> None:
    node, cluster = unbooted, controller.cluster
    write_files(node.path(), {"/usr/lib/systemd/system/kubelet.service": "[Service]\nExecStart=sleep infinity\n"})
    node.path("/etc/systemd/system/multi-user.target.wants/kubelet.service").symlink_to(
        "/usr/lib/systemd/system/kubelet.service"
    )
    lay_down(node.path(), A)
    controller.provision(node.path(), A)
    node.start()
    status = {"conditions": [{"type": "Ready", "status": "True"}], "nodeInfo": {"bootID": node.boot_id()}}
    cluster.patch(f"{NODES}/{controller.name}/status", {"status": status})
    metadata = {"name": controller.name, "namespace": "kube-node-lease"}
    cluster.create(
        {
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": metadata,
            "spec": {"renewTime": "2020-01-01T00:00:00.000000Z"},
        }
    )
    cleanup.enter_context(Service(controller, node))
    controller.wait_done(A)

    soft = config("soft", {REBOOTS: "new", POLICY: SETTINGS})
    controller.desire(soft)
    controller.wait_state("Working", "the kubelet has not renewed its Lease since it started")
    assert controller.seen.cordoned
    cluster.patch(f"{LEASES}/{controller.name}", {"spec": {"renewTime": "2100-01-01T00:00:00.000000Z"}})
    assert not controller.wait_done(soft).cordoned and (node.boots, soft_reboots(node)) == (1, "1")
    controller.wait_event("Reboot", "Node will reboot into config rendered-worker-soft, by a soft reboot")
