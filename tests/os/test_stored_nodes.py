"""A node that an earlier release left in any phase is finished rightly, by a local command and by the daemon."""

import json
from pathlib import Path
from typing import Any, Iterator

import pytest
from os_node import agent, booted_arguments, files_of, is_staged, undeployable_config
from stored_nodes import (
    B_OF_FILES,
    B_OF_OS,
    B_WITH_A_CHECK,
    B_WITH_FAST_REBOOTS,
    IN_ETC,
    IN_VAR,
    OWN,
    RELEASES,
    SECOND,
    SHIPPED,
    SICK,
    THIRD,
    A,
    deployment_of,
    load,
    restore_disk,
    restore_node_object,
)
from test_os_cluster import controller  # noqa: F401

from rigs.kube import wait_for
from rigs.managed import Controller, Process, Service
from rigs.needs import need_tree
from rigs.ostree import OstreeNode
from rigs.scratch import Json, Scratch

GIVEN_UP = "the node booted its old OS instead of that of b"


@pytest.fixture
def tree() -> Path:
    """The records are the same on any OS."""
    return need_tree()


@pytest.fixture(params=RELEASES)
def release(request: pytest.FixtureRequest) -> str:
    return str(request.param)


@pytest.fixture
def root(tmp_path: Path) -> Iterator[Scratch]:
    with Scratch(tmp_path / "root") as made:
        yield made


def contents(root: Scratch) -> list[str]:
    return [root.read(path) for path in (IN_ETC, IN_VAR, SHIPPED)]


def leftovers(root: Path) -> list[Path]:
    records = [root / OWN[1:] / name for name in ("owed.json", "setback.json", "fallback")]
    return [*filter(Path.exists, records), *root.glob(f"{OWN[1:]}/journal.*"), *root.glob("[ev]*/.mcd-agent-*")]


@pytest.mark.parametrize("phase, recovery", [("idle", "nothing"), ("crashed", "rolled-back")])
def test_local_commands_open_a_node_with_nothing_pending(root: Scratch, release: str, phase: str, recovery: str) -> None:
    restore_disk(load(release, phase), root.root)
    assert json.loads(root.run("recover", "-o", "json").stdout) == {"recovery": recovery, "done": [], "owed": []}
    assert contents(root) == ["second", "second", "overridden"] and root.findings(SECOND) == []
    assert leftovers(root.root) == []

    root.write(IN_ETC, "edited")
    assert IN_ETC in root.run("--once").stdout  # Exit 0, by the stored policy.
    if release == "first-release":
        root.run("rollback", "--force")
        assert contents(root) == ["first", "first", "overridden"]
    else:
        # Its ledger shows that a cluster has replaced the pull secret, so the config with the old one has to go.
        assert "no config from before second" in root.run("rollback", "--force", status=2).stderr
    root.apply(THIRD)
    assert contents(root) == ["third", "third", "the original"]


@pytest.mark.parametrize("phase", ["idle", "crashed"])
def test_the_daemon_opens_a_node_with_nothing_pending(root: Scratch, controller: Controller, release: str, phase: str) -> None:
    stored = load(release, phase)
    restore_disk(stored, root.root)
    restore_node_object(stored, controller)
    with Process(controller, root.root) as daemon:
        daemon.wait_log("state Done")
        assert contents(root) == ["second", "second", "overridden"] and leftovers(root.root) == []
        controller.desire(THIRD)
        controller.wait_done(THIRD)
    assert contents(root) == ["third", "third", "the original"]
    assert controller.states() == ["Done", "Working", "Done"] and not any(seen.cordoned for seen in controller.history)


def restore(node: OstreeNode, release: str, phase: str) -> Json:
    replacements = {"deployment": deployment_of(node)}
    if phase != "os-given-up-half-way":  # Which was committed in an earlier boot.
        replacements["bootId"] = node.boot_id()
    stored = load(release, phase, replacements)
    restore_disk(stored, node.path())
    if phase == "os-staged":
        node.run(["ostree", "admin", "deploy", "--stage", "--karg-append=new", "origin:os/main"])
        node.run(["systemctl", "start", "ostree-finalize-staged.service"])
    return stored


