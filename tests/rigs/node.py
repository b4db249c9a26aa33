"""A node with real systemd as PID 1, in a container that shares the box's loopback.

    with Node(tmp_path / "node") as node:
        before = node.boot_id()
        node.run(["systemctl", "reboot"], check=False)
        node.wait_boot(after=before)
"""

import json
import os
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from pathlib import Path
from typing import Any, Optional, Sequence, TypeVar, Union

from rigs import BUILD_DIR
from rigs.needs import need_tree

Argument = Union[str, Path]
SomeNode = TypeVar("SomeNode", bound="Node")

REBOOT_STATUS = 133
CORE_ID = 1000
UNITS = "usr/lib/systemd/system"
ENVIRONMENT = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/root"}
# They slow the boot, or wake up in the middle of a test.
MASKED_UNITS = ["console-getty.service", "getty-static.service", "e2scrub_reap.service", "timers.target"]
MASKED_UNITS += ["docker-registry.service", "netavark-dhcp-proxy.service", "netavark-dhcp-proxy.socket"]
MASKED_UNITS += ["ldconfig.service", "systemd-hwdb-update.service", "systemd-journal-catalog-update.service"]
MASKED_UNITS += ["dev-hugepages.mount", "sys-fs-fuse-connections.mount", "systemd-udev-load-credentials.service"]
MASKED_UNITS += ["systemd-tmpfiles-setup-dev.service", "systemd-tmpfiles-setup-dev-early.service"]
MASKED_UNITS += ["systemd-update-utmp.service", "systemd-update-utmp-runlevel.service", "systemd-remount-fs.service"]
MASKED_UNITS += ["systemd-user-sessions.service", "systemd-ask-password-console.path", "systemd-ask-password-wall.path"]


def with_programs_of(tree: Path, argv: Sequence[Argument]) -> list[str]:
    """The command line that runs `argv` on this machine's files, but with the tree's programs and libraries."""
    script = 'mount -n --bind -o ro "$0/usr" /usr && exec "$@"'
    return ["unshare", "--mount", "sh", "-c", script, str(tree), *map(str, argv)]


def _run_through_shutdown(argv: list[str], input: Optional[str], timeout: float) -> "subprocess.CompletedProcess[str]":
    """A shutdown stops every process for a moment. nsenter then stops itself too, and nobody inside can wake it."""
    deadline = time.monotonic() + timeout
    pipe = subprocess.PIPE
    with tempfile.TemporaryFile("w+") as stdin:
        stdin.write(input or "")
        stdin.seek(0)
        with subprocess.Popen(argv, stdin=stdin, stdout=pipe, stderr=pipe, text=True) as process:
            while True:
                try:
                    output, errors = process.communicate(timeout=0.5)
                    return subprocess.CompletedProcess(argv, process.returncode, output, errors)
                except subprocess.TimeoutExpired:
                    process.send_signal(signal.SIGCONT)
                    if time.monotonic() > deadline:
                        process.kill()
                        raise


def install_executables(root: Path, build_dir: Path = BUILD_DIR) -> None:
    """Copies the programs to where `meson install --prefix=/usr` puts them."""
    plan = json.loads((build_dir / "meson-info/intro-install_plan.json").read_text())
    for source, entry in plan.get("targets", {}).items():
        target = root / entry["destination"].format(bindir="usr/bin", libexecdir="usr/libexec", prefix="usr")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)


def add_core_user(etc: Path) -> None:
    for name, line in {
        "passwd": f"core:x:{CORE_ID}:{CORE_ID}:CoreOS Admin:/var/home/core:/bin/bash",
        "group": f"core:x:{CORE_ID}:",
        "shadow": "core:*:19000:0:99999:7:::",
        "gshadow": "core:!::",
    }.items():
        with open(etc / name, "a") as file:
            file.write(line + "\n")


def shorten_trials(etc: Path) -> None:
    """Most tests restart or reboot something, and would each spend seconds watching it."""
    (etc / "mcd-agent").mkdir()
    (etc / "mcd-agent/config.toml").write_text('[health]\nwatch = "0s"\n')


