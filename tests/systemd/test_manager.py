"""The manager client and notify, against systemd as PID 1."""

import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path
from typing import Callable, Iterator

import pytest

from rigs import BUILD_DIR
from rigs.node import Node

DRIVER = BUILD_DIR / "tests/systemd/systemd-driver"
INSTALLED_DRIVER = "/usr/bin/systemd-driver"
GATE = "/bin/sh -c 'touch /run/waiting; until rm /run/gate 2>/dev/null; do sleep 0.05; done; rm /run/waiting'"


def boot(directory: Path) -> Iterator[Node]:
    with Node(directory / "node") as node:
        shutil.copy(DRIVER, node.path(INSTALLED_DRIVER))
        yield node


@pytest.fixture(scope="module")
def node(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Node]:
    yield from boot(tmp_path_factory.mktemp("shared"))


@pytest.fixture
def own_node(tmp_path: Path) -> Iterator[Node]:
    yield from boot(tmp_path)


def command(root: Path, *operations: str, job_seconds: int = 60) -> list[str]:
    return [str(DRIVER), str(root), "manage", str(job_seconds), *operations]


def manage(root: Path, *operations: str, job_seconds: int = 60) -> "subprocess.CompletedProcess[str]":
    """From outside the node's namespaces."""
    return subprocess.run(command(root, *operations, job_seconds=job_seconds), capture_output=True, text=True)


def succeed(root: Path, *operations: str) -> list[str]:
    result = manage(root, *operations)
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


def add_service(node: Node, name: str, *lines: str) -> None:
    node.path(f"/etc/systemd/system/{name}.service").write_text("\n".join(["[Service]", *lines, ""]))


def show(node: Node, unit: str, name: str) -> str:
    return node.run(["systemctl", "show", "--value", "-p", name, unit]).stdout.strip()


