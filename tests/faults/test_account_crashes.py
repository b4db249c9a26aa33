"""SIGKILL while users and groups change."""

import fcntl
import subprocess
from pathlib import Path

import pytest

from rigs import BUILD_DIR
from rigs.scratch import SHADOW_TIME, file, machine_config, with_accounts
from updates import Swept, prepared, sample

ANN = {"name": "ann", "passwordHash": "$6$hash", "sshAuthorizedKeys": ["ssh-ed25519 ANN"], "groups": ["team"]}
SHIPPED = [file("/etc/shipped", "a config's")]
BEFORE = with_accounts(machine_config("a", SHIPPED), [ANN], [{"name": "team"}])
AFTER = with_accounts(machine_config("b", SHIPPED), [{"name": "ann", "shouldExist": False}, {**ANN, "name": "bob"}])


def test_a_kill_leaves_the_old_accounts_or_the_new(tmp_path: Path, swept: Swept, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("SOURCE_DATE_EPOCH", SHADOW_TIME)
    with prepared(tmp_path, old=BEFORE, new=AFTER) as update:
        for path in ("/etc/passwd", "/etc/shadow", "/etc/group"):
            assert b"ann" in update.trees["old"][path][3] and b"ann" not in update.trees["new"][path][3]
        on_accounts = [call for call in update.calls if call.path.endswith(("/passwd", "/shadow", "/group"))]
        assert on_accounts
        calls = [*on_accounts, *sample(update.calls, 60)]
        for call in calls:
            update.crash(call)
            assert update.check(call) == ("new" if call.number > update.commit.number else "old"), call
        swept(len(calls), 60)


def test_the_accounts_go_back_under_the_lock_of_other_programs(tmp_path: Path) -> None:
    with prepared(tmp_path, old=BEFORE, new=AFTER) as update:
        update.crash(update.commit)
        root = update.root
        argv = [str(BUILD_DIR / "mcd-agent"), "recover", "--root", str(root.root)]
        with open(root.write("/etc/.pwd.lock", "", 0o600), "w") as lock:
            fcntl.lockf(lock, fcntl.LOCK_EX)
            agent = subprocess.Popen(argv, stderr=subprocess.PIPE, text=True)
            assert agent.stderr and any("release /etc/.pwd.lock" in line for line in agent.stderr)
            assert "bob" in root.read("/etc/passwd")
        assert agent.wait() == 0 and "bob" not in root.read("/etc/passwd")
