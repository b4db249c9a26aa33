"""Saves /etc and /var of a scratch root, and puts them back."""

import os
import shutil
import stat
from pathlib import Path
from typing import Any

from rigs.scratch import snapshot

Tree = dict[str, tuple[Any, ...]]

MOUNTS = ("/etc", "/var")


def differences(expected: Tree, found: Tree) -> str:
    paths = sorted(path for path in expected.keys() | found.keys() if expected.get(path) != found.get(path))
    return "".join(f"\n{path}: expected {expected.get(path)!s:.200}, found {found.get(path)!s:.200}" for path in paths)


def assert_same(expected: Tree, found: Tree, context: object = "") -> None:
    if expected != found:
        raise AssertionError(f"{context}{differences(expected, found)}")


def fingerprint(tree: Tree) -> int:
    return hash(repr(sorted(tree.items())))


class Saved:
    """Keeps hard links and modification times too, since recovery looks at them."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.tree = snapshot(root)
        self.nodes = [
            (f"{root}{path}", os.lstat(f"{root}{path}"), node[3], node[4])
            for path, node in sorted(self.tree.items())
            if path.startswith(tuple(mount + "/" for mount in MOUNTS))
        ]

    def restore(self) -> None:
        for mount in MOUNTS:
            for entry in os.scandir(f"{self.root}{mount}"):
                shutil.rmtree(entry) if entry.is_dir(follow_symlinks=False) else os.unlink(entry)
        first_names: dict[tuple[int, int], str] = {}
        for path, status, data, attributes in self.nodes:
            first_name = first_names.setdefault((status.st_dev, status.st_ino), path)
            if first_name != path:
                os.link(first_name, path, follow_symlinks=False)
            else:
                create(path, status, data, attributes)
        for path, status, _, _ in self.nodes:
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns), follow_symlinks=False)


def create(path: str, status: os.stat_result, data: Any, attributes: list[tuple[str, bytes]]) -> None:
    if stat.S_ISDIR(status.st_mode):
        os.mkdir(path)
    elif stat.S_ISLNK(status.st_mode):
        os.symlink(data, path)
    else:
        with open(path, "xb", buffering=0) as new:
            new.write(data)
    if status.st_uid or status.st_gid:
        os.lchown(path, status.st_uid, status.st_gid)
    if not stat.S_ISLNK(status.st_mode):
        os.chmod(path, stat.S_IMODE(status.st_mode))
    for name, value in attributes:
        os.setxattr(path, name, value, follow_symlinks=False)
