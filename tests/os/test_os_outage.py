"""The registry is away after the commit, as when an update restarts the static pod that serves the node's DNS."""

import json
import subprocess
from pathlib import Path
from typing import Iterator

import pytest
from os_driver import steady, system_of
from os_node import ARGUMENTS, agent, config, files_of, take_over

from rigs.container_node import ContainerNode
from rigs.ostree import write_files
from rigs.scratch import file

REALTIME = "kernel-rt-core kernel-rt-modules kernel-rt-modules-extra"


@pytest.fixture
def node(tmp_path: Path) -> Iterator[ContainerNode]:
    made = ContainerNode(tmp_path / "node", arguments=ARGUMENTS)
    made.install_standins("rpm-ostree", "rpm")
    with made:
        yield made


def test_staging_needs_no_network_once_the_download_is_done(node: ContainerNode) -> None:
    take_over(node)
    wanted = config(
        "b",
        "new",
        node.publish_container("os", {"usr/marker": "2"}),
        kernelType="realtime",
        extensions=["usbguard"],
        baseOSExtensionsContainerImage=node.publish_extensions(f"{REALTIME} usbguard"),
    )
    # The outage begins with the commit, and has no end.
    where = "/etc/containers/registries.conf"
    dead = node.path(where).read_text().replace(node.registry.address, "127.0.0.1:1")
    wanted["spec"]["config"]["storage"]["files"].append(file(where, dead))
    agent(node, "apply", config=wanted)
    node.reboot()
    agent(node, "recover")
    agent(node, "--once")
    assert files_of(node) == "b" and node.path("/usr/marker").exists()


@pytest.mark.parametrize("need", ["an image that is not stored", "a yum repository"])
def test_what_staging_must_still_fetch_outlasts_the_outage(node: ContainerNode, need: str) -> None:
    system, outage = system_of(node), node.standin_state / "outage"
    if need == "a yum repository":
        write_files(node.path(), {"etc/yum.repos.d/site.repo": "[site]\nbaseurl=http://example.com/\n"})
        wanted = steady(extensions=["usbguard"], extensions_image=node.publish_extensions("usbguard"))
        system("download", wanted)
    else:
        wanted = steady(image=node.publish_container("os"))
    node.registry.stop()
    outage.touch()
    # Any other error would have ended it with that attempt.
    last = "attempt 1 to" if need == "a yum repository" else "attempt 3 to"
    pipes = subprocess.PIPE
    with subprocess.Popen([*system.command(), "stage"], stdin=pipes, stderr=pipes, text=True) as staging:
        assert staging.stdin and staging.stderr
        staging.stdin.write(json.dumps(wanted))
        staging.stdin.close()
        assert any(last in line for line in staging.stderr)
        node.registry.start()
        outage.unlink()
        print(staging.stderr.read())
    assert staging.returncode == 0 and system.roles() == ["staged", "booted"]
