"""Nodes as a release left them, each in one file under stored/. Never change those files: add a folder to them.

To store the nodes of another release, with a build of it:

    sudo MCD_BUILD_DIR=BUILD PYTHONPATH=tests tests/rigs/box.sh /usr/bin/python3 -B tests/os/stored_nodes.py FOLDER
"""

import json
import os
import stat
import sys
import tempfile
from pathlib import Path
from typing import Mapping, Optional

from os_node import ARGUMENTS, agent, config, kill_at_staging, undeployable_config

from rigs.kube import session_cluster, wait_for
from rigs.managed import Controller, Process, Service
from rigs.needs import need_program
from rigs.ostree import OstreeNode, write_files
from rigs.scratch import STATE, Json, Scratch, file, machine_config

STORED = Path(__file__).parent / "stored"
RELEASES = ["first-release", "second-release", "third-release"]
OWN = "/var/lib/mcd-agent"
POLICY = "/etc/mcd-agent/config.toml"
# A change to these disrupts nothing. They are on two mounts, and the OS ships the last.
IN_ETC, IN_VAR = "/etc/nmstate/openshift/cluster.yml", "/var/lib/kubelet/config.json"
SHIPPED = "/etc/nmstate/openshift/shipped.yml"
KEPT = [OWN, STATE, "/etc/mcd-agent", "/etc/.mcd-agent-stage", "/var/.mcd-agent-stage", "/etc/release-name"]
KEPT += ["/etc/nmstate", IN_VAR, "/etc/modprobe.d"]


def quiet_config(name: str, overrides: bool = True) -> Json:
    files = {IN_ETC: name, IN_VAR: name, POLICY: f'[drift.paths]\n"{IN_ETC}" = "warn"\n'}
    files |= {SHIPPED: "overridden"} if overrides else {}
    return machine_config(name, [file(*each) for each in files.items()])


FIRST, SECOND, THIRD = quiet_config("first"), quiet_config("second"), quiet_config("third", overrides=False)
EMPTIED = ["/etc/nmstate/data", "/var/lib/kubelet/config.json"]
SOURCELESS = machine_config(
    "sourceless", [file("/etc/nmstate/base"), *({"path": path, "mode": 0o600, "overwrite": False} for path in EMPTIED)]
)
A, B_OF_FILES, B_OF_OS = config("a"), config("b"), config("b", "old new")
SICK = "/var/sick"  # While it is there, B_WITH_A_CHECK fails its trial.
B_WITH_A_CHECK = config("b")
B_WITH_A_CHECK["spec"]["config"]["storage"]["files"] += [
    file(POLICY, '[health]\ntimeout = "1s"\nwatch = "0s"\n'),
    file("/etc/mcd-agent/health.d/check", f"#!/bin/sh\ntest ! -e {SICK}\n", 0o755),
]
FAST = file(POLICY, '[health]\nwatch = "0s"\n[reboot]\nmethods = ["soft", "kexec"]\n')
A_WITH_FAST_REBOOTS, B_WITH_FAST_REBOOTS = config("a"), config("b")
for each in (A_WITH_FAST_REBOOTS, B_WITH_FAST_REBOOTS):
    each["spec"]["config"]["storage"]["files"] += [FAST, file(f"/etc/modprobe.d/{each['metadata']['name']}.conf")]


def deployment_of(node: OstreeNode) -> str:
    """The one that it has booted."""
    return node.disk.name


def load(release: str, name: str, replacements: Optional[Mapping[str, str]] = None) -> Json:
    """The replacements are for "bootId" and "deployment", which differ from node to node."""
    text = (STORED / release / f"{name}.json").read_text()
    for key, value in (replacements or {}).items():
        text = text.replace(json.loads(text)[key].replace("-", ""), value.replace("-", ""))  # As the records spell it.
    stored: Json = json.loads(text)
    return stored


