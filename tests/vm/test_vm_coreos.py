"""The shipped image, run privileged on a node with GRUB, composefs and SELinux enforcing. The host has no agent."""

import contextlib
import json
import subprocess
import time
from typing import Any, Iterator, Optional, Sequence

import pytest

from rigs.images import build_image
from rigs.kube import wait_for
from rigs.needs import need_shared
from rigs.ostree import FIRST_REF
from rigs.scratch import STATE, Json, file, machine_config
from rigs.vm import BOOT_TIMEOUT
from rigs.vm_coreos import NEXT_IMAGE, CoreosVm

OWN = "/var/lib/mcd-agent"
KEYS = "/var/home/core/.ssh/authorized_keys.d/ignition"
ORIGINAL = "/etc/ssh/sshd_config"
ARGUMENT = 'note="a; b"'


def full_size(name: str, *files: Json, **spec: Any) -> Json:
    """A control plane's config. Its units stay off, since they would wait for a cluster."""
    config = machine_config(name, [file("/usr/local/bin/tool", "tool", 0o755)])
    config["spec"] = json.loads((need_shared() / "configs/master-a.json").read_text())["spec"]
    ignition = config["spec"]["config"]
    ignition["systemd"]["units"] = [unit | {"enabled": False} for unit in ignition["systemd"]["units"]]
    ignition["storage"]["files"] += files
    core = {"name": "core", "sshAuthorizedKeys": ["ssh-ed25519 AAAA"], "passwordHash": "$6$a$b"}
    ignition["passwd"] = {"users": [core]}
    config["spec"] |= spec
    return config


GOOD = full_size("good", file(ORIGINAL, "# ours\n"), osImageURL=NEXT_IMAGE, kernelArguments=[ARGUMENT])


class Host:
    def __init__(self, node: CoreosVm, image: str) -> None:
        self.node = node
        self._image = image

    def agent(
        self, *argv: str, config: Optional[Json] = None, mounts: Sequence[str] = ()
    ) -> "subprocess.CompletedProcess[str]":
        """In a container like the DaemonSet's."""
        pod = ["podman", "run", "--rm", "--privileged", "--pid=host", "--net=host", "--read-only", "--log-driver=none"]
        pod += [f"--volume={volume}" for volume in ("/:/rootfs:rslave", *mounts)]
        if config:
            self.node.write("/var/tmp/config.json", json.dumps(config))
            argv += ("--config=/rootfs/var/tmp/config.json",)
        return self.node.run([*pod, self._image, *argv, "--root=/rootfs"], check=False, timeout=BOOT_TIMEOUT)

    def succeeds(self, *argv: str, config: Optional[Json] = None) -> str:
        result = self.agent(*argv, config=config)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def update(self, config: Json, reboots: int) -> None:
        """Waits for the verdict of the trial. `reboots` counts those that go through the firmware."""
        boots = self.node.boots + reboots
        result = self.agent("apply", "--reboot", config=config)
        assert result.returncode in (0, -1, 143), result.stdout + result.stderr
        deadline = time.monotonic() + (reboots + 1) * BOOT_TIMEOUT
        while self.node.boots < boots:
            self.node.assert_is_on()
            assert time.monotonic() < deadline, f"too few reboots: {result.stderr}{self.trial_log()}"
            time.sleep(1)
        while not self.is_judged():
            self.node.assert_is_on()
            assert time.monotonic() < deadline, f"no verdict: {result.stderr}{self.trial_log()}"
            time.sleep(5)
        self.node.wait_boot()
        assert self.node.boots == boots, self.trial_log()

    def is_judged(self) -> bool:
        with contextlib.suppress(OSError):  # It is between two boots.
            return self.node.run(["test", "!", "-e", f"{OWN}/trial.json"], check=False, timeout=60).returncode == 0
        return False

    def reboots(self) -> list[str]:
        """What the trail says of each."""
        trail = self.node.run([f"{OWN}/bin/mcd-agent", "log", "--kind=reboot", "--output=json"]).stdout
        return [entry["reason"] for entry in json.loads(trail)["entries"]]

    def trial_log(self) -> str:
        return self.node.run(["journalctl", "--unit=mcd-agent-*", "--no-pager"], check=False).stdout

    def mislabelled(self) -> set[str]:
        # A backup keeps the label of its original.
        places = ["/etc", "/var/home", "/var/usrlocal", OWN, "/var/lib/kubelet", "-e", f"{STATE}/orig"]
        # The policy lets it write to a pipe, and not to the rig's file.
        argv = ["bash", "-o", "pipefail", "-c", 'restorecon -nRvFi "$@" 2>&1 | cat', "bash", *places]
        return {line for line in self.node.run(argv).stdout.splitlines() if not line.startswith("Can't stat exclude")}


@pytest.fixture(scope="module")
def host(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Host]:
    """It has been updated to GOOD, and each test leaves it there, but for the last."""
    image = build_image()
    with CoreosVm(tmp_path_factory.mktemp("vm"), image) as node:
        host = Host(node, image)
        host.update(GOOD, reboots=1)
        yield host


def test_the_image_updates_the_files_the_arguments_and_the_os(host: Host) -> None:
    node = host.node
    assert node.run(["getenforce"]).stdout == "Enforcing\n"
    assert node.run(["findmnt", "--noheadings", "--output=SOURCE", "/"]).stdout == "composefs\n"
    # GRUB quotes the whole word, which means the same to the kernel.
    assert ARGUMENT.replace('"', "") in node.read("/proc/cmdline").replace('"', "")
    assert [node.read(path) for path in ("/usr/share/marker", "/etc/only-in-next", ORIGINAL)] == ["2", "2", "# ours\n"]
    assert "matches good" in host.succeeds("--once")
    assert host.mislabelled() == set()


