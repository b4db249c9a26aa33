"""Ignition's own kernelArguments, on a machine with no cluster."""

import json
from pathlib import Path

import pytest
from os_node import agent, booted_arguments

from rigs.ostree import OstreeNode, Sysroot
from rigs.scratch import STATE, Json, Scratch, file

OWN = "root=LABEL=root console=ttyS0 mitigations=auto,nosmt"


def config(should_exist: str = "", should_not_exist: str = "") -> Json:
    lists = {"shouldExist": should_exist.split(), "shouldNotExist": should_not_exist.split()}
    return {"ignition": {"version": "3.4.0"}, "storage": {"files": [file("/etc/base")]}, "kernelArguments": lists}


def test_they_come_and_go_and_the_machines_own_return(tmp_path: Path) -> None:
    with Sysroot(OWN.split()) as sysroot, Scratch(tmp_path / "root") as root:
        flags = ("--sysroot", sysroot.path)
        assert root.apply(config("console=ttyS0", "absent"), *flags)["os"] == []
        assert root.apply(config("mitigations=off", "mitigations=auto,nosmt"), *flags)["unchecked"] == []
        assert sysroot.arguments() == "root=LABEL=root console=ttyS0 mitigations=off"
        root.run("--once", *flags)
        assert "still present" in root.run("--once", *flags, config=config("", "console=ttyS0"), status=1).stdout
        root.run("rollback", *flags)
        root.apply(config(), *flags)
        assert sysroot.arguments() == OWN


def test_an_argument_in_both_lists_is_put_in_order(tmp_path: Path) -> None:
    ordering = config("", "console=tty0 console=ttyS0")
    ordering["kernelArguments"]["shouldExist"] = ["console=tty0 console=ttyS0"]
    with Sysroot([*OWN.split(), "console=tty0"]) as sysroot, Scratch(tmp_path / "root") as root:
        root.apply(ordering, "--sysroot", sysroot.path)
        assert sysroot.arguments() == "root=LABEL=root mitigations=auto,nosmt console=tty0 console=ttyS0"
        root.run("--once", "--sysroot", sysroot.path)


def test_those_that_an_earlier_release_skipped_are_applied_by_the_next_update(tmp_path: Path) -> None:
    with Sysroot(OWN.split()) as sysroot, Scratch(tmp_path / "root") as root:
        flags = ("--sysroot", sysroot.path)
        root.write(f"{STATE}/currentconfig", json.dumps({"metadata": {"name": "a"}, "spec": {"config": config("a")}}))
        root.write("/etc/base", "")
        root.run("--once", *flags)
        root.apply(config("a b"), *flags)
        assert sysroot.arguments() == f"{OWN} a b"


@pytest.mark.parametrize("first", ["a=1 b=1", "a=1 b=1 c=1"])
def test_those_that_ignition_set_are_the_configs(tmp_path: Path, first: str) -> None:
    with Sysroot([*OWN.split(), "a=1", "b=1"]) as sysroot, Scratch(tmp_path / "root") as root:
        root.write("/etc/.ignition-result.json", "{}")
        for arguments in (first, "a=2 b=1", ""):
            root.apply(config(arguments), "--sysroot", sysroot.path)
            assert sysroot.arguments() == f"{OWN} {arguments}".strip()


def test_ignition_sets_none_of_a_machine_configs_own_arguments(tmp_path: Path) -> None:
    with Sysroot(OWN.split()) as sysroot, Scratch(tmp_path / "root") as root:
        root.write("/etc/.ignition-result.json", "{}")
        for name, arguments in (("a", ["mitigations=auto,nosmt"]), ("b", [])):
            spec = {"config": config(), "kernelArguments": arguments}
            root.apply({"kind": "MachineConfig", "metadata": {"name": name}, "spec": spec}, "--sysroot", sysroot.path)
        assert sysroot.arguments() == OWN


def test_a_running_machine_boots_with_them(tmp_path: Path) -> None:
    with OstreeNode(tmp_path / "node", arguments=OWN.split()) as node:
        agent(node, "apply", config=config("mitigations=off", "mitigations=auto,nosmt"))
        node.reboot()
        agent(node, "recover")
        assert booted_arguments(node) == "root=LABEL=root console=ttyS0 mitigations=off"
        agent(node, "--once")