def eventually(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def finish_job_unwatched(node: Node, verb: str, unit: str, meanwhile: list[list[str]]) -> tuple[int, str]:
    """Freezes the client while its job waits at GATE, and thaws it once the job has ended."""
    with subprocess.Popen(command(node.path(), verb, unit), stderr=subprocess.PIPE, text=True) as client:
        try:
            eventually(node.path("/run/waiting").exists)
            client.send_signal(signal.SIGSTOP)
            for argv in meanwhile:
                node.run(argv)
            node.path("/run/gate").touch()
            eventually(lambda: show(node, unit, "SubState") in ("failed", "exited", "auto-restart", "running"))
            eventually(lambda: show(node, unit, "Type") != "simple" or show(node, unit, "MainPID") == "0")
        finally:
            client.send_signal(signal.SIGCONT)
        return client.wait(60), client.communicate()[1]


def test_each_job_has_ended_when_its_call_returns(node: Node) -> None:
    steps = {"Start": "start", "Reload": "reload", "Stop": "stop"}
    lines = [f"Exec{key}=/bin/sh -c 'sleep 0.1; echo {word} >>/run/steps'" for key, word in steps.items()]
    add_service(node, "steps", "Type=oneshot", "RemainAfterExit=yes", *lines)
    expected = []
    for verb, words in [("start", "start"), ("reload", "reload"), ("restart", "stop start"), ("stop", "stop")]:
        succeed(node.path(), verb, "steps")
        expected += words.split()
        assert node.path("/run/steps").read_text().split() == expected


def test_daemon_reload_reads_changed_units(node: Node) -> None:
    add_service(node, "edited", "ExecStart=/bin/sleep infinity", "Nice=1")
    succeed(node.path(), "start", "edited.service")
    add_service(node, "edited", "ExecStart=/bin/sleep infinity", "Nice=2")
    assert show(node, "edited", "Nice") == "1"
    succeed(node.path(), "daemon-reload")
    assert show(node, "edited", "Nice") == "2"


@pytest.mark.parametrize(
    "name, verb, lines, cause",
    [
        ("fails", "restart", ["Type=oneshot", "ExecStart=/bin/false"], "result failed"),
        ("needy", "start", ["ExecStart=true", "[Unit]", "Requisite=rescue.target", "After=rescue.target"], "depend"),
        ("idle", "reload", ["ExecStart=/bin/true", "ExecReload=/bin/true"], "is not active"),
        ("missing", "restart", [], "not found"),
    ],
)
def test_a_failure_names_the_unit_and_the_cause(node: Node, name: str, verb: str, lines: list[str], cause: str) -> None:
    if lines:
        add_service(node, name, *lines)
    result = manage(node.path(), verb, f"{name}.service")
    assert result.returncode == 2
    assert f"cannot {verb} {name}.service" in result.stderr
    assert cause in result.stderr


def test_an_unmet_condition_is_no_failure(node: Node) -> None:
    add_service(node, "unmet", "ExecStart=/bin/false", "[Unit]", "ConditionPathExists=/nowhere")
    succeed(node.path(), "restart", "unmet.service")


@pytest.mark.parametrize("restart", ["no", "always"])
def test_a_simple_service_that_has_already_failed_is_a_failure(node: Node, restart: str) -> None:
    name = f"crashes-{restart}"
    add_service(node, name, f"ExecStartPre={GATE}", "ExecStart=/bin/false", f"Restart={restart}", "RestartSec=1h")
    status, errors = finish_job_unwatched(node, "start", name, [])
    assert status == 2
    assert "the unit failed with result exit-code" in errors


def test_the_wait_for_a_job_is_bounded(node: Node) -> None:
    add_service(node, "endless", "Type=oneshot", "ExecStart=/bin/sleep infinity")
    assert "still running after 1 s" in manage(node.path(), "start", "endless", job_seconds=1).stderr
    node.run(["systemctl", "stop", "endless"])


def test_restarts_the_bus_that_it_speaks_through(own_node: Node) -> None:
    before = show(own_node, "dbus", "InvocationID")
    succeed(own_node.path(), "restart", "dbus.service", "daemon-reload")
    assert show(own_node, "dbus", "InvocationID") != before


@pytest.mark.parametrize("program, status", [("true", 0), ("false", 2)])
def test_a_job_that_ends_while_the_bus_is_away_is_judged_by_its_unit(own_node: Node, program: str, status: int) -> None:
    add_service(own_node, "job", "Type=oneshot", "RemainAfterExit=yes", f"ExecStart={GATE}", f"ExecStart={program}")
    result = finish_job_unwatched(own_node, "start", "job", [["systemctl", "restart", "dbus"]])
    assert result[0] == status, result[1]
    assert ("the unit is failed" in result[1]) == (status != 0)


def test_reads_the_boot_id_of_the_node(node: Node) -> None:
    assert node.boot_id() != Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    assert succeed(node.path(), "boot-id") == [node.boot_id().replace("-", "")]


def test_a_root_may_be_longer_than_a_socket_address(node: Node, tmp_path: Path) -> None:
    root = tmp_path / ("long" * 50)
    root.symlink_to(node.path())
    assert succeed(root, "is-running", "is-shutting-down") == ["true", "false"]


def test_an_offline_tree_has_no_manager(tmp_path: Path) -> None:
    assert succeed(tmp_path, "is-running") == ["false"]
    assert "systemd does not answer beneath" in manage(tmp_path, "daemon-reload").stderr
    assert "no boot ID" in manage(tmp_path, "boot-id").stderr


def test_a_socket_link_resolves_inside_the_root(tmp_path: Path) -> None:
    (tmp_path / "root/run/dbus").mkdir(parents=True)
    (tmp_path / "root/run/dbus/system_bus_socket").symlink_to(tmp_path / "s")
    with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as outside:
        outside.bind(str(tmp_path / "s"))
        outside.listen()
        assert succeed(tmp_path / "root", "is-running") == ["false"]
        assert manage(tmp_path / "root", "daemon-reload").returncode == 2
        with pytest.raises(BlockingIOError):
            outside.accept()


def test_reboot_waits_for_delay_inhibitors(own_node: Node) -> None:
    node, before = own_node, own_node.boot_id()
    node.path("/etc/systemd/logind.conf").write_text("[Login]\nInhibitDelayMaxSec=300\n")
    add_service(node, "kubelet", f"ExecStart=systemd-inhibit --what=shutdown --mode=delay {GATE}")
    succeed(node.path(), "restart", "systemd-logind", "start", "kubelet")
    eventually(node.path("/run/waiting").exists)

    assert succeed(node.path(), "reboot", "for a new config", "is-shutting-down", "reboot", "again") == ["true"]
    assert node.run(["systemctl", "is-system-running"], check=False).stdout.strip() != "stopping"
    node.path("/run/gate").touch()
    node.wait_boot(after=before)
    assert "for a new config" in node.run(["journalctl", "-u", "systemd-logind"]).stdout


def test_reboot_starts_the_finalizer_of_a_staged_deployment(own_node: Node) -> None:
    node, before = own_node, own_node.boot_id()
    # The real unit, with a marker for a command, and without the path unit that may or may not win the race.
    node.run(["systemctl", "mask", "--now", "ostree-finalize-staged.path", "ostree-finalize-staged-hold.service"])
    node.path("/etc/systemd/system/ostree-finalize-staged.service.d").mkdir()
    node.path("/etc/systemd/system/ostree-finalize-staged.service.d/marker.conf").write_text(
        "[Service]\nExecStop=\nExecStop=touch /finalized\nProtectHome=no\n"
    )
    node.run(["install", "-D", "/dev/null", "/run/ostree/staged-deployment"])
    node.path("/run/ostree-booted").touch()
    succeed(node.path(), "daemon-reload", "reboot", "staged")
    node.wait_boot(after=before)
    assert node.path("/finalized").exists()


def test_works_and_reboots_without_a_bus_daemon(own_node: Node) -> None:
    node, before = own_node, own_node.boot_id()
    add_service(node, "marker", "Type=oneshot", "ExecStart=touch /run/marker")
    node.run(["systemctl", "stop", "dbus.socket", "dbus.service"])
    # systemd's own socket takes only clients whose process it can see.
    node.run([INSTALLED_DRIVER, "/", "manage", "60", "daemon-reload", "start", "marker"])
    assert node.path("/run/marker").exists()
    node.run([INSTALLED_DRIVER, "/", "manage", "60", "reboot", "no bus"], check=False)
    node.wait_boot(after=before)


def test_notifies_and_feeds_the_watchdog(node: Node) -> None:
    start = f'ExecStart={INSTALLED_DRIVER} / serve "idle\\nMAINPID=1"'
    add_service(node, "notifier", "Type=notify", "WatchdogSec=4", start)
    node.run(["systemctl", "start", "notifier"])
    assert show(node, "notifier", "StatusText") == "idle MAINPID=1"
    first = show(node, "notifier", "WatchdogTimestampMonotonic")
    eventually(lambda: show(node, "notifier", "WatchdogTimestampMonotonic") != first)
    assert show(node, "notifier", "ActiveState") == "active"

    node.run(["systemctl", "kill", "notifier"])
    eventually(lambda: show(node, "notifier", "ActiveState") == "deactivating")
    node.run(["systemctl", "kill", "--signal=KILL", "notifier"])
