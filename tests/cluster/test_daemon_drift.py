"""Drift, the drift policy, and local commands beside the daemon."""

import contextlib
import json
import mmap
import os
import shutil
import signal
import subprocess
from pathlib import Path
from typing import Callable, Iterator

import pytest
from hosts import DRAINS, POLICY, PULL_SECRET, QUIET, REBOOTING, REBOOTS, SECRET, UNIT, A, B, Host, Skip, config

from rigs.kube import wait_for
from rigs.managed import name_of
from rigs.scratch import Json, file

HEADLINE = f"unexpected on-disk state validating against {name_of(A)}: "
WANTS = "/etc/systemd/system/multi-user.target.wants/example.service"
KEYS = "/home/core/.ssh/authorized_keys.d/ignition"


def policy(path: str, rule: str) -> str:
    return f'[drift.paths]\n"{path}" = "{rule}"\n'


def overwrite_parent(path: Path) -> None:
    shutil.rmtree(path.parent)
    path.parent.write_text("a file")


EDITS: dict[str, Callable[[Path], object]] = {
    "written": lambda path: path.write_text("edited"),
    "mode": lambda path: path.chmod(0o600),
    "removed": lambda path: path.unlink(),
    "renamed over": lambda path: Path(shutil.copy("/etc/passwd", path.parents[2] / "other")).rename(path),
    "parent removed": lambda path: shutil.rmtree(path.parents[1]),
    "parent renamed": lambda path: path.parents[1].rename(path.parents[2] / "elsewhere"),
    "parent is a file": overwrite_parent,
}


@pytest.mark.parametrize("edit", EDITS)
def test_drift_to_degraded_and_back(host: Host, edit: str) -> None:
    path = host.root.path(QUIET)
    for _ in range(2):  # The second time shows that the watches are back.
        EDITS[edit](path)
        reason = host.controller.wait_state("Degraded", QUIET)
        assert reason.startswith(HEADLINE) and host.daemon.metric("mcd_config_drift") > 0
        if path.parent.is_file():
            path.parent.unlink()
        shutil.rmtree(path.parents[2] / "elsewhere", ignore_errors=True)
        host.root.write(QUIET, "a")
        assert host.controller.wait_done(A)["reason"] == "" and host.daemon.metric("mcd_config_drift") == 0
    assert host.controller.states() == ["Done", "Degraded", "Done", "Degraded", "Done"]
    assert host.controller.sequence("desiredDrain") == []


def test_an_edit_that_an_overflowing_queue_drops_is_found(host: Host) -> None:
    host.wait_idle(0.3)
    limit = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    noise = [host.root.write(f"/etc/noise-{number}", "") for number in range(2)]  # Repeats of one would be merged.
    os.kill(host.daemon.pid, signal.SIGSTOP)
    for number in range(limit + 2):
        os.utime(noise[number % 2])
    host.root.write(QUIET, "edited")
    os.kill(host.daemon.pid, signal.SIGCONT)
    host.controller.wait_state("Degraded", QUIET)


def test_the_reason_lists_every_path_and_the_next_step(host: Host) -> None:
    host.root.write(QUIET, "edited")
    host.root.path(REBOOTS).chmod(0o600)
    host.root.path(UNIT).unlink()
    reason = host.controller.wait_state("Degraded", UNIT)
    assert f'content mismatch for file "{QUIET}"' in reason and f'could not stat file "{UNIT}"' in reason
    assert f'mode mismatch for file "{REBOOTS}": expected 0644, found 0600' in reason
    assert reason.startswith(HEADLINE) and "`mcd-agent repair`" in reason.split(". Next: ")[1]
    wait_for(lambda: "the daemon last reported" in host.root.run("status", status=1).stdout, "status to show it")
    assert "attempt" not in host.root.run("status", status=1).stdout


def test_the_reason_keeps_to_its_limit(bare: Host) -> None:
    many = config("a", more=[file(f"/etc/many/{number:03}-{'é' * 20}") for number in range(200)])
    bare.provision(many)
    bare.start(many)
    bare.root.path("/etc/many").rename(bare.root.path("/etc/gone"))
    reason = bare.controller.wait_state("Degraded")
    listed, next_step = reason.removeprefix(HEADLINE).split(". Next: ")
    *paths, rest = listed.split("; ")
    assert 1800 < len(reason.encode()) <= 2000 and rest == f"and {200 - len(paths)} more" and "repair" in next_step


