"""The walkthroughs that need no cluster."""

import contextlib
import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from walkthrough import Walkthrough, in_directory

from rigs.kube import wait_for
from rigs.needs import need_program, need_root
from rigs.node import ENVIRONMENT, Node
from rigs.scratch import file, machine_config

IGNITION = Path("/usr/lib/dracut/modules.d/30ignition/ignition")
# Debian has no Butane. This stands in for it, and knows only the fields that edge-box.md uses.
BUTANE = """
import json, sys, urllib.parse, yaml
assert sys.argv[1] == "--strict"
config = yaml.safe_load(open(sys.argv[2]) if sys.argv[2:] else sys.stdin)
assert (config.pop("variant"), config.pop("version")) == ("fcos", "1.4.0")
for user in config["passwd"]["users"]:
    user["sshAuthorizedKeys"] = user.pop("ssh_authorized_keys")
for file in config["storage"]["files"]:
    file["contents"]["source"] = "data:," + urllib.parse.quote(file["contents"].pop("inline"))
print(json.dumps({"ignition": {"version": "3.3.0"}, **config}))
"""


def write_program(path: Path, text: str) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def test_the_ci_gate(tmp_path: Path) -> None:
    names = {f"GIT_{who}_{what}": "a@example.test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
    (tmp_path / "repository/bin").mkdir(parents=True)
    (tmp_path / "repository/bin/kubectl").symlink_to(need_program("kubectl"))
    with Walkthrough("ci.md", in_directory(tmp_path / "repository", TMPDIR=str(tmp_path), **names)) as page:
        page.rest()


def test_the_image_build(tmp_path: Path) -> None:
    need_root()
    with Walkthrough("image-build.md", in_directory(tmp_path)) as page:
        page.rest()


def test_the_support_case(tmp_path: Path) -> None:
    """One file was edited, one was scrubbed, and one was not collected."""
    chrony, kubelet = "pool ntp.example.com iburst\n", "kind: KubeletConfiguration\ntoken: %s\n"
    files = [file("/etc/chrony.conf", chrony), file("/etc/kubernetes/kubelet.conf", kubelet % "abcdef")]
    files.append(file("/var/lib/kubelet/config.json", "{}", 0o600))
    later = [*files, file("/etc/motd", "Welcome\n")]
    configs = [machine_config("rendered-worker-1", files=files), machine_config("rendered-worker-2", files=later)]
    (tmp_path / "mcs.yaml").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": configs}))

    report = tmp_path / "sosreport-worker-a"
    (report / "etc/kubernetes").mkdir(parents=True)
    (report / "etc/chrony.conf").write_text(chrony + "server 10.0.0.9 iburst\n")
    (report / "etc/kubernetes/kubelet.conf").write_text(kubelet % "********")
    shutil.make_archive(str(report), "xztar", tmp_path, report.name)
    shutil.rmtree(report)

    with Walkthrough("support-case.md", in_directory(tmp_path)) as page:
        page.rest()


def provision(node: Node, config: Path, work: Path) -> None:
    """Runs Ignition on the disk of a node that has never booted, and applies the presets as a first boot does."""
    if not IGNITION.exists():
        pytest.skip(f"needs {IGNITION}")
    # Debian's Ignition insists on relabelling, and the node has no SELinux policy.
    write_program(work / "setfiles", "#!/bin/sh\ncat >/dev/null\n")
    selinux = node.disk / "etc/selinux/config"
    selinux.parent.mkdir(exist_ok=True)
    selinux.write_text("SELINUX=disabled\nSELINUXTYPE=targeted\n")
    variables = {"IGNITION_CONFIG_FILE": str(config), "IGNITION_SYSTEM_CONFIG_DIR": str(work)}
    variables["PATH"] = f"{work}:{ENVIRONMENT['PATH']}"
    flags = ["-platform=file", f"-root={node.disk}", "-log-to-stdout"]
    flags += [f"-{name}={work / name}" for name in ("config-cache", "state-file", "neednet")]
    for stage in ("fetch", "files"):
        subprocess.run([str(IGNITION), *flags, f"-stage={stage}"], env=variables, check=True)
    subprocess.run(["systemctl", "--root", node.disk, "preset", "sensor.service"], check=True)


def test_the_edge_box(tmp_path: Path) -> None:
    workstation = tmp_path / "workstation"
    shell = in_directory(workstation)
    write_program(workstation / "bin/butane", f"#!{sys.executable}\n{BUTANE}")
    # Ignition writes SSH keys as their user, who cannot enter tmp_path. /run is private to the box.
    node = Node(Path("/run/edge-box"))

    def connect() -> None:
        """Makes `ssh HOST COMMAND` run the command as root in this boot of the node."""
        enter = shlex.join(node.command(["sh", "-ec", 'sudo() { "$@"; }; shift; eval "$*"', "ssh"]))
        write_program(workstation / "bin/ssh", f'#!/bin/sh\nexec {enter} "$@"\n')

    with contextlib.ExitStack() as stack, Walkthrough("edge-box.md", shell) as page:
        stack.callback(node.stop)
        page.section("Start from Butane")
        provision(node, workstation / "site.ign", tmp_path / "ignition")
        node.start()
        connect()
        for heading in ("Take the machine over", "Change a setting", "Rotate a key", "Remove a file, and undo that"):
            page.section(heading)
        page.step()
        boot = node.boot_id()
        subprocess.run(node.command(["systemctl", "reboot"]), check=False)
        node.wait_boot(after=boot)
        wait_for(lambda: not node.is_on_trial(), "the verdict")
        connect()
        page.section("Apply from a timer")
        page.step(patience=60)
        page.rest()
