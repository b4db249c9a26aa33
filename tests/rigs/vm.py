"""What every node under qemu has: power, a console and a root shell. vm_debian.py and vm_coreos.py make the disks."""

import abc
import base64
import contextlib
import functools
import os
import shlex
import socket
import subprocess
import threading
import time
from pathlib import Path
from typing import Optional, Sequence, TypeVar

import pytest

from rigs.kube import free_port
from rigs.needs import need_program, need_root
from rigs.node import ENVIRONMENT, Argument
from rigs.ostree import FIRST_ARGUMENTS

SomeVm = TypeVar("SomeVm", bound="Vm")

QEMU = "qemu-system-x86_64"
QEMU_OPTIONS = ["-m", "2048", "-nodefaults", "-no-reboot", "-display", "none", "-serial", "stdio"]
# They make emulation faster, and safe on a busy machine.
EMULATION_ARGUMENTS = "mitigations=off no_timer_check tsc=reliable norandmaps init_on_alloc=0 cryptomgr.notests".split()
VM_ARGUMENTS = [*FIRST_ARGUMENTS, "console=ttyS0", "quiet", "panic=-1", *EMULATION_ARGUMENTS]
# On qemu's private network, where the box's loopback is HOST_ADDRESS.
GUEST_ADDRESS = "10.0.2.15"
HOST_ADDRESS = "10.0.2.2"
SHELL_PORT = 2000
BOOT_TIMEOUT = 900
SLOW_UNITS = [
    *("getty.target", "serial-getty@ttyS0.service"),
    *("ldconfig.service", "systemd-journal-catalog-update.service"),
]
UNITS = "etc/systemd/system"
GUEST_UNITS = ["rig-shell.socket", "systemd-networkd.service"]
GUEST_FILES = {
    "etc/systemd/network/rig.network": f"[Match]\nDriver=virtio_net\n[Network]\nAddress={GUEST_ADDRESS}/24\n",
    f"{UNITS}/rig-shell.socket": f"[Socket]\nListenStream=0.0.0.0:{SHELL_PORT}\nAccept=yes\n"
    "[Install]\nWantedBy=sockets.target\n",
    f"{UNITS}/rig-shell@.service": "[Service]\nExecStart=-/bin/sh -c 'echo ready; exec /bin/sh'\nStandardInput=socket\n"
    "LogLevelMax=notice\n",
    # Emulation on a busy machine outlasts the usual 90 s.
    "etc/systemd/system.conf.d/rig.conf": "[Manager]\nDefaultTimeoutStartSec=600\nDefaultTimeoutStopSec=600\n"
    "DefaultDeviceTimeoutSec=600\n",
}


def need_vm_tree(variable: str, script: str) -> Path:
    need_root()
    need_program(QEMU)
    tree = os.environ.get(variable)
    if not tree:
        pytest.skip(f"needs a tree with a kernel: set {variable} to what tests/rigs/{script} prints")
    return Path(tree)


@functools.cache
def _accelerator(tree: Path) -> list[str]:
    """KVM where the tree's kernel really starts under it. In some nested machines it opens, and then crawls."""
    (kernel,) = tree.glob("usr/lib/modules/*/vmlinuz")
    kvm = ["-accel", "kvm", "-cpu", "host", "-smp", "2"]
    # With no root file system it panics, which ends qemu.
    argv = [QEMU, *kvm, *QEMU_OPTIONS, "-kernel", str(kernel), "-append", "console=ttyS0 panic=-1"]
    with contextlib.suppress(subprocess.TimeoutExpired):
        if b"Linux version" in subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=10).stdout:
            return kvm
    # The kernel patches its own code, and a second emulated processor can run the stale copy and panic. With no
    # room for a second, qemu 7 leaves out the memory barriers, and the disks can hang.
    return ["-accel", "tcg,thread=multi", "-smp", "1,maxcpus=2"]


