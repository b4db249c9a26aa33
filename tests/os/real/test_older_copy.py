"""The daemon is upgraded in the middle of an update, so the host's copy of the agent stays the older one."""

import shutil
from pathlib import Path

import pytest
from os_node import ARGUMENTS, files_of
from stored_nodes import B_WITH_A_CHECK, OWN, SICK, A

from rigs import BUILD_DIR
from rigs.kube import session_cluster, wait_for
from rigs.managed import Controller, Service
from rigs.needs import need_given
from rigs.ostree import OstreeNode, write_files


@pytest.mark.parametrize("is_sick", [False, True])
def test_the_new_daemon_and_the_older_copy_see_one_trial_through(tmp_path: Path, is_sick: bool) -> None:
    older = need_given("older-build")
    with Controller(session_cluster()) as controller, OstreeNode(tmp_path / "node", older, ARGUMENTS) as node:
        write_files(node.path(), {"/etc/release-name": "a", **({SICK: ""} if is_sick else {})})
        controller.provision(node.path(), A)
        with Service(controller, node) as daemon:
            controller.wait_done(A)
            # From the next boot on. An image or a package brings the helper too.
            shutil.copy(BUILD_DIR / "mcd-agent", node.path("/var/newer"))
            upgrade = "[Service]\nBindReadOnlyPaths=/var/newer:/usr/bin/mcd-agent\n"
            shutil.copy(BUILD_DIR / "daemon/os/mcd-agent-ostree", node.path("/var/newer-helper"))
            upgrade += "BindReadOnlyPaths=/var/newer-helper:/usr/libexec/mcd-agent/mcd-agent-ostree\n"
            write_files(node.path(), {f"/etc/systemd/system/{daemon.UNIT}.d/upgrade.conf": upgrade})
            controller.desire(B_WITH_A_CHECK)
            if is_sick:
                controller.wait(lambda seen: "b failed its trial" in seen["reason"] and not seen.cordoned, "the way back")
            else:
                assert not controller.wait_done(B_WITH_A_CHECK).cordoned
            node.wait_boot()
            wait_for(lambda: not node.is_on_trial(), "the verdict")
            running = node.path(f"/proc/{daemon.show('MainPID')}/exe").read_bytes()
        assert running == (BUILD_DIR / "mcd-agent").read_bytes()
        assert node.path(f"{OWN}/bin/mcd-agent").read_bytes() == (older / "mcd-agent").read_bytes()
        assert (files_of(node), node.boots) == (("a", 3) if is_sick else ("b", 2))
