"""`log`, and the trail that it reads."""

import fcntl
import json
import os
import socket
import tarfile
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from rigs.needs import need_program
from rigs.scratch import TRAIL, Scratch, file, machine_config

OWN = "/var/lib/mcd-agent"
SECRET = "Zq81mXw04TTkLp93vB"
MOST_BYTES = 384 << 10


def config(name, motd=None):
    return machine_config(name, [file("/etc/motd", f"{motd or name}\n"), file("/etc/closed", SECRET, 0o600)])


@pytest.fixture
def node(root, monkeypatch):
    monkeypatch.delenv("SOURCE_DATE_EPOCH", raising=False)
    monkeypatch.setenv("SUDO_USER", "core")
    root.apply(config("a"))
    return root


def entries(root, *arguments):
    return json.loads(root.run("log", "--output", "json", *arguments).stdout)["entries"]


def story(root, *arguments):
    def name(target):
        return target["config"] if target else "-"

    return [f"{each['kind']} {each['outcome']} {name(each['from'])} {name(each['to'])}" for each in entries(root, *arguments)]


def stored(**fields):
    return json.dumps({"format": 1, "time": 1700000000, "by": "daemon", "kind": "drift", "outcome": "found", **fields}) + "\n"


def append(root, text):
    with open(root.path(TRAIL), "a") as trail:
        trail.write(text)


def test_the_log_tells_what_was_done_and_by_whom(node):
    began = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - 1))
    node.apply(config("b"))
    node.write("/etc/motd", "by hand\n")
    node.run("repair")
    node.run("rollback")
    for _ in range(3):
        node.run("apply", config=machine_config("c", [file("/etc/x"), file("/etc/x/below")]), status=2)
    expected = ["apply committed - a", "apply committed a b", "repair committed b b", "rollback committed b a"]
    assert story(node) == [*expected, "apply refused a -"]
    _, applied, repaired, _, refused = entries(node)
    assert (applied["by"], applied["command"], applied["user"], applied["bootId"]) == ("command", "apply", "core", None)
    assert applied["time"] >= began and (applied["paths"], applied["actions"]) == (["/etc/motd"], ["drain", "reboot"])
    assert repaired["edits"] == [{"path": "/etc/motd", "copy": f"{OWN}/edits/00000001/etc/motd"}]
    assert refused["count"] == 3 and "/etc/x/below" in refused["reason"]
    shown = node.run("log").stdout
    assert "Z apply committed: a -> b, by core with `mcd-agent apply`\n    paths: /etc/motd\n" in shown
    assert "    3 times since " in shown and node.path(TRAIL).stat().st_mode & 0o777 == 0o600

    assert story(node, "--kind", "repair,rollback") == story(node, "-n", "2", "/etc/motd") == expected[2:]
    assert story(node, "/etc/closed") == expected[:1]
    append(node, stored())
    assert len(entries(node, "--since", "2023-11-14")) == 6 and len(entries(node, "--since", "1h")) == 5
    assert node.run("log", "--since", "2100-01-01T00:00:00Z").stdout == "no entries\n"
    for flag in ("--since=yesterday", "--since=2026-02-30", "--kind=restart", "--boot", "--show-secrets", "--last=-1"):
        assert flag.split("=")[0] in node.run("log", flag, status=2).stderr


def test_a_config_that_cannot_be_applied_is_named(node):
    node.run("apply", config=machine_config("c", fips=True), status=2)
    assert story(node, "-n1") == ["apply refused a c"]


def test_a_repair_with_a_bad_config_is_recorded_unless_it_is_a_dry_run(node):
    node.run("repair", "--dry-run", config="{", status=2)
    assert story(node) == ["apply committed - a"]
    node.run("repair", config="{", status=2)
    assert story(node, "-n1") == ["repair refused a -"]


def test_a_rollback_that_cannot_be_committed_is_listed_as_a_rollback(node):
    node.apply(config("b"))
    fail = [need_program("strace"), "-o", "/dev/null", "-E", "ASAN_OPTIONS=detect_leaks=0", "--inject=mkdirat:error=EIO"]
    node.run("rollback", wrapper=fail, status=2)
    assert story(node, "--kind", "rollback") == ["rollback failed b a"]


def test_a_deleted_copy_is_not_listed(node):
    node.write("/etc/motd", "by hand\n")
    node.run("repair")
    node.path(f"{OWN}/edits/00000001/etc/motd").unlink()
    assert entries(node, "--diff")[-1]["edits"] == []


def test_status_does_not_call_an_unreadable_record_empty(node):
    node.write(f"{OWN}/owed.json", "{")
    assert "pending:            unknown\n" in node.run("status", status=1).stdout


def test_what_changes_nothing_leaves_no_entry(node):
    before = node.snapshot(without=(), identity=True)
    for command in ("apply", "repair", "recover", "--once", "status", "doctor", "log"):
        node.run(command)
    node.run("plan", config=config("b"), status=1)
    assert node.snapshot(without=(), identity=True) == before


