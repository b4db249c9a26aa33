"""A real containerd, which stands in for CRI-O: it has the same image service, and crio_pins.py adds the pins."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Optional

from rigs import CHECKOUT
from rigs.kube import wait_for
from rigs.needs import need_program, need_root

HOME = "/var/lib/crio"
PINS = "/etc/crio/crio.conf.d/50-pinned-images"
# They would look at, or write to, this machine itself.
_UNUSED = ["internal.v1.opt", *(f"snapshotter.v1.{name}" for name in "aufs btrfs devmapper overlayfs zfs".split())]
_SETTINGS = f"""version = 2
root = "{HOME}/root"
state = "{HOME}/state"
disabled_plugins = {json.dumps(["io.containerd." + name for name in _UNUSED])}
grpc.address = "{HOME}/containerd.sock"
[plugins."io.containerd.grpc.v1.cri"]
containerd.snapshotter = "native"
cni.conf_dir = "{HOME}/cni"
"""


def pins_in(text: Optional[str]) -> list[str]:
    """Of CRI-O's drop-in."""
    return list(json.loads(text.split("pinned_images =")[1])) if text else []


def _program(name: str, *arguments: object) -> list[str]:
    return ["env", f"PYTHONPATH={CHECKOUT}/tests", sys.executable, "-B", "-m", f"rigs.{name}", *map(str, arguments)]


def ask(directory: Path, question: str, image: str) -> str:
    """See cri.py."""
    return subprocess.check_output(_program("cri", directory, question, image), text=True).strip()


class Runtime:
    """It has a node's `var` as its /var, so that both mean the same by a path, and its socket is linked from `run`."""

    def __init__(self, var: Path, run: Path, log: Path) -> None:
        need_root()
        self._programs = {name: need_program(name) for name in ("containerd", "ctr")}
        self._var, self._log = var, log
        self._drop_ins = run.parent / Path(PINS[1:]).parent
        self._pins: Optional["subprocess.Popen[bytes]"] = None
        self.home = var / HOME.removeprefix("/var/")
        self._process: Optional["subprocess.Popen[bytes]"] = None
        self.mirrors: dict[str, str] = {}  # By the registry's address. They count from the next `start`.
        self.home.mkdir(parents=True)
        (run / "crio").symlink_to(HOME)
        if not (var / "run").is_symlink():
            (var / "run").symlink_to("../run")

    def start(self) -> None:
        mirrors = [f'registry.mirrors."{name}".endpoint = ["http://{at}"]\n' for name, at in self.mirrors.items()]
        (self.home / "config.toml").write_text(_SETTINGS + "".join(mirrors))
        script = 'mount -n --bind "$0" /var && exec "$@"'
        argv = ["unshare", "--mount", "sh", "-c", script, str(self._var), self._programs["containerd"]]
        with open(self._log, "wb") as log:
            argv += ["--config", f"{HOME}/config.toml"]
            self._process = subprocess.Popen(argv, stdout=log, stderr=log, env={"PATH": "/usr/sbin:/usr/bin"})
        wait_for(self._has_booted, "containerd")
        self._pins = subprocess.Popen(_program("crio_pins", self.home, self._drop_ins), stdout=subprocess.PIPE)
        assert self._pins.stdout and self._pins.stdout.readline()

    def _has_booted(self) -> bool:
        assert self._process is not None and self._process.poll() is None, self._log.read_text()
        return "successfully booted" in self._log.read_text()

    def kill(self) -> None:
        for process in filter(None, (self._pins, self._process)):
            process.kill()
            process.communicate()
        self._pins = self._process = None

    def _images(self, *arguments: str) -> list[str]:
        assert self._process is not None
        address = f"/proc/{self._process.pid}/root{HOME}/containerd.sock"
        argv = [self._programs["ctr"], "--address", address, "--namespace", "k8s.io", "images", *arguments]
        return subprocess.run(argv, check=True, capture_output=True, text=True).stdout.split()

    def images(self) -> set[str]:
        return {name for name in self._images("list", "--quiet") if "@" in name}

    def remove_all(self) -> None:
        self._images("remove", "--sync", *self._images("list", "--quiet"))

    def __enter__(self) -> "Runtime":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
