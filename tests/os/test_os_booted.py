"""Booted deployments, with real libostree and systemd."""

import pytest
from os_driver import Failed, System, Unreconcilable, change, spec, steady, system_of
from os_node import ARGUMENTS, PAGES

from rigs.ostree import FIRST_IMAGE, OstreeNode, write_files

DRIVER = "/var/driver/bin/os-driver"
WITH_FIPS = """
id=$(cat /proc/sys/kernel/random/boot_id)
mount -t tmpfs tmpfs /proc/sys && cd /proc/sys && mkdir -p crypto kernel/random
echo 1 >crypto/fips_enabled && echo "$id" >kernel/random/boot_id && exec "$@"
"""


@pytest.mark.parametrize("place", ["pod", "outside"])
def test_an_update_from_download_to_validation(node: OstreeNode, place: str) -> None:
    system = system_of(node, place)
    if place != "outside":
        # As on CoreOS.
        node.run(["sh", "-ec", "mount -o remount,bind,ro /sysroot; mount -o remount,bind,ro /boot"])
    image = node.sysroot.remote.publish("os/next", {"usr/share/marker": "2"})
    old = spec("old", image=FIRST_IMAGE)
    wanted = change(old, spec([*PAGES.split(), 'a="b c"'], image=image))
    assert system("is_booted") is True
    assert system.faults(change(old, old)) == []

    system("check", wanted)
    system("download", wanted)
    assert system.roles() == ["booted"]
    node.sysroot.remote.available = False
    system("stage", wanted)
    system("stage", wanted)
    assert system.roles() == ["staged", "booted"]
    assert [mismatch["kind"] for mismatch in system("mismatches", wanted)] == ["image", "kernel-arguments"]
    if place != "outside":
        assert node.run(["touch", "/sysroot/x"], check=False).returncode != 0
    node.path("/etc/after-staging").write_text("kept")

    node.reboot()
    assert node.sysroot.arguments() == f'root=LABEL=root rw mine {PAGES} a="b c"'
    assert node.run(["cat", "/usr/share/marker", "/etc/after-staging"]).stdout == "2kept"
    assert system.faults(wanted) == []
    assert system("finalization_error") is None
    assert system.roles() == ["booted", "rollback"]
    system("drop_rollback")
    system("drop_rollback")
    assert system.roles() == ["booted"]
    assert "mcd-agent" not in node.run(["ostree", "refs"]).stdout


def test_a_leftover_pending_deployment_is_cleared(node: OstreeNode) -> None:
    system = system_of(node)
    node.sysroot.remote.publish("os/next")
    # Named by its checksum, the commit has no ref to keep it from being pruned with the leftover.
    wanted = steady("new", image="ostree://origin:" + node.sysroot.remote.checksum("os/next"))
    system("download", wanted)
    node.sysroot.remote.available = False
    for option, role in (("--stage", "staged"), ("--retain-rollback", "pending")):
        system("drop_pending")
        assert system.roles() == ["booted"]
        node.run(["ostree", "admin", "deploy", option, "--karg-append=leftover", "origin:os/main"])
        assert system.roles() == [role, "booted"]
    system("stage", wanted)
    assert system.roles() == ["staged", "booted"]
    assert system("deployments")[0]["kernel_arguments"] == [*ARGUMENTS, "new"]

    with pytest.raises(Failed, match="no complete commit"):
        system("stage", steady(image="ostree://absent"))
    assert system.roles() == ["booted"]


