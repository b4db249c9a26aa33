"""The local commands, on an offline sysroot and on a booted node."""

import json
import subprocess
from pathlib import Path
from typing import Iterator, Optional

import pytest
from os_node import (
    ARGUMENTS,
    NEW_ARGUMENTS,
    ORIGINALS,
    agent,
    config,
    files_of,
    is_staged,
    kill_at_staging,
    next_config,
    runs_next_os,
    take_over,
    undeployable_config,
)

from rigs import BUILD_DIR
from rigs.kube import wait_for
from rigs.ostree import FIRST_IMAGE, RHCOS_RELEASE, OstreeNode, Sysroot
from rigs.scratch import Json, Scratch, file, machine_config

A = config("a")
OWN = "/var/lib/mcd-agent"


@pytest.fixture
def sysroot() -> Iterator[Sysroot]:
    with Sysroot(ARGUMENTS, {"usr/lib/os-release": RHCOS_RELEASE}) as made:
        yield made


@pytest.fixture
def root(tmp_path: Path, sysroot: Sysroot) -> Iterator[Scratch]:
    with Scratch(tmp_path / "root") as made:
        made.apply(A, "--sysroot", sysroot.path)
        made.path(ORIGINALS).unlink()  # As if upstream had put A's argument there.
        yield made


def kinds(result: "subprocess.CompletedProcess[str]", key: str = "findings") -> list[str]:
    return [item["kind"] for item in json.loads(result.stdout)[key]]


def test_offline_validate_plan_apply_and_roll_back(root: Scratch, sysroot: Sysroot) -> None:
    flags = ("--sysroot", str(sysroot.path), "--output", "json")
    b = next_config(sysroot)
    root.run("--once", *flags)
    assert kinds(root.run("--once", *flags, config=b, status=1)) == ["content", "image", "kernel-arguments"]
    packages = config("a", image="", kernelType="realtime", extensions=["usbguard"])
    assert kinds(root.run("--once", *flags, config=packages, status=1)) == ["kernel-type", "extensions"]
    assert kinds(root.run("plan", *flags, config=b, status=1), "os") == ["image", "kernel-arguments"]
    assert len(sysroot.boot_entries()) == 1

    assert "reboot" in [action["type"] for action in root.apply(b, "--sysroot", sysroot.path)["owed"]]
    assert (root.read("/etc/release-name"), sysroot.arguments()) == ("b", NEW_ARGUMENTS)
    assert (sysroot.deployment() / "usr/share/marker").exists()
    root.run("--once", *flags)
    root.run("plan", *flags, config=b)

    root.run("rollback", *flags)
    assert (root.read("/etc/release-name"), sysroot.arguments()) == ("a", "root=LABEL=root rw mine old")
    assert not (sysroot.deployment() / "usr/share/marker").exists() and not root.has(f"{OWN}/fallback")
    root.run("--once", *flags, config=A)


def test_offline_failures_leave_the_files_and_the_os(root: Scratch, sysroot: Sysroot) -> None:
    before = (root.snapshot(), sysroot.boot_entries())
    for wanted, message in [
        (undeployable_config(sysroot), "the update was rolled back"),
        (config("bad", image="ostree://absent"), "no complete commit for absent"),
        (config("bad", extensions=["usbguard"]), "needs rpm-ostree"),
    ]:
        assert message in root.run("apply", "--sysroot", sysroot.path, config=wanted, status=2).stderr
        assert (root.snapshot(), sysroot.boot_entries()) == before
        root.run("--once", "--sysroot", sysroot.path)


