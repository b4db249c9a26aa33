"""Random sequences of configs and hand edits, against a model of what the tree must be.

The model: the tree is the first tree with the config laid over it, whatever came before, but for the two
exceptions that comments mark. MCD_SEEDS=FIRST:END runs other seeds.
"""

import os
import random
import stat
from pathlib import Path
from typing import Any, Optional

import pytest

from rigs.scratch import CORE_ID, Json, Scratch, file, machine_config, service, snapshot
from trees import Tree, assert_same
from updates import EXHAUSTIVE, SSH

RARE_SEEDS = {
    69,  # A hard link makes way for a directory.
    81,  # A hard link's target lies beneath a link that goes.
    268,  # A directory is declared, left as a parent, and declared again.
    354,  # A parent is declared, and then goes with the directory above it.
    766,  # A link is replaced under one spelling, and has a path beneath it under the other.
}
SEEDS = sorted({*range(*map(int, os.environ.get("MCD_SEEDS", "0:200" if EXHAUSTIVE else "0:25").split(":"))), *RARE_SEEDS})
STEPS = 8

UNITS = "/etc/systemd/system"
TARGETS = ("multi-user.target", "basic.target")
SHIPPED = "shipped.service"
# Few, so that configs keep meeting. Any of them may be a file, a link or a directory, and some lie beneath others.
PATHS = (
    "/etc/a",
    "/etc/a/b",
    "/etc/a/b/c",
    "/etc/d",
    "/etc/d/e",
    "/var/usrlocal/bin/f",
    "/var/usrlocal/g",
    "/var/usrlocal/g/h",
)
# Units and keys own these too.
ROLE_PATHS = (f"{UNITS}/one.service", f"{UNITS}/two.service.d/10.conf")


def node(kind: int, mode: int, owner: int, data: Any = None) -> tuple[Any, ...]:
    return (stat.filemode(kind | mode), owner, owner, data, [], None)


def link_node(target: str, owner: int = 0) -> tuple[Any, ...]:
    return node(stat.S_IFLNK, 0o777, owner, target)


def is_directory(found: Optional[tuple[Any, ...]]) -> bool:
    return found is not None and found[0].startswith("d")


def parents(path: str) -> list[str]:
    return [str(parent) for parent in Path(path).parents][:-1]


def lay_first_tree(root: Scratch, dice: random.Random) -> None:
    root.write(f"/usr/lib/systemd/system/{SHIPPED}", service())
    if dice.random() < 0.5:
        root.path(f"{UNITS}/{TARGETS[0]}.wants").mkdir()
        root.path(f"{UNITS}/{TARGETS[0]}.wants/{SHIPPED}").symlink_to(f"/usr/lib/systemd/system/{SHIPPED}")
    if dice.random() < 0.3:
        root.write(f"{SSH}/authorized_keys.d/ignition", "an original key\n")
    for path in (*PATHS, *ROLE_PATHS):
        target = root.path(path)
        if dice.random() < 0.6 or not target.parent.is_dir():
            continue
        kind = "file" if path in ROLE_PATHS else dice.choice(["file", "file", "link", "directory"])
        if kind == "link":
            # To nothing, so that no path leads through it.
            target.symlink_to("/etc/passwd/nowhere")
        elif kind == "directory":
            target.mkdir(0o750)
        else:
            root.write(path, f"# the original {path}\n", dice.choice([0o600, 0o644]))
        os.lchown(target, *[dice.choice([0, CORE_ID]) if kind != "directory" else 0] * 2)
        os.setxattr(target, "trusted.note", path.encode(), follow_symlinks=False)


