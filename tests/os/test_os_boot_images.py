"""First boot from a boot image with old programs. rpm-ostree and setenforce are stand-ins; systemd, podman and the
deployments are real."""

import contextlib
import json
import subprocess
from pathlib import Path
from typing import Iterator

import pytest
from os_driver import Unreconcilable, steady, system_of
from os_node import agent, booted_arguments, is_staged

from rigs.container_node import ContainerNode
from rigs.kube import wait_for
from rigs.ostree import write_files
from rigs.scratch import machine_config

ENCAPSULATED = "/etc/ignition-machine-config-encapsulated.json"
FIRSTBOOT = ("firstboot-complete-machineconfig", "--root-mount=/")
ENFORCE = "/sys/fs/selinux/enforce"
UNIT = "mcd-agent-deploy-from-self.service"
# The tests' images hold no programs, so containers get the node's.
LENT = ["/usr:/usr:ro", "/usr/bin:/bin:ro", "/usr/lib:/lib:ro", "/usr/lib64:/lib64:ro", "/var/usrlocal:/var/usrlocal:ro"]
# A file in place of selinuxfs, in the node's own mount namespace.
IMITATE_SELINUX = """mkdir /run/fs && mount --make-private -t tmpfs tmpfs /run/fs && mkdir /run/fs/cgroup /run/fs/selinux
printf 1 >/run/fs/selinux/enforce && mount --make-rprivate --rbind /sys/fs/cgroup /run/fs/cgroup
mount --make-rprivate --rbind /run/fs /sys/fs && umount --lazy /run/fs"""
REBOOT_UNITS = ["reboot.target", "systemd-logind.service"]


@pytest.fixture
def node(tmp_path: Path) -> Iterator[ContainerNode]:
    made = ContainerNode(tmp_path / "node")
    made.install_standins("rpm-ostree", "rpm", "setenforce")
    write_files(made.disk, {"etc/containers/containers.conf.d/lent.conf": f"[containers]\nvolumes = {json.dumps(LENT)}\n"})
    with made:
        yield made


def provision(node: ContainerNode) -> str:
    """Returns the image. Its base commit has a newer rpm-ostree, and only the whole image has the marker."""
    node.sysroot.remote.publish("os/base", {"usr/share/new-rpm-ostree": ""})
    image = node.publish_container("os", {"base-commit": node.sysroot.remote.checksum("os/base"), "usr/share/marker": ""})
    write_files(node.path(), {ENCAPSULATED: json.dumps(machine_config("first", osImageURL=image, kernelArguments=["new"]))})
    return image


def first_boot(node: ContainerNode) -> None:
    before = node.boot_id()
    agent(node, *FIRSTBOOT, status=None)
    node.wait_boot(after=before)


@contextlib.contextmanager
def trying(node: ContainerNode) -> Iterator[None]:
    """First boot, as a service that is killed at the end."""
    logged = "--property=StandardError=append:/var/log/first"
    node.run(["systemd-run", "--unit=first", "--collect", logged, "mcd-agent", *FIRSTBOOT])
    yield
    node.run(["systemctl", "kill", "--signal=KILL", "first"])
    node.run(["systemctl", "stop", "first"], check=False)


def wait_log(node: ContainerNode, text: str) -> None:
    log = node.path("/var/log/first")
    wait_for(lambda: log.exists() and text in log.read_text(), f"{text!r} in the log", timeout=120)


