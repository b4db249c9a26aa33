"""Real conditions that stand in an update's way."""

import contextlib
import errno
import json
import os
import subprocess
from pathlib import Path
from typing import Callable, Iterator, Optional

import pytest

from injection import Action, Command, Run
from rigs.needs import need_program
from rigs.scratch import STATE, Scratch, file, machine_config, snapshot
from trees import MOUNTS, Saved, assert_same
from updates import NEW, OLD, OWN, Swept, Update, prepared

BLOCK = 4096


def assert_refused(update: Update, *words: str) -> None:
    before = snapshot(update.root.root, identity=True)
    run = update.apply.run()
    assert run.status == 2 and all(word in run.errors for word in words), run.errors
    assert_same(before, snapshot(update.root.root, identity=True), "a refusal wrote to the disk")
    assert update.recover.run().json()["recovery"] == "nothing"


def assert_applies(update: Update) -> None:
    assert update.check("after the refusal", always=True) == "old"
    assert update.apply.run().status == 0
    assert update.check("with the obstacle gone", always=True) == "new"


@contextlib.contextmanager
def filled(directory: Path) -> Iterator[int]:
    """Takes all free space, in a file that has no name."""
    filler = os.open(directory, os.O_TMPFILE | os.O_WRONLY)
    try:
        size = 1 << 28
        while size >= BLOCK:
            try:
                os.posix_fallocate(filler, os.fstat(filler).st_size, size)
            except OSError as error:
                assert error.errno == errno.ENOSPC
                size //= 2
        yield filler
    finally:
        os.close(filler)


@pytest.mark.parametrize("mount", MOUNTS)
def test_full_disk(update_on_disks: Update, mount: str, swept: Swept) -> None:
    """Then space is freed bit by bit: an estimate cannot be exact, so some attempts run out on the way."""
    update = update_on_disks
    update.reset()
    with filled(update.root.path(mount)) as filler:
        assert_refused(update, "No space left on device", f"holds {mount}")
        attempts = 1
        while (run := update.apply.run()).status != 0:
            assert "No space left on device" in run.errors
            assert update.check(run.errors) == "old"
            os.ftruncate(filler, os.fstat(filler).st_size - (1 + attempts // 4) * BLOCK)
            attempts += 1
        assert update.check("just enough space") == "new"
    swept(attempts, 5)


def test_recovery_on_a_full_disk(update_on_disks: Update) -> None:
    update = update_on_disks
    update.crash(update.commit)
    with filled(update.root.path("/etc")), filled(update.root.path("/var")):
        assert update.check("both disks full") == "old"


def test_no_inodes(update: Update) -> None:
    update.reset()
    status = os.statvfs(update.root.path("/etc"))
    used = status.f_files - status.f_ffree
    subprocess.run(["mount", "-o", f"remount,nr_inodes={used + 2}", update.root.path("/etc")], check=True)
    assert_refused(update, "inodes free", "No space left on device")


@pytest.mark.parametrize("mount", MOUNTS)
def test_read_only_mount(update: Update, mount: str) -> None:
    update.reset()
    subprocess.run(["mount", "-o", "remount,ro", update.root.path(mount)], check=True)
    assert_refused(update, f"holds {mount}", "read-only")
    subprocess.run(["mount", "-o", "remount,rw", update.root.path(mount)], check=True)
    assert_applies(update)


def test_immutable(tmp_path: Path) -> None:
    with prepared(tmp_path, "ext4") as update:
        for path in ("/etc/changed", "/etc/removed", "/etc/systemd/system", "/var/opened", f"{STATE}/currentconfig"):
            for flag in "ia":
                update.reset()
                subprocess.run([need_program("chattr"), f"+{flag}", update.root.path(path)], check=True)
                assert_refused(update, path, "immutable or append-only")
                subprocess.run([need_program("chattr"), f"-{flag}", update.root.path(path)], check=True)
        assert_applies(update)


@pytest.mark.parametrize("path", ["/etc/changed", "/etc/removed"])
def test_bind_mounted_target(update: Update, path: str) -> None:
    update.reset()
    subprocess.run(["mount", "--bind", update.root.path("/etc/group"), update.root.path(path)], check=True)
    assert_refused(update, path, "mount point")
    subprocess.run(["umount", update.root.path(path)], check=True)
    assert_applies(update)


def test_full_directory_where_a_file_belongs(update: Update) -> None:
    update.reset()
    update.root.path("/etc/changed").unlink()
    update.root.write("/etc/changed/precious", "someone's")
    assert_refused(update, "/etc/changed", "not empty")


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo], ids=["directory", "fifo"])
@pytest.mark.parametrize("path", ["/etc/changed", "/etc/systemd/system/new.service"])
def test_empty_directory_or_fifo_where_a_file_belongs(update: Update, path: str, make: Callable[[Path], None]) -> None:
    root = update.root
    update.reset()
    root.path(path).unlink(missing_ok=True)
    make(root.path(path))
    before = update.tree()

    commit = next(call for call in update.apply.trace() if call.path == update.commit.path)
    assert root.findings(NEW) == []
    root.apply(machine_config("rendered-empty"))
    # Where no config had been before, it was the original.
    assert update.tree().get(path) == (None if path in update.trees["old"] else before[path])

    update.reset()
    root.path(path).unlink(missing_ok=True)
    make(root.path(path))
    update.apply.kill_at(commit)
    root.run("recover")
    assert_same(before, update.tree())


