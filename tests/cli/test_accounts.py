"""The core user's password and SSH keys, beside the other programs and files that hold them."""

import fcntl
import json
import os
import subprocess
from pathlib import Path
from typing import Callable

import pytest

from rigs import BUILD_DIR
from rigs.needs import need_program
from rigs.scratch import CORE_ID, file, machine_config

SSH = "/home/core/.ssh"
LEGACY = f"{SSH}/authorized_keys"
OLD, NEW, STRANGER = (f"ssh-ed25519 AAAA{name}" for name in ("old", "new", "stranger"))


@pytest.mark.parametrize("epoch", [None, "0", "1700000000"])
def test_a_password_changes_as_usermod_changes_it(root, monkeypatch, epoch):
    monkeypatch.delenv("SOURCE_DATE_EPOCH", raising=False)
    if epoch is not None:
        monkeypatch.setenv("SOURCE_DATE_EPOCH", epoch)
    before = root.read("/etc/shadow")

    def by_usermod():
        root.write("/etc/shadow", before, 0)
        subprocess.run([need_program("usermod"), "--prefix", root.root, "-p", "$6$new", "core"], check=True)
        return root.read("/etc/shadow")

    # Before and after, since midnight may come between.
    earlier = by_usermod()
    root.write("/etc/shadow", before, 0)
    root.apply(machine_config("a", password_hash="$6$new"))
    assert root.read("/etc/shadow") in (earlier, by_usermod()) and "$6$new:19000" not in earlier

    # The same hash is no change, whatever its date.
    aged = root.write("/etc/shadow", before.replace("!locked", "$6$new"), 0).read_text()
    root.apply(machine_config("b", password_hash="$6$new"))
    assert root.read("/etc/shadow") == aged and root.findings() == []


@pytest.mark.parametrize(
    "path, config",
    [
        ("/etc/shadow", machine_config("a", password_hash="$6$new")),
        ("/etc/group", machine_config("a", [file("/etc/group", "root:x:0:\nnew:x:5:\n")])),
    ],
    ids=["password", "file"],
)
def test_an_account_file_waits_for_the_program_that_holds_its_lock(root, tmp_path, path, config):
    (tmp_path / "config").write_text(json.dumps(config))
    argv = [BUILD_DIR / "mcd-agent", "apply", "--root", root.root, "--config", tmp_path / "config"]
    with open(root.write("/etc/.pwd.lock", "", 0o600), "w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        agent = subprocess.Popen(argv, stderr=subprocess.PIPE, text=True)
        assert agent.stderr and any("release /etc/.pwd.lock" in line for line in agent.stderr)
        assert "new" not in root.read(path)
        root.write("/etc/shadow", root.read("/etc/shadow") + "added:*:1::::::\n", 0)
    assert agent.wait() == 0
    assert "new" in root.read(path) and root.read("/etc/shadow").endswith("added:*:1::::::\n")


def write_keys(root, path, *lines):
    os.chown(root.write(path, "".join(line + "\n" for line in lines), 0o600), CORE_ID, CORE_ID)


@pytest.mark.parametrize("path", [LEGACY, LEGACY + "2", f"{SSH}/authorized_keys.d/afterburn"])
@pytest.mark.parametrize("keys", [[NEW], []], ids=["rotated", "removed"])
def test_a_key_that_leaves_the_config_is_revoked_wherever_sshd_finds_it(root, path, keys):
    root.apply(machine_config("a", keys=[f"{OLD} as configured"]))
    stay = ["# " + OLD, STRANGER + " someone", "", OLD + "er"]
    write_keys(root, path, OLD, *stay, f'command="a b",no-pty {OLD}\tanother comment')
    config = machine_config("b", keys=keys)
    assert path in root.run("plan", config=config, status=1).stdout

    result = root.run("apply", config=config)
    assert root.read(path).splitlines() == stay
    status = root.path(path).stat()
    assert (status.st_uid, status.st_mode & 0o777) == (CORE_ID, 0o600)
    assert f"{path} still lets in SSH keys that the config does not have, at line 2, 4" in result.stderr
    assert "AAAA" not in result.stdout + result.stderr and "reboot" not in result.stdout

    # The file is still its user's, and no config's.
    write_keys(root, path, OLD)
    assert root.findings() == []
    assert path not in root.run("apply", config=machine_config("c", keys=keys)).stderr
    assert root.read(path) == OLD + "\n"


def test_a_key_that_stays_in_the_config_or_in_a_configured_file_is_not_revoked(root):
    held = [file(LEGACY + "2", OLD + "\n")]
    root.apply(machine_config("a", held, keys=[OLD, NEW + " one"]))
    write_keys(root, LEGACY, NEW, OLD)
    assert "SSH key" not in root.run("apply", config=machine_config("b", held, keys=[NEW + " two"])).stderr
    assert (root.read(LEGACY), root.read(LEGACY + "2")) == (NEW + "\n", OLD + "\n")


@pytest.mark.parametrize("kind", ["symbolic link", "hard link", "pipe", "too large"])
def test_a_key_file_that_is_no_plain_one_is_named_and_holds_nothing_up(root, kind):
    root.apply(machine_config("a", keys=[OLD]))
    other = root.write("/var/other", OLD + "\n")
    makers: dict[str, Callable[[Path], object]] = {
        "symbolic link": lambda path: path.symlink_to("/var/other"),
        "hard link": lambda path: path.hardlink_to(other),
        "pipe": os.mkfifo,
        "too large": lambda path: path.write_text("#" * (2 << 20)),
    }
    makers[kind](root.path(LEGACY))
    result = root.run("apply", config=machine_config("b", keys=[NEW]))
    assert f"may still be in {LEGACY}" in result.stderr
    assert result.stdout.startswith("applied b, except for 1 part not applied") and f"  {LEGACY}\n" in result.stdout
    assert other.read_text() == OLD + "\n" and root.read(f"{SSH}/authorized_keys.d/ignition") == NEW + "\n"
