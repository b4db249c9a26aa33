"""What the machine had before a config asked for it stays. rpm-ostree and bootc are stand-ins."""

import json
from pathlib import Path

import pytest
from os_driver import system_of
from os_node import ORIGINALS, agent, booted_arguments, config, is_staged

from rigs.container_node import ContainerNode
from rigs.ostree import OstreeNode, Sysroot, write_files
from rigs.scratch import Scratch

OWN = "root=LABEL=root console=ttyS0 console=tty0 quiet"


def test_offline_the_machines_arguments_outlast_configs_and_rollbacks(tmp_path: Path) -> None:
    with Sysroot(OWN.split()) as sysroot, Scratch(tmp_path / "root") as root:
        flags = ("--sysroot", sysroot.path)
        root.apply(config("repeats", "quiet"), *flags)
        assert len(sysroot.boot_entries()) == 1 and root.path(ORIGINALS).stat().st_mode & 0o077 == 0
        root.apply(config("more", "quiet console=ttyS0 a"), *flags)
        assert sysroot.arguments() == f"{OWN} quiet console=ttyS0 a"
        root.run("rollback", *flags)
        assert sysroot.arguments() == f"{OWN} quiet"
        root.apply(config("drops", ""), *flags)
        assert sysroot.arguments() == OWN
        root.run("--once", *flags)


def test_rpm_ostree_leaves_the_machines_arguments_in_their_order(tmp_path: Path) -> None:
    with ContainerNode(tmp_path / "node", arguments=OWN.split()) as node:
        node.install_standins("rpm-ostree", "rpm")
        write_files(node.path(), {"run/ostree/auth.json": "{}"})
        for name, listed in (("repeats", "console=ttyS0 a"), ("drops", "")):
            agent(node, "apply", config=config(name, listed))
            if listed:
                assert node.path("/run/ostree/auth.json").read_text() == "{}", "an administrator's credentials stay"
            node.reboot()
            agent(node, "recover")
            assert booted_arguments(node) == f"{OWN} {listed}".strip()
            agent(node, "--once")


def test_an_administrators_package_and_repository_outlast_an_extension(tmp_path: Path) -> None:
    with ContainerNode(tmp_path / "node") as node:
        node.install_standins("rpm-ostree", "rpm")
        image = node.publish_extensions("krb5-workstation libkadm5")
        write_files(node.path(), {"etc/yum.repos.d/coreos-extensions.repo": "[mine]\nenabled=0\n"})
        with open(f"{node.sysroot.deployment()}.origin", "a") as origin:
            origin.write("[packages]\nrequested=libkadm5;\n")
        for extensions, layered in ((["kerberos"], ["krb5-workstation", "libkadm5"]), ([], ["libkadm5"])):
            agent(node, "apply", config=config("a", "", extensions=extensions, baseOSExtensionsContainerImage=image))
            node.reboot()
            agent(node, "recover")
            assert sorted(system_of(node)("deployments")[0]["packages"]) == layered
        assert [path.read_text() for path in node.path("/etc/yum.repos.d").iterdir()] == ["[mine]\nenabled=0\n"]


@pytest.mark.parametrize("listed_before", ["", "from-image"])
def test_an_argument_that_bootc_takes_from_a_new_image_stays(tmp_path: Path, listed_before: str) -> None:
    with ContainerNode(tmp_path / "node") as node:
        node.install_standins("bootc")
        image = node.publish_container("os:2", {"usr/lib/bootc/kargs.d/10.toml": 'kargs = ["from-image"]\n'})
        steps = [config("a", listed_before), config("b", "", image)]
        if not listed_before:
            steps = [config("a", "from-image a", image), config("b", "", image)]
        for wanted in steps:
            agent(node, "apply", config=wanted)
            node.reboot()
            agent(node, "recover")
            agent(node, "--once")
        assert booted_arguments(node) == "root=LABEL=root rw from-image"


def test_first_boot_tells_the_machines_console_from_what_the_installer_took_from_the_config(tmp_path: Path) -> None:
    with OstreeNode(tmp_path / "node", arguments=[*OWN.split(), "nosmt"]) as node:
        first = config("a", "console=ttyS0 nosmt")
        encapsulated = {**first, "spec": {**first["spec"], "config": {"ignition": {"version": "3.4.0"}}}}
        write_files(node.path(), {"etc/ignition-machine-config-encapsulated.json": json.dumps(encapsulated)})
        agent(node, "firstboot-complete-machineconfig", "--root-mount=/")
        assert not is_staged(node)
        write_files(node.path(), {"etc/machine-config-daemon/currentconfig": json.dumps(encapsulated)})
        agent(node, "apply", config=config("b", ""))
        node.reboot()
        assert booted_arguments(node) == OWN
