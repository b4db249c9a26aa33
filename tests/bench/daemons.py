"""Rows for the daemon: ours and upstream's go through the same steps, against the same server."""

import contextlib
import ctypes
import os
import signal
import subprocess
import time
from collections import defaultdict
from pathlib import Path
from typing import Callable, Iterator, Optional

import workload
from measuring import AGENT, CONFIG, PEER, BenchNode, resident_mib, row
from rigs import SHARED
from rigs.kube import FEATURE_GATE, MACHINE_CONFIGURATION, NODES, OWN_CRDS, PREFIX, Cluster, controller_config
from rigs.managed import Controller, Seen
from rigs.scratch import service

VERSION = "4.21.0"
OLD_CONFIGS = 100
DRIFTING = workload.PULL_SECRET
UNMANAGED = "/etc/systemd/system/unmanaged.service"
REWRITES_A_SECOND = 47


def add_singletons(cluster: Cluster, for_peer: bool) -> None:
    """What a real cluster has, and upstream's daemon waits for."""
    named = {"metadata": {"name": "cluster"}}
    cluster.create(controller_config())
    cluster.create({"apiVersion": "config.openshift.io/v1", "kind": "FeatureGate", "spec": {}, **named})
    gates = [{"version": VERSION, "enabled": [], "disabled": [{"name": "ImageModeStatusReporting"}]}]
    cluster.patch(f"{FEATURE_GATE}/status", {"status": {"featureGates": gates}})
    spec = {"managementState": "Managed"}
    cluster.create({"apiVersion": "operator.openshift.io/v1", "kind": "MachineConfiguration", "spec": spec, **named})
    nothing = [{"type": "None"}]
    policies = {"files": [{"path": workload.PULL_SECRET, "actions": nothing}], "sshkey": {"actions": nothing}}
    status = {"observedGeneration": 1, "nodeDisruptionPolicyStatus": {"clusterPolicies": policies}}
    cluster.patch(f"{MACHINE_CONFIGURATION}/status", {"status": status})
    if not for_peer:
        return
    assert SHARED, "upstream's daemon needs all of OpenShift's CRDs, in ../shared/crds"
    for path in (SHARED / "crds").iterdir():
        if not (OWN_CRDS / path.name).exists():
            cluster.install_crd(path.stem)
    selector = {"nodeSelector": {"matchLabels": {"node-role.kubernetes.io/master": ""}}}
    cluster.create({"apiVersion": PREFIX + "v1", "kind": "MachineConfigPool", "metadata": {"name": "master"}, "spec": selector})
    spec = {"clusterID": "00000000-0000-4000-8000-000000000000"}
    cluster.create({"apiVersion": "config.openshift.io/v1", "kind": "ClusterVersion", "metadata": {"name": "version"}, "spec": spec})
    status = {"availableUpdates": [], "desired": {"version": VERSION, "image": "example.com/release"}}
    status |= {"observedGeneration": 1, "versionHash": ""}
    cluster.patch("/apis/config.openshift.io/v1/clusterversions/version/status", {"status": status})


@contextlib.contextmanager
def running(node: BenchNode, program: str, name: str) -> Iterator[Callable[[], int]]:
    """Gives a way to find the daemon's process."""
    flags = ["--root-mount=/", f"--node-name={name}", "--kubeconfig=/root/kubeconfig", f"--payload-version={VERSION}"]
    with open(node.storage / "daemon.log", "ab") as log:
        entered = subprocess.Popen(node.command([program, "start", *flags]), stdout=log, stderr=log)

    def pid() -> int:
        return int(Path(f"/proc/{entered.pid}/task/{entered.pid}/children").read_text())

    try:
        yield pid
    except AssertionError:
        print((node.storage / "daemon.log").read_text()[-4000:])
        raise
    finally:
        with contextlib.suppress(OSError, ValueError):
            os.kill(pid(), signal.SIGKILL)
        entered.wait()


def milliseconds(start: float, seen: Seen) -> float:
    return (seen.time - start) * 1000