def test_a_drifted_pull_secret_is_named_and_never_quoted(host: Host) -> None:
    """Every test ends with a search of the log, the events, the annotations and the conditions for the secret."""
    host.replace(PULL_SECRET, f"{SECRET} and more")
    host.controller.wait_state("Degraded", PULL_SECRET)
    host.controller.wait_event("ConfigDriftDetected", PULL_SECRET)
    assert PULL_SECRET in host.wait_condition("NodeDegraded", "True")["NodeDegraded"]["message"]
    assert PULL_SECRET in host.daemon.log() and PULL_SECRET in host.daemon.metrics()
    assert SECRET not in host.daemon.metrics()


def test_drift_holds_an_update_up_until_it_is_mended(host: Host) -> None:
    host.replace(REBOOTS, "edited")
    host.controller.wait_state("Degraded")
    host.controller.desire(B)
    host.controller.wait_event("PreflightConfigDriftCheckFailed", REBOOTS)
    assert host.root.read(QUIET) == "a"
    host.replace(REBOOTS, "a")
    host.controller.wait_done(B)


def test_drift_that_only_the_check_before_the_commit_finds_is_published(host: Host, draining: Json) -> None:
    # A write through a link in an unwatched directory raises no event.
    link = host.root.path("/etc/unwatched/link")
    link.parent.mkdir()
    os.link(host.root.path(REBOOTS), link)
    host.controller.hold("drain")
    host.controller.desire(draining)
    host.controller.wait_request("drain", draining)
    host.wait_idle(0.3)
    link.write_text("edited")
    host.controller.release()
    host.controller.wait_state("Degraded", REBOOTS)
    assert host.daemon.metric("mcd_config_drift") > 0
    host.controller.wait_event("ConfigDriftDetected", REBOOTS)
    link.write_text("a")
    host.root.path(REBOOTS).chmod(0o644)  # This raises one.
    host.controller.wait_done(draining)


def test_drift_towards_the_next_config_holds_nothing_up(host: Host) -> None:
    host.replace(QUIET, "b")
    host.controller.wait_state("Degraded")
    host.update(B)


def test_a_unit_that_is_disabled_by_hand_degrades_the_node(host: Host) -> None:
    host.root.path(WANTS).unlink()
    host.controller.wait_state("Degraded", "unit example.service should be enabled")
    host.root.run("repair")
    host.controller.wait_done(A)

    def told() -> list[str]:
        entries = json.loads(host.root.run("log", "--output=json", WANTS).stdout)["entries"]
        entries += json.loads(host.root.run("log", "--output=json", "--kind=state,drift", "-n2").stdout)["entries"]
        return [f"{each['by']}: {each['kind']} {each['outcome']}" for each in entries]

    wait_for(lambda: sorted(told()[-2:]) == ["daemon: drift ended", "daemon: state done"], "the trail")
    assert told()[-5:-2] == ["daemon: drift found", "command: repair committed", "daemon: drift ended"]


TOLERATED: dict[str, tuple[str, Callable[[Path], object]]] = {
    "owner": (QUIET, lambda path: os.chown(path, 1000, 1000)),
    "ssh-keys": (KEYS, lambda path: path.write_text("ssh-ed25519 BBBB\n")),
}


@pytest.mark.parametrize("strict", [False, True], ids=["default", "strict"])
def test_what_upstream_ignores_degrades_only_when_strict(new: Host, strict: bool) -> None:
    new.daemon.flags += ["--strict"] * strict
    new.start()
    for kind, (path, edit) in TOLERATED.items():
        if kind == "ssh-keys" and not new.root.has(path):
            path = "/home/core/.ssh/authorized_keys"
        edit(new.root.path(path))
        new.controller.wait_event("ConfigDriftDetected" if strict else "ConfigDriftTolerated", path)
        assert new.daemon.metric(f'mcd_agent_drift_findings{{kind="{kind}",severity="strict"}}') == 1
    if strict:
        new.controller.wait_state("Degraded", KEYS)
        new.root.run("repair")
    new.update(B)
    assert new.root.findings() == [] and ("Degraded" in new.controller.states()) == strict
    assert not any(seen.cordoned for seen in new.controller.history)


@pytest.mark.parametrize("rule", ["warn", "ignore", "create-only"])
def test_a_policy_lets_another_program_append_to_a_managed_file(bare: Host, rule: str) -> None:
    hosts = {"/etc/hosts": "127.0.0.1 localhost\n", POLICY: policy("/etc/hosts", rule)}
    first, second = config("a", hosts), config("b", hosts | {QUIET: "b"})
    bare.provision(first)
    bare.start(first)
    with open(bare.root.path("/etc/hosts"), "a") as appended:
        appended.write("10.0.0.1 registry\n")
    if rule == "warn":
        bare.controller.wait_event("ConfigDriftTolerated", "/etc/hosts")
    bare.update(second)
    assert "registry" in bare.root.read("/etc/hosts") and "Degraded" not in bare.controller.states()
    assert bare.daemon.metric("mcd_agent_drift_findings") == (rule == "warn")
    if rule == "create-only":
        bare.root.path("/etc/hosts").unlink()
        bare.controller.wait_state("Degraded", "/etc/hosts")