def test_a_failed_finalization_is_explained(node: OstreeNode) -> None:
    system, wanted = system_of(node), steady("new")
    node.break_finalization()
    system.update(wanted)
    node.reboot()
    assert system.faults(wanted) == ["missing expected kernel arguments: [new]"]
    # As on a real node, the error has moved from its file to this boot's journal.
    assert not node.path("/boot/ostree/finalize-failure.stamp").exists()
    assert "grub" in node.run(["journalctl", "--boot", "--unit=ostree-boot-complete.service"]).stdout
    for place in ("inside", "pod", "outside"):
        assert "grub" in system_of(node, place)("finalization_error"), place

    # With no journal to read, the state of the service that took the error tells.
    assert not node.path("/boot/ostree/finalize-failure.stamp").exists()
    node.run(["mount", "--bind", "/usr/bin/false", "/usr/bin/journalctl"])
    assert "ostree-boot-complete.service reports that finalization failed" in system("finalization_error")

    # A finalization that is cut short leaves no message of its own.
    node.break_finalization(False)
    hang = "[Service]\nExecStop=\nExecStop=/usr/bin/sleep 100\nTimeoutStopSec=200ms\n"
    write_files(node.path("/run/systemd/system"), {"ostree-finalize-staged.service.d/hang.conf": hang})
    node.run(["systemctl", "daemon-reload"])
    system("stage", wanted)
    node.reboot()
    assert "failed with result 'timeout'" in system("finalization_error")

    system("stage", wanted)
    node.reboot()
    assert system.faults(wanted) == []
    assert system("finalization_error") is None
    node.run(["mount", "--bind", "/usr/bin/false", "/usr/bin/journalctl"])
    assert system("finalization_error") is None

    node.run(["ostree", "admin", "pin", "1"])
    system("drop_rollback")
    assert system.roles() == ["booted", "rollback"]


def test_what_the_running_kernel_says(node: OstreeNode) -> None:
    system, wanted = system_of(node), steady(['a="b c"', "d='e", "f'", "$tuned_params", "new"])
    system.update(wanted)
    node.reboot()
    options = node.directory / "options"
    options.write_text('BOOT_IMAGE=/vmlinuz "a=b c" "d=e f" skew_tick=1 new\n')
    assert system.faults(wanted) == []
    options.write_text('BOOT_IMAGE=/vmlinuz "a=b c" "d=e f"\n')
    assert system.faults(wanted) == [
        "missing expected kernel arguments: [new] in /proc/cmdline, although the boot entry is right"
    ]

    with_fips = System(lambda: node.command(["unshare", "--mount", "sh", "-ec", WITH_FIPS, "sh", DRIVER, "/", ""]))
    assert with_fips.faults(steady()) == ["expected FIPS mode to be disabled, but it is enabled"]
    assert with_fips.faults(steady(fips=True)) == []
    with_fips("check", change(spec(), spec(fips=True)))
    with pytest.raises(Unreconcilable, match="refusing to modify FIPS on a running cluster"):
        with_fips("check", change(spec(fips=True), spec()))


def test_refusals_on_a_booted_node(node: OstreeNode) -> None:
    with pytest.raises(Unreconcilable, match="needs rpm-ostree or else bootc and podman, which this host lacks"):
        system_of(node)("check", steady(image="example.com/os:1"))
    with pytest.raises(Failed, match="takes no offline sysroot"):
        System(lambda: node.command([DRIVER, "/", "/sysroot"]))("deployments")
    with pytest.raises(Failed, match="this machine is booted from the sysroot"):
        System(lambda: node.command([DRIVER, "/sysroot", ""]))("stage", steady("new"))


# As the real one does, it makes the default entry the one that boots. It is a stand-in.
ZIPL = """#!/bin/sh
[ ! -e /var/zipl-fails ] || exit 1
grep -h ^options "$(ls /boot/loader/entries/* | sort -V | tail -n 1)" >/var/boot-record
"""


# In a container on x86_64, the zipl backend of Debian 13's libostree crashes before it runs the program.
@pytest.mark.parametrize("tree", ["bookworm"], indirect=True)
def test_zipl_is_run_until_the_boot_record_has_the_deployment_to_go_back_to(node: OstreeNode) -> None:
    system, record = system_of(node, "pod"), node.var / "boot-record"
    write_files(node.var, {"usrlocal/bin/zipl": ZIPL})
    (node.var / "usrlocal/bin/zipl").chmod(0o755)
    node.sysroot.configure("sysroot.bootloader", "zipl")
    old = system("booted_deployment")
    system.update(change(spec(), spec("new")))
    node.reboot()
    assert "new" in record.read_text().split()

    (node.var / "zipl-fails").touch()
    with pytest.raises(Failed, match="write the boot entries"):
        system("return_to", old)
    (node.var / "zipl-fails").unlink()
    system("return_to", old)
    assert (
        record.read_text() == f"options {node.sysroot.boot_entries()[0]}\n" and "new" not in record.read_text().split()
    )