def test_a_deployment_directory_as_the_root(sysroot: Sysroot) -> None:
    def run(*arguments: str, wanted: Optional[Json] = None, status: int = 0) -> str:
        argv = [str(BUILD_DIR / "mcd-agent"), *arguments, f"--root={sysroot.deployment()}", f"--sysroot={sysroot.path}"]
        argv += ["--config=-"] if wanted else []
        result = subprocess.run(argv, input=json.dumps(wanted), capture_output=True, text=True)
        assert result.returncode == status, result
        return result.stderr

    assert "which no boot shows" in run("apply", wanted=machine_config("hidden", [file("/var/lib/hidden")]), status=2)
    assert not (sysroot.deployment() / "var/lib/hidden").exists()
    run("apply", wanted=A)
    (sysroot.deployment() / ORIGINALS[1:]).unlink()
    assert f"mount {sysroot.var} there" in run("apply", wanted=next_config(sysroot))
    assert (sysroot.deployment() / "etc/release-name").read_text() == "b" and sysroot.arguments() == NEW_ARGUMENTS
    run("--once")


def test_a_root_without_ostree_skips_the_os(tmp_path: Path) -> None:
    with Scratch(tmp_path / "root") as root:
        for command in ("apply", "--once"):
            assert "has no ostree deployment" in root.run(command, config=A).stdout


def test_booted_apply_reboot_and_roll_back(node: OstreeNode) -> None:
    take_over(node)
    b = next_config(node.sysroot)
    assert "reboot (for " in agent(node, "apply", config=b).stdout
    assert files_of(node) == "b" and is_staged(node)
    assert kinds(agent(node, "--once", "-o", "json", status=1)) == ["image", "kernel-arguments"]

    # Withdrawn before the reboot, it leaves nothing to boot.
    agent(node, "rollback")
    assert files_of(node) == "a" and not is_staged(node)

    # A staging that fails takes the files back.
    bad = undeployable_config(node.sysroot)
    assert "the update was rolled back" in agent(node, "apply", config=bad, status=2).stderr
    assert files_of(node) == "a" and not is_staged(node)

    before = node.boot_id()
    agent(node, "apply", "--reboot", config=b, status=None)
    node.wait_boot(after=before)
    assert files_of(node) == "b" and runs_next_os(node)
    agent(node, "--once")
    fewer = config("c", "", b["spec"]["osImageURL"])
    assert kinds(agent(node, "plan", "-o", "json", config=fewer, status=1), "os") == ["kernel-arguments"]
    assert 'kernel-arguments: remove "' in agent(node, "plan", config=fewer, status=1).stdout

    agent(node, "rollback")
    node.reboot()
    assert files_of(node) == "a" and node.sysroot.arguments() == "root=LABEL=root rw mine old"
    assert "pending:" not in agent(node, "recover").stdout
    agent(node, "--once")


def test_recover_finishes_a_killed_update_but_early_boot_leaves_the_os(node: OstreeNode) -> None:
    take_over(node)
    kill_at_staging(node, "failing")
    agent(node, "apply", config=undeployable_config(node.sysroot), status=None)
    assert "the update was rolled back" in agent(node, "recover", "--skip-os").stderr
    assert files_of(node) == "a"

    kill_at_staging(node, "before")
    agent(node, "apply", config=next_config(node.sysroot), status=None)
    assert files_of(node) == "b" and not is_staged(node)
    assert "leaving the OS of b" in agent(node, "recover", "--skip-os").stderr
    assert not is_staged(node)

    # Seen from outside with no sysroot, the OS cannot be staged, and must not be forgotten.
    offline = f'mount --bind "$0" "$1/var" && exec {BUILD_DIR}/mcd-agent recover --root "$1"'
    blind = subprocess.run(["unshare", "-m", "sh", "-c", offline, node.sysroot.var, node.disk], capture_output=True)
    assert blind.returncode == 2 and b"name it with --sysroot" in blind.stderr

    # The transaction is still open when the shutdown copies /etc to the new deployment.
    kill_at_staging(node, "unlocked")
    agent(node, "recover", status=None)
    assert is_staged(node) and list(node.path("/etc").glob(".mcd-agent*"))
    node.reboot()
    agent(node, "recover", "--skip-os")
    assert "pending:" not in agent(node, "recover").stdout
    assert files_of(node) == "b" and runs_next_os(node) and not list(node.path("/etc").glob(".mcd-agent*"))
    agent(node, "--once")