def test_the_longest_rule_wins_over_the_default(host: Host) -> None:
    host.replace(POLICY, '[drift]\ndefault = "ignore"\n' + policy("/etc/nmstate", "degrade"))
    host.replace(REBOOTS, "edited")
    host.replace(QUIET, "edited")
    assert REBOOTS not in host.controller.wait_state("Degraded", QUIET)


def test_automatic_repair_gives_up_on_a_path_that_keeps_changing(host: Host) -> None:
    host.replace(POLICY, policy(REBOOTS, "repair"))
    for count in (1, 2, 3):
        host.replace(REBOOTS, "edited")
        host.daemon.wait_log("as the drift policy asks", count)
        assert host.root.read(REBOOTS) == "a"
    host.controller.wait_event("ConfigDriftRepaired", REBOOTS)
    assert len(host.controller.history) == 1
    host.replace(REBOOTS, "edited")
    host.controller.wait_state("Degraded", "something keeps changing it")
    assert host.root.read(REBOOTS) == "edited"


def test_a_broken_policy_degrades_until_it_is_mended(host: Host) -> None:
    host.replace(POLICY, policy(QUIET, "shrug"))
    host.controller.wait_state("Degraded", f"{POLICY}: line 2")
    host.replace(POLICY, policy(QUIET, "warn"))
    host.controller.wait_done(A)


def test_editing_a_delivered_policy_hides_nothing(host: Host) -> None:
    host.update(config("policy", {POLICY: ""}))
    host.replace(POLICY, '[drift]\ndefault = "ignore"\n')
    host.controller.wait_state("Degraded", POLICY)


@pytest.mark.parametrize("cause", ["drift", "broken policy"])
def test_a_policy_in_the_next_config_frees_a_degraded_node(host: Host, cause: str) -> None:
    host.replace(REBOOTS, "edited")
    if cause == "broken policy":
        host.replace(POLICY, "[[[")
    host.controller.wait_state("Degraded", POLICY if cause == "broken policy" else REBOOTS)
    host.update(config("policy", {POLICY: policy(REBOOTS, "warn")}))
    assert host.root.read(REBOOTS) == "edited" and not any(seen.cordoned for seen in host.controller.history)


@pytest.mark.parametrize("command", ["repair", "apply"])
def test_a_local_command_that_mends_drift_is_noticed(host: Host, command: str) -> None:
    host.replace(REBOOTS, "edited")
    host.controller.wait_state("Degraded")
    host.root.run(command)
    host.controller.wait_done(A)
    host.wait_idle(0.5)
    assert host.controller.states() == ["Done", "Degraded", "Done"] and host.controller.sequence("desiredDrain") == []


@pytest.mark.parametrize("command", ["apply", "rollback"])
def test_a_local_change_is_undone_when_that_disrupts_nothing(host: Host, command: str) -> None:
    host.update(B)
    host.controller.forget()
    if command == "apply":
        assert "desiredConfig" in host.root.run("apply", config=A).stderr
    else:
        assert "--force" in host.root.run("rollback", status=2).stderr
        host.root.run("rollback", "--force")
    wait_for(lambda: host.controller.states() == ["Done", "Working", "Done"], "the way back")
    assert host.root.read(QUIET) == "b" and not any(seen.cordoned for seen in host.controller.history)


@pytest.mark.parametrize("drain_only", [False, True])
def test_a_local_change_never_makes_the_daemon_drain(host: Host, draining: Json, drain_only: bool) -> None:
    local = draining if drain_only else REBOOTING
    host.root.apply(local)
    assert host.controller.wait_state("Degraded", f"the node holds {name_of(local)}").startswith(HEADLINE)
    host.wait_idle(0.5)
    host.root.run("rollback", "--force")
    host.controller.wait_done(A)
    assert host.controller.states() == ["Done", "Degraded", "Done"] and host.controller.sequence("desiredDrain") == []


