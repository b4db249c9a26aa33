"""Pinned images on a real CRI-O, which may be built without cgo. It runs no container."""

import contextlib
import shutil
from pathlib import Path

import pytest
from hosts import Live, lay_down
from test_daemon_pins import NO_LOGINS, Sets, believe_only_the_runtime

from rigs.managed import Controller, Service
from rigs.needs import need_given, need_tree
from rigs.node import Node
from rigs.ostree import write_files
from rigs.registry import Registry
from rigs.runtime import PINS

UNIT = "[Service]\nType=notify\nExecStart=/usr/bin/crio\nExecReload=kill -s HUP $MAINPID\n"
SETTINGS = """[crio]
storage_driver = "vfs"
[crio.runtime]
cgroup_manager = "cgroupfs"
conmon_cgroup = "pod"
pinns_path = "/usr/bin/true"
enable_criu_support = false
disable_hostport_mapping = true
[crio.image]
signature_policy = "/etc/crio/policy.json"
[crio.nri]
enable_nri = false
"""


@pytest.fixture
def node(tmp_path: Path, cleanup: contextlib.ExitStack) -> Node:
    program = need_given("crio")
    made = Node(tmp_path / "node", tree=need_tree("trixie"))
    cleanup.callback(made.stop)
    shutil.copy(program, made.path("/usr/bin/crio"))
    write_files(
        made.path(), {"/usr/lib/systemd/system/crio.service": UNIT, "/etc/crio/crio.conf.d/00-default": SETTINGS}
    )
    write_files(made.path(), {"/etc/crio/policy.json": '{"default": [{"type": "insecureAcceptAnything"}]}'})
    return made


def test_an_image_is_pinned_only_if_crio_says_so(
    node: Node, controller: Controller, tmp_path: Path, cleanup: contextlib.ExitStack
) -> None:
    registry = Registry(need_tree("trixie"), tmp_path / "registry")
    cleanup.callback(registry.stop)
    write_files(
        node.path(),
        {"/etc/containers/registries.conf": f'[[registry]]\nlocation = "{registry.address}"\ninsecure = true\n'},
    )
    lay_down(node.path(), NO_LOGINS)
    controller.provision(node.path(), NO_LOGINS)
    node.start()
    node.run(["sh", "-c", "systemctl start crio || { journalctl -u crio; false; }"])
    sets = Sets(controller, cleanup)
    daemon = Service(controller, node)
    cleanup.push(daemon)
    Live(node, controller, daemon).start(NO_LOGINS)
    reload = ["systemctl", "reload", "crio"]
    believe_only_the_runtime(sets, registry, node.path(PINS).parent, node.path("/run/crio"), lambda: node.run(reload))