def test_power_lost_twice_gives_up_and_goes_back_to_the_booted_config(node: OstreeNode) -> None:
    take_over(node)
    b = next_config(node.sysroot)
    agent(node, "apply", config=b)
    c = {**config("c"), "spec": {**b["spec"], "config": config("c")["spec"]["config"]}}
    agent(node, "apply", config=c)

    node.power_cut()
    node.start()
    assert kinds(agent(node, "plan", "-o", "json", status=1), "os") == ["image", "kernel-arguments"]
    assert "staging c again" in agent(node, "recover").stderr
    assert is_staged(node)

    # As a unit that applies the config at each boot would: this must not reboot again.
    node.power_cut()
    node.start()
    errors = agent(node, "apply", "--reboot", config=c, status=2).stderr
    assert "the attempts are used up; the files are back at a" in errors
    assert files_of(node) == "a" and not runs_next_os(node) and not is_staged(node)
    agent(node, "--once")
    agent(node, "apply", config=c)
    assert is_staged(node)


def test_a_failed_repair_of_the_os_keeps_the_config(node: OstreeNode) -> None:
    agent(node, "apply", config=config("earlier"))
    take_over(node)
    node.run(["ostree", "admin", "deploy", "--karg-none", "--karg-append=root=LABEL=root", "origin:os/main"])
    node.reboot()
    node.break_finalization()
    agent(node, "apply")
    node.reboot()
    assert "the files stay as they are" in agent(node, "recover", status=2).stderr
    assert files_of(node) == "a"
    assert "pending:" not in agent(node, "recover").stdout


def test_an_os_that_upstream_has_moved_on_from_is_not_staged(node: OstreeNode) -> None:
    take_over(node)
    agent(node, "apply", config=next_config(node.sysroot))
    node.path("/etc/machine-config-daemon/currentconfig").write_text(json.dumps(config("c")))
    node.power_cut()
    node.start()
    # The host's judge is there first, or else this command is.
    said = agent(node, "recover").stderr
    wait_for(lambda: "no longer pending" in said + node.run(["journalctl", "--unit=mcd-agent-trial"]).stdout, "the warning")
    assert not is_staged(node)


def holding(name: str, text: str, image: str) -> Json:
    made = config(name, image=image)
    made["spec"]["config"]["storage"]["files"].append(file("/etc/held/file", text))
    return made


def test_a_file_that_the_image_holds_is_the_last_configs_after_a_shared_reboot(node: OstreeNode) -> None:
    layered = node.sysroot.remote.publish("os/layered", {"usr/etc/held/file": "baked"})
    agent(node, "apply", config=holding("a", "baked", layered))
    node.reboot()
    agent(node, "apply", config=holding("b", "other", FIRST_IMAGE))
    agent(node, "apply", config=holding("c", "baked", FIRST_IMAGE))
    node.reboot()
    assert node.path("/etc/held/file").read_text() == "baked" and not node.path("/usr/etc/held").exists()
    agent(node, "recover")
    agent(node, "--once")


@pytest.mark.parametrize("text", ["baked", "other"])
def test_a_file_that_the_image_holds_reaches_an_offline_deployment(text: str) -> None:
    with Sysroot(ARGUMENTS, {"usr/etc/held/file": "baked"}) as made:
        wanted = holding("b", text, made.remote.publish("os/next"))
        argv = [BUILD_DIR / "mcd-agent", "apply", "--root", made.deployment(), "--sysroot", made.path, "--config", "-"]
        subprocess.run([*map(str, argv)], input=json.dumps(wanted).encode(), check=True)
        assert (made.deployment() / "etc/held/file").read_text() == text
        assert not (made.deployment() / "usr/etc/held").exists()
