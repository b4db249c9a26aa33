"""What the end-to-end tests share: configs, the agent's command line on a booted node, and a way to kill it."""

import json
import shutil
import subprocess
from typing import Any, Optional

from rigs.ostree import FIRST_ARGUMENTS, FIRST_IMAGE, OstreeNode, Sysroot
from rigs.scratch import Json, file, machine_config

ARGUMENTS = [*FIRST_ARGUMENTS, "old", "mine"]
PAGES = "hugepagesz=1G hugepages=4 hugepagesz=2M hugepages=4"
OLD_ARGUMENTS = " ".join(ARGUMENTS)
NEW_ARGUMENTS = f"{' '.join(FIRST_ARGUMENTS)} mine {PAGES}"
ORIGINALS = "/etc/machine-config-daemon/mcd-agent-os-originals.json"
HELPER = "/usr/libexec/mcd-agent/mcd-agent-ostree"
# Passes requests on to the real helper, until the one at which it kills the agent.
KILLER = """#!/bin/sh
request=$(cat)
when=$(cat /var/killer/when)
ask() { printf %s "$request" | /var/killer/helper; }
case $when$request in
before*'"operation":"deploy"'*) ;;
after*'"operation":"deploy"'*) ask ;;
unlocked*'"operation":"release-holds"'*) ;;
failing*) [ -e /var/lib/mcd-agent/setback.json ] || { ask; exit; } ;;
*) ask; exit ;;
esac
: >/var/killer/when
kill -KILL $PPID
"""


def config(name: str, arguments: str = "old", image: str = FIRST_IMAGE, **spec: Any) -> Json:
    """Its one file holds its name."""
    files = [file("/etc/release-name", name)]
    return machine_config(name, files, kernelArguments=arguments.split(), osImageURL=image, **spec)


def next_config(sysroot: Sysroot, name: str = "b") -> Json:
    """Changes the file, the kernel arguments and the commit."""
    return config(name, PAGES, sysroot.remote.publish("os/next", {"usr/share/marker": "2"}))


def undeployable_config(sysroot: Sysroot, name: str = "bad") -> Json:
    return config(name, "new", sysroot.remote.publish("os/bad", {"etc/both": "etc and usr/etc"}))


def agent(
    node: OstreeNode, *arguments: str, config: Optional[Json] = None, status: Optional[int] = 0
) -> "subprocess.CompletedProcess[str]":
    argv = ["mcd-agent", *arguments, *(["--config", "-"] if config else [])]
    result = node.run(argv, check=False, input=json.dumps(config))
    assert status in (None, result.returncode), f"exit {result.returncode}: {result.stdout}{result.stderr}"
    return result


def take_over(node: OstreeNode) -> None:
    """Applies config a, and leaves no record, as if upstream had put its argument there."""
    agent(node, "apply", config=config("a"))
    node.path(ORIGINALS).unlink()


def files_of(node: OstreeNode) -> str:
    """The config whose file the node holds, which currentconfig must name too."""
    name = node.path("/etc/release-name").read_text()
    assert json.loads(node.path("/etc/machine-config-daemon/currentconfig").read_text())["metadata"]["name"] == name
    return name


def is_staged(node: OstreeNode) -> bool:
    return node.path("/run/ostree/staged-deployment").exists()


def booted_arguments(node: OstreeNode) -> str:
    return " ".join(word for word in node.path("/proc/cmdline").read_text().split() if not word.startswith("ostree="))


def runs_next_os(node: OstreeNode) -> bool:
    found = (node.path("/usr/share/marker").exists(), booted_arguments(node))
    assert found in ((True, NEW_ARGUMENTS), (False, OLD_ARGUMENTS))
    return found[0]


def kill_at_staging(node: OstreeNode, when: str) -> None:
    """Once, in this boot. `when` is "before" or "after" the deployment is made, once it is "unlocked", or "failing":
    while a failed staging is taken back."""
    directory = node.sysroot.var / "killer"
    directory.mkdir(exist_ok=True)
    (directory / "when").write_text(when)
    if node.path(HELPER).stat().st_size != len(KILLER):
        shutil.copy(node.path(HELPER), directory / "helper")
        (directory / "killer").write_text(KILLER)
        (directory / "killer").chmod(0o755)
        node.run(["mount", "--bind", "/var/killer/killer", HELPER])
