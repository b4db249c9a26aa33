"""SIGKILL at every call that changes the disk."""

import json
from pathlib import Path

import pytest

from injection import Action, Call, Habit
from trees import Saved, assert_same, fingerprint
from updates import EXHAUSTIVE, FIRST, OWN, Swept, Update, prepared, sample


def side_after_kill_at(update: Update, call: Call) -> str:
    return "new" if call.number > update.commit.number else "old"


def test_kill(update: Update, swept: Swept) -> None:
    for call in update.calls:
        update.crash(call)
        assert update.check(call, always=True) == side_after_kill_at(update, call), call
    swept(len(update.calls), 200)


def test_kill_in_the_first_apply(tmp_path: Path, swept: Swept) -> None:
    with prepared(tmp_path, old=None, new=FIRST) as update:
        for call in update.calls:
            update.crash(call)
            assert update.check(call, always=True) == side_after_kill_at(update, call), call
        swept(len(update.calls), 100)


def test_kill_where_every_move_is_a_copy(update: Update, swept: Swept) -> None:
    calls = update.calls_with(Habit.CROSS_DEVICE)
    assert update.check("no kill") == "new"
    for call in calls:
        update.crash(call, Habit.CROSS_DEVICE)
        update.check(call, Habit.CROSS_DEVICE)
    swept(len(calls), 400)


def test_apply_needs_no_recover_first(update: Update, swept: Swept) -> None:
    calls = sample(update.calls, 40)
    for call in calls:
        update.crash(call)
        assert update.apply.run().status == 0
        assert_same(update.trees["new"], update.tree(), call)
    swept(len(calls), 40)


def kill_recovery(update: Update, call: Call, habit: Habit, limit: int) -> int:
    """Kills the recovery from the crash that is on the disk now, at up to `limit` of its calls."""
    crashed = Saved(update.root.root)
    calls = update.recover.trace(habit)
    side = update.check(call, habit)
    chosen = sample(calls, limit, seed=call.number)
    for second in chosen:
        update.reset(crashed)
        update.recover.kill_at(second, habit)
        assert update.check((call, second), habit) == side
    return len(chosen)


@pytest.mark.parametrize("habit", [Habit.NONE, Habit.CROSS_DEVICE], ids=["renames", "copies"])
def test_kill_in_the_longest_recovery(update: Update, habit: Habit, swept: Swept) -> None:
    commit = next(call for call in update.calls_with(habit) if call.path == update.commit.path)
    update.crash(commit, habit)
    swept(kill_recovery(update, commit, habit, limit=1000), 55)


def test_kill_in_every_recovery(update: Update, swept: Swept) -> None:
    states = set()
    count = 0
    for call in update.calls:
        update.crash(call)
        # A flush changes nothing that a kill leaves behind.
        if (state := fingerprint(update.tree())) not in states:
            states.add(state)
            count += kill_recovery(update, call, Habit.NONE, limit=2)
    swept(count, 3000 if EXHAUSTIVE else 200)


def test_kill_while_a_commit_is_taken_back(update: Update, swept: Swept) -> None:
    """A service that fails on the new files leaves a setback record, and the update must then end as the old one."""
    root = update.root
    update.crash(update.calls[update.commit.number + 1])
    owed = json.loads(root.read(f"{OWN}/owed.json"))
    root.write(f"{OWN}/setback.json", json.dumps({"format": 1, "reason": "it failed", "owed": {**owed, "actions": []}}))
    crashed = Saved(root.root)
    calls = update.recover.run(Action.TRACE, 1, lasting=True).calls
    expected = {**update.trees["old"], f"{OWN}/result.json": update.tree()[f"{OWN}/result.json"]}
    assert json.loads(root.read(f"{OWN}/result.json"))["outcome"] == "failed"
    for call in calls:
        update.reset(crashed)
        update.recover.kill_at(call)
        run = update.recover.run()
        assert run.status == 0 or "it failed; the update was rolled back" in run.errors, (call, run)
        assert_same(expected, update.tree(), call)
    swept(len(calls), 55)