class Node:
    """A throwaway overlay of the Debian tree, laid out like CoreOS. All of it is on a tmpfs at `directory`.

    Making one prepares the disk, `start` (or `with`) boots it, and a reboot from inside boots it again. To boot
    something else, override `prepare` and `next_boot`.
    """

    def __init__(self, directory: Path, build_dir: Path = BUILD_DIR, tree: Optional[Path] = None) -> None:
        self.tree = tree or need_tree()
        self.directory = directory
        self.build_dir = build_dir
        self.disk = directory / "root"  # The root of the latest boot, as seen while the node is off.
        self.console = directory / "console.log"
        self.boots = 0
        self._lock = threading.Lock()
        self._powered = False
        self._nspawn: Optional["subprocess.Popen[bytes]"] = None
        self._supervisor: Optional[threading.Thread] = None
        directory.mkdir(parents=True, exist_ok=True)
        subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", directory], check=True)
        self.prepare()

    def prepare(self) -> None:
        """Makes the node's disk, once."""
        upper, work, var = (self.directory / name for name in ("upper", "work", "var"))
        for path in (upper, work, self.disk):
            path.mkdir()
        layers = f"lowerdir={self.tree},upperdir={upper},workdir={work}"
        subprocess.run(["mount", "-t", "overlay", "-o", layers, "overlay", self.disk], check=True)
        subprocess.run(["cp", "-a", self.tree / "var", var], check=True)
        subprocess.run(["mount", "--bind", var, self.disk / "var"], check=True)
        for path, target in ((self.disk / "usr/local", "../var/usrlocal"), (self.disk / "home", "var/home")):
            shutil.move(str(path), var / Path(target).name)
            path.symlink_to(target)
        if (self.disk / UNITS / "soft-reboot.target").exists():  # As ostree's generator does for its mounts.
            (self.disk / UNITS / "var.mount.d").mkdir()
            (self.disk / UNITS / "var.mount.d/keep.conf").write_text("[Unit]\nDefaultDependencies=no\n")
        add_core_user(self.disk / "etc")
        shorten_trials(self.disk / "etc")
        (var / "home/core").mkdir(mode=0o700)
        os.chown(var / "home/core", CORE_ID, CORE_ID)
        install_executables(self.disk, self.build_dir)

    def next_boot(self) -> tuple[Path, Sequence[Argument]]:
        """The directory to boot and further options for systemd-nspawn. Called before each boot, as a boot loader."""
        return self.disk, []

    def _boot(self) -> None:
        self.disk, options = self.next_boot()
        self.boots += 1
        cgroup = Path(tempfile.mkdtemp(prefix="node-", dir="/sys/fs/cgroup"))
        command: list[Argument] = ["sh", "-c", 'echo $$ >"$0" && exec "$@"', cgroup / "cgroup.procs"]
        command += ["systemd-nspawn", "--boot", "--directory", self.disk, "--machine", cgroup.name.replace("_", "0")]
        command += ["--hostname=node", "--register=no", "--keep-unit", "--link-journal=no", "--resolv-conf=off"]
        command += ["--system-call-filter=fanotify_init fanotify_mark"]  # A real node has these, and nspawn by default does not.
        command += ["--timezone=off", "--console=read-only", *options]
        command += [f"systemd.mask={unit}" for unit in MASKED_UNITS]
        environment = {**ENVIRONMENT, "SYSTEMD_NSPAWN_UNIFIED_HIERARCHY": "1", "SYSTEMD_NSPAWN_LOCK": "0"}
        with open(self.console, "ab") as log:
            self._nspawn = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def _supervise(self) -> None:
        while self._nspawn is not None:
            status = self._nspawn.wait()
            with self._lock:
                if status == REBOOT_STATUS and self._powered:
                    self._boot()
                else:
                    self._nspawn = None

    def start(self) -> None:
        assert self._nspawn is None, "the node is already on"
        self._powered = True
        self._boot()
        self._supervisor = threading.Thread(target=self._supervise, daemon=True)
        self._supervisor.start()
        self.wait_boot()

    def _init_pid(self) -> Optional[int]:
        nspawn = self._nspawn
        if nspawn is None:
            return None
        try:
            for child in Path(f"/proc/{nspawn.pid}/task/{nspawn.pid}/children").read_text().split():
                if Path(f"/proc/{child}/comm").read_text().strip() in ("systemd", "systemd-shutdow"):
                    return int(child)
        except OSError:
            pass  # It ended meanwhile.
        return None

    @property
    def pid(self) -> int:
        """Of the node's PID 1, as seen from outside. It changes with each boot."""
        pid = self._init_pid()
        if pid is None:
            raise ProcessLookupError("the node is not running")
        return pid

    def path(self, path: Argument = "/") -> Path:
        """A path of the node, as seen from outside, until the next boot. Absolute links lead out of it."""
        pid = self._init_pid()
        return (Path(f"/proc/{pid}/root") if pid else self.disk) / str(path).lstrip("/")

    def command(self, argv: Sequence[Argument]) -> list[str]:
        """The command line that runs `argv` inside the node."""
        variables = [f"{name}={value}" for name, value in ENVIRONMENT.items()]
        enter = ["nsenter", "--target", str(self.pid), "--all", "--root", "--wd"]
        return [*enter, "/usr/bin/env", "-i", *variables, *map(str, argv)]

    def run(
        self, argv: Sequence[Argument], check: bool = True, timeout: float = 120, input: Optional[str] = None
    ) -> "subprocess.CompletedProcess[str]":
        """Runs a program inside the node, and captures its output as text."""
        result = _run_through_shutdown(self.command(argv), input, timeout)
        assert not check or result.returncode == 0, f"{argv} exited {result.returncode}: {result.stdout}{result.stderr}"
        return result

    @property
    def var(self) -> Path:
        """Its /var, as seen from outside, also between two boots."""
        return self.directory / "var"

    def is_on_trial(self) -> bool:
        """It runs nothing inside, since a program that starts during a shutdown may never end."""
        return (self.var / "lib/mcd-agent/trial.json").exists()

    def status(self) -> Any:
        """What `mcd-agent status` says, once no other agent is changing the node."""
        deadline = time.monotonic() + 120
        while True:
            status = json.loads(self.run(["mcd-agent", "status", "--output=json"], check=False).stdout)
            if all(finding["check"] != "busy" for finding in status["findings"]) or time.monotonic() > deadline:
                return status

    def boot_id(self) -> str:
        """With dashes, as the kernel prints it."""
        return Path(f"/proc/{self.pid}/root/proc/sys/kernel/random/boot_id").read_text().strip()

    def wait_boot(self, after: Optional[str] = None, timeout: float = 120) -> None:
        """Waits until the node has finished booting; with `after`, in a boot other than the one with that ID."""
        deadline = time.monotonic() + timeout
        while self._nspawn is not None and time.monotonic() < deadline:
            try:
                if self.boot_id() != after:
                    ask = ["systemctl", "is-system-running", "--wait"]
                    if self.run(ask, check=False, timeout=10).stdout.strip() in ("running", "degraded"):
                        return
            except (OSError, subprocess.TimeoutExpired):
                pass  # Between two boots, or in a slow one.
            time.sleep(0.1)
        raise AssertionError("the node did not boot:\n" + self.console.read_text(errors="replace")[-4000:])

    def power_cut(self) -> None:
        """Kills every process at once, with no shutdown; `start` boots again. Unflushed writes survive on a tmpfs."""
        with self._lock:
            self._powered = False
        while self._supervisor is not None and self._supervisor.is_alive():
            try:
                os.kill(self.pid, signal.SIGKILL)
            except ProcessLookupError:
                pass  # Not yet started, or already gone.
            self._supervisor.join(0.1)

    def stop(self) -> None:
        """Ends the node and throws its disk away."""
        self.power_cut()
        if self.directory.is_mount():
            subprocess.run(["umount", "--lazy", self.directory], check=True)

    def __enter__(self: SomeNode) -> SomeNode:
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