def test_an_old_rpm_ostree_is_replaced_first_and_selinux_is_never_left_permissive(node: ContainerNode) -> None:
    image = provision(node)
    write_files(node.standin_state, {"too-old": "", "fail": "rpm-ostree rebase", "hold": ""})
    write_files(node.path(), {"etc/mco/proxy.env": "HTTPS_PROXY=http://127.0.0.1:1\n"})
    node.run(["sh", "-ec", IMITATE_SELINUX])
    with pytest.raises(Unreconcilable, match="rpm-ostree is too old for container images"):
        system_of(node)("check", steady(image=image))

    # The agent is killed in the middle, and then the command fails.
    with trying(node):
        wait_for((node.standin_state / "proxy-seen").exists, "the container")
    assert node.path(ENFORCE).read_text() == "0"
    with trying(node):
        wait_log(node, f"waiting for an earlier {UNIT}")
        (node.standin_state / "hold").unlink()
        wait_log(node, "made to fail; trying again in a minute")
        assert node.path(ENFORCE).read_text() == "1" and not is_staged(node)
    assert node.take_calls("setenforce") == ["setenforce 0", "setenforce 1"] * 2
    assert (node.standin_state / "proxy-seen").read_text() == "http://127.0.0.1:1\n"

    # It succeeds, and the reboot does not. The next try finds the commit staged.
    (node.standin_state / "fail").unlink()
    node.run(["systemctl", "mask", "--runtime", "--now", *REBOOT_UNITS])
    with trying(node):
        wait_log(node, "cannot reboot")
    assert node.path(ENFORCE).read_text() == "1" and is_staged(node)
    node.run(["umount", "--lazy", "/sys/fs"])
    node.run(["systemctl", "unmask", "--runtime", *REBOOT_UNITS])
    first_boot(node)
    assert sum(call.startswith("rpm-ostree rebase") for call in node.take_calls()) == 1
    assert node.path("/usr/share/new-rpm-ostree").exists() and not node.path("/usr/share/marker").exists()
    assert node.path(ENCAPSULATED).exists() and not node.path("/etc/machine-config-daemon/currentconfig").exists()
    first_boot(node)
    assert node.path("/usr/share/marker").exists() and booted_arguments(node).endswith(" new")
    assert not node.path(ENCAPSULATED).exists() and not node.path("/var/lib/mcd-agent/deployed-from-self").exists()
    story = node.run(["journalctl", "--identifier=mcd-agent", "--output=cat"]).stdout
    assert "the boot image is too old" in story and "first boot applies first" in story


def test_a_commit_that_never_boots_causes_no_loop_of_reboots(node: ContainerNode) -> None:
    provision(node)
    write_files(node.standin_state, {"too-old": ""})
    node.break_finalization()
    for _ in range(2):
        first_boot(node)
    with trying(node):
        wait_log(node, "after 2 reboots into its base commit")
    assert node.boots == 3 and not is_staged(node) and "grub" in node.path("/var/log/first").read_text()
    assert node.take_calls("setenforce") == []


NO_SIGNATURE = "Creating importer: Source image rejected: A signature was required, but no signature exists"


def test_no_other_failure_beside_an_old_skopeo_makes_an_image_deploy_itself(node: ContainerNode) -> None:
    provision(node)
    write_files(
        node.standin_state, {"fail": "rpm-ostree rebase --experimental --download-only", "message": "connection reset"}
    )
    with subprocess.Popen(
        node.command(["mcd-agent", "firstboot-complete-machineconfig", "--root-mount=/"]),
        stderr=subprocess.PIPE,
        text=True,
    ) as run:
        said = next(
            line for line in run.stderr or [] if "trying again in a minute" in line or "deploys its own" in line
        )
        node.power_cut()
    assert "connection reset" in said and node.take_calls("setenforce") == []


def test_first_boot_needs_no_system_call_that_linux_4_18_lacks(node: ContainerNode) -> None:
    provision(node)
    lacking = "pidfd_open pidfd_send_signal pidfd_getfd openat2 clone3 close_range faccessat2 epoll_pwait2 fchmodat2 mount_setattr"
    refusal = [f"--property=SystemCallFilter=~{lacking}", "--property=SystemCallErrorNumber=ENOSYS"]
    boot = node.boot_id()
    node.run(["systemd-run", *refusal, "mcd-agent", *FIRSTBOOT])
    node.wait_boot(after=boot)
    assert not node.path(ENCAPSULATED).exists() and node.path("/usr/share/marker").exists()


def test_an_image_that_an_old_skopeo_cannot_read_deploys_itself(node: ContainerNode) -> None:
    provision(node)
    write_files(
        node.standin_state, {"fail": "rpm-ostree rebase --experimental --download-only", "message": NO_SIGNATURE}
    )
    first_boot(node)
    assert node.path("/usr/share/new-rpm-ostree").exists() and node.path(ENCAPSULATED).exists()


def test_only_an_old_podman_pulls_under_the_policy_for_it(node: ContainerNode) -> None:
    strict, lax = ({"default": [{"type": kind}]} for kind in ("reject", "insecureAcceptAnything"))
    policies = {"etc/containers/policy.json": strict, "etc/machine-config-daemon/policy-for-old-podman.json": lax}
    write_files(node.path(), {path: json.dumps(policy) for path, policy in policies.items()})
    wrapper = node.sysroot.var / "usrlocal/bin/podman"
    for version, policy in (("4.2.0", True), ("4.4.1", False)):
        wrapper.write_text(f'#!/bin/sh\n[ "$1" != --version ] || exec echo podman version {version}\nexec /usr/bin/podman "$@"\n')
        wrapper.chmod(0o755)
        system = system_of(node)
        system("download", steady(image=node.publish_container(f"os:{version}")))
        assert ("--signature-policy" in system.log) == policy
        write_files(node.path(), {"etc/containers/policy.json": json.dumps(lax)})
