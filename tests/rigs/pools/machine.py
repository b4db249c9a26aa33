"""A booted node in a pool: provisioned as by Ignition, reported as by a kubelet, and with a daemon as in a pod."""

import contextlib
import itertools
import json
import subprocess
import threading
import urllib.parse
from typing import Literal, Optional

from rigs.kube import LEASES, MACHINE_CONFIG_NODES, NODES, PREFIX
from rigs.kubelet import KUBELET_UP, play_kubelet
from rigs.node import Node, install_executables
from rigs.pools.objects import Json, NodeState, name_of, version_of
from rigs.pools.stage import Stage

# A "pod" is the agent too, but it starts only once the kubelet works, and from outside the host's programs.
Daemon = Literal["agent", "pod", "upstream", "nobody"]

ROLE = "node-role.kubernetes.io/"
STATE = "/etc/machine-config-daemon"
UPSTREAM = "/usr/bin/machine-config-daemon"
LOG = "/var/log/daemon.log"
IMAGE = "/var/lib/pod/image"
# It is restarted whenever it ends. A pod is no unit of the boot, so it has a name that trials do not watch.
POD = """[Unit]
After=kubelet.service
StartLimitIntervalSec=0
[Service]
Environment=RELEASE_VERSION={release}
ExecStartPre={condition}
ExecStart={command}
Restart=always
RestartSec=1
StandardError=append:{log}
[Install]
WantedBy=multi-user.target
Alias=daemon.service
"""
_ports = itertools.count(20000)  # Below those that the kernel hands out, since a reboot lets go of the port.


