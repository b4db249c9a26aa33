"""The cluster. Its timeline and its programs' logs go to a folder that outlasts it."""

import contextlib
import functools
import json
import re
import shutil
import subprocess
import time
from pathlib import Path
from typing import Callable, Mapping, Optional, Sequence

from rigs.kube import CONFIG_MAPS, MACHINE_CONFIGS, Cluster
from rigs.kubelet import play_kubelet
from rigs.needs import need_program, need_tree
from rigs.node import install_executables
from rigs.openshift import installer
from rigs.openshift.machine import Machine
from rigs.openshift.pods import PODS, pod_for
from rigs.openshift.release import Release
from rigs.openshift.version_operator import IMAGES, VersionOperator
from rigs.pools.objects import Json, NodeState, conditions, describe_node, describe_pool, has, name_of, target_of
from rigs.pools.watching import PASSING_ERRORS, Background, Cache, Caches
from rigs.prometheus import serve_monitoring_types
from rigs.registry import Registry

PATIENCE = 600


def describe_operator(operator: Json) -> str:
    true = [name for name in conditions(operator) if has(operator, name)]
    return f"operator {true} {conditions(operator).get('Degraded', {}).get('message', '')}"


def describe_pod(pod: Json) -> str:
    return f"pod {name_of(pod)} {pod['spec'].get('nodeName', '')}" + " ends" * ("deletionTimestamp" in pod["metadata"])