def restore_disk(stored: Json, root: Path) -> None:
    for name, entry in stored["paths"].items():
        path = root / name[1:]
        path.parent.mkdir(parents=True, exist_ok=True)
        if "sameAs" in entry:
            os.link(root / entry["sameAs"][1:], path)
            continue
        if "modified" in entry:
            path.write_text(entry.get("text", "\0" * entry.get("zeros", 0)))
            os.utime(path, ns=(0, entry["modified"]))
        else:
            path.mkdir(exist_ok=True)
        path.chmod(int(entry["mode"], 8))


def restore_node_object(stored: Json, controller: Controller) -> None:
    controller.cordon(stored["cordoned"])
    controller.annotate(**stored["annotations"])
    controller.forget()


def paths_of(root: Path) -> Json:
    paths: Json = {}
    names: dict[tuple[int, int], str] = {}
    for top in (root / kept[1:] for kept in KEPT):
        for path in filter(Path.exists, [top, *sorted(top.rglob("*"))]):
            name, status = f"/{path.relative_to(root)}", path.lstat()
            if name.startswith(f"{OWN}/bin"):  # The host's copy of the agent.
                continue
            first = names.setdefault((status.st_dev, status.st_ino), name)
            paths[name] = {"mode": f"{stat.S_IMODE(status.st_mode):o}"} if first == name else {"sameAs": first}
            if first == name and path.is_file():
                if name.startswith(f"{OWN}/reserve/"):
                    paths[name] |= {"zeros": status.st_size, "modified": status.st_mtime_ns}
                else:
                    paths[name] |= {"modified": status.st_mtime_ns, "text": path.read_text()}
    return paths


def store(target: Path, root: Path, controller: Controller, **more: str) -> None:
    seen = controller.seen
    stored = {**more, "cordoned": seen.cordoned, "annotations": seen.annotations, "paths": paths_of(root)}
    target.write_text(json.dumps(stored, indent=1) + "\n")


def hold_back(node: OstreeNode, *units: str) -> None:
    """They do not run, so that the disk stays as it was left. A mask would tell the agent so."""
    condition = "[Unit]\nConditionPathExists=/nonexistent\n"
    write_files(node.path(), {f"/etc/systemd/system/mcd-agent-{unit}.service.d/held.conf": condition for unit in units})


def store_sourceless(folder: Path, work: Path) -> None:
    with Scratch(work / "sourceless") as root:
        for path in EMPTIED:
            root.write(path, f"the original {path}", 0o640)
        root.apply(SOURCELESS)
        (folder / "sourceless.json").write_text(json.dumps({"paths": paths_of(root.root)}, indent=1) + "\n")


def store_idle_and_crashed(folder: Path, work: Path) -> None:
    with Controller(session_cluster()) as controller, Scratch(work / "root") as root:
        root.write(SHIPPED, "the original")
        root.apply(FIRST)
        controller.provision(root.root, FIRST)
        with Process(controller, root.root):
            controller.wait_done(FIRST)
            controller.desire(SECOND)
            controller.wait_done(SECOND)
        store(folder / "idle.json", root.root, controller)

        for count in range(1, 100):
            kill = [need_program("strace"), "-o", "/dev/null", "-e", f"inject=/^rename:signal=KILL:when={count}"]
            root.run("apply", config=THIRD, wrapper=kill, status=-9)
            if root.read(IN_ETC) != root.read(IN_VAR):
                return store(folder / "crashed.json", root.root, controller)
            root.run("recover")


def store_reverting(folder: Path, work: Path) -> None:
    """Killed while it takes back an update whose OS could not be staged."""
    with Controller(session_cluster()) as controller, OstreeNode(work / "reverting", arguments=ARGUMENTS) as node:
        write_files(node.path(), {"/etc/release-name": "a"})
        controller.provision(node.path(), A)
        with Service(controller, node):
            controller.wait_done(A)
        kill_at_staging(node, "failing")
        agent(node, "apply", config=undeployable_config(node.sysroot), status=None)
        assert node.path(f"{OWN}/setback.json").exists()
        store(folder / "reverting.json", node.path(), controller, bootId=node.boot_id(), deployment=deployment_of(node))


