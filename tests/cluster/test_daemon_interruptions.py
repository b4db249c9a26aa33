"""A kill or a SIGTERM in each state. Those that need systemd are in test_daemon_live.py."""

import fcntl
import itertools
import signal

import pytest
from hosts import DRAINS, IMPOSSIBLE, PULL_SECRET, QUIET, A, B, Host, config

from rigs.kube import wait_for
from rigs.managed import name_of
from rigs.needs import need_program
from rigs.scratch import Json

SIGNALS = pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM], ids=lambda how: str(how.name))


def interrupt(host: Host, how: signal.Signals) -> None:
    assert host.daemon.stop(how) == (0 if how == signal.SIGTERM else -how)
    host.daemon.start()


@SIGNALS
def test_at_rest_in_each_state(host: Host, how: signal.Signals) -> None:
    def interrupt_in(state: str, count: int) -> None:
        seen = host.controller.wait(lambda seen: seen["state"] == state, state)
        host.daemon.wait_log(f"state {state}", count)
        interrupt(host, how)
        host.daemon.wait_log(f"state {state}", count + 1)
        assert host.controller.seen == seen

    interrupt_in("Done", 1)
    host.controller.desire(IMPOSSIBLE)
    interrupt_in("Unreconcilable", 1)
    host.replace(QUIET, "edited")
    host.controller.desire(A)
    interrupt_in("Degraded", 1)
    host.replace(QUIET, "a")
    host.controller.wait_done(A)
    assert host.controller.states() == ["Done", "Unreconcilable", "Degraded", "Done"]


@SIGNALS
@pytest.mark.parametrize("verb", ["drain", "uncordon"])
def test_while_waiting_for_the_controller(host: Host, draining: Json, verb: str, how: signal.Signals) -> None:
    host.controller.hold(verb)
    host.controller.desire(draining)
    host.controller.wait_request(verb, draining)
    interrupt(host, how)
    assert host.root.has(DRAINS) == (verb == "uncordon")
    host.controller.release()
    assert not host.controller.wait_done(draining).cordoned
    assert host.controller.states() == ["Done", "Working", "Done"]
    assert [request.split("-")[0] for request in host.controller.sequence("desiredDrain")] == ["drain", "uncordon"]


@SIGNALS
def test_between_two_writes_it_recovers_unaided(host: Host, how: signal.Signals) -> None:
    """The signal comes at the first rename of one update, at the second of the next, and so on."""
    plain, mixes = host.daemon.command, 0
    host.daemon.kill()
    for nth in itertools.count(1):
        target = config(f"step-{nth}", {QUIET: str(nth), PULL_SECRET: str(nth)})
        host.controller.desire(target)
        calls = "renameat,renameat2"
        tracer = [need_program("strace"), "-D", "-qqq", "-o", "/dev/null", "-e", f"trace={calls}"]
        host.daemon.command = [*tracer, "-e", f"inject={calls}:signal={how.name}:when={nth}", *plain]
        host.daemon.start()
        wait_for(lambda: not host.daemon.is_running() or host.controller.seen["currentConfig"] == name_of(target), "it")
        if host.daemon.is_running():
            break
        assert host.daemon.wait() == (0 if how == signal.SIGTERM else -how)
        mixes += (host.root.read(QUIET) == str(nth)) != (host.root.read(PULL_SECRET) == str(nth))
        if how == signal.SIGTERM:
            assert host.root.findings() == []
        host.daemon.command = plain
        host.daemon.start()
        host.controller.wait_done(target)
        host.daemon.kill()
        assert host.root.findings(target) == []
    assert nth > 3 and (mixes > 0) == (how == signal.SIGKILL)
    assert set(host.controller.states()) == {"Done", "Working"}


def test_a_stop_ends_the_wait_for_a_local_command(host: Host) -> None:
    with open(host.root.path("/var/lib/mcd-agent/lock")) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        host.controller.desire(B)
        host.daemon.wait_log("waiting for another mcd-agent")
        assert host.daemon.stop() == 0 and host.root.read(QUIET) == "a"
