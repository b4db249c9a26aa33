"""Power cuts on ext4 and XFS, with /etc and /var on two loop devices.

A cut loses all that was not flushed, unless the file system happened to commit its log just before: then every name
is durable, and unflushed data still is not. Each of the two file systems may do either.
"""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Sequence

import pytest

from disks import Disk
from injection import Call, Habit
from trees import MOUNTS, Saved, assert_same
from updates import EXHAUSTIVE, FIRST, Swept, Update, prepared, sample


def cut_power(update: Update, committed: Sequence[str] = ()) -> None:
    # Mounting mostly waits, so both do it at once.
    with ThreadPoolExecutor() as pool:
        list(pool.map(Disk.cut_power, update.disks, [mount in committed for mount in MOUNTS]))


def cuts_before(update: Update, calls: list[Call]) -> list[tuple[Call, Sequence[str]]]:
    """Each call, with the mounts that commit. The hardest case keeps the latest change and loses the other mount's."""
    cuts: list[tuple[Call, Sequence[str]]] = []
    for latest, call in zip([calls[0], *calls], calls):
        busy, idle = MOUNTS if latest.path.startswith(f"{update.root.root}/etc") else reversed(MOUNTS)
        # Only a flush changes what is left when neither commits.
        if latest.name == "fsync" or latest is call or EXHAUSTIVE:
            cuts.append((call, ()))
        if latest.name != "fsync" or EXHAUSTIVE:
            cuts.append((call, (busy,)))
        if EXHAUSTIVE:
            cuts += [(call, (idle,)), (call, MOUNTS)]
    return cuts


def sweep(update: Update) -> int:
    cuts = cuts_before(update, update.calls)
    for call, committed in cuts:
        update.crash(call)
        cut_power(update, committed)
        side = update.check((call, committed))
        if call.number != update.commit.number + 1:
            assert side == ("new" if call.number > update.commit.number else "old"), (call, committed)
    return len(cuts)


def check_success_survives(update: Update, habit: Habit = Habit.NONE) -> None:
    for committed in ((), ("/etc",), ("/var",), MOUNTS):
        update.reset()
        assert update.apply.run(habit=habit).status == 0
        cut_power(update, committed)
        assert_same(update.trees["new"], update.tree(), "a reported success did not survive the cut")
        assert update.check(committed, always=True) == "new"


def test_cut(update_on_disks: Update, swept: Swept) -> None:
    swept(sweep(update_on_disks), 200)


def test_cut_in_the_first_apply(tmp_path: Path, swept: Swept) -> None:
    with prepared(tmp_path, "ext4", old=None, new=FIRST) as update:
        check_success_survives(update)
        swept(sweep(update), 100)


def test_success_survives_a_cut(update_on_disks: Update) -> None:
    check_success_survives(update_on_disks)


def test_cut_in_recovery(update_on_disks: Update, swept: Swept) -> None:
    update = update_on_disks
    update.crash(update.commit)
    crashed = Saved(update.root.root)
    cuts = cuts_before(update, update.recover.trace())
    for call, committed in cuts:
        update.reset(crashed)
        update.recover.kill_at(call)
        cut_power(update, committed)
        assert update.check((call, committed)) == "old"
    swept(len(cuts), 55)


def test_cut_after_the_recovery_from_a_kill(update_on_disks: Update, swept: Swept) -> None:
    """The killed agent's changes are visible but not durable, and recovery must not take the one for the other."""
    update = update_on_disks
    directory_flushes = [call for call in update.calls if call.name == "fsync" and "/new-" not in call.path]
    calls = sorted({*sample(update.calls, 5), *directory_flushes[:3], *directory_flushes[-6:]})
    for call in calls:
        update.crash(call)
        side = update.check(call, always=True)
        cut_power(update)
        assert update.check(call) == side
    swept(len(calls), 10)


@pytest.mark.parametrize("habit", [Habit.NO_FILE_FLUSH, Habit.NO_DIRECTORY_FLUSH], ids=["file", "directory"])
def test_the_checks_fail_without_an_fsync(update_on_disks: Update, habit: Habit) -> None:
    with pytest.raises(AssertionError, match="a reported success did not survive"):
        check_success_survives(update_on_disks, habit)
    with pytest.raises(AssertionError, match="recover failed|neither old nor new|is damaged"):
        update_on_disks.crash(update_on_disks.commit, habit)
        cut_power(update_on_disks, ["/etc"])
        update_on_disks.check(habit)
