"""Whenever another program edits a file, and whatever then happens to the update, the edit stays on the disk.

The sequences also check that no other user can read a secret. MCD_SEEDS=FIRST:END runs other seeds.
"""

import contextlib
import json
import os
import random
import subprocess
from pathlib import Path

import pytest
from injection import Action, Command, Habit
from test_sequences import PATHS, ROLE_PATHS, SEEDS, Desired, lay_first_tree
from trees import Saved, fingerprint
from updates import OWN, Swept, Update, sample

from rigs.scratch import STATE, Scratch, file, machine_config, snapshot

# What the update changes, overwrites as edited, deletes, restores and creates.
EDITED = ("/etc/changed", "/etc/edited", "/etc/removed", "/var/usrlocal/bin/restored", "/etc/to-directory/inner")


def edit(root: Scratch, path: str, mark: str, in_place: bool) -> bool:
    """False if the path has no room for a file just now."""
    target = root.path(path)
    if not target.parent.is_dir() or target.parent != target.parent.resolve() or target.is_dir():
        return False
    if in_place and target.is_file() and not target.is_symlink():
        with open(target, "a") as opened:
            opened.write(f"# {mark}\n")
    else:
        root.write(path + "~", f"# {mark}\n", 0o600).rename(target)
    return True


def missing(root: Scratch, marks: list[str]) -> list[str]:
    everything = b"".join(node[3] for node in snapshot(root.root).values() if isinstance(node[3], bytes))
    return [mark for mark in marks if f"# {mark}\n".encode() not in everything]


def edit_all(root: Scratch, in_place: bool) -> list[str]:
    return [f"edit of {path}" for path in EDITED if edit(root, path, f"edit of {path}", in_place)]


@pytest.mark.parametrize("in_place", [True, False], ids=["appended", "replaced"])
def test_an_edit_between_a_crash_and_its_recovery(update: Update, in_place: bool, swept: Swept) -> None:
    states = set()
    for call in update.calls:
        update.crash(call)
        if (state := fingerprint(update.tree())) in states:
            continue
        states.add(state)
        marks = edit_all(update.root, in_place)
        assert update.recover.run().status == 0, call
        assert not update.is_unfinished() and missing(update.root, marks) == [], call
    swept(len(states), 100)


@pytest.mark.parametrize("in_place", [True, False], ids=["appended", "replaced"])
def test_an_edit_while_the_update_runs(update: Update, in_place: bool, swept: Swept) -> None:
    # No program can close the gap between its look at a path and its rename there.
    calls = [call for call in update.calls if in_place or not call.path.endswith(EDITED)]
    for call in sample(calls, 100):
        update.reset()
        marks: list[str] = []
        update.apply.run(Action.PAUSE, call.number, meanwhile=lambda: marks.extend(edit_all(update.root, in_place)))
        assert update.recover.run().status == 0, call
        assert marks and missing(update.root, marks) == [], call
    swept(len(sample(calls, 100)), 100)


@pytest.mark.parametrize("habit", [Habit.NONE, Habit.CROSS_DEVICE], ids=["renames", "copies"])
def test_a_kill_while_recovery_keeps_edits(update: Update, habit: Habit, swept: Swept) -> None:
    root = update.root
    update.crash(update.commit)
    marks = edit_all(root, in_place=True)
    crashed = Saved(root.root)
    calls = sample(update.recover.trace(habit), 60)
    for call in calls:
        update.reset(crashed)
        update.recover.kill_at(call, habit)
        assert update.recover.run().status == 0 and missing(root, marks) == [], call
        assert root.read("/etc/changed") == "old" and root.read("/etc/edited") == "by hand", call
    swept(len(calls), 60)


def test_recovery_sees_an_edit_that_keeps_the_size_and_the_time(update: Update) -> None:
    root = update.root
    update.crash(update.commit)
    before = root.path("/etc/changed").stat()
    root.path("/etc/changed").write_text("NEW")
    os.utime(root.path("/etc/changed"), ns=(before.st_atime_ns, before.st_mtime_ns))
    said = root.run("recover").stderr
    assert said.count("is kept at") == 1 and root.read(said.split()[-1]) == "NEW"


def test_a_commit_that_is_taken_back_keeps_a_new_password(update: Update) -> None:
    root = update.root
    update.reset()
    update.config.write_text(json.dumps(machine_config("hash", password_hash="$6$config")))
    with contextlib.closing(Command("apply", "--force", "--config", update.config, "--root", root.root)) as apply:
        commit = next(call for call in apply.trace() if call.path == update.commit.path)
        update.reset()
        apply.kill_at(commit)
    root.write("/etc/shadow", root.read("/etc/shadow") + "added:$6$theirs:19000::::::\n", 0)
    said = root.run("recover").stderr
    assert "$6$theirs" in root.read(said.split()[-1]) and "$6$" not in said + root.read("/etc/shadow")


