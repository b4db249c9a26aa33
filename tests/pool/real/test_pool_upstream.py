"""Beside the real machine-config-daemon."""

import pytest

from rigs.pools.base_config import QUIET, REBOOTS
from rigs.pools.pool import Pool
from rigs.pools.stage import Options
from rigs.scratch import file

if not Options.from_environment().daemon:
    pytest.skip("needs upstream's daemon: see --daemon of ./dev test-real", allow_module_level=True)

NEW = "/etc/new.conf"


def test_each_daemon_undoes_what_the_other_did(pool: Pool) -> None:
    first, second = pool.join("upstream", "agent")
    for machine in (first, second):
        # Both daemons restore only what the OS ships, which on CoreOS is in /usr/etc too.
        machine.write(REBOOTS, "shipped")
        machine.write("/usr" + REBOOTS, "shipped")
    pool.put("files", file(REBOOTS, "hello"), file(NEW, "new"))
    pool.settle(reboots=1)
    assert pool.holds(REBOOTS) == ["hello", "hello"]

    first.hand_to("agent")
    second.hand_to("upstream")
    pool.put("quiet", file(QUIET, "new"))
    pool.settle(reboots=0)
    pool.drop("files")
    pool.settle(reboots=1)
    assert pool.holds(NEW) == [None, None] and pool.holds(QUIET) == ["new", "new"]
    assert pool.holds(REBOOTS) == ["shipped", "shipped"]
    assert {*first.sequence("state"), *second.sequence("state")} == {"Done", "Working"}


def test_the_agent_makes_up_for_the_reboot_that_upstream_was_killed_before(pool: Pool) -> None:
    (machine,) = pool.join("upstream")
    # Upstream reboots through systemd-run, and finds this one first.
    machine.write("/usr/local/bin/systemd-run", "#!/bin/sh\ntouch /run/about-to-reboot\nexec sleep infinity\n")
    machine.host.path("/usr/local/bin/systemd-run").chmod(0o755)
    pool.put("new", file(NEW, "new"))
    pool.wait(lambda: machine.read("/run/about-to-reboot") is not None, "upstream to reach its reboot")
    machine.host.path("/usr/local/bin/systemd-run").unlink()
    machine.hand_to("agent", kill=True)
    pool.settle(reboots=1)
    assert machine.read(NEW) == "new"
