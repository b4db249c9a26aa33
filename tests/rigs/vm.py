"""A node under qemu: a real kernel and initramfs, booted from an ostree sysroot on an ext4 disk.

    with VmNode(tmp_path / "vm") as node:
        image = node.remote.publish("os/next", {"usr/share/marker": "2"})
        ...  # Stage it, with node.run.
        node.reboot()

This class is the boot loader: before each boot it reads the disk's default entry. A boot takes minutes.
"""

import base64
import os
import shlex
import socket
import subprocess
import threading
import time
import uuid
from pathlib import Path
from typing import Optional, Sequence, TypeVar

import pytest

from rigs import BUILD_DIR
from rigs.kube import free_port
from rigs.needs import need_program, need_root
from rigs.node import CORE_ID, ENVIRONMENT, MASKED_UNITS, Argument
from rigs.ostree import FIRST_ARGUMENTS, Files, Sysroot, bootable_base, write_files

SomeVm = TypeVar("SomeVm", bound="VmNode")

# The last two make emulation faster, and safe on a busy machine.
VM_ARGUMENTS = [*FIRST_ARGUMENTS, "console=ttyS0", "quiet", "panic=-1", "mitigations=off", "no_timer_check"]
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
GUEST_FILES = {
    "etc/systemd/network/rig.network": f"[Match]\nDriver=virtio_net\n[Network]\nAddress={GUEST_ADDRESS}/24\n",
    f"{UNITS}/rig-shell.socket": f"[Socket]\nListenStream=0.0.0.0:{SHELL_PORT}\nAccept=yes\n"
    "[Install]\nWantedBy=sockets.target\n",
    f"{UNITS}/rig-shell@.service": "[Service]\nExecStart=-/bin/sh -c 'echo ready; exec /bin/sh'\nStandardInput=socket\n"
    "LogLevelMax=notice\n",
    # Emulation on a busy machine outlasts the usual 90 s.
    "etc/systemd/system.conf.d/rig.conf": "[Manager]\nDefaultTimeoutStartSec=600\nDefaultTimeoutStopSec=600\n",
}


def need_vm_tree() -> Path:
    need_root()
    need_program("qemu-system-x86_64")
    tree = os.environ.get("MCD_VM_TREE")
    if not tree:
        pytest.skip("needs a tree with a kernel: set MCD_VM_TREE to what tests/rigs/vm-tree.sh prints")
    return Path(tree)


class VmNode:
    """It has the build's executables, and the methods of rigs.node.Node that need no path into it.

    Until the first boot, `root` and `sysroot.var` are directories to put files in, and `forward` and `enable` work.
    Then they are copied to the disk, and only `run`, `read` and `write` reach the node. `files` go into its commit.
    """

    def __init__(
        self,
        directory: Path,
        build_dir: Path = BUILD_DIR,
        arguments: Sequence[str] = VM_ARGUMENTS,
        files: Optional[Files] = None,
    ) -> None:
        self.sysroot = Sysroot(arguments, files, bootable_base(need_vm_tree(), build_dir))
        self.remote = self.sysroot.remote
        self.root = self.sysroot.deployment()
        self.directory = directory
        self.console = directory / "console.log"
        self.boots = 0
        self._disk = directory / "disk.img"
        self._shell_port = free_port()
        self._lock = threading.Lock()
        self._powered = False
        self._qemu: Optional["subprocess.Popen[bytes]"] = None
        self._supervisor: Optional[threading.Thread] = None
        self._console_start = 0
        directory.mkdir(parents=True, exist_ok=True)

        write_files(self.root, {**GUEST_FILES, "etc/machine-id": uuid.uuid4().hex + "\n"})
        self.enable("rig-shell.socket", "systemd-networkd.service")
        self._systemctl("mask", *MASKED_UNITS, *SLOW_UNITS)
        self.forward(int(self.remote.url.rsplit(":", 1)[1]))
        var = self.sysroot.var
        for name in ("home/core", "lib", "log/journal", "usrlocal/bin"):
            (var / name).mkdir(parents=True, exist_ok=True)
        (var / "home/core").chmod(0o700)
        os.chown(var / "home/core", CORE_ID, CORE_ID)

    def _systemctl(self, *argv: str) -> None:
        assert self.boots == 0, "the disk is made already"
        subprocess.run(["systemctl", "--quiet", f"--root={self.root}", *argv], check=True)

    def enable(self, *units: str) -> None:
        self._systemctl("enable", *units)

    def forward(self, port: int) -> None:
        """Offers a port of the box's loopback on the node's, so that URLs and certificates hold on both sides."""
        name = f"rig-forward-{port}"
        listener = f"[Socket]\nListenStream=127.0.0.1:{port}\n[Install]\nWantedBy=sockets.target\n"
        proxy = f"[Service]\nExecStart=/usr/lib/systemd/systemd-socket-proxyd {HOST_ADDRESS}:{port}\n"
        write_files(self.root / UNITS, {f"{name}.socket": listener, f"{name}.service": proxy})
        self.enable(f"{name}.socket")

    def _debugfs(self, request: str) -> str:
        argv: list[Argument] = [need_program("debugfs"), "-R", request, self._disk]
        return subprocess.run(argv, cwd=self.directory, capture_output=True, text=True, check=True).stdout

    def _default_entry(self) -> dict[str, str]:
        # debugfs does not replay the journal.
        replay = subprocess.run([need_program("e2fsck"), "-pE", "journal_only", self._disk], capture_output=True)
        assert replay.returncode <= 1, replay.stdout + replay.stderr
        names = [line.split("/")[5] for line in self._debugfs("ls -p /boot/loader/entries/").split()]
        texts = [self._debugfs(f"cat /boot/loader/entries/{name}") for name in names if name.endswith(".conf")]
        entries = [dict(line.split(" ", 1) for line in text.splitlines()) for text in texts]
        return max(entries, key=lambda entry: int(entry["version"]))

    def _boot(self) -> None:
        entry = self._default_entry()
        for part in ("linux", "initrd"):
            self._debugfs(f"dump /boot{entry[part]} {part}")
        self.boots += 1
        argv = [need_program("qemu-system-x86_64"), "-accel", "tcg", "-m", "2048", "-nodefaults", "-no-reboot"]
        argv += ["-display", "none", "-serial", "stdio", "-device", "virtio-rng-pci"]
        argv += ["-drive", f"file={self._disk.name},format=raw,if=virtio,cache=unsafe"]
        argv += ["-nic", f"user,model=virtio-net-pci,ipv6=off,hostfwd=tcp:127.0.0.1:{self._shell_port}-:{SHELL_PORT}"]
        argv += ["-kernel", "linux", "-initrd", "initrd", "-append", entry["options"]]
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
            mkfs = need_program("mkfs.ext4")
            subprocess.run([mkfs, "-qL", "root", "-d", self.sysroot.path, self._disk, "8G"], check=True)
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
        """Ends the node and throws its disk away. The console's log stays."""
        self.power_cut()
        self.sysroot.close()
        for name in (self._disk.name, "linux", "initrd"):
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
