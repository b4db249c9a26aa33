"""Calls daemon/os through the os-driver program."""

import json
import shutil
import subprocess
from pathlib import Path
from typing import Any, Callable, Sequence, Union

from rigs import BUILD_DIR
from rigs.ostree import OSTREE_ENVIRONMENT, OstreeNode

Transition = dict[str, Any]

# A root that is not the host's, with the host at /rootfs, as the DaemonSet's pod has.
IN_POD = """
mkdir -p /run/pod && mount -t tmpfs tmpfs /run/pod && cd /run/pod && mkdir usr proc dev rootfs agent
ln -s usr/lib usr/lib64 . && mount --bind /usr usr && mount -t proc proc proc && mount --rbind /dev dev
mount --bind /var/driver agent && mount --rbind / rootfs && exec chroot . "$@"
"""


class Failed(Exception):
    pass


class Unreconcilable(Exception):
    pass


def spec(arguments: Union[str, Sequence[str]] = (), **fields: Any) -> dict[str, Any]:
    defaults = {"image": "", "extensions_image": "", "kernel_type": "default", "extensions": [], "fips": False}
    return {**defaults, "kernel_arguments": arguments.split() if isinstance(arguments, str) else arguments, **fields}


def change(old: dict[str, Any], new: dict[str, Any], layered: bool = False) -> Transition:
    return {"from": old, "to": new, "layered": layered}


def steady(*arguments: Any, **fields: Any) -> Transition:
    return change(spec(*arguments, **fields), spec(*arguments, **fields))


def install_driver(prefix: Path) -> Path:
    """Lays the driver and the helper out as an installation does."""
    for source, directory in (("tests/os/os-driver", "bin"), ("daemon/os/mcd-agent-ostree", "libexec/mcd-agent")):
        (prefix / directory).mkdir(parents=True, exist_ok=True)
        shutil.copy(BUILD_DIR / source, prefix / directory)
    return prefix / "bin/os-driver"


class System:
    """Each call is a new process, as after a crash."""

    def __init__(self, command: Callable[[], Sequence[Union[str, Path]]]) -> None:
        self.command = command
        self.log = ""

    def __call__(self, operation: str, transition: Any = None) -> Any:
        result = subprocess.run(
            [*self.command(), operation],
            input=json.dumps(transition),
            env={"PATH": "/usr/sbin:/usr/bin", **OSTREE_ENVIRONMENT},
            capture_output=True,
            text=True,
            timeout=120,
        )
        self.log = result.stderr
        print(result.stderr, end="")
        if result.returncode != 0:
            assert result.returncode in (1, 2) and result.stdout, result
            raise (Failed if result.returncode == 1 else Unreconcilable)(result.stdout.strip())
        return json.loads(result.stdout)

    def faults(self, transition: Transition) -> list[str]:
        return [mismatch["message"] for mismatch in self("mismatches", transition)]

    def update(self, transition: Transition) -> None:
        for step in ("check", "download", "stage"):
            self(step, transition)

    def roles(self) -> list[str]:
        names = ("staged", "pending", "booted", "rollback")
        return [next(name for name in names if deployment[name]) for deployment in self("deployments")]


def system_of(node: OstreeNode, place: str = "inside") -> System:
    """`place` is where the driver runs: "inside" the node, in a "pod" on it or under "podman", or "outside"."""
    driver = install_driver(node.sysroot.var / "driver")
    in_pod = ["unshare", "--mount", "sh", "-ec", IN_POD, "sh", "/agent/bin/os-driver", "/rootfs", ""]
    commands: dict[str, Callable[[], Sequence[Union[str, Path]]]] = {
        "inside": lambda: node.command(["/var/driver/bin/os-driver", "/", ""]),
        "podman": lambda: node.command(["env", "container=podman", *in_pod]),
        "pod": lambda: node.command(in_pod),
        "outside": lambda: [driver, node.path(), ""],
    }
    return System(commands[place])