def readable_secrets(root: Scratch) -> list[str]:
    found = subprocess.run(
        ["grep", "-rls", "SECRET", "."], cwd=root.root, user=65534, group=65534, extra_groups=[], capture_output=True, text=True
    )
    return found.stdout.split()


CLOSED, MODE_ONLY, BUSY = "/etc/closed/settings", "/var/lib/data", "/etc/busy"


class Sequence:
    def __init__(self, root: Scratch, directory: Path, dice: random.Random) -> None:
        self.root, self.dice = root, dice
        self.config = directory / "config.json"
        self.latest: dict[str, str] = {}
        self.planted = 0
        lay_first_tree(root, dice)
        root.write(CLOSED, "SECRET original").parent.chmod(0o700)
        # As the MCD leaves them.
        root.write(f"{STATE}/currentconfig", json.dumps(machine_config("inherited", [file(BUSY, "busy")])))
        root.write(BUSY, "busy")
        root.path(f"{STATE}/orig").mkdir(0o755)
        self.first = root.snapshot()

    def choose_config(self, step: int) -> None:
        config = Desired(f"step-{step}", self.first, self.first, self.dice).config
        extras = [file(CLOSED, f"SECRET{step}"), file("/etc/token", f"SECRET{step}", 0o600)]
        extras.append({"path": MODE_ONLY, "mode": 0o600, "overwrite": False})
        config["spec"]["config"]["storage"]["files"] += [file(BUSY, "busy"), *self.dice.sample(extras, 2)]
        for user in config["spec"]["config"].get("passwd", {}).get("users", []):
            user["passwordHash"] = user["passwordHash"] and f"$6$SECRET{step}"
        self.config.write_text(json.dumps(config))

    def plant(self, path: str) -> None:
        self.planted += 1
        in_place = self.dice.random() < 0.5
        mark = f"edit {self.planted}" if in_place else f"SECRET edit {self.planted}"
        if edit(self.root, path, mark, in_place):
            self.latest[path] = mark

    def plant_some(self) -> None:
        for path in self.dice.sample([*PATHS, *ROLE_PATHS, CLOSED, MODE_ONLY, "/etc/token"], self.dice.randrange(4)):
            if self.root.has(path):
                self.plant(path)

    def check(self, context: str) -> None:
        assert missing(self.root, list(self.latest.values())) == [], context
        assert readable_secrets(self.root) == [], context

    def run(self, command: Command) -> bool:
        """It may crash on the way. False if it was refused, as it is when an edit stands in a directory's place."""
        before = Saved(self.root.root)
        run = command.run(Action.TRACE, 1, lasting=True)
        assert run.status in (0, 2), run.errors
        if run.status == 0 and run.calls and self.dice.random() < 0.6:
            before.restore()
            command.kill_at(self.dice.choice(run.calls))
            self.check("after the crash")
            self.plant_some()
            self.root.run("recover")
        return run.status == 0


@pytest.mark.parametrize("seed", SEEDS)
def test_sequence_loses_no_edit_and_shows_no_secret(tmp_path: Path, seed: int) -> None:
    with contextlib.ExitStack() as stack:
        root = stack.enter_context(Scratch(tmp_path / "root"))
        sequence = Sequence(root, tmp_path, random.Random(seed))
        sequence.choose_config(0)
        apply, repair, rollback = (
            stack.enter_context(contextlib.closing(Command(*arguments, "--root", root.root)))
            for arguments in (["apply", "--force", "--config", str(sequence.config)], ["repair"], ["rollback"])
        )
        assert sequence.run(apply)
        succeeded = 0
        for step in range(1, 9):
            sequence.choose_config(step)
            sequence.plant_some()
            succeeded += sequence.run(sequence.dice.choice([apply, apply, apply, repair, rollback]))
            sequence.check(f"step {step}")
        assert succeeded >= 2
        # One busy path must not push the others' copies out.
        with contextlib.closing(Command("repair", BUSY, "--root", root.root)) as repair_one:
            for _ in range(12):
                sequence.plant(BUSY)
                assert repair_one.run().status == 0
        sequence.check("at the end")
        assert len(list(root.path(OWN).glob(f"edits/*{BUSY}"))) == 10


def test_the_check_for_readable_secrets_can_fail(tmp_path: Path) -> None:
    with Scratch(tmp_path / "root") as root:
        root.apply(machine_config("a", [file("/etc/token", "SECRET", 0o600)]))
        root.path(f"{STATE}/currentconfig").chmod(0o644)
        assert readable_secrets(root) == [f".{STATE}/currentconfig"]
