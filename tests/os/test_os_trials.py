"""Trials of a new deployment with no daemon, where something else has a hand in the boot."""

import json
import re
import subprocess
from pathlib import Path
from typing import Any

import greenboot
from os_node import agent, config, files_of, kill_at_staging
from test_os_cluster import controller, daemon, wait_until_dead  # noqa: F401

from rigs.kube import wait_for
from rigs.managed import Controller, Service
from rigs.needs import need_program, need_tree
from rigs.ostree import Files, OstreeNode, write_files
from rigs.scratch import Json, file


def wait_for_verdict(node: OstreeNode) -> Any:
    wait_for(lambda: not node.is_on_trial(), "the verdict", timeout=180)
    node.wait_boot()
    return node.status()


def impatient_upgrade(node: OstreeNode, *more: Json, timeout: str = "1s", defaults: Files = {}) -> Json:
    b = config("b", image=node.sysroot.remote.publish("os/next", {"usr/share/marker": "2", **defaults}))
    settings = file("/etc/mcd-agent/config.toml", f'[health]\ntimeout = "{timeout}"\nwatch = "0s"')
    b["spec"]["config"]["storage"]["files"] += [settings, *more]
    return b


def upgrade(node: OstreeNode, check: str, **options: Any) -> None:
    """From "a", into the boot that is on trial."""
    agent(node, "apply", config=config("a"))
    node.reboot()
    boot, script = node.boot_id(), file("/etc/mcd-agent/health.d/fails", f"#!/bin/sh\n{check}\n", 0o755)
    agent(node, "apply", "--reboot", config=impatient_upgrade(node, script, **options), status=None)
    node.wait_boot(after=boot)


def test_greenboot_falls_back_and_ends_as_it_does_without_the_agent(tmp_path: Path) -> None:
    with greenboot.GreenbootNode(tmp_path / "node", need_tree("trixie"), greenboot.STAND_IN) as node:
        greenboot.expect_fallback(node)


def test_what_others_write_in_etc_during_a_failed_trial_survives(node: OstreeNode) -> None:
    pods = "/etc/kubernetes/static-pod-resources"
    write_files(node.path(), {f"{pods}/etcd-pod-1/key": "1", f"{pods}/certs/tls.crt": "old", "/etc/kept": "kept"})
    upgrade(node, "exit 1", timeout="1h", defaults={"usr/etc/new-default": ""})
    write_files(
        node.path(), {f"{pods}/etcd-pod-2/key": "2", f"{pods}/certs/tls.crt": "new", "/etc/ld.so.cache": "the new OS's"}
    )
    node.run(
        ["sh", "-c", f"rm -r {pods}/etcd-pod-1; chown core {pods}/etcd-pod-2/key; chmod 600 {pods}/etcd-pod-2/key"]
    )
    # An update with no reboot shares the trial, and the old deployment knows nothing of it.
    later = json.loads(node.path("/etc/machine-config-daemon/currentconfig").read_text())
    later["metadata"]["name"] = "later"
    files = later["spec"]["config"]["storage"]["files"]
    files[1:2] = [
        file("/etc/mcd-agent/config.toml", '[health]\ntimeout = "2s"\n'),
        file("/etc/nmstate/openshift/later"),
    ]
    agent(node, "apply", config=later, status=None)

    assert "later failed its trial, and the node went back to a" in wait_for_verdict(node)["lastResult"]["reason"]
    assert files_of(node) == "a" and not node.path("/usr/share/marker").exists()
    found = node.run(["find", pods, "-type", "f", "-printf", "%P %m %u\n"]).stdout.splitlines()
    assert sorted(found) == ["certs/tls.crt 644 root", "etcd-pod-2/key 600 core"]
    assert node.path(f"{pods}/certs/tls.crt").read_text() == "new" and node.path("/etc/kept").read_text() == "kept"
    assert not any(
        node.path(path).exists() for path in (f"{pods}/etcd-pod-1", "/etc/new-default", "/etc/nmstate/openshift/later")
    )
    assert node.path("/etc/ld.so.cache").read_bytes() != b"the new OS's"


def test_a_write_that_cannot_be_brought_back_stays_in_a_pinned_deployment(node: OstreeNode) -> None:
    locked = node.disk / "etc/locked"
    locked.mkdir()
    upgrade(node, "exit 1", timeout="4s")
    write_files(node.path(), {"/etc/locked/key": "late", "/etc/other": "late"})
    subprocess.run([need_program("chattr"), "+i", locked], check=True)
    try:
        reason = wait_for_verdict(node)["lastResult"]["reason"]
    finally:
        subprocess.run(["chattr", "-i", locked], check=True)
    assert "went back to a" in reason and files_of(node) == "a" and node.path("/etc/other").read_text() == "late"
    [kept] = re.findall('"/etc/locked/key" could not be brought back; take it from (/ostree/[^,]*),', reason)
    assert node.run(["cat", f"{kept}/etc/locked/key"]).stdout == "late"
    assert "Pinned: yes" in node.run(["ostree", "admin", "status"]).stdout


def test_a_second_os_update_shares_the_way_back_of_the_first(node: OstreeNode) -> None:
    original = node.disk
    upgrade(node, "exit 1", timeout="1h")
    check = file("/etc/mcd-agent/health.d/fails", "#!/bin/sh\nexit 1\n", 0o755)
    c = impatient_upgrade(node, check)
    c["metadata"]["name"], c["spec"]["kernelArguments"] = "c", ["old", "third"]
    agent(node, "apply", config=c)
    node.run(["systemctl", "reboot"], check=False)
    assert "c failed its trial, and the node went back to a" in wait_for_verdict(node)["lastResult"]["reason"]
    assert files_of(node) == "a" and node.disk == original and len(node.sysroot.boot_entries()) == 1
    assert "Pinned" not in node.run(["ostree", "admin", "status"]).stdout


def test_an_entry_that_a_person_chose_stays_chosen(node: OstreeNode) -> None:
    original, entries = node.disk, node.sysroot.boot_entries
    agent(node, "apply", config=config("a"))
    node.reboot()
    b = impatient_upgrade(node)
    # Nothing of the new deployment's own boot is left to see when its kernel does not start.
    node.sysroot.chosen_entry = 1
    agent(node, "apply", "--reboot", config=b, status=None)
    assert "went back to a: the boot loader or a person" in wait_for_verdict(node)["lastResult"]["reason"]
    assert files_of(node) == "a" and node.disk == original and len(entries()) == 1
    assert "--retry" in agent(node, "apply", config=b, status=2).stderr

    dead_end = config("dead-end", "old systemd.unit=emergency.target")
    assert "no boot would get far enough" in agent(node, "apply", config=dead_end, status=2).stderr


def test_an_os_that_a_power_cut_lost_is_staged_again_when_no_pod_starts(
    controller: Controller, node: OstreeNode, daemon: Service
) -> None:
    kill_at_staging(node, "unlocked")
    controller.desire(impatient_upgrade(node))
    wait_until_dead(daemon)
    node.run(["systemctl", "disable", daemon.UNIT])
    node.power_cut()
    node.start()
    assert wait_for_verdict(node)["healthy"]
    assert files_of(node) == "b" and node.path("/usr/share/marker").exists() and node.boots == 3


def test_with_the_old_deployment_gone_the_node_stays_and_says_so(node: OstreeNode) -> None:
    upgrade(node, "ostree admin undeploy 1; exit 1", timeout="10s")
    assert "stays on it, as the old deployment could not be booted again" in wait_for_verdict(node)["lastResult"]["reason"]
    assert files_of(node) == "b" and node.boots == 3