class Vm(abc.ABC):
    """It has the methods of rigs.node.Node that need no path into it. `disks` are files in `directory`."""

    def __init__(self, directory: Path, tree: Path, disks: Sequence[str]) -> None:
        self.directory = directory
        self.tree = tree
        self.console = directory / "console.log"
        self.boots = 0
        self._disks = disks
        self._shell_port = free_port()
        self._lock = threading.Lock()
        self._powered = False
        self._qemu: Optional["subprocess.Popen[bytes]"] = None
        self._supervisor: Optional[threading.Thread] = None
        self._console_start = 0
        directory.mkdir(parents=True, exist_ok=True)

    @abc.abstractmethod
    def make_disks(self) -> None:
        """Called before the first boot."""

    @abc.abstractmethod
    def boot_options(self) -> list[str]:
        """qemu's options for what to load. Called before each boot."""

    def _boot(self) -> None:
        argv = [QEMU, *_accelerator(self.tree), *QEMU_OPTIONS, "-device", "virtio-rng-pci", *self.boot_options()]
        for disk in self._disks:
            argv += ["-drive", f"file={disk},format=raw,if=virtio,cache=unsafe"]
        argv += ["-nic", f"user,model=virtio-net-pci,ipv6=off,hostfwd=tcp:127.0.0.1:{self._shell_port}-:{SHELL_PORT}"]
        self.boots += 1
        with open(self.console, "ab") as log:
            self._console_start = log.tell()
            self._qemu = subprocess.Popen(argv, cwd=self.directory, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def _supervise(self) -> None:
        while self._qemu is not None:
            self._qemu.wait()
            # qemu ends in the same way after a power-off or a panic.
            rebooted = b"reboot: Restarting system" in self.console.read_bytes()[self._console_start :]
            with self._lock:
                if rebooted and self._powered:
                    self._boot()
                else:
                    self._qemu = None

    def start(self) -> None:
        assert self._qemu is None, "the node is already on"
        if self.boots == 0:
            self.make_disks()
        self._powered = True
        self._boot()
        self._supervisor = threading.Thread(target=self._supervise, daemon=True)
        self._supervisor.start()
        self.wait_boot()

    def _exchange(self, script: str, timeout: float) -> bytes:
        with socket.create_connection(("127.0.0.1", self._shell_port)) as shell, shell.makefile("rb") as reply:
            # qemu accepts the connection whether or not the node listens.
            shell.settimeout(min(timeout, 60))
            if reply.readline() != b"ready\n":
                raise ConnectionError("the node does not answer")
            shell.settimeout(timeout)
            shell.sendall(script.encode())
            return reply.read()

    def run(
        self, argv: Sequence[Argument], check: bool = True, timeout: float = 600, input: str = ""
    ) -> "subprocess.CompletedProcess[str]":
        """Runs a program inside the node, and captures its output as text. A shutdown ends it with status -1."""
        words = [str(word) for word in argv]
        variables = shlex.join(f"{name}={value}" for name, value in ENVIRONMENT.items())
        feed = f"echo {base64.b64encode(input.encode()).decode()} | base64 -d" if input else ":"
        script = f"export {variables}; f=/run/rig-$$; {feed} | {shlex.join(words)} >$f.out 2>$f.err; "
        script += "echo $? $(wc -c <$f.out); cat $f.out $f.err; exec rm $f.out $f.err\n"
        head, _, body = self._exchange(script, timeout).partition(b"\n")
        status, size = map(int, head.split()) if head.replace(b" ", b"").isdigit() else (-1, 0)
        output, errors = body[:size].decode(errors="replace"), body[size:].decode(errors="replace")
        assert not check or status == 0, f"{words} exited {status}: {output}{errors}"
        return subprocess.CompletedProcess(words, status, output, errors)

    def assert_is_on(self) -> None:
        assert self._qemu is not None, "the node has stopped:\n" + self.console.read_text(errors="replace")[-4000:]

    def read(self, path: str) -> str:
        return self.run(["cat", path]).stdout

    def write(self, path: str, text: str) -> None:
        self.run(["install", "-D", "-m", "644", "/dev/stdin", path], input=text)

    def boot_id(self) -> str:
        """With dashes, as the kernel prints it."""
        return self.read("/proc/sys/kernel/random/boot_id").strip()

    def wait_boot(self, after: Optional[str] = None, timeout: float = BOOT_TIMEOUT) -> None:
        """Waits until the node has finished booting; with `after`, in a boot other than the one with that ID."""
        script = "read id </proc/sys/kernel/random/boot_id; echo $id; exec systemctl is-system-running --wait\n"
        deadline = time.monotonic() + timeout
        while self._qemu is not None and time.monotonic() < deadline:
            try:
                reply = self._exchange(script, 120).decode().split()
                if reply[1:] in (["running"], ["degraded"]) and reply[0] != after:
                    return
            except OSError:
                pass  # Not up yet, or between two boots.
            time.sleep(5)  # Each question costs the emulated processor time.
        raise AssertionError("the node did not boot:\n" + self.console.read_text(errors="replace")[-4000:])

    def reboot(self) -> None:
        before = self.boot_id()
        self.run(["systemctl", "reboot"], check=False)
        self.wait_boot(after=before)

    def power_cut(self) -> None:
        """Ends qemu at once, and with it what the node's kernel has not written. `start` boots again."""
        with self._lock:
            self._powered = False
            if self._qemu is not None:
                self._qemu.kill()
        if self._supervisor is not None:
            self._supervisor.join()

    def stop(self) -> None:
        """Ends the node and throws its disks away. The console's log stays."""
        self.power_cut()
        for name in self._disks:
            (self.directory / name).unlink(missing_ok=True)

    def __enter__(self: SomeVm) -> SomeVm:
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