class Desired:
    """A random config that the first tree has room for, and the tree that it must give."""

    def __init__(self, name: str, first: Tree, before: Tree, dice: random.Random) -> None:
        self.dice = dice
        self.before = before
        self.first = first
        self.tree = dict(first)
        self.owned: set[str] = set()
        self.parts: dict[str, Any] = {"files": [], "directories": [], "links": [], "units": []}
        for path in PATHS:
            if dice.random() < 0.4:
                self.add_storage(path)
        for unit in ("one.service", "two.service", SHIPPED):
            if dice.random() < 0.5:
                self.add_unit(unit)
        for path in ROLE_PATHS:
            if path not in self.owned and dice.random() < 0.2:
                self.parts["files"].append(file(path, "# a plain file\n"))
                self.put(path, node(stat.S_IFREG, 0o644, 0, b"# a plain file\n"))
        self.config = machine_config(name, keys=self.choose_keys(), password_hash=self.choose_hash(), **self.parts)

    def put(self, path: str, wanted: tuple[Any, ...]) -> None:
        for parent in parents(path):
            self.tree.setdefault(parent, node(stat.S_IFDIR, 0o755, 0))
        # A directory that is there stays the same directory.
        if is_directory(wanted) and is_directory(self.tree.get(path)):
            wanted = (*wanted[:4], *self.tree[path][4:])
        self.tree[path] = wanted
        self.owned.add(path)

    def add_storage(self, path: str) -> None:
        if any(parent in self.tree and not is_directory(self.tree[parent]) for parent in parents(path)):
            return
        dice = self.dice
        has_entries = any(other.startswith(path + "/") for other in self.first)
        kind = "directory" if has_entries else dice.choice(["file", "file", "link", "hard", "directory"])
        spelled = path.replace("/var/usrlocal", "/usr/local") if dice.random() < 0.5 else path
        owner = dice.choice([0, 0, CORE_ID])
        ids: Json = {"user": {"id": owner}, "group": {"id": owner}}
        same_mount = [entry["path"] for entry in self.parts["files"] if entry["path"].startswith("/etc/")]
        if kind == "directory":
            mode = dice.choice([0o755, 0o700])
            self.parts["directories"].append({"path": spelled, "mode": mode, **ids})
            self.put(path, node(stat.S_IFDIR, mode, owner))
        elif kind == "link":
            target = dice.choice(["/etc/passwd", "../nowhere", "/var/lib"])
            self.parts["links"].append({"path": spelled, "target": target, **ids})
            self.put(path, link_node(target, owner))
        elif kind == "hard" and same_mount and path.startswith("/etc/"):
            self.parts["links"].append({"path": spelled, "target": same_mount[0], "hard": True})
            self.put(path, self.tree[same_mount[0]])
        else:
            content, mode = dice.choice(["", "one", "two"]), dice.choice([0o644, 0o755])
            self.parts["files"].append(file(spelled, content, mode, **ids))
            self.put(path, node(stat.S_IFREG, mode, owner, content.encode()))

    def add_unit(self, name: str) -> None:
        dice = self.dice
        path = f"{UNITS}/{name}"
        unit: Json = {"name": name}
        self.parts["units"].append(unit)
        if dice.random() < 0.4:
            text = dice.choice(["[Unit]\n", "[Service]\n"])
            unit["dropins"] = [{"name": "10.conf", "contents": text}]
            self.put(f"{path}.d/10.conf", node(stat.S_IFREG, 0o644, 0, text.encode()))
        if dice.random() < 0.25:
            unit.update(mask=True, enabled=dice.choice([False, None]))
            # As with systemctl, a masked unit keeps the links that it had.
            for link in (f"{UNITS}/{target}.wants/{name}" for target in TARGETS):
                self.tree.pop(link, None)
                if link in self.before:
                    self.put(link, self.before[link])
            return self.put(path, link_node("/dev/null"))

        target = TARGETS[0]
        if name != SHIPPED:
            target = dice.choice(TARGETS)
            unit["contents"] = service(target, dice.choice(["/bin/true", "/bin/false"]))
            self.put(path, node(stat.S_IFREG, 0o644, 0, unit["contents"].encode()))
        # With no word on it the preset decides, which disables.
        unit["enabled"] = dice.choice([True, True, False, None])
        link = f"{UNITS}/{target}.wants/{name}"
        if unit["enabled"]:
            self.put(link, link_node(f"/usr/lib/systemd/system/{name}" if name == SHIPPED else path))
        else:
            self.tree.pop(link, None)

    def choose_keys(self) -> list[str]:
        keys = self.dice.sample(["ssh-ed25519 A", "ssh-ed25519 B"], self.dice.choice([0, 0, 1, 2]))
        if keys:
            for directory in (SSH, f"{SSH}/authorized_keys.d"):
                self.put(directory, node(stat.S_IFDIR, 0o700, CORE_ID))
            text = "".join(key + "\n" for key in keys).encode()
            self.put(f"{SSH}/authorized_keys.d/ignition", node(stat.S_IFREG, 0o600, CORE_ID, text))
        return keys

    def choose_hash(self) -> Optional[str]:
        chosen = self.dice.choice([None, None, "$6$one", "$6$two"])
        if chosen:
            shadow = self.tree["/etc/shadow"]
            self.tree["/etc/shadow"] = (*shadow[:3], shadow[3].replace(b"!locked", chosen.encode()), *shadow[4:])
        return chosen


def edit_by_hand(root: Scratch, desired: Desired, dice: random.Random) -> Optional[bytes]:
    """Tampers with one of the config's files or links. Returns content that the next apply must keep."""
    paths = sorted(path for path in desired.owned if not is_directory(desired.tree[path]) and ".wants/" not in path)
    if not paths:
        return None
    target = root.path(dice.choice(paths))
    how = dice.choice(["replace", "remove", "chmod"])
    if how == "chmod" and not target.is_symlink():
        target.chmod(0o666)
        return None
    target.unlink()
    if how != "replace":
        return None
    content = f"# edit {dice.random()}\n".encode()
    target.write_bytes(content)
    return content


@pytest.mark.parametrize("seed", SEEDS)
def test_sequence(tmp_path: Path, seed: int) -> None:
    dice = random.Random(seed)
    with Scratch(tmp_path / "root") as root:
        lay_first_tree(root, dice)
        first = root.snapshot()
        backups = ("/etc/machine-config-daemon/orig", "/etc/machine-config-daemon/noorig")
        edit = None
        before = first
        for step in range(STEPS):
            desired = Desired(f"step-{step}", first, before, dice)
            print(step, desired.config["spec"]["config"])
            root.apply(desired.config)
            tree = {path: found for path, found in root.snapshot().items() if not path.startswith(backups)}
            # A directory that a config made and is now only a parent stays as it is: opening it up could expose files.
            for path in desired.tree.keys() - first.keys() - desired.owned:
                if is_directory(before.get(path)) and tree.get(path) == before[path]:
                    desired.tree[path] = before[path]
            assert_same(desired.tree, tree, f"step {step}")
            before = tree

            whole = snapshot(root.root, identity=True)
            assert edit is None or any(found[3] == edit for found in whole.values()), "a hand edit was lost"
            assert root.apply(desired.config)["changes"] == []
            assert_same(whole, snapshot(root.root, identity=True), f"applying step {step} again")
            edit = None
            if dice.random() < 0.4:
                edit = edit_by_hand(root, desired, dice)
        root.apply(machine_config("rendered-empty"))
        assert_same(first, root.snapshot(), "the empty config")
