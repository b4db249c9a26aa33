"""What an administrator can learn and ask for from a workstation."""

from troubles import drift, fail_after_the_drain, wait_until_parked

from rigs.pools.base_config import DRAINS, MENDED, QUIET, REBOOTS, TUNED
from rigs.pools.machine import Machine
from rigs.pools.pool import Pool
from rigs.scratch import file

REQUEST = "mcd-agent-request"


def ask(pool: Pool, machine: Machine, request: str, answer: str, kind: str) -> None:
    def answers() -> int:
        return sum(event.get("count", 1) for event in machine.events(answer) if event["type"] == kind)

    before = answers()
    machine.annotate({REQUEST: request})
    pool.wait(lambda: not machine[REQUEST] and answers() > before, f"{request} to be consumed, with {answer}")


def test_a_request_on_the_node_is_carried_out_once_and_answered(pool: Pool) -> None:
    (machine,) = pool.join("agent")
    drift(pool, machine)
    ask(pool, machine, "reinstall", "RequestRefused", "Warning")
    assert machine.read(TUNED) == "edited" and not machine.events("RequestDone")

    ask(pool, machine, "repair", "RequestDone", "Normal")
    pool.settle(reboots=0)
    assert machine.read(TUNED) == "stock" and machine.drains() == 0

    ask(pool, machine, "force", "RequestDone", "Normal")
    pool.wait(lambda: machine.host.boots > 1, "the forced reboot")
    pool.settle(reboots=1)
    assert machine.drains() == 1


def test_a_failed_update_is_tried_again_on_request(pool: Pool) -> None:
    (machine,) = pool.join("agent")
    fail_after_the_drain(pool)
    wait_until_parked(pool, machine, drains=2)
    machine.write(MENDED, "")
    ask(pool, machine, "retry", "RequestDone", "Normal")
    pool.settle(reboots=0)
    assert machine.read(DRAINS) is not None


def assert_held_up_by(pool: Pool, machine: Machine, cause: str) -> None:
    result = pool.ask_workstation()
    assert result.returncode == 1, result.stdout + result.stderr
    assert machine.name in result.stdout and cause in result.stdout


def assert_done(pool: Pool) -> None:
    pool.settle(reboots=0)
    result = pool.ask_workstation()
    assert result.returncode == 0 and pool.name in result.stdout, result.stdout + result.stderr


def test_the_pool_command_says_what_a_paused_pool_will_bring(pool: Pool) -> None:
    pool.join("agent")
    pool.set(paused=True)
    pool.put("news", file(REBOOTS, "news"))
    result = pool.ask_workstation()
    assert result.returncode == 0, result.stdout + result.stderr
    assert f"{REBOOTS} [99-{pool.name}-news]" in result.stdout and "reboot" in result.stdout


def test_the_pool_command_names_the_node_whose_update_failed(pool: Pool) -> None:
    pool.join("agent", "agent")
    machine = fail_after_the_drain(pool)
    wait_until_parked(pool, machine, drains=2)
    assert_held_up_by(pool, machine, "app.service")
    pool.drop("app")
    assert_done(pool)


def test_the_pool_command_names_a_node_that_has_drifted_or_is_cordoned(pool: Pool) -> None:
    _, machine = pool.join("agent", "agent")
    assert_done(pool)
    drift(pool, machine)
    pool.put("quiet", file(QUIET, "new"))
    pool.wait(lambda: pool.has("Updating"), "the pool to be Updating")
    assert_held_up_by(pool, machine, TUNED)

    machine.patch({"spec": {"unschedulable": True}})
    machine.write(TUNED, "stock")
    pool.wait(lambda: machine.node.done and not pool.has("Degraded"), "the drift to be gone")
    assert_held_up_by(pool, machine, "cordon")
    machine.patch({"spec": {"unschedulable": None}})
    assert_done(pool)