def test_an_image_build_leaves_no_trail(root, tmp_path, monkeypatch):
    monkeypatch.delenv("SOURCE_DATE_EPOCH", raising=False)
    root.path("/ostree").symlink_to("sysroot/ostree")
    root.apply(config("a"))
    assert root.has(OWN) and not root.has(TRAIL)
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1")
    with Scratch(tmp_path / "plain") as plain:
        plain.apply(config("a"))
        assert plain.has(OWN) and not plain.has(TRAIL)


def test_a_kept_edit_is_compared_with_the_config_that_was_edited_and_keeps_its_secrets(node, tmp_path):
    node.apply(config("a", "second version"))
    node.write("/etc/motd", "by hand\n")
    node.write("/etc/closed", SECRET + "-edited", 0o644)
    node.apply(config("a", "third version"))
    node.write("/etc/motd", "password=hunter2hunter2\n")
    node.run("repair")
    append(node, stored(reason=f"the server said {SECRET}"))

    shown = node.run("log", "--diff").stdout
    assert "-second version\n+by hand\n" in shown and shown.count("the content is withheld") == 2
    node.run("doctor", "--with-contents", "--bundle", tmp_path / "bundle.tar.gz")
    with tarfile.open(tmp_path / "bundle.tar.gz") as archive:
        member = archive.extractfile("mcd-agent-bundle/log.json")
        assert member
        bundled = member.read().decode()
    assert json.loads(bundled)["entries"] == entries(node, "--diff")
    for said in (shown, bundled):
        assert SECRET not in said and "hunter2" not in said and "the server said [withheld]" in said
    shown = node.run("log", "--diff", "--show-secrets").stdout
    assert f"+{SECRET}-edited" in shown and "-third version\n+password=hunter2hunter2" in shown


def test_a_node_from_before_the_trail_shows_its_history_and_kept_edits(node):
    node.write("/etc/motd", "first edit\n")
    node.apply(config("b"))
    node.write("/etc/motd", "second edit\n")
    node.run("repair")
    node.path(TRAIL).unlink()
    for hours, path in enumerate(["history/00000001", "history/00000002 edits/00000001", "edits/00000002"]):
        for each in path.split():
            os.utime(node.path(f"{OWN}/{each}"), (1700000000 + hours * 3600,) * 2)
    node.apply(config("c"))
    assert story(node) == ["apply committed - a", "apply committed a b", "repair committed b b", "apply committed b c"]
    assert [(each["inferred"], each["by"]) for each in entries(node)] == [(True, "unknown")] * 3 + [(False, "command")]
    shown = node.run("log", "--diff").stdout
    assert "-a\n+first edit\n" in shown and "-b\n+second edit\n" in shown


@pytest.mark.parametrize("damage", ['{"format":1,"ki', "\0" * 100, stored(format=2), stored(time="soon")])
def test_a_torn_entry_loses_no_other(node, damage):
    append(node, damage)
    node.apply(config("b"))
    assert [each["inferred"] for each in entries(node)] == [False, False]
    assert "skipped 1 of the lines" in node.run("log").stderr


def test_writers_at_once_lose_nothing_and_a_flood_keeps_the_updates(node):
    flood = [stored(reason=f"{number:0900}") for number in range(1000)]
    append(node, "".join(flood[: (MOST_BYTES - 2000) // len(flood[0])]))
    # With the update's lock held, each gives up at once, so they all write at the same time.
    with open(node.path(f"{OWN}/lock")) as lock, ThreadPoolExecutor(12) as pool:
        fcntl.flock(lock, fcntl.LOCK_EX)
        list(pool.map(lambda _: node.run("repair", "--lock-timeout=0", status=2), range(24)))
        first, *drift, refused = entries(node)
    assert node.path(TRAIL).stat().st_size < MOST_BYTES // 4
    assert not first["inferred"] and refused["count"] == 24 and 50 < len(drift) < 70


def test_a_trail_that_cannot_be_written_fails_no_update(node):
    node.path(TRAIL).unlink()
    os.mkfifo(node.path(TRAIL))
    assert f"cannot add to the trail: {TRAIL} is not a regular file" in node.run("apply", config=config("b")).stderr
    assert node.findings(config("b")) == [] and TRAIL in node.run("log", status=2).stderr
    node.run("doctor", "--bundle", node.path("/bundle"))


def test_each_entry_goes_to_the_roots_journal(node, monkeypatch):
    node.path("/run/systemd/journal").mkdir(parents=True)
    monkeypatch.chdir(node.path("/run/systemd/journal"))
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as journal:
        journal.bind("socket")
        node.run("repair", "/etc/x\nFORGED=1", status=2)
        fields = dict(line.split("=", 1) for line in journal.recv(65536, socket.MSG_DONTWAIT).decode().splitlines())
    assert fields.pop("MESSAGE").startswith("repair refused, by core with `mcd-agent repair`; a does not manage ")
    assert fields == {"SYSLOG_IDENTIFIER": "mcd-agent", "PRIORITY": "4", "MCD_AGENT_TRAIL": "repair"}
