"""An update begins only when it is allowed: in a window, and in a pool that is not paused."""

import json
import time
from typing import Callable

from hosts import DRAINS, POLICY, QUIET, A, Host, Live, config
from test_daemon_requests import ask, pool_wants  # noqa: F401
from test_pool_command import Workstation, workstation  # noqa: F401

from rigs.kube import wait_for
from rigs.scratch import Json, file

RESTARTS = "/etc/kubernetes/credential-providers/a"
WAITS = "mcd-agent-waits"


def window(opens_in: int, zone: str = "UTC", ahead: int = 0) -> tuple[str, str]:
    """The settings of a window of an hour that opens in so many hours, and when that is."""
    opening = (int(time.time()) + 3600 * opens_in) // 60 * 60
    start = time.strftime("%H:%M", time.gmtime(opening + 3600 * ahead))
    settings = f'[health]\nwatch = "0s"\n[[window]]\nstart = "{start}"\nlength = "1h"\ntimezone = "{zone}"\n'
    return settings, time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(opening))


def test_a_node_waits_for_its_window_and_takes_a_correction(
    host: Host, draining: Json, pool_wants: Callable[..., None], workstation: Workstation
) -> None:
    controller = host.controller
    closed, opening = window(3)
    quiet = config("quiet", {POLICY: closed, QUIET: "b"})
    host.update(quiet)
    late = config("late", {POLICY: closed, DRAINS: "new"})
    pool_wants(late)
    controller.desire(late)
    assert opening in controller.wait_state("Working", "until the next window opens")
    assert host.daemon.metric('mcd_agent_hold{by="window"}') == 1
    [pool] = json.loads(workstation.run("pool", controller.name, "--output=json"))["pools"]
    [group] = pool["groups"]
    assert (pool["state"], group["cause"]) == ("progressing", "outside-window") and opening in group["reason"]

    corrected = config("corrected", {POLICY: window(0)[0], DRAINS: "new"})
    controller.publish(corrected)
    pool_wants(corrected)
    controller.wait_done(quiet)
    assert controller.sequence("desiredDrain") == [] and WAITS not in controller.seen.annotations
    controller.hold("drain")
    controller.desire(corrected)
    controller.wait_request("drain", corrected)
    controller.release()
    controller.wait_done(corrected)
    assert "Degraded" not in controller.states()


def test_what_has_begun_finishes_when_the_window_closes(host: Host, draining: Json) -> None:
    controller = host.controller
    host.root.write(POLICY, window(3)[0])
    controller.hold("drain")
    controller.desire(draining)
    controller.wait_state("Working", "until the next window opens")
    host.replace(POLICY, window(0)[0])
    assert WAITS not in controller.wait_request("drain", draining).annotations
    host.replace(POLICY, window(3)[0])
    host.restart_after_kill()
    controller.release()
    controller.wait_done(draining)


def test_a_pause_stops_a_node_that_waits_and_not_one_that_was_set_by_hand(
    host: Host, draining: Json, pool_wants: Callable[..., None], workstation: Workstation
) -> None:
    controller = host.controller
    controller.annotate(**{"mcd-agent-hold": "busy"})
    pool_wants(draining)
    controller.desire(draining)
    controller.wait_state("Working", "busy")
    pool_wants(draining, paused=True)
    controller.annotate(**{"mcd-agent-hold": None})
    controller.wait_state("Working", "until the pool is no longer paused")
    host.restart_after_kill()
    wait_for(lambda: host.daemon.metric('mcd_agent_hold{by="pause"}'), "the new daemon to wait too")
    said = workstation.run("pool", controller.name)
    assert f"pool {controller.name} is paused" in said and "1 will drain, and 0 will reboot" in said
    assert controller.sequence("desiredDrain") == []
    pool_wants(draining)
    controller.wait_done(draining)

    canary = config("canary", {DRAINS: "canary"})
    pool_wants(canary, paused=True)
    host.replace(QUIET, "drift")
    controller.desire(canary)
    controller.wait(lambda seen: "mcd-agent-by-hand" in seen.annotations, "the canary to be held up by drift")
    host.replace(QUIET, "a")
    controller.wait_done(canary)


def test_in_a_paused_pool_the_controllers_late_word_begins_nothing(
    host: Host, draining: Json, pool_wants: Callable[..., None]
) -> None:
    controller = host.controller
    host.daemon.kill()
    node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": controller.name}}
    node["metadata"]["annotations"] = {"machineconfiguration.openshift.io/desiredConfig": controller.publish(draining)}  # type: ignore[index]
    path = f"/api/v1/nodes/{controller.name}?fieldManager=machine-config-controller&force=true"
    controller.cluster.request("PATCH", path, node, "application/apply-patch+yaml")
    pool_wants(draining, paused=True)
    host.daemon.start()
    controller.wait_state("Working", "until the pool is no longer paused")


def test_a_pause_frees_a_drained_node_that_waits_for_a_hook(live: Live, pool_wants: Callable[..., None]) -> None:
    controller = live.controller
    hooks = [
        file("/etc/mcd-agent/hooks.d/before-reboot/ask", "#!/bin/sh\ntest -e /var/ready\n", 0o755),
        file("/etc/mcd-agent/hooks.d/after-update/end", "#!/bin/sh\necho ended >>/var/log/calls\n", 0o755),
    ]
    live.start()
    live.update(config("hooked", more=hooks))
    calls = len(live.calls())
    rebooting = config("rebooting", {"/etc/motd": "new"}, hooks)
    pool_wants(rebooting)
    controller.desire(rebooting)
    controller.wait_state("Working", "waiting to reboot")
    pool_wants(rebooting, paused=True)
    live.node.path("/var/ready").touch()
    controller.wait_state("Working", "until the pool is no longer paused")
    controller.wait(lambda seen: not seen.cordoned, "the uncordon")
    assert live.node.boots == 1 and live.calls()[calls:] == ["ended"] and live.read("/etc/motd") == "a"
    ask(controller, "force")
    controller.wait_done(rebooting)


def test_apply_says_until_when_it_waits_and_going_back_never_does(live: Live) -> None:
    node = live.node
    closed, opening = window(3, "Asia/Tokyo", ahead=9)
    live.agent("apply", config=A)
    live.agent("apply", config=config("reloading", {POLICY: closed, "/etc/containers/policy.json": "b"}))
    restarting = config("restarting", {POLICY: closed, RESTARTS: "b"})
    assert f"would wait until the next window opens, at {opening}" in live.agent("plan", config=restarting, check=False)
    waited = node.run(["mcd-agent", "apply", "--config=-", "--output=json"], check=False, input=json.dumps(restarting))
    assert (waited.returncode, json.loads(waited.stdout)["waitsUntil"]) == (1, opening)
    assert not node.path(RESTARTS).exists() and node.status()["healthy"]
    live.agent("apply", "--now", config=restarting)
    live.agent("rollback", "--force")
    assert not node.path(RESTARTS).exists()

    rebooting = config("rebooting", {POLICY: closed, "/etc/motd": "b"})
    for _ in ("before its files are there", "and after"):
        assert f"the update waits until the next window opens, at {opening}" in live.agent(
            "apply", "--reboot", config=rebooting, check=False
        )
        live.agent("apply", config=rebooting)
    assert node.boots == 1
    lost = config("lost", {POLICY: window(0, "Mars/Olympus")[0]})
    assert 'the node has no time zone "Mars/Olympus"' in live.agent("apply", config=lost, check=False)