def test_a_config_that_ends_the_policy_for_an_edit_is_held_up_before_the_drain(host: Host, draining: Json) -> None:
    host.update(config("lenient", {POLICY: policy(REBOOTS, "warn")}))
    host.replace(REBOOTS, "edited")
    host.controller.wait_event("ConfigDriftTolerated", REBOOTS)
    host.controller.desire(config("strict", {POLICY: "", DRAINS: "new"}))
    host.controller.wait_state("Degraded", REBOOTS)
    host.wait_idle(0.5)
    assert host.controller.sequence("desiredDrain") == [] and host.root.read(REBOOTS) == "edited"


@pytest.mark.parametrize("then", ["replaces", "removes"])
def test_drift_does_not_hold_up_an_update_of_that_path(host: Host, then: str) -> None:
    path = "/etc/nmstate/openshift/more.yml"
    host.update(config("more", {path: "ours"}))
    host.replace(path, "edited")
    host.controller.wait_state("Degraded", path)
    host.update(config("other", {path: "other"} if then == "replaces" else {}))
    kept = host.controller.wait_event("EditKept", path)["message"].split(" is kept at ")[1]
    assert host.root.read(kept) == "edited" and host.root.findings() == []


def through_a_hard_link(host: Host, path: Path, elsewhere: Path) -> Iterator[None]:
    link = elsewhere / "link"
    os.link(path, link)
    for text in ("b", "a"):
        yield
        link.write_text(text)


def through_mmap(host: Host, path: Path, elsewhere: Path) -> Iterator[None]:
    with open(path, "r+b") as opened, mmap.mmap(opened.fileno(), 0) as mapped:
        # From now on the page is dirty, so no write changes the file's times.
        mapped[:] = b"a"
        for text in (b"b", b"a"):
            yield
            mapped[:] = text


@contextlib.contextmanager
def mounted(host: Host, source: Path, target: Path) -> Iterator[None]:
    """In the daemon's mount namespace, to which a pod's mount propagation would carry it."""
    inside = ["nsenter", f"--target={host.daemon.pid}", "--mount"]
    subprocess.run([*inside, "mount", "--bind", str(source), str(target)], check=True)
    yield
    subprocess.run([*inside, "umount", "--lazy", str(target)], check=True)


def under_a_mount(host: Host, path: Path, elsewhere: Path) -> Iterator[None]:
    (elsewhere / "other").write_text("b")
    yield
    with mounted(host, elsewhere / "other", path):
        yield


def under_a_mounted_parent(host: Host, path: Path, elsewhere: Path) -> Iterator[None]:
    yield
    with mounted(host, elsewhere, path.parent):
        yield


# Each prepares, makes the change, and undoes it.
SILENT_EDITS = [through_a_hard_link, through_mmap, under_a_mount, under_a_mounted_parent]


@pytest.mark.parametrize("edit", SILENT_EDITS)
def test_drift_that_raises_no_event_is_found_and_so_is_its_end(
    new: Host, skip: Skip, edit: Callable[[Host, Path, Path], Iterator[None]]
) -> None:
    steps = edit(new, new.root.path(QUIET), new.root.write("/etc/unwatched/file", "").parent)
    next(steps)
    new.start()
    new.wait_idle(0.3)
    next(steps)
    skip(120)
    new.controller.wait_state("Degraded", QUIET)
    next(steps, None)
    skip(120)
    new.controller.wait_done(A)


def test_a_directory_that_is_mounted_over_a_managed_one_is_watched(new: Host, skip: Skip) -> None:
    parent, copy = new.root.path(QUIET).parent, new.root.path("/etc/copy")
    shutil.copytree(parent, copy)
    new.start()
    with mounted(new, copy, parent):
        skip(120)
        new.wait_idle(0.3)
        (copy / Path(QUIET).name).write_text("edited")
        new.controller.wait_state("Degraded", QUIET)


def test_a_sweep_that_finds_nothing_new_asks_the_cluster_nothing(new: Host, skip: Skip) -> None:
    new.root.write(POLICY, policy(QUIET, "warn"))
    new.root.write(QUIET, "edited")
    new.start()
    new.wait_idle(0.5)
    before = len(new.controller.cluster.requests())
    skip(120)
    new.wait_idle(0.5)
    # The jump makes the watches due for renewal.
    assert [each for each in new.controller.cluster.requests()[before:] if each["verb"] not in ("list", "watch")] == []


def test_an_observer_finds_drift_that_raises_no_event(new: Host, skip: Skip) -> None:
    steps = through_a_hard_link(new, new.root.path(QUIET), new.root.write("/etc/unwatched/file", "").parent)
    next(steps)
    new.start()
    new.daemon.kill()
    new.daemon.flags.append("--observe")
    new.daemon.start()
    new.daemon.wait_log("the node matches")
    next(steps)
    skip(120)
    new.daemon.wait_log(f'content mismatch for file "{QUIET}"')
