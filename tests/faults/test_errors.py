"""Failing, interrupted and short calls."""

import errno
import os

import pytest

from injection import Action, Call, Run
from trees import Saved
from updates import Swept, Update

ERRORS = ["EIO", "ENOSPC", "EROFS", "EACCES"]


def check_after_error(update: Update, call: Call, run: Run, error: int, lasting: bool) -> None:
    context = (call, run.errors)
    # The commit counts once its new name is flushed, which is the next call.
    is_committed = call.number > update.commit.number + 1
    is_a_hint = call.name == "sync_file_range" and not lasting
    assert run.status == (0 if is_committed or is_a_hint else 2), context
    assert is_a_hint or os.strerror(error) in run.errors, context

    unfinished = update.is_unfinished()
    assert not unfinished or "mcd-agent recover" in run.errors, context
    assert not unfinished or lasting or is_committed, context
    as_it_was = "the node is as it was" in run.errors
    assert as_it_was == (run.status == 2 and not unfinished), context

    side = update.check(context)
    # Only a commit that could be neither flushed nor taken back may go either way.
    if not (lasting and call.number == update.commit.number + 1):
        assert side == ("new" if run.status == 0 else "old"), context


@pytest.mark.parametrize("lasting", [False, True], ids=["once", "lasting"])
@pytest.mark.parametrize("name", ERRORS)
def test_error(update: Update, name: str, lasting: bool, swept: Swept) -> None:
    error = getattr(errno, name)
    for call in update.calls:
        update.reset()
        check_after_error(update, call, update.apply.run(Action.FAIL, call.number, lasting, error), error, lasting)
    swept(len(update.calls), 200)


@pytest.mark.parametrize("lasting", [False, True], ids=["once", "lasting"])
def test_error_in_recovery(update: Update, lasting: bool, swept: Swept) -> None:
    update.crash(update.commit)
    crashed = Saved(update.root.root)
    calls = update.recover.trace()
    for call in calls:
        update.reset(crashed)
        run = update.recover.run(Action.FAIL, call.number, lasting, errno.EIO)
        assert run.status == 2 and "Input/output error" in run.errors, (call, run)
        assert "--abandon" not in run.errors
        assert update.check(call) == "old"
    swept(len(calls), 55)


def check_unharmed(update: Update, call: Call, run: Run) -> None:
    assert (run.status, run.errors) == (0, ""), call
    assert not update.is_unfinished()
    assert update.check(call) == "new"


def test_interrupted_call(update: Update, swept: Swept) -> None:
    for call in update.calls:
        update.reset()
        check_unharmed(update, call, update.apply.run(Action.FAIL, call.number, error=errno.EINTR))
    swept(len(update.calls), 200)


def test_short_write(update: Update, swept: Swept) -> None:
    writes = [call for call in update.calls if call.name == "write"]
    for call in writes:
        update.reset()
        check_unharmed(update, call, update.apply.run(Action.SHORTEN, call.number))
    update.reset()
    run = update.apply.run(Action.SHORTEN, 1, lasting=True)
    check_unharmed(update, writes[0], run)
    assert len(run.calls) > len(update.calls) + len(writes)
    swept(len(writes) + 1, 15)


def test_exdev(update: Update, swept: Swept) -> None:
    moves = [call for call in update.calls if call.name in ("renameat2", "linkat")]
    for call in moves:
        update.reset()
        run = update.apply.run(Action.FAIL, call.number, error=errno.EXDEV)
        # The journal is renamed within its directory, where copying cannot help.
        if "/journal." in call.path:
            check_after_error(update, call, run, errno.EXDEV, lasting=False)
        else:
            check_unharmed(update, call, run)
    swept(len(moves), 40)