def record(node: OstreeNode, name: str) -> Any:
    return json.loads(node.path(f"{OWN}/{name}").read_text())


def pending(node: OstreeNode) -> list[str]:
    return [action["type"] for action in json.loads(agent(node, "recover", "-o", "json").stdout)["owed"]]


def assert_holds(node: OstreeNode, wanted: Json) -> None:
    assert files_of(node) == wanted["metadata"]["name"] and not is_staged(node) and leftovers(node.path()) == []
    assert ("new" in booted_arguments(node).split()) == (wanted is B_OF_OS)
    agent(node, "--once", config=wanted)


@pytest.mark.parametrize("opener", ["local", "daemon"])
def test_an_update_that_was_being_taken_back_is_taken_back(
    node: OstreeNode, controller: Controller, release: str, opener: str
) -> None:
    stored = restore(node, release, "reverting")
    if opener == "local":
        reason = record(node, "setback.json")["reason"]
        errors = agent(node, "recover", status=2).stderr
        wanted = "ostree://origin:os/bad of bad" if release == "third-release" else "bad"
        assert f"failed to update OS to {wanted}" in reason
        assert reason in errors and "the update was rolled back" in errors
    else:
        restore_node_object(stored, controller)
        with Service(controller, node) as daemon:
            daemon.wait_log("state Done")
            assert "the update was rolled back" in daemon.log()
            controller.wait_done(A)
    assert_holds(node, A)
    assert node.boots == 1


@pytest.mark.parametrize("opener", ["local", "daemon"])
@pytest.mark.parametrize("phase", ["reboot-pending", "os-staged"])
def test_a_pending_reboot_happens_once(node: OstreeNode, controller: Controller, release: str, phase: str, opener: str) -> None:
    stored, b = restore(node, release, phase), B_OF_OS if phase == "os-staged" else B_OF_FILES
    if opener == "local":
        assert "reboot" in pending(node) and is_staged(node) == (phase == "os-staged")
        node.reboot()
        assert pending(node) == [] and node.is_on_trial() == (release != "first-release")
        agent(node, "judge")
    else:
        restore_node_object(stored, controller)
        with Service(controller, node) as daemon:
            assert not controller.wait_done(b).cordoned
            assert controller.states() == ["Working", "Done"] and "again" not in daemon.log()
    assert_holds(node, b)
    assert node.boots == 2


@pytest.mark.parametrize("opener", ["local", "daemon"])
@pytest.mark.parametrize("phase", ["os-given-up-half-way", "os-given-up"])
def test_an_os_that_was_given_up_is_not_tried_again_even_after_a_later_failure(
    node: OstreeNode, controller: Controller, release: str, phase: str, opener: str
) -> None:
    stored, is_half_way = restore(node, release, phase), phase.endswith("half-way")
    if is_half_way:
        assert GIVEN_UP in record(node, "owed.json")["os"]["failure"] and files_of(node) == "b"
    elif release in RELEASES[:2]:
        assert record(node, "result.json")["outcome"] == "os-failed"
    else:
        assert GIVEN_UP in record(node, "rejected.json")["reason"]
    restore_node_object(stored, controller)
    controller.publish(B_OF_OS)

    if opener == "local":
        errors = agent(node, "recover", status=2 if is_half_way else 0).stderr
        assert ("the files are back at a" in errors) == is_half_way and files_of(node) == "a"
        assert "reboot" in pending(node)  # This boot started its services on the files of b.
        agent(node, "apply", config=undeployable_config(node.sysroot), status=2)
        assert record(node, "result.json")["config"] == "bad"

    with Service(controller, node) as daemon:
        daemon.wait_log(f"state Degraded: {GIVEN_UP}")
        if opener == "daemon":
            controller.desire("absent")
            controller.wait_state("Degraded", "absent")
            wait_for(lambda: record(node, "result.json")["config"] == "absent", "the later failure to be recorded")
            controller.desire(B_OF_OS)
        controller.wait_state("Degraded", GIVEN_UP)
        assert files_of(node) == "a" and not is_staged(node)

        controller.desire(A)
        assert not controller.wait_done(A).cordoned
        assert "applying b" not in daemon.log()
    assert_holds(node, A)
    assert node.boots == 2