def store_updates(folder: Path, work: Path, name: str, b: Json, finalizes: bool = True) -> None:
    with Controller(session_cluster()) as controller, OstreeNode(work / name, arguments=ARGUMENTS) as node:
        write_files(node.path(), {"/etc/release-name": "a"})
        controller.provision(node.path(), A)
        with Service(controller, node) as daemon:
            controller.wait_done(A)
            boot, deployment = node.boot_id(), deployment_of(node)
            # With no daemon in the next boot, the disk stays as this one left it.
            node.run(["systemctl", "disable", daemon.UNIT])
            hold_back(node, "boot-recover", "trial")
            node.break_finalization(not finalizes)
            controller.desire(b)
            node.wait_boot(after=boot)
            if finalizes:
                return store(folder / f"{name}.json", node.path(), controller, bootId=boot, deployment=deployment)

            # A mount stops the files from going back.
            node.run(["mount", "--bind", "/etc/release-name", "/etc/release-name"])
            agent(node, "recover", status=2)
            node.run(["umount", "/etc/release-name"])
            store(folder / f"{name}-half-way.json", node.path(), controller, bootId=boot, deployment=deployment)
            assert "the files are back at a" in agent(node, "recover", status=2).stderr
            store(folder / f"{name}.json", node.path(), controller, bootId=node.boot_id(), deployment=deployment)


def store_trials(folder: Path, work: Path) -> None:
    """The daemon's update, which fails its trial. In each of these the boot is the one that the trial has seen."""
    with Controller(session_cluster()) as controller, OstreeNode(work / "trial", arguments=ARGUMENTS) as node:

        def store_as(name: str) -> None:
            store(folder / f"{name}.json", node.path(), controller, bootId=node.boot_id())

        write_files(node.path(), {"/etc/release-name": "a", SICK: ""})
        controller.provision(node.path(), A)
        with Service(controller, node) as daemon:
            controller.wait_done(A)
            boot = node.boot_id()
            node.run(["systemctl", "disable", daemon.UNIT])
            hold_back(node, "trial")
            controller.desire(B_WITH_A_CHECK)
            node.wait_boot(after=boot)
            store_as("on-trial")
            node.run(["mount", "--bind", "/etc/release-name", "/etc/release-name"])
            agent(node, "judge", status=2)
            node.run(["umount", "/etc/release-name"])
            store_as("going-back")
            agent(node, "recover")
            store_as("gone-back")
            node.reboot()
            store_as("on-trial-after-going-back")
            daemon.start()
            controller.wait(lambda seen: seen["state"] == "Degraded" and not seen.cordoned, "the uncordon")
            daemon.stop()
            store_as("rejected")


def store_fast_reboot(folder: Path, work: Path) -> None:
    """A local update, for which a kexec is enough and a soft reboot is not."""
    with Controller(session_cluster()) as controller, OstreeNode(work / "fast", arguments=ARGUMENTS) as node:
        write_files(node.path(), {"/etc/release-name": "a"})
        agent(node, "apply", config=A_WITH_FAST_REBOOTS)
        node.reboot()
        wait_for(lambda: not node.is_on_trial(), "the verdict")
        agent(node, "apply", config=B_WITH_FAST_REBOOTS)
        store(folder / "kexec-pending.json", node.path(), controller, bootId=node.boot_id())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        places = Path(sys.argv[1]), Path(scratch)
        store_sourceless(*places)
        store_idle_and_crashed(*places)
        store_reverting(*places)
        store_updates(*places, "reboot-pending", B_OF_FILES)
        store_updates(*places, "os-staged", B_OF_OS)
        store_updates(*places, "os-given-up", B_OF_OS, finalizes=False)
        store_trials(*places)
        store_fast_reboot(*places)
