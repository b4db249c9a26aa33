"""Rows for rollouts under OpenShift's real controllers."""

import time
from collections import defaultdict

from measuring import heading, row
from rigs.pools.base_config import KUBELET_CONFIG, PULL_SECRET
from rigs.pools.machine import Daemon, Machine
from rigs.pools.pool import Pool
from rigs.pools.stage import Options, Stage
from rigs.scratch import file

NODES = 3
QUIET_TIME = 12  # Seconds. The controllers' last delays run out, so that none of them shortens the next run.


def turn(machine: Machine, config: str) -> tuple[float, float]:
    """When the node was given the config, and when it was Done."""
    given = [(when, node) for when, node in machine.history if node["desiredConfig"] == config]
    return given[0][0], next(when for when, node in given if node.done)


def measure(stage: Stage, daemon: Daemon, runs: int) -> dict[str, list[float]]:
    taken: dict[str, list[float]] = defaultdict(list)
    with Pool(stage, daemon) as pool:
        machines = pool.join(*[daemon] * NODES)
        for run in range(runs):
            time.sleep(QUIET_TIME)
            start = time.monotonic()
            config = pool.put("secret", file(PULL_SECRET, f'{{"auths":{{"registry-{run}.example":{{}}}}}}'))
            pool.settle(reboots=0)
            taken["whole"].append(time.monotonic() - start)
            taken["updated"].append(time.monotonic() - pool.retargeted_at)
            turns = [turn(machine, config) for machine in machines]
            taken["done"].append(max(done for _, done in turns) - pool.retargeted_at)
            taken["node"] += [(done - given) * 1000 for given, done in turns]
    return taken


def cordoned_seconds(machine: Machine, since: float) -> float:
    began = next(when for when, node in machine.history if when > since and node.cordoned)
    return next(when for when, node in machine.history if when > began and not node.cordoned) - began


def measure_reboots(stage: Stage, daemon: Daemon, runs: int) -> dict[str, list[float]]:
    """With the default settings. Under upstream's daemon, a node with no kubelet never comes back."""
    taken: dict[str, list[float]] = defaultdict(list)
    with Pool(stage, f"reboots-{daemon}") as pool:
        (machine,) = pool.join("pod" if daemon == "agent" else daemon)
        machine.host.path("/etc/mcd-agent/config.toml").unlink()
        for run in range(runs):
            start = time.monotonic()
            pool.put("motd", file("/etc/motd", str(run)))
            pool.settle(reboots=1)
            taken["healthy"].append(cordoned_seconds(machine, start))
        if daemon == "agent":
            start = time.monotonic()
            pool.put("kubelet", file(KUBELET_CONFIG, "broken"))
            pool.wait(lambda: machine.node.failing and not machine.node.cordoned, "the way back")
            taken["harmful"].append(cordoned_seconds(machine, start))
    return taken


def run_rollouts(options: Options, runs: int) -> None:
    with Stage(options) as stage:
        ours = measure(stage, "agent", runs)
        theirs = measure(stage, "upstream", runs) if options.daemon else defaultdict(list)
        ours |= measure_reboots(stage, "agent", runs)
        theirs |= measure_reboots(stage, "upstream", runs) if options.daemon else {}
    heading("", "mcd-agent", "Floor", "Upstream", "Ratio")
    row(f"Rebootless rollout, {NODES} nodes, MachineConfig to pool Updated", "s", ours["whole"], peer=theirs["whole"])
    row("The same, rendered config to pool Updated", "s", ours["updated"], peer=theirs["updated"])
    row("The same, rendered config to the last Done", "s", ours["done"], peer=theirs["done"])
    row("One node of it, desiredConfig to Done", "ms", ours["node"], peer=theirs["node"])
    row("Cordoned for a healthy update with a reboot", "s", ours["healthy"], peer=theirs["healthy"])
    row("Cordoned for an update that breaks the kubelet", "s", ours["harmful"])
