"""The core user swaps a directory of their own for a link. Root never writes or chowns through it."""

import os

import pytest

from injection import Action
from rigs.scratch import CORE_ID, Scratch, machine_config, snapshot
from trees import MOUNTS, Saved, Tree, assert_same
from updates import NEW, OWN, SSH, Swept, Update


def lay_bait(root: Scratch) -> Tree:
    """What a link could lead the agent to: the same names, owned by root."""
    root.write("/victim/ignition", "root's", 0o640)
    root.write("/victim/authorized_keys.d/ignition", "root's", 0o640)
    return bait(root)


def bait(root: Scratch) -> Tree:
    return snapshot(root.root, without=MOUNTS, identity=True)


def undisturbed(tree: Tree) -> Tree:
    disturbed = ("/var/home/core/", f"{OWN}/edits", "/victim")
    return {path: node for path, node in tree.items() if not path.startswith(disturbed)}


def plant_link(root: Scratch, path: str) -> None:
    """As the core user could. The link leads to the bait both inside the root and outside it."""
    root.path(path).rename(root.path("/var/home/core/moved-away"))
    root.path(path).symlink_to("../" * (path.count("/") - 1) + "victim")
    os.lchown(root.path(path), CORE_ID, CORE_ID)
    assert root.path(path).resolve() == root.path("/victim")


@pytest.mark.parametrize("path", [SSH, f"{SSH}/authorized_keys.d"])
def test_link_planted_before(update: Update, path: str) -> None:
    root = update.root
    before = lay_bait(root)
    update.reset()
    plant_link(root, path)
    root.apply(NEW)
    assert root.findings() == [] and not root.path(path).is_symlink()

    update.reset()
    plant_link(root, path)
    root.apply(machine_config("rendered-no-keys"))
    assert_same(before, bait(root))


@pytest.mark.parametrize("path", [SSH, f"{SSH}/authorized_keys.d"])
def test_link_planted_during(update: Update, path: str, swept: Swept) -> None:
    root = update.root
    before = lay_bait(root)

    # With the owners wrong, the update also has to chown the directories.
    update.reset()
    for directory in (SSH, f"{SSH}/authorized_keys.d"):
        os.chown(root.path(directory), 0, 0)
    start = Saved(root.root)
    calls = update.apply.trace()
    home = [call.number for call in calls if "/var/home/core" in call.path]
    assert any(call.name == "fchown" and call.number in home for call in calls)
    # The moments around each call that reaches into the home directory, and others spread over the rest.
    moments = sorted({number + offset for number in home for offset in (-1, 0, 1)} | {*range(1, len(calls), 10)})
    for moment in moments:
        update.reset(start)
        run = update.apply.run(Action.PAUSE, moment, meanwhile=lambda: plant_link(root, path))
        assert run.status == 0 or (run.status == 2 and SSH in run.errors), run
        assert update.recover.run().status == 0
        assert_same(before, bait(root), moment)
        assert_same(undisturbed(update.trees["old" if run.status else "new"]), undisturbed(update.tree()), moment)
    swept(len(moments), 35)


def test_link_planted_between_a_crash_and_its_recovery(update: Update) -> None:
    root = update.root
    before = lay_bait(root)
    update.crash(update.commit)
    plant_link(root, SSH)
    assert f"{SSH}/authorized_keys.d/ignition was not put back" in root.run("recover").stderr
    assert [kept.read_text() for kept in root.path(f"{OWN}/edits").rglob("ignition")] == ["ssh-ed25519 OLD\n"]
    assert_same(before, bait(root))
