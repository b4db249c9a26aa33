"""Many updates on one node, and one update and a server restart on many nodes."""

import collections
import contextlib
import datetime
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import workload
from daemons import VERSION
from measuring import cells, heading, resident_mib
from rigs.kube import Cluster, wait_for
from rigs.managed import Controller, Process
from rigs.scratch import Json, Scratch

PROJECTED_NODES = 2000
OUTAGES = (0, 60)  # Seconds between killing the server and starting it.
FLAGS = [f"--payload-version={VERSION}", "--kubelet-healthz-enabled=false"]


def managed(stack: contextlib.ExitStack, cluster: Cluster, storage: Path, config: Json) -> tuple[Scratch, Process]:
    name = config["metadata"]["name"]
    root = Scratch(Path(tempfile.mkdtemp(dir=storage)), mount=False)
    root.apply(config)
    controller = stack.enter_context(Controller(cluster, {"currentConfig": name, "desiredConfig": name}))
    daemon = Process(controller, root.root, FLAGS)
    daemon.start()
    stack.callback(daemon.kill)
    controller.wait_done(name)
    return root, daemon


def run_soak(cluster: Cluster, storage: Path, updates: int) -> None:
    heading("After", "Memory", "Descriptors", "Disk use of the root")
    config = workload.full_size()
    with contextlib.ExitStack() as stack:
        root, daemon = managed(stack, cluster, storage, config)
        names = [daemon.controller.publish(workload.variant(config, number)) for number in range(20)]
        for done in range(1, updates + 1):
            daemon.controller.forget()
            daemon.controller.desire(names[done % len(names)])
            daemon.controller.wait_done(names[done % len(names)])
            if done in (10, updates // 10, updates // 2, updates):
                time.sleep(1)
                disk = subprocess.run(["du", "-sk", root.root], check=True, capture_output=True, text=True).stdout
                descriptors = len(os.listdir(f"/proc/{daemon.pid}/fd"))
                cells(f"{done} updates", f"{resident_mib(daemon.pid):.1f} MiB", descriptors, f"{disk.split()[0]} KiB")


def received_at(request: Any) -> float:
    return datetime.datetime.fromisoformat(request["requestReceivedTimestamp"].replace("Z", "+00:00")).timestamp()


def after_an_outage(cluster: Cluster, nodes: int, seconds: int) -> tuple[list[float], list[Any]]:
    """When each node watched its Node again, counted from the server's readiness, and all their requests."""
    count = len(cluster.requests())
    cluster.stop_server()
    time.sleep(seconds)
    cluster.start_server()
    ready = time.time()

    def reconnections() -> dict[str, float]:
        # Newest first, so that a node's first watch counts and not a renewal.
        watches = [each for each in reversed(cluster.requests()[count:]) if each["verb"] == "watch"]
        return {each["objectRef"]["name"]: received_at(each) for each in watches if each["objectRef"]["resource"] == "nodes"}

    def all_are_back() -> bool:
        time.sleep(1)
        return len(reconnections()) == nodes

    wait_for(all_are_back, "every node to watch again", timeout=180)
    time.sleep(35)  # For the other watches, whose waits are their own.
    return sorted(when - ready for when in reconnections().values()), cluster.requests()[count:]


def run_fleet(cluster: Cluster, storage: Path, nodes: int) -> None:
    config = workload.full_size()
    with contextlib.ExitStack() as stack:
        controllers = [managed(stack, cluster, storage, config)[1].controller for _ in range(nodes)]
        name = controllers[0].publish(workload.variant(config, 0))

        def requests_since(count: int) -> list[Any]:
            time.sleep(5)
            return cluster.requests()[count:]

        count = len(requests_since(0))
        idle = requests_since(count)
        count += len(idle)
        # One at a time, as a pool with maxUnavailable: 1 goes.
        for controller in controllers:
            controller.desire(name)
            controller.wait_done(name)
        update = requests_since(count)
        for controller in controllers:
            controller.close()

        outages = {seconds: after_an_outage(cluster, nodes, seconds) for seconds in OUTAGES}

    kinds = collections.Counter(f"{each['verb']} {each['objectRef']['resource']}" for each in update)
    scale = PROJECTED_NODES / nodes
    heading("", f"{nodes} nodes, measured", f"{PROJECTED_NODES:,} nodes, projected")
    cells("Requests in 5 s of idling", len(idle), f"{len(idle) * scale:,.0f}")
    cells("... of which", ", ".join(sorted({f"{each['verb']} {each['objectRef']['resource']}" for each in idle})), "")
    cells("Requests for one update", f"{len(update) / nodes:.1f} a node", f"{len(update) * scale:,.0f} in all")
    cells("... of which", ", ".join(f"{number / nodes:.1f} {kind}" for kind, number in kinds.most_common()), "")
    for seconds, (times, requests) in outages.items():
        busiest = max(collections.Counter(int(received_at(each)) for each in requests).values())
        spread = f"first {times[0]:.1f} s, median {times[len(times) // 2]:.1f} s, last {times[-1]:.1f} s"
        after = f"Requests after the server is down for {seconds} s"
        cells(after, f"{len(requests) / nodes:.1f} a node", f"{len(requests) * scale:,.0f} in all")
        cells("... in the busiest second", busiest, f"{busiest * scale:,.0f}")
        cells("... watching again, from the server's readiness", spread, "the same spread")
