"""What the daemon does after minutes or hours. Its clock is put forward, so none of them is waited out."""

from typing import Callable

import pytest
from hosts import DRAINS, QUIET, B, Host, Skip, config

from rigs.kube import MACHINE_CONFIGURATION, Cluster, wait_for
from rigs.needs import need_program
from rigs.scratch import Json


@pytest.mark.parametrize("verb, seconds, words", [("drain", 3600, "1 hour"), ("uncordon", 600, "10 minutes")])
def test_a_request_that_is_not_answered_in_time_degrades_and_stands(
    new: Host, skip: Skip, draining: Json, verb: str, seconds: int, words: str
) -> None:
    controller = new.controller
    new.start()
    controller.hold(verb)
    controller.desire(draining)
    controller.wait_request(verb, draining)
    new.wait_idle()
    skip(seconds - 90)
    # The jump has made the Node's watch time out, and a wait does not count until that is back.
    new.daemon.wait_log("waiting to watch nodes/")
    wait_for(lambda: skip(1) or "no longer waiting to watch nodes/" in new.daemon.log(), "the watch to return")
    new.wait_idle(2)
    assert controller.seen["state"] == "Working"

    skip(90)
    reason = controller.wait_state("Degraded")
    assert reason.startswith(f"failed to {verb} node: {controller.name} after {words}")
    assert controller.seen["desiredDrain"].startswith(verb) and new.root.has(DRAINS) == (verb == "uncordon")
    controller.wait_event(f"FailedTo{verb.title()}")
    controller.release()
    assert not controller.wait_done(draining).cordoned


def test_an_outage_of_the_api_does_not_count_as_a_failed_drain(
    new: Host, skip: Skip, draining: Json, cluster: Cluster
) -> None:
    new.start()
    new.controller.hold("drain")
    new.controller.desire(draining)
    new.controller.wait_request("drain", draining)
    new.wait_idle()
    cluster.stop_server()
    try:
        new.daemon.wait_log("waiting to watch nodes/")
        skip(2 * 3600)
    finally:
        cluster.start_server()
    new.controller.release()
    new.controller.wait_done(draining)
    assert "Degraded" not in new.controller.states()


def test_a_policy_that_the_operator_never_merges_degrades(
    new: Host, skip: Skip, cluster: Cluster, set_policy: Callable[..., None]
) -> None:
    new.start()
    set_policy(DRAINS, {"type": "None"})
    cluster.patch(MACHINE_CONFIGURATION, {"spec": {"nodeDisruptionPolicy": {"files": []}}})
    target = config("held-up", {DRAINS: "new"})
    new.controller.desire(target)

    def is_degraded() -> bool:
        skip(2)
        return new.controller.seen["state"] == "Degraded"

    wait_for(is_degraded, "the wait to end")
    assert "has been behind its spec for 2 minutes" in new.controller.seen["reason"] and not new.root.has(DRAINS)
    cluster.patch(MACHINE_CONFIGURATION + "/status", {"status": {"observedGeneration": 2}})
    new.controller.wait_done(target)


def test_drift_is_found_each_minute_when_inotify_and_fanotify_are_used_up(new: Host, skip: Skip) -> None:
    used_up = ["-e", "trace=inotify_init1,fanotify_init", "-e", "inject=inotify_init1,fanotify_init:error=EMFILE"]
    new.daemon.command[:0] = [need_program("strace"), "-D", "-o", "/dev/null", *used_up]
    new.start()
    assert "cannot use inotify" in new.daemon.log()
    for text, state in [("edited", "Degraded"), ("a", "Done")]:
        new.wait_idle(0.5)
        new.replace(QUIET, text)
        new.wait_idle(0.5)
        assert new.controller.seen["state"] != state
        skip(60)
        new.controller.wait_state(state)
    new.update(B)
