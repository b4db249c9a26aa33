"""The sweeps mean something only if the injector sees every call, and the update does all that they claim."""

import re
import subprocess
from pathlib import Path

from injection import Command
from rigs.needs import need_program
from rigs.scratch import STATE, machine_config
from trees import Saved, assert_same
from updates import OWN, SSH, Update

# Whatever else takes a path or a descriptor counts as a change, so a call that is new to the agent cannot slip by.
HARMLESS = set(
    "access close epoll_create1 epoll_ctl execve faccessat faccessat2 fcntl fgetxattr flistxattr flock fstat fstatfs "
    "getdents64 ioctl lgetxattr llistxattr lseek newfstatat pread64 read readlink readlinkat signalfd4 statfs "
    "statx".split()
)


def changes_seen_by_strace(command: Command, log: Path) -> list[str]:
    strace = [need_program("strace"), "-f", "-qq", "-o", str(log), "-e", "trace=%file,%desc,sync"]
    subprocess.run([*strace, *command.argv], check=True, capture_output=True)
    names = []
    for name, arguments in re.findall(r"^\d+ +(\w+)\((.*)", log.read_text(), re.MULTILINE):
        reads = name in ("open", "openat", "openat2") and not re.search("O_WRONLY|O_RDWR|O_CREAT|O_TRUNC", arguments)
        prints = name == "write" and arguments.startswith(("1,", "2,"))
        maps_privately = name == "mmap" and not re.search("PROT_WRITE.*MAP_SHARED", arguments)
        if name not in HARMLESS and not reads and not prints and not maps_privately:
            # The C library makes the older call when there are no flags.
            names.append("renameat2" if name == "renameat" else name)
    return names


def test_the_injector_sees_what_strace_sees(update: Update, tmp_path: Path) -> None:
    update.reset()
    assert changes_seen_by_strace(update.apply, tmp_path / "log") == [call.name for call in update.calls]

    update.crash(update.commit)
    crashed = Saved(update.root.root)
    calls = update.recover.trace()
    update.reset(crashed)
    assert changes_seen_by_strace(update.recover, tmp_path / "log") == [call.name for call in calls]


def test_a_saved_tree_comes_back_the_same(update: Update) -> None:
    update.reset()
    assert_same(update.trees["old"], update.tree())


def test_the_update_does_a_little_of_everything(update: Update) -> None:
    root = update.root
    update.reset()
    assert root.findings() == [("/etc/edited", "content")]
    result = root.apply(update.config)

    assert root.findings() == []
    assert [root.read(f"/etc/{name}") for name in ("changed", "edited", "to-directory/inner", "to-file")] == ["new"] * 4
    assert root.read(f"{OWN}/edits/00000001/etc/edited") == "by hand"
    assert root.read(f"{SSH}/authorized_keys.d/ignition") == "ssh-ed25519 NEW\n"
    assert root.has("/etc/systemd/system/basic.target.wants/new.service")
    assert root.has(f"{STATE}/orig/usr/local/bin/taken.mcdorig")
    for path in ("/etc/removed", "/etc/systemd/system/old.service", "/etc/systemd/system/multi-user.target.wants"):
        assert path in update.trees["old"] and not root.has(path)
    for path in ("/etc/shipped", "/var/usrlocal/bin/restored"):
        assert update.trees["old"][path] != update.trees["new"][path] == update.first_tree[path]
    assert update.trees["old"]["/var/opened"] != update.trees["new"]["/var/opened"]
    assert "reboot" in [action["type"] for action in result["owed"]]
    assert update.reports["old"][0] != update.reports["new"][0] == result["owed"]

    root.apply(machine_config("rendered-empty"))
    assert_same(update.first_tree, root.snapshot())
