"""Plays a booted node's kubelet towards the API server, and the controller that gives up on a silent one."""

import contextlib
import threading
import time
from datetime import datetime, timezone

from rigs.kube import LEASES, NODES, Cluster
from rigs.node import Node
from rigs.pools.watching import PASSING_ERRORS

# The node's stand-in for the kubelet has this file while it works.
KUBELET_UP = "/run/kubelet/up"
# In seconds, as in a cluster.
RENEWS_LEASE_EVERY, NOT_READY_AFTER = 10, 50


def play_kubelet(cluster: Cluster, name: str, host: Node, stopped: threading.Event) -> None:
    metadata = {"name": name, "namespace": "kube-node-lease"}
    cluster.delete(f"{LEASES}/{name}")
    cluster.create({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata})
    reported, boot, started, renewed = None, "", 0, time.monotonic()
    while not stopped.wait(0.3):
        with contextlib.suppress(*PASSING_ERRORS):  # It is down, or between two boots.
            up_since = host.path(KUBELET_UP).stat().st_mtime_ns
            if up_since != started or time.monotonic() - renewed >= RENEWS_LEASE_EVERY:
                now, booted = datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ"), host.boot_id()
                cluster.patch(f"{LEASES}/{name}", {"spec": {"renewTime": now}})
                boot, started, renewed = booted, up_since, time.monotonic()
        with contextlib.suppress(*PASSING_ERRORS):
            ready = "True" if time.monotonic() - renewed < NOT_READY_AFTER else "Unknown"
            status = {"conditions": [{"type": "Ready", "status": ready}], "nodeInfo": {"bootID": boot}}
            if status != reported:
                cluster.patch(f"{NODES}/{name}/status", {"status": status})
                reported = status
