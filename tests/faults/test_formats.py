"""What a release with format 1 left on disk, crash included, must work for ever. Never change this text: add to it."""

import json
import os
from pathlib import Path
from typing import Iterator

import pytest

from rigs.scratch import STATE, Scratch, file, machine_config
from updates import OWN

JOURNAL = """\
mcd-agent journal 1
stage /etc/.mcd-agent-stage
stage /var/.mcd-agent-stage
step replace 0 file file 644 0 0 3 1700000000000000000 /etc/changed
step replace 0 absent file 644 0 0 3 1700000000000000000 /etc/two%20words
step in-place 1 directory directory 700 0 0 40 1700000000000000000 /var/opened
step replace 1 directory absent 644 0 0 0 0 /var/made
step replace 1 link absent 644 0 0 0 0 /var/made/link
step replace 0 file file 750 1000 1000 3 1700000000000000000 /etc/waiting
end 809038900
"""
LEDGER = """{"format":1,"config":"second","units":["a.service"],"directories":["/etc/systemd/system/b.target.wants"],
"originalPasswordHash":"!first","claims":{
"/etc/changed":{"original":"saved"},"/etc/two words":{"original":"none"},"/etc/waiting":{"original":"inherited"},
"/var/opened":{"original":"directory","mode":489,"uid":0,"gid":0},"/etc/systemd/system/a.service":{"original":"none"},
"/etc/systemd/system/b.target.wants/a.service":{"original":"none","unit":"a.service"}}}
"""
OWED = """{"format":1,"config":"second","image":"","bootId":"","daemonReboots":false,
"actions":[{"type":"restart","service":"a.service","causes":["/etc/changed"]}]}"""
SETBACK = '{"format":1,"reason":"a.service would not start","owed":' + OWED.replace('"second"', '"third"') + "}"
RESULT = '{"format":1,"outcome":"applied","config":"second","image":"","reason":""}'
FIRST_IN_HISTORY = """{"config":"first","format":1,"image":""}
{"apiVersion":"machineconfiguration.openshift.io/v1","kind":"MachineConfig","metadata":{"name":"first"},
"spec":{"config":{"ignition":{"version":"3.5.0"},
"storage":{"files":[{"path":"/etc/first","contents":{"source":"data:,1"}}]}}}}
"""
UNIT = "[Install]\nWantedBy=b.target\n"
SECOND = machine_config(
    "second",
    files=[
        file("/etc/changed", "old"),
        file("/etc/two words", "old"),
        file("/etc/waiting", "old", 0o750, user={"id": 1000}, group={"id": 1000}),
    ],
    directories=[{"path": "/var/opened", "mode": 0o700}],
    units=[{"name": "a.service", "enabled": True, "contents": UNIT}],
    password_hash="!locked",
)


@pytest.fixture
def crashed(tmp_path: Path) -> Iterator[Scratch]:
    """On its way from `second` to a third config, with all steps but the last published."""
    with Scratch(tmp_path / "root") as root:
        root.write(f"{STATE}/currentconfig", json.dumps(SECOND))
        root.write(f"{STATE}/mcd-agent-ledger.json", LEDGER)
        root.write(f"{STATE}/orig/etc/changed.mcdorig", "the original")
        root.write(f"{OWN}/owed.json", OWED)
        root.write(f"{OWN}/result.json", RESULT)
        root.write(f"{OWN}/history/00000001", FIRST_IN_HISTORY)
        root.write(f"{OWN}/history/00000002", '{"config":"second","format":1,"image":""}\n' + json.dumps(SECOND))
        root.write("/etc/systemd/system/a.service", UNIT)
        root.path("/etc/systemd/system/b.target.wants").mkdir()
        root.path("/etc/systemd/system/b.target.wants/a.service").symlink_to("/etc/systemd/system/a.service")

        root.write(f"{OWN}/journal.undo", JOURNAL)
        for directory in ("/etc/.mcd-agent-stage", "/var/.mcd-agent-stage"):
            root.path(directory).mkdir(0o700)
        root.write("/etc/changed", "new")
        root.write("/etc/.mcd-agent-stage/new-5", "new")
        for path in ("/etc/.mcd-agent-stage/old-0", "/etc/.mcd-agent-stage/old-1", "/etc/waiting"):
            os.utime(root.write(path, "old"), ns=(0, 1700000000000000000))
        root.path("/etc/waiting").chmod(0o750)
        os.chown(root.path("/etc/waiting"), 1000, 1000)
        os.link(root.path("/etc/waiting"), root.path("/etc/.mcd-agent-stage/old-5"))
        for directory in ("/var/opened", "/var/made"):
            root.path(directory).mkdir(0o755)
        root.path("/var/made/link").symlink_to("elsewhere")
        yield root


def assert_is_second(root: Scratch) -> None:
    assert root.findings() == root.findings(SECOND) == []
    assert not root.has("/var/made")
    assert [path for path in root.snapshot(without=()) if ".mcd-agent-" in path or "journal" in path] == []


def test_format_1_recovers_and_goes_on_working(crashed: Scratch) -> None:
    root = crashed
    result = json.loads(root.run("recover", "--output", "json").stdout)
    assert result["recovery"] == "rolled-back"
    assert [(action["type"], action["service"]) for action in result["owed"]] == [("restart", "a.service")]
    assert_is_second(root)

    root.run("rollback")
    assert (root.read("/etc/first"), root.read("/etc/changed")) == ("1", "the original")
    assert "core:!first:" in root.read("/etc/shadow")
    assert root.path("/var/opened").stat().st_mode & 0o777 == 0o751
    assert not root.has("/etc/two words") and not root.has("/etc/waiting")
    assert list(root.path("/etc/systemd/system").iterdir()) == []


def test_a_format_1_setback_takes_a_commit_back(crashed: Scratch) -> None:
    root = crashed
    root.path("/etc/.mcd-agent-stage/new-5").rename(root.path("/etc/waiting"))
    root.path(f"{OWN}/journal.undo").rename(root.path(f"{OWN}/journal.committed"))
    root.write(f"{OWN}/setback.json", SETBACK)
    assert "a.service would not start; the update was rolled back" in root.run("recover", status=2).stderr
    assert not root.has(f"{OWN}/setback.json")
    assert_is_second(root)
