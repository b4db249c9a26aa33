"""A booted node that was provisioned with its pool's rendered config. It has no ostree, so upstream's daemon runs too."""

import base64
import contextlib
import gzip
import json
import re
import shutil
import socket
import subprocess
import urllib.parse
from pathlib import Path
from typing import TYPE_CHECKING, Sequence, Union

from rigs.kube import CONTROLLER_CONFIG, PREFIX
from rigs.kubelet import KUBELET_UP
from rigs.node import CORE_ID, Argument, Node
from rigs.openshift.network import Network
from rigs.ostree import write_files
from rigs.pools.objects import Json, NodeState, name_of

if TYPE_CHECKING:
    from rigs.openshift.stage import Stage

LOCAL_UNITS = "usrlocal/lib/systemd/system"  # Beneath /var, where no config reaches.
PLAYED = "[Service]\nType=simple\nEnvironmentFile=\nExecStartPre=\nExecStart=\nExecStart=sleep infinity\n"
RECORDS = (
    "ExecStartPost=sh -c 'echo start %N >>/var/log/actions'\nExecReload=sh -c 'echo reload %N >>/var/log/actions'\n"
)
OS_UNITS = {
    "crio.service": PLAYED + RECORDS,
    "coreos-update-ca-trust.service": PLAYED + RECORDS,
    "kubelet.service.d/zz-stage.conf": PLAYED
    + RECORDS
    + f"RuntimeDirectory=kubelet\nExecStartPost=touch {KUBELET_UP}\n",
}
# sh CONTAINER IMAGE SECRETS COMMAND...: a privileged container with the host's PIDs and network.
CONTAINER = """set -e
cd "/run/images/$1"
mount --rbind / rootfs
for name in proc sys dev; do mount --rbind /$name $name; done
for name in run tmp; do mount -t tmpfs tmpfs $name; done
mkdir -p run/secrets/kubernetes.io
cp -r "$2" run/secrets/kubernetes.io/serviceaccount
shift 2
pivot_root . mnt
umount --lazy /mnt
exec env -i PATH=/usr/sbin:/usr/bin "$@"
"""


def contents_of(file: Json) -> bytes:
    head, body = file.get("contents", {}).get("source", "data:,").split(",", 1)
    data = base64.b64decode(body) if head.endswith("base64") else urllib.parse.unquote_to_bytes(body)
    return gzip.decompress(data) if file.get("contents", {}).get("compression") == "gzip" else data


def answer_healthz(connection: socket.socket) -> None:
    with contextlib.suppress(OSError), connection:
        connection.recv(4096)
        connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nok")


class Machine(Node):
    def __init__(self, stage: "Stage", name: str) -> None:
        self.stage, self.name, self.network = stage, name, Network(name)
        super().__init__(stage.directory / name)
        shutil.rmtree(self.disk / "etc/mcd-agent")  # The agent's settings are the defaults.
        for port in (stage.port, stage.registry.port):
            self.network.forward(port)
        self.network.serve(10248, answer_healthz)

    def next_boot(self) -> tuple[Path, Sequence[Argument]]:
        return self.disk, [
            f"--network-namespace-path={self.network.path}",
            f"--bind-ro={self.stage.images}:/run/images",
        ]

    def on_disk(self, path: str) -> Path:
        """Where a path of the node is, whether that is on or off."""
        path = re.sub("^/home/", "/var/home/", re.sub("^/usr/local/", "/var/usrlocal/", path))
        return self.var / path.removeprefix("/var/") if path.startswith("/var/") else self.disk / path.lstrip("/")

    def write(self, path: str, data: Union[str, bytes], mode: int = 0o644) -> None:
        target = self.on_disk(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(data.encode() if isinstance(data, str) else data)
        target.chmod(mode)

    def keep_from_running(self, config: Json) -> None:
        """Its services would set up a real node's network and storage."""
        for unit in config["spec"]["config"]["systemd"]["units"]:
            name = unit["name"]
            if unit.get("enabled") and not unit.get("contents"):  # CoreOS ships it.
                self.write(f"/var/{LOCAL_UNITS}/{name}", PLAYED + "[Install]\nWantedBy=multi-user.target\n")
            if name.endswith(".service") and name not in ("kubelet.service", "crio.service", "rpm-ostreed.service"):
                self.write(f"/var/{LOCAL_UNITS}/{name}.d/zz-stage.conf", "[Unit]\nConditionPathExists=/never\n")

    def ignite(self, config: Json) -> None:
        ignition = config["spec"]["config"]
        for file in ignition["storage"]["files"]:
            self.write(file["path"], contents_of(file), file.get("mode", 0o644))
        write_files(self.var / LOCAL_UNITS, OS_UNITS)
        for unit in ignition["systemd"]["units"]:
            for dropin in unit.get("dropins", []):
                self.write(f"/etc/systemd/system/{unit['name']}.d/{dropin['name']}", dropin.get("contents", ""))
            if unit.get("contents"):
                self.write(f"/etc/systemd/system/{unit['name']}", unit["contents"])
        self.keep_from_running(config)
        keys = "".join(key + "\n" for user in ignition["passwd"]["users"] for key in user["sshAuthorizedKeys"])
        self.write("/home/core/.ssh/authorized_keys.d/ignition", keys, 0o600)
        for directory in (".ssh", ".ssh/authorized_keys.d"):
            self.on_disk(f"/home/core/{directory}").chmod(0o700)
        subprocess.run(["chown", "-R", f"{CORE_ID}:{CORE_ID}", self.var / "home/core"], check=True)
        notes = {"currentConfig": name_of(config), "desiredConfig": name_of(config), "state": "Done"}
        first_notes = json.dumps({PREFIX + key: value for key, value in notes.items()})
        self.write("/etc/machine-config-daemon/node-annotations.json", first_notes)
        self.write("/etc/mcs-machine-config-content.json", json.dumps(config))
        self.write("/etc/machine-config-daemon/currentconfig", json.dumps(config))
        kubelet_ca = self.stage.get(CONTROLLER_CONFIG)["spec"]["kubeAPIServerServingCAData"]
        self.write("/etc/kubernetes/kubelet-ca.crt", base64.b64decode(kubelet_ca))
        self.write("/var/lib/pods/container", CONTAINER)
        self.start()
        self.stage.provision(self.path(), self.name)
        self.run(
            ["systemctl", "enable", *(unit["name"] for unit in ignition["systemd"]["units"] if unit.get("enabled"))]
        )
        # On a control-plane node, upstream's daemon changes this repository's settings.
        self.run(["sh", "-c", "mkdir -p /sysroot/ostree && ostree init --repo=/sysroot/ostree/repo"])
        self.run(["systemctl", "start", "kubelet.service"])

    def kubelet_boot(self) -> str:
        """The boot in which the kubelet runs. Empty while it does not."""
        with contextlib.suppress(OSError):
            if self.path(KUBELET_UP).exists():
                return self.boot_id()
        return ""

    def actions(self) -> list[str]:
        """The starts and reloads of the played services so far."""
        return (self.var / "log/actions").read_text().splitlines()

    @property
    def node(self) -> NodeState:
        return NodeState(self.stage.caches.nodes[self.name])