@pytest.mark.parametrize("path", [f"{STATE}/currentconfig", f"{STATE}/mcd-agent-ledger.json", f"{OWN}/journal.undo"])
def test_fifo_where_a_record_belongs(update: Update, path: str) -> None:
    update.reset()
    update.root.path(path).unlink(missing_ok=True)
    os.mkfifo(update.root.path(path))
    before = snapshot(update.root.root, identity=True)
    assert f"{path}: it is not a regular file" in update.root.run("apply", config=NEW, status=2).stderr
    assert_same(before, snapshot(update.root.root, identity=True))


@pytest.mark.parametrize("left", [None, 0, 200], ids=["missing", "empty", "truncated"])
def test_lost_currentconfig(update: Update, left: Optional[int]) -> None:
    update.reset()
    path = update.root.path(f"{STATE}/currentconfig")
    path.unlink() if left is None else os.truncate(path, left)
    assert update.root.findings() == [("/etc/edited", "content")]
    run = update.apply.run()
    assert run.status == 0 and "currentconfig" in run.errors
    assert update.check("with the history's copy") == "new"


def test_a_second_agent_is_kept_out_at_every_step(update: Update, swept: Swept) -> None:
    other = update.root.root.parent / "other.json"
    other.write_text(json.dumps(machine_config("other", files=[file("/etc/changed", "other")])))
    impatient = ["--root", str(update.root.root), "--lock-timeout", "0"]
    lines = (["apply", "--config", str(other)], ["recover"], ["--once"])
    with contextlib.ExitStack() as stack:
        seconds = [stack.enter_context(contextlib.closing(Command(*line, *impatient))) for line in lines]
        refusals: list[Run] = []

        def intrude() -> None:
            refusals.append(seconds[len(refusals) % len(seconds)].run())

        update.reset()
        assert update.apply.run(Action.PAUSE, 1, lasting=True, meanwhile=intrude).status == 0
    assert all(run.status == 2 and "holds the lock" in run.errors for run in refusals)
    assert update.check("after the intruders") == "new"
    swept(len(refusals), 200)


@pytest.mark.parametrize("first_time", [True, False], ids=["new-root", "used-root"])
def test_agents_that_race_take_turns(tmp_path: Path, agent: Path, first_time: bool) -> None:
    with Scratch(tmp_path / "root") as root:
        first_tree = root.snapshot()
        if not first_time:
            root.apply(machine_config("rendered-empty"))
        start = Saved(root.root)
        for name, config in (("old", OLD), ("new", NEW)):
            (tmp_path / name).write_text(json.dumps(config))
        for _ in range(3):
            start.restore()
            racers = [
                subprocess.Popen([agent, "apply", "--root", root.root, "--config", tmp_path / name])
                for name in ("old", "new", "old", "new")
            ]
            assert [racer.wait() for racer in racers] == [0] * 4
            assert root.findings() == []
            root.apply(machine_config("rendered-empty"))
            assert_same(first_tree, root.snapshot())