def first_seen(controller: Controller, holds: Callable[[Seen], bool]) -> Seen:
    return next(seen for seen in controller.history if holds(seen))


def cpu_time(pid: int, disturb: Callable[[], object], seconds: int = 10) -> float:
    """Milliseconds of CPU time a second, in all of the process's threads, while `disturb` is called at a steady rate."""
    clock = ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) == 0
    start, used = time.monotonic(), time.clock_gettime(clock.value)
    for number in range(1, seconds * REWRITES_A_SECOND + 1):
        disturb()
        time.sleep(max(0, start + number / REWRITES_A_SECOND - time.monotonic()))
    return 1000 * (time.clock_gettime(clock.value) - used) / (time.monotonic() - start)


def measure(cluster: Cluster, storage: Path, peer: Optional[Path], runs: int) -> dict[str, list[float]]:
    taken: dict[str, list[float]] = defaultdict(list)
    config = workload.full_size()
    name = config["metadata"]["name"]
    annotations = {"currentConfig": name, "desiredConfig": name}
    with BenchNode(storage, peer) as node, Controller(cluster, annotations) as controller:
        cluster.patch(f"{NODES}/{controller.name}", {"metadata": {"labels": {"node-role.kubernetes.io/master": ""}}})
        controller.publish(config)
        for number in range(OLD_CONFIGS):
            controller.publish(workload.variant(config, number))
        node.run([AGENT, "apply", "--force", "--config", CONFIG])
        node.run(["rm", "-r", "/var/lib/mcd-agent"])
        cluster.provision(node.path(), controller.name)
        node.path("/root/kubeconfig").write_text(cluster.admin_kubeconfig() if peer else cluster.account_kubeconfig())

        for run in range(runs):
            controller.annotate(state="Working", desiredDrain=None, lastAppliedDrain=None)
            start = time.monotonic()
            with running(node, PEER if peer else AGENT, controller.name) as pid:
                taken["start"].append(milliseconds(start, controller.wait_done(name)))
                if run == runs - 1:
                    time.sleep(5)
                    taken["memory"].append(resident_mib(pid()))
                    taken["idle"].append(cpu_time(pid(), lambda: None))
                    taken["busy"].append(cpu_time(pid(), lambda: node.path(UNMANAGED).write_text(service())))
                    measure_changes(node, controller, runs, taken)
    return taken


def measure_changes(node: BenchNode, controller: Controller, runs: int, taken: dict[str, list[float]]) -> None:
    for number in range(runs):
        time.sleep(1)
        start = time.monotonic()
        controller.annotate(benchmark=str(number))
        taken["patch"].append(milliseconds(start, controller.seen))

        name = f"rendered-master-{number}"
        controller.forget()
        controller.desire(name)
        done = controller.wait_done(name)
        taken["update"].append(milliseconds(first_seen(controller, lambda seen: seen["desiredConfig"] == name).time, done))

        time.sleep(1)
        content = node.path(DRIFTING).read_bytes()
        node.path(DRIFTING).write_text("drift")
        controller.wait_state("Degraded")
        time.sleep(0.5)
        start = time.monotonic()
        node.path(DRIFTING).write_bytes(content)
        taken["drift"].append(milliseconds(start, controller.wait_done(name)))


def run_daemons(cluster: Cluster, storage: Path, peer: Optional[Path], runs: int) -> None:
    ours = measure(cluster, storage, None, runs)
    theirs = measure(cluster, storage, peer, min(runs, 3)) if peer else defaultdict(list)
    row("Daemon start to Done", "ms", ours["start"], ours["patch"], theirs["start"])
    row("Rebootless update, desiredConfig to Done", "ms", ours["update"], ours["patch"], theirs["update"])
    row("Drift fixed, to Done", "ms", ours["drift"], ours["patch"], theirs["drift"])
    row(f"Idle memory, with {OLD_CONFIGS} old configs", "MiB", ours["memory"], peer=theirs["memory"])
    busy = f"CPU time a second, while an unmanaged unit is rewritten {REWRITES_A_SECOND} times a second"
    row(busy, "ms", ours["busy"], ours["idle"], theirs["busy"])
