"""Where recovery is impossible, the agent says why and destroys nothing."""

import shutil
from typing import Callable

import pytest

from rigs.scratch import machine_config, snapshot
from trees import Saved, assert_same
from updates import NEW, OWN, Swept, Update

JOURNAL = f"{OWN}/journal.undo"
DAMAGE: dict[str, tuple[Callable[[bytes], bytes], str]] = {
    "empty": (lambda text: b"", "does not start as a journal"),
    "zeroed": (lambda text: bytes(len(text)), "does not start as a journal"),
    "truncated": (lambda text: text[: len(text) // 2], "cut short"),
    "flipped": (lambda text: text.replace(b"/etc/changed", b"/etc/chanfed"), "checksum"),
    "later": (lambda text: text.replace(b"journal 1", b"journal 2"), "a later release"),
}


def assert_stuck(update: Update, *words: str) -> None:
    before = snapshot(update.root.root, identity=True)
    for command in (update.recover, update.apply):
        run = command.run()
        assert run.status == 2 and all(word in run.errors for word in (*words, "--abandon")), run.errors
    assert "unfinished transaction" in update.once.run().output
    assert_same(before, snapshot(update.root.root, identity=True))


@pytest.mark.parametrize("kind", DAMAGE)
def test_damaged_journal(update: Update, kind: str) -> None:
    damage, cause = DAMAGE[kind]
    update.crash(update.commit)
    journal = update.root.path(JOURNAL)
    whole = journal.read_bytes()
    journal.write_bytes(damage(whole))
    assert_stuck(update, JOURNAL, cause)
    journal.write_bytes(whole)
    assert update.check("with the journal mended") == "old"


def test_lost_stage(update: Update) -> None:
    update.crash(update.commit)
    crashed = Saved(update.root.root)
    shutil.rmtree(update.root.path("/etc/.mcd-agent-stage"))
    assert_stuck(update, "/etc/.mcd-agent-stage/old-", "neither in its place nor")
    update.reset(crashed)
    assert update.check("with the stage back") == "old"


def test_abandoning_loses_no_original(update: Update, swept: Swept) -> None:
    root = update.root
    start = next(call for call in update.calls if call.path.endswith(JOURNAL))
    publishing = update.calls[start.number : update.commit.number]
    steps = [call for call in publishing if call.name in ("renameat2", "unlinkat")]
    for call in steps:
        update.crash(call)
        root.write(JOURNAL, "damaged")
        assert "journal.abandoned" in root.run("recover", "--abandon").stderr
        assert root.read(f"{OWN}/journal.abandoned") == "damaged"
        run = update.apply.run()
        assert run.status == 0, (call, run.errors)
        report = update.once.run().json()
        assert (report["config"], report["findings"], report["unchecked"]) == (NEW["metadata"]["name"], [], []), call
        assert any(node[3] == b"by hand" for node in update.tree().values()), call

        root.apply(machine_config("rendered-empty"))
        tree = root.snapshot()
        assert_same(update.first_tree, {path: tree[path] for path in update.first_tree if path in tree}, call)
        assert not any(".mcd-agent-" in path for path in tree), call
    swept(len(steps), 30)