class Machine:
    """`machine["state"]` is an annotation of its Node. `history` has every version of that, with its arrival's time."""

    def __init__(self, stage: Stage, name: str, host: Node, release: str) -> None:
        self.stage, self.name, self.host = stage, name, host
        self.daemon: Daemon = "nobody"
        self.history: list[tuple[float, NodeState]] = []
        self._release, self._port = release, next(_ports)
        self._retired = threading.Event()

    def join(self, pool: str, config: Json, daemon: Daemon) -> None:
        if self.stage.options.daemon and self.host.disk.is_mount():  # An ostree node cannot run upstream's.
            target = self.host.path(UPSTREAM)
            target.touch()
            subprocess.run(["mount", "--bind", "-o", "ro", self.stage.options.daemon, target], check=True)
        self.host.start()
        self._ignite(config)
        self._register(pool)
        self.stage.background.start(lambda: play_kubelet(self.stage, self.name, self.host, self._retired))
        self.hand_to(daemon)

    def retire(self) -> None:
        self._retired.set()
        self.host.stop()
        for collection in (NODES, MACHINE_CONFIG_NODES, LEASES):
            self.stage.delete(f"{collection}/{self.name}")

    def _ignite(self, config: Json) -> None:
        ignition = config["spec"]["config"]
        for file in ignition["storage"]["files"]:
            self.write(file["path"], urllib.parse.unquote(file["contents"]["source"].removeprefix("data:,")))
            self.host.path(file["path"]).chmod(file["mode"])
        for unit in ignition["systemd"]["units"]:
            self.write(f"/etc/systemd/system/{unit['name']}", unit["contents"])
        self.host.run(["systemctl", "enable", "--now", *(unit["name"] for unit in ignition["systemd"]["units"])])
        notes = {"currentConfig": name_of(config), "desiredConfig": name_of(config), "state": "Done"}
        self.write(f"{STATE}/node-annotations.json", json.dumps({PREFIX + key: text for key, text in notes.items()}))
        self.write(f"{STATE}/currentconfig", json.dumps(config))

    def _register(self, pool: str) -> None:
        labels = {ROLE + "worker": "", ROLE + pool: "", "kubernetes.io/os": "linux"}
        notes = {"volumes.kubernetes.io/controller-managed-attach-detach": "true"}  # The controller needs one or more.
        node = self.stage.make("v1", "Node", self.name, {}, labels=labels, annotations=notes)
        owner = {"apiVersion": "v1", "kind": "Node", "name": self.name, "uid": node["metadata"]["uid"]}
        spec = {"node": {"name": self.name}, "pool": {"name": pool}, "configVersion": {"desired": "not-yet-set"}}
        self.stage.make(PREFIX + "v1", "MachineConfigNode", self.name, spec, ownerReferences=[owner])
        self.stage.provision(self.host.path(), self.name)
        self.write("/var/lib/pod/agent.conf", self.stage.account_kubeconfig(node=self.name))
        self.write("/var/lib/pod/upstream.conf", self.stage.admin_kubeconfig())
        caches = self.stage.caches
        self.stage.wait(lambda: self.history and caches.reports.get(self.name), lambda: f"{self.name} to be seen")

    def hand_to(self, daemon: Daemon, kill: bool = False) -> None:
        """Replaces the pod. With `kill`, the old daemon gets no time to finish."""
        self.daemon = daemon
        flags = f"--node-name={self.name} --root-mount=/ --kubeconfig=/var/lib/pod/{'upstream' if daemon == 'upstream' else 'agent'}.conf"
        flags += f" --metrics-url=127.0.0.1:{self._port} --kubelet-healthz-enabled=false"
        commands = {"agent": f"mcd-agent start {flags}", "upstream": f"{UPSTREAM} start {flags}"}
        commands["pod"] = f"/usr/bin/env {IMAGE}/usr/bin/mcd-agent start {flags}"
        condition = f"test -e {KUBELET_UP}" if daemon == "pod" else "true"
        command = commands.get(daemon, "sleep infinity")
        unit = POD.format(release=self._release, condition=condition, command=command, log=LOG)
        if daemon == "pod":
            install_executables(self.host.path(IMAGE), self.host.build_dir)
            with contextlib.suppress(OSError):  # An ostree node's /usr is read-only. Nothing there runs by itself.
                self.host.path("/usr/bin/mcd-agent").unlink()
        self.write("/etc/systemd/system/mcd-agent-pod.service", unit)
        self.host.run(["systemctl", "enable", "mcd-agent-pod.service"])
        self.host.run(["systemctl", *(["kill", "--signal=KILL"] if kill else ["restart"]), "daemon.service"])

    def write(self, path: str, text: str) -> None:
        """In one step, with mode 0644."""
        target = self.host.path(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{target.name}.draft")
        draft.write_text(text)
        draft.chmod(0o644)
        draft.rename(target)

    def read(self, path: str) -> Optional[str]:
        """None when there is no such file."""
        try:
            return self.host.path(path).read_text(errors="replace")
        except FileNotFoundError:
            return None

    def files_are_at(self) -> str:
        return name_of(json.loads(self.read(f"{STATE}/currentconfig") or ""))

    def patch(self, patch: Json) -> None:
        """Changes the Node, and waits until `node` shows it."""
        version = version_of(self.stage.patch(f"{NODES}/{self.name}", patch))
        self.stage.wait(lambda: version_of(self.node.resource) >= version, lambda: "the watch to catch up")

    def annotate(self, annotations: dict[str, Optional[str]]) -> None:
        self.patch({"metadata": {"annotations": {PREFIX + key: text for key, text in annotations.items()}}})

    @property
    def node(self) -> NodeState:
        return self.history[-1][1]

    def __getitem__(self, annotation: str) -> str:
        return self.node[annotation]

    @property
    def report(self) -> Json:
        """Its MachineConfigNode."""
        return self.stage.caches.reports[self.name]

    def sequence(self, annotation: str) -> list[str]:
        """The values that it has had, without repeats and blanks."""
        return [value for value, _ in itertools.groupby(node[annotation] for _, node in self.history) if value]

    def drains(self) -> int:
        """How many it has asked for."""
        return sum(request.startswith("drain-") for request in self.sequence("desiredDrain"))

    def events(self, reason: str) -> list[Json]:
        return [event for event in self.stage.events(self.name) if event["reason"] == reason]

    def api_requests(self) -> list[Json]:
        """The audit records of the agent's requests, under either of its identities."""

        def is_ours(user: Json) -> bool:
            bound_to = user.get("extra", {}).get("authentication.kubernetes.io/node-name")
            return bound_to == [self.name] or user.get("username") == f"system:node:{self.name}"

        return [record for record in self.stage.requests() if is_ours(record["user"])]
