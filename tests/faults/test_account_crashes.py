"""SIGKILL while users and groups change."""

from pathlib import Path

import pytest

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
