"""The walkthroughs that need a cluster. They share one pool of two booted nodes, and each leaves it Updated."""

import subprocess
from pathlib import Path
from typing import Iterator, Sequence

import pytest
from walkthrough import Shell, Walkthrough, at_workstation, on_node

from rigs.kube import NAMESPACE
from rigs.needs import need_tree
from rigs.node import Argument, Node
from rigs.pools.base_config import BROKEN, KUBELET_CONFIG
from rigs.pools.pool import Pool
from rigs.pools.stage import Options, Stage
from rigs.prometheus import serve_monitoring_types
from rigs.scratch import file

CHRONY, TIME_SERVERS = "/etc/chrony.conf", "pool ntp.example.com iburst\n"
DAEMON_SETS = f"/apis/apps/v1/namespaces/{NAMESPACE}/daemonsets"


class NodeWithFanotify(Node):
    """A real node has fanotify. A container needs its system calls, and an /etc that is not on overlayfs."""

    def prepare(self) -> None:
        super().prepare()
        subprocess.run(["cp", "-a", self.disk / "etc", self.directory], check=True)
        subprocess.run(["mount", "--bind", self.directory / "etc", self.disk / "etc"], check=True)

    def next_boot(self) -> tuple[Path, Sequence[Argument]]:
        return self.disk, ["--system-call-filter=fanotify_init fanotify_mark"]


@pytest.fixture(scope="module")
def pool() -> Iterator[Pool]:
    need_tree()
    with Stage(Options()) as stage, Pool(stage, "worker") as pool:
        pool.put("chrony", file(CHRONY, TIME_SERVERS))
        pool.join("agent", "agent", host=NodeWithFanotify)
        yield pool


@pytest.fixture(scope="module")
def workstation(pool: Pool, tmp_path_factory: pytest.TempPathFactory) -> Shell:
    return at_workstation(tmp_path_factory.mktemp("workstation"), pool.stage.admin_file)


def test_a_degraded_node(pool: Pool, workstation: Shell) -> None:
    machine = pool.machines[0]

    def edit() -> None:
        # The daemon can name a writer only while it runs, so this one stays until the drift is reported.
        script = f"echo server 10.0.0.9 iburst >>{CHRONY}; sleep infinity & wait"
        machine.host.run(["systemd-run", "--unit=ntp-tuner", "sh", "-c", script])
        pool.wait(lambda: machine.node.degraded, "the drift to be reported")
        machine.host.run(["systemctl", "stop", "ntp-tuner"])

    with Walkthrough("degraded-node.md", workstation, on_node(machine.host)) as page:
        edit()
        page.section("1. Read the reason")
        page.section("2. See what changed, and who changed it")
        page.section("3. Put it right")
        pool.settle(reboots=0)
        page.section("4. Check that the node is Done")
        edit()
        page.section("Without logging in")
        pool.settle(reboots=0)
        assert machine.read(CHRONY) == TIME_SERVERS
        page.rest()


def test_a_stuck_pool(pool: Pool, workstation: Shell) -> None:
    good = pool.target
    impatient = file("/etc/mcd-agent/config.toml", '[health]\ntimeout = "3s"\n')
    pool.put("kubelet", impatient, file(KUBELET_CONFIG, BROKEN + "\n"))
    failed = pool.first(lambda node: node.failing, "the trial to fail")
    pool.wait(lambda: failed.node.ready and not failed.host.is_on_trial(), "the node to be back in service")

    with Walkthrough("stuck-pool.md", workstation) as page:
        page.section("1. Ask what blocks the pool")
        page.section("2. Find the change")
        page.section("3. Correct or delete the MachineConfig")
        pool.wait(lambda: pool.target == good, "the old config to be the pool's again")
        pool.settle(reboots=None)
        page.rest()


def test_moving_a_cluster(pool: Pool, workstation: Shell) -> None:
    """No controller makes pods here, so the test reads from the two DaemonSets which of them would run on a node."""
    stage, labels = pool.stage, {"k8s-app": "machine-config-daemon"}
    serve_monitoring_types(stage)
    template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "daemon", "image": "none"}]}}
    spec = {"selector": {"matchLabels": labels}, "template": template}
    stage.make("apps/v1", "DaemonSet", "machine-config-daemon", spec, namespace=NAMESPACE)

    def daemons_on(node: str) -> list[str]:
        on_node = stage.get(f"/api/v1/nodes/{node}")["metadata"]["labels"]
        found = []
        for daemon_set in stage.get(DAEMON_SETS)["items"]:
            pod = daemon_set["spec"]["template"]["spec"]
            affinity = pod.get("affinity", {}).get("nodeAffinity", {})
            required = affinity.get("requiredDuringSchedulingIgnoredDuringExecution")
            terms = required["nodeSelectorTerms"][0]["matchExpressions"] if required else []
            is_kept_off = any(term["operator"] == "DoesNotExist" and term["key"] in on_node for term in terms)
            if pod.get("nodeSelector", {}).items() <= on_node.items() and not is_kept_off:
                found.append(" ".join([daemon_set["metadata"]["name"], *pod["containers"][0].get("args", [])]))
        return found

    with Walkthrough("moving.md", workstation, on_node(pool.machines[0].host)) as page:
        page.section("1. Observe")
        assert daemons_on("worker-a") == ["machine-config-daemon", "mcd-agent start --observe"]
        page.section("2. Check a node")
        page.section("3. Move one node")
        assert daemons_on("worker-a") == ["mcd-agent start"] and daemons_on("worker-b") == ["machine-config-daemon"]
        page.section("Moving back")
        assert daemons_on("worker-a") == daemons_on("worker-b") == ["machine-config-daemon"]
        assert "affinity" not in stage.get(f"{DAEMON_SETS}/machine-config-daemon")["spec"]["template"]["spec"]
