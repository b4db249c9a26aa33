"""The updates that the faults strike, and what must hold after each fault."""

import contextlib
import json
import os
import random
import re
import shutil
from pathlib import Path
from typing import Any, Callable, Iterator, Optional, Sequence, TypeVar

from disks import Disk
from injection import Call, Command, Habit
from rigs.fragments import GENERATED
from rigs.needs import EXHAUSTIVE
from rigs.scratch import CORE_ID, STATE, TRAIL, Json, Scratch, file, machine_config, service, snapshot
from trees import Saved, Tree, assert_same, fingerprint


OWN = "/var/lib/mcd-agent"
JOURNALS = [f"{OWN}/journal.{phase}" for phase in ("scratch", "undo", "committed")]
SSH = "/var/home/core/.ssh"

OLD = machine_config(
    "old",
    files=[
        file("/etc/changed", "old"),
        file("/etc/edited", "old"),
        file("/etc/removed", "old"),
        file("/etc/shipped", "old"),
        file("/etc/to-directory", "old"),
        file("/etc/to-file/inner", "old"),
        file("/usr/local/bin/restored", "old", 0o755),
    ],
    directories=[{"path": "/var/opened", "mode": 0o700}],
    units=[{"name": "old.service", "enabled": True, "contents": service()}],
    keys=["ssh-ed25519 OLD"],
)
NEW = machine_config(
    "new",
    files=[
        file("/etc/changed", "new", 0o600),
        file("/etc/edited", "new"),
        file("/etc/to-directory/inner", "new"),
        file("/etc/to-file", "new"),
        file("/usr/local/bin/taken", "new", 0o755),
    ],
    directories=[{"path": "/var/opened", "mode": 0o750, "user": {"name": "core"}}],
    units=[{"name": "new.service", "enabled": True, "contents": service("basic.target")}],
    keys=["ssh-ed25519 NEW"],
)
# They have too little in common to pass for two versions of a hand-written config.
OLD["metadata"]["annotations"] = NEW["metadata"]["annotations"] = {GENERATED: "1"}
FIRST = machine_config("first", files=[file("/etc/created", "first"), file("/usr/local/bin/taken", "first")])

Item = TypeVar("Item")
Swept = Callable[[int, int], None]


def sample(items: Sequence[Item], count: int, seed: int = 1) -> list[Item]:
    """All of them under MCD_EXHAUSTIVE=1."""
    return list(items) if EXHAUSTIVE else random.Random(seed).sample(items, min(count, len(items)))


def lay_originals(root: Scratch) -> None:
    root.write("/usr/etc/shipped", "the OS's")
    root.write("/etc/shipped", "the OS's")
    restored = root.write("/var/usrlocal/bin/restored", "an original", 0o750)
    os.chown(restored, CORE_ID, CORE_ID)
    os.setxattr(restored, "trusted.note", b"kept")
    taken = root.path("/var/usrlocal/bin/taken")
    taken.symlink_to("an original link")
    os.lchown(taken, CORE_ID, CORE_ID)
    os.setxattr(taken, "trusted.note", b"kept", follow_symlinks=False)


class Update:
    """A root that is about to go from one config to another. With no `old`, the agent has never run on it."""

    def __init__(self, root: Scratch, old: Optional[Json], new: Json, disks: Sequence[Disk] = ()) -> None:
        self.root = root
        self.disks = disks
        self.config = root.root.parent / "new.json"
        self.config.write_text(json.dumps(new))
        common: list[Any] = ["--root", root.root, "--output", "json"]
        self.apply = Command("apply", "--config", self.config, *common)
        self.recover = Command("recover", *common)
        self.once = Command("--once", *common)
        self.verdicts: dict[int, str] = {}
        # Taking the lock makes these, and they stay.
        self.ignored = [] if old else [OWN, f"{OWN}/lock"]
        # It tells of the fault itself, so test_trail.py checks it.
        self.ignored.append(TRAIL)

        lay_originals(root)
        self.first_tree = root.snapshot()
        if old:
            root.apply(old)
            root.write("/etc/edited", "by hand")
            # With the backup gone, the original has to come from /usr/etc.
            shutil.rmtree(root.path(f"{STATE}/orig/etc"))
        self.start = Saved(root.root)
        self.trees: dict[str, Tree] = {}
        self.reports: dict[str, Any] = {}
        self.remember("old")
        self.calls = self.apply.trace()
        self.remember("new")
        self.commit = next(call for call in self.calls if call.path.endswith("/journal.committed"))

    def remember(self, side: str) -> None:
        self.trees[side] = self.tree()
        self.reports[side] = self.report(self.recover.run().json())

    def tree(self) -> Tree:
        return {path: node for path, node in snapshot(self.root.root).items() if path not in self.ignored}

    def report(self, recovery: Json) -> tuple[Any, ...]:
        once = self.once.run()
        # A finding is dated by the inode's change time, which every restore of the tree moves.
        undated = re.sub(r'"changed": ?"[-0-9T:]+Z"', '"changed": "sometime"', once.output)
        return recovery["owed"], once.status, undated, once.errors

    def reset(self, state: Optional[Saved] = None) -> None:
        (state or self.start).restore()
        for disk in self.disks:
            disk.sync()

    def calls_with(self, habit: Habit) -> list[Call]:
        self.reset()
        return self.apply.trace(habit)

    def crash(self, call: Call, habit: Habit = Habit.NONE) -> None:
        self.reset()
        self.apply.kill_at(call, habit)

    def is_unfinished(self) -> bool:
        return any(map(self.root.has, JOURNALS))

    def check(self, context: object, habit: Habit = Habit.NONE, always: bool = False) -> str:
        """Recovers, checks all that must hold after a fault, and returns "old" or "new".

        The trees hold the backups and the agent's records, so a match shows that no original is lost. Many faults leave
        the very same disk, which is checked once unless `always` is set.
        """
        state = fingerprint(self.tree()) + habit
        if state in self.verdicts and not always:
            return self.verdicts[state]

        if self.is_unfinished():
            once = self.once.run()
            assert once.status != 0 and "unfinished transaction" in once.output + once.errors, (context, once)
        recovery = self.recover.run(habit=habit)
        assert recovery.status == 0, f"{context}: recover failed: {recovery.errors}"
        assert recovery.errors == "", (context, recovery)
        tree = self.tree()
        side = min(self.trees, key=lambda name: sum(tree.get(path) != node for path, node in self.trees[name].items()))
        assert_same(self.trees[side], tree, f"{context}: the tree is neither old nor new; from {side} it differs in")
        assert self.report(recovery.json()) == self.reports[side], context
        self.verdicts[state] = side
        return side

    def close(self) -> None:
        for command in (self.apply, self.recover, self.once):
            command.close()


@contextlib.contextmanager
def prepared(directory: Path, kind: str = "tmpfs", old: Optional[Json] = OLD, new: Json = NEW) -> Iterator[Update]:
    """/etc and /var are two file systems of that kind."""
    with contextlib.ExitStack() as stack:
        root = stack.enter_context(Scratch(directory / "root"))
        disks = []
        if kind != "tmpfs":
            # The images live in the memory of the first root, so a flush waits for no real disk.
            top = root.path("/on-disks")
            for name in ("etc", "var"):
                disks.append(stack.enter_context(contextlib.closing(Disk(kind, root.path(f"{name}.img"), top / name))))
            root = Scratch(top, mount=False)
        yield stack.enter_context(contextlib.closing(Update(root, old, new, disks)))