def test_a_wrong_label_is_found_and_repaired(host: Host) -> None:
    host.node.run(["chcon", "--type=tmp_t", KEYS])
    assert [KEYS in line for line in host.mislabelled()] == [True]
    (finding,) = json.loads(host.agent("--once", "--output=json").stdout)["findings"]
    assert [finding[key] for key in ("kind", "expected", "found")] == ["label", "ssh_home_t", "tmp_t"]
    host.succeeds("repair")
    assert host.mislabelled() == set()


def test_libraries_that_cannot_read_the_host_are_refused(host: Host) -> None:
    if subprocess.run(["pkg-config", "--atleast-version=2024.2", "ostree-1"]).returncode == 0:
        pytest.skip("the image's own libostree can read a composefs host")
    (library,) = host.node.run(["sh", "-c", "realpath /usr/lib/*/libostree-1.so.1"]).stdout.split()
    result = host.agent("--once", mounts=[f"/dev/null:/rootfs{library}"])
    assert result.returncode == 2 and "libostree-1.so.1" in result.stderr
    assert "too old for a host that boots with composefs. Use an agent that was compiled on" in result.stderr


def test_a_failed_trial_is_rolled_back_by_what_the_pod_left(host: Host) -> None:
    node = host.node
    script = "#!/bin/sh\necho $(getenforce) $(id -Z) $(cat /proc/$PPID/cgroup) >/var/tmp/judged\nexit 1\n"
    files = [
        file("/etc/mcd-agent/health.d/check", script, 0o755),
        file("/etc/mcd-agent/config.toml", '[health]\ntimeout = "30s"\n'),
    ]
    # It boots the new OS, then the old one, and then the old one with the old files.
    host.update(full_size("bad", *files, osImageURL=f"ostree://{FIRST_REF}", kernelArguments=["bad"]), reboots=3)

    mode, context, cgroup = node.read("/var/tmp/judged").split()
    assert (mode, cgroup) == ("Enforcing", "0::/system.slice/mcd-agent-trial.service"), context
    status = json.loads(host.agent("status", "--output=json").stdout)
    assert (status["current"]["config"], status["trial"]) == ("good", None)
    (finding,) = status["findings"]
    assert "bad failed its trial" in finding["message"] and "health.d/check" in finding["message"]
    assert "bad" not in node.read("/proc/cmdline").split() and node.read("/usr/share/marker") == "2"
    assert host.mislabelled() == set()
    denials = node.run(["journalctl", "--grep=avc: +denied"], check=False).stdout.splitlines()
    assert [line for line in denials if "mcd-agent" in line] == []


def test_each_update_takes_the_fastest_reboot_that_is_enough(host: Host) -> None:
    node = host.node
    settings = file("/etc/mcd-agent/config.toml", '[reboot]\nmethods = ["soft", "kexec", "full"]\n')

    def update(name: str, image: str, arguments: list[str], reboots: int = 0) -> bool:
        """Returns whether the kernel is a new one."""
        before = node.boot_id()
        host.update(
            full_size(name, settings, file(ORIGINAL, f"# {name}\n"), osImageURL=image, kernelArguments=arguments),
            reboots,
        )
        assert f"matches {name}" in node.run([f"{OWN}/bin/mcd-agent", "--once"]).stdout, host.trial_log()
        return node.boot_id() != before

    first = f"ostree://{FIRST_REF}"
    assert not update("files", NEXT_IMAGE, [ARGUMENT]) and host.reboots()[-1] == "a soft reboot"
    assert not update("image", first, [ARGUMENT]) and host.reboots()[-1] == "a soft reboot"
    node.run(["test", "!", "-e", "/usr/share/marker"])

    assert update("arguments", first, ["kexeced"]), host.trial_log()
    assert host.reboots()[-1] == "a kexec; no soft reboot, as kernelArguments changes"
    assert node.read("/proc/cmdline").startswith("BOOT_IMAGE=") and host.mislabelled() == set()

    # As under Secure Boot, the kernel takes no other. Here it learns that only after the agent has asked.
    refuses = "[Unit]\nAfter=basic.target\n[Service]\nRemainAfterExit=yes\nExecStart=true\n"
    refuses += "ExecStop=sh -c 'echo 1 >/proc/sys/kernel/kexec_load_disabled'\n"
    node.write("/run/systemd/system/refuses.service", refuses)
    node.run(["systemctl", "start", "refuses"])
    assert update("refused", first, ["in-full"], reboots=1)
    assert host.reboots()[-1].startswith("a full reboot; no kexec, as cannot load")

    # A deployment that is not finalized has none of the node's /etc, so no soft reboot may enter it.
    node.run(
        ["systemctl", "edit", "--runtime", "--stdin", "ostree-finalize-staged"],
        input="[Service]\nExecStop=\nExecStop=false\n",
    )
    boots = node.boots
    host.agent(
        "apply", "--reboot", config=full_size("lost", settings, osImageURL=NEXT_IMAGE, kernelArguments=["in-full"])
    )
    wait_for(lambda: node.boots > boots, "a full reboot", BOOT_TIMEOUT)
    node.wait_boot()
    assert host.reboots()[-1].startswith("a full reboot; no soft reboot, as the root that is mounted for it")