def test_a_pending_fast_reboot_keeps_its_methods(node: OstreeNode) -> None:
    restore_disk(load("third-release", "kexec-pending", {"bootId": node.boot_id()}), node.path())
    boot = node.boot_id()
    agent(node, "recover", "--reboot", status=None)  # The shutdown can end it.
    node.wait_boot(after=boot)
    agent(node, "judge")
    [entry] = json.loads(agent(node, "log", "--kind=reboot", "--output=json").stdout)["entries"][-1:]
    assert "no soft reboot, as /etc/modprobe.d/" in entry["reason"] and "kexec" in entry["reason"]
    assert_holds(node, B_WITH_FAST_REBOOTS)


WITH_TRIALS = pytest.mark.parametrize("release", RELEASES[1:])


def restore_trial(node: OstreeNode, release: str, phase: str, is_sick: bool) -> Json:
    stored = load(release, phase, {"bootId": node.boot_id()})
    restore_disk(stored, node.path())
    if is_sick:
        node.path(SICK).touch()
    return stored


def judge_until_at_rest(node: OstreeNode) -> None:
    """As the host's unit would, in each boot."""
    boot = node.boot_id()
    agent(node, "judge", status=None)  # The shutdown can end it.
    if node.is_on_trial():
        node.wait_boot(after=boot)
        agent(node, "judge", status=None)


@WITH_TRIALS
@pytest.mark.parametrize("opener", ["local", "daemon"])
def test_an_open_trial_is_passed(node: OstreeNode, controller: Controller, release: str, opener: str) -> None:
    stored = restore_trial(node, release, "on-trial", is_sick=False)
    assert node.status()["trial"] == {"config": "b", "stage": "testing", "boots": 1}
    if opener == "local":
        assert "b has passed its trial" in agent(node, "judge").stdout
    else:
        restore_node_object(stored, controller)
        with Service(controller, node):
            assert not controller.wait_done(B_WITH_A_CHECK).cordoned
    assert_holds(node, B_WITH_A_CHECK)
    assert node.boots == 1 and not node.is_on_trial()


@WITH_TRIALS
@pytest.mark.parametrize("opener", ["local", "daemon"])
@pytest.mark.parametrize(
    "phase, boots", [("on-trial", 2), ("going-back", 2), ("gone-back", 2), ("on-trial-after-going-back", 1), ("rejected", 1)]
)
def test_a_trial_that_fails_ends_on_the_old_config_and_is_not_repeated(
    node: OstreeNode, controller: Controller, release: str, phase: str, boots: int, opener: str
) -> None:
    stored = restore_trial(node, release, phase, is_sick=True)
    if opener == "local":
        judge_until_at_rest(node)
        assert "b failed its trial" in agent(node, "status", status=1).stdout
    else:
        restore_node_object(stored, controller)
        controller.publish(B_WITH_A_CHECK)
        with Service(controller, node) as daemon:
            wait_for(lambda: node.boots == boots and not node.is_on_trial(), "the verdict")
            node.wait_boot()
            daemon.wait_log("state Degraded: b failed its trial")
            controller.wait(lambda seen: seen["state"] == "Degraded" and not seen.cordoned, "the uncordon")
            assert "applying b" not in daemon.log()
    assert_holds(node, A)
    assert node.boots == boots and not node.is_on_trial()


def test_the_way_back_is_recorded_with_every_field_that_an_older_copy_on_the_host_reads(node: OstreeNode) -> None:
    restore_trial(node, "second-release", "going-back", is_sick=True)
    agent(node, "recover")
    theirs = load("second-release", "gone-back", {"bootId": node.boot_id()})["paths"]
    for name in ("owed.json", "trial.json", "rejected.json", "result.json"):
        assert json.loads(theirs[f"{OWN}/{name}"]["text"]).items() <= record(node, name).items(), name