class Stage(Cluster):
    """It installs the first of `releases`. `troubles` has each time that the operator or a node was Degraded."""

    def __init__(self, out: Path, releases: Sequence[Release], feature_set: str) -> None:
        super().__init__()
        self._programs["kube-controller-manager"] = need_program("kube-controller-manager")
        self.out, self.releases, self.feature_set = out, releases, feature_set
        self.background = Background()
        self.admin_file, self.images = self.directory / "admin.conf", self.directory / "images"
        self.machines: dict[str, Machine] = {}
        self.release_of_image: dict[str, Release] = {}
        self.troubles: list[str] = []
        self.version_operator = VersionOperator(self)
        self._living: set[str] = set()
        self._began = time.monotonic()
        self._timeline = open(out / "timeline.log", "w", buffering=1)

    def __enter__(self) -> "Stage":
        super().__enter__()
        return self

    def close(self) -> None:
        """Its mounts end with the box."""
        self.background.stopped.set()
        for machine in self.machines.values():
            for log in machine.var.glob("log/m*.log"):
                shutil.copy(log, self.out / f"{machine.name}.{log.name}")
            machine.stop()
        for name in list(self._processes):
            self._end(name)

    def install_crd(self, plural: str) -> None:
        """The release brings its own."""

    def _spawn(self, name: str, flags: Mapping[str, object]) -> None:
        # Nothing here would lift the taint.
        more = {"disable-admission-plugins": "TaintNodesByCondition"} if name == "kube-apiserver" else {}
        super()._spawn(name, {**flags, **more})

    def _start(self) -> None:
        super()._start()
        self.admin_file.write_text(self.admin_kubeconfig())
        for crd in self.releases[0].crds(self.feature_set):
            self.add_crd(crd)
        serve_monitoring_types(self)
        self._make_images()
        self.registry = Registry(need_tree("trixie"), self.directory / "registry")
        controllers = "daemonset,deployment,replicaset,serviceaccount,garbagecollector"
        flags = {"kubeconfig": self.admin_file, "secure-port": 0, "leader-elect": "false", "controllers": controllers}
        self._spawn("kube-controller-manager", flags)
        self.apply(*installer.first_objects(self.ca, self._clients.pem, self.feature_set))
        self.patch(f"/apis/{installer.CONFIG}/infrastructures/cluster/status", {"status": installer.INFRASTRUCTURE})
        self._follow()
        self.version_operator.install()
        for role in ("master", "worker"):
            wanted = {f"97-{role}-generated-kubelet", f"98-{role}-generated-kubelet", f"99-{role}-generated-registries"}
            self.wait(lambda: wanted <= self.sources_of(role), f"a whole config for {role}")

    def _make_images(self) -> None:
        for name in ("agent", "overlay", *(release.version for release in self.releases)):
            layer = self.directory / "layers" / name
            for path in (layer / "rootfs", layer / "usr/bin", self.images / name):
                path.mkdir(parents=True)
            daemon = layer / "usr/bin/machine-config-daemon"
            if release := next((each for each in self.releases if each.version == name), None):
                shutil.copy(release.daemon, daemon)
            else:
                install_executables(layer)
            if name == "overlay":
                daemon.symlink_to("mcd-agent")
            options = f"lowerdir={layer}:{need_tree()}"
            subprocess.run(["mount", "-t", "overlay", "-o", options, "overlay", self.images / name], check=True)

    def _follow(self) -> None:
        self.caches = Caches(self, self.background)
        self.pods = Cache(self, PODS, self.background)
        self.operators = Cache(self, f"/apis/{installer.CONFIG}/clusteroperators", self.background)
        self._config_maps = Cache(self, CONFIG_MAPS, self.background)
        self._described = [(self.caches.nodes, describe_node), (self.caches.pools, describe_pool)]
        self._described += [(self.operators, describe_operator), (self.pods, describe_pod)]
        for cache, describe in self._described:
            cache.listeners.append(functools.partial(self._note, describe))
        self.pods.listeners.append(self._schedule)
        self.caches.configs.listeners.append(self._prepare_for)

    def _note(self, describe: Callable[[Json], str], old: Optional[Json], new: Optional[Json]) -> None:
        if new and (not old or describe(old) != describe(new)):
            self.log(describe(new))
            if NodeState(new).degraded or (describe is describe_operator and has(new, "Degraded")):
                self.troubles.append(describe(new))

    def _prepare_for(self, _: Optional[Json], config: Optional[Json]) -> None:
        if config and name_of(config).startswith("rendered-"):
            for machine in list(self.machines.values()):
                machine.keep_from_running(config)

    def _schedule(self, _: Optional[Json], pod: Optional[Json]) -> None:
        """The operator and the controller go to a node that is not there, so that no drain ends them."""
        if pod and "nodeName" not in pod["spec"]:
            affinity = json.dumps(pod["spec"].get("affinity"))
            pinned = re.search(r'"metadata.name", "operator": "In", "values": \["(.*?)"', affinity)
            binding = {"metadata": {"name": name_of(pod)}, "target": {"name": pinned[1] if pinned else "elsewhere"}}
            with contextlib.suppress(*PASSING_ERRORS):  # It is gone, or bound already.
                self.request("POST", f"{PODS}/{name_of(pod)}/binding", binding)
        elif pod and name_of(pod) not in self._living:
            self._living.add(name_of(pod))
            self.background.start(pod_for(self, pod).live)

    def log(self, text: str) -> None:
        self._timeline.write(f"{time.monotonic() - self._began:7.1f} {text}\n")

    def wait(self, probe: Callable[[], object], what: str) -> None:
        deadline = time.monotonic() + PATIENCE
        while not probe():
            assert not self.background.failures, self.background.failures[0]
            now = "\n".join(describe(each) for cache, describe in self._described for each in cache.all())
            assert time.monotonic() < deadline, f"timed out waiting for {what}; see {self.out}\n{now}"
            time.sleep(0.3)

    def apply(self, *resources: Json) -> None:
        argv = [
            need_program("kubectl"),
            f"--kubeconfig={self.admin_file}",
            f"--cache-dir={self.directory}/cache",
            "apply",
        ]
        argv += ["--server-side", "--force-conflicts", "--validate=false", "--filename=-"]
        done = subprocess.run(argv, input="".join(map(json.dumps, resources)), capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    def images_data(self) -> Json:
        return dict((self._config_maps.get(IMAGES) or {}).get("data", {}))

    def operator_version(self) -> str:
        versions = (self.operators.get("machine-config") or {}).get("status", {}).get("versions", [])
        return next((each["version"] for each in versions if each["name"] == "operator"), "")

    def sources_of(self, pool: str) -> set[str]:
        spec = (self.caches.pools.get(pool) or {}).get("spec", {})
        return {each["name"] for each in spec.get("configuration", {}).get("source", [])}

    def target(self, pool: str) -> str:
        return target_of(self.caches.pools[pool])

    def config(self, pool: str) -> Json:
        return dict(self.get(f"{MACHINE_CONFIGS}/{self.target(pool)}"))

    def daemon_images(self, node: str) -> list[str]:
        """Of the daemons' pods there."""
        containers = [pod["spec"]["containers"][0] for pod in self.pods.all() if pod["spec"].get("nodeName") == node]
        return sorted(each["image"] for each in containers if each["name"] in ("mcd-agent", "machine-config-daemon"))

    def join(self, name: str, role: str) -> Machine:
        machine = self.machines[name] = Machine(self, name)
        machine.ignite(self.config(role))
        labels = {f"node-role.kubernetes.io/{role}": "", "kubernetes.io/os": "linux"}
        notes = {"volumes.kubernetes.io/controller-managed-attach-detach": "true"}
        self.create(
            {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels, "annotations": notes}}
        )
        self.background.start(lambda: play_kubelet(self, name, machine, self.background.stopped))
        return machine

    def _is_settled(self) -> bool:
        pools, operator = self.caches.pools.all(), self.operators["machine-config"]
        nodes = [NodeState(node) for node in self.caches.nodes.all()]
        return (
            all(
                has(pool, "Updated") and pool["status"]["configuration"].get("name") == target_of(pool)
                for pool in pools
            )
            and len(nodes) == len(self.machines)
            and all(node.done and node.ready and node["currentConfig"] in map(target_of, pools) for node in nodes)
            and all(
                pod["status"].get("phase") == "Running" and "deletionTimestamp" not in pod["metadata"]
                for pod in self.pods.all()
            )
            and [has(operator, name) for name in ("Available", "Degraded", "Progressing")] == [True, False, False]
            and self.operator_version() == self.version_operator.release.version
        )

    def settle(self) -> None:
        """Waits until the nodes, the pools and the ClusterOperator all say that the work is done."""
        self.wait(self._is_settled, "the cluster to settle")
        self.log("--- settled")
