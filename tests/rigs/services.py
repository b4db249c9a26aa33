"""Debian's real services, and for each a plain file that it reads."""

from dataclasses import dataclass
from pathlib import Path

from rigs.needs import need_tree
from rigs.node import Node
from rigs.ostree import write_files


@dataclass(frozen=True)
class Service:
    unit: str
    path: str
    fine: str
    typo: str
    action: str  # What a disruption policy would ask for.
    complaint: str

    def works(self, node: Node) -> bool:
        return node.run(["systemctl", "is-active", self.unit], check=False).returncode == 0


SSHD = Service(
    "ssh.service", "/etc/ssh/sshd_config.d/50.conf", "MaxAuthTries 4\n", "MaxAuthTrys 4\n", "Reload", "MaxAuthTrys"
)
CHRONY = Service(
    "chrony.service", "/etc/chrony/conf.d/50.conf", "maxdistance 4\n", "maxdistanse 4\n", "Restart", "Invalid directive"
)
NETWORK_MANAGER = Service(
    "NetworkManager.service",
    "/etc/NetworkManager/conf.d/50.conf",
    "[main]\ndns=none\n",
    "[main\ndns=none\n",
    "Restart",
    "Failed to read",
)
# podman's own generator makes the service. The container runs on the node's /usr, so it needs no image.
_CONTAINER = """[Container]
{source}
Exec=/usr/bin/sleep infinity
Volume=/usr:/usr:ro
Network=host
PodmanArgs=--cgroups=disabled --stop-timeout=0
[Install]
WantedBy=multi-user.target
"""
QUADLET = Service(
    "web.service",
    "/etc/containers/systemd/web.container",
    _CONTAINER.format(source="Rootfs=/var/rootfs"),
    _CONTAINER.format(source="Image=localhost/missing\nPull=never"),
    "Restart",
    "image not known",
)

PODMAN_SETTINGS = {
    "etc/containers/storage.conf": (
        '[storage]\ndriver = "vfs"\ngraphroot = "/var/lib/containers/storage"\nrunroot = "/run/containers/storage"\n'
    ),
    # podman's own three retries of a registry that refuses connections take seven seconds. A node has no keyrings.
    "etc/containers/containers.conf": (
        '[containers]\npids_limit = 0\nkeyring = false\n'
        '[engine]\ncgroup_manager = "cgroupfs"\nevents_logger = "none"\nretry = 0\n'
    ),
}


def node_with(directory: Path, service: Service) -> Node:
    """Not booted yet. Its OS enables the service."""
    node = Node(directory, tree=need_tree("trixie"))
    # The nodes of a box share its loopback, so each sshd listens at an address of its own.
    address = f"127.22.{node.disk.stat().st_dev % 250}.1"
    write_files(node.disk, {**PODMAN_SETTINGS, "etc/ssh/sshd_config.d/10.conf": f"ListenAddress {address}\n"})
    # chronyd leaves the machine's clock alone, and asks no server.
    write_files(
        node.disk,
        {"etc/default/chrony": 'DAEMON_OPTS="-x"\n', "etc/chrony/chrony.conf": "confdir /etc/chrony/conf.d\n"},
    )
    write_files(node.disk, {"etc/systemd/system/chrony.service.d/container.conf": "[Unit]\nConditionCapability=\n"})
    (node.disk / "var/rootfs/usr").mkdir(parents=True)
    for name in ("lib", "lib64"):
        (node.disk / "var/rootfs" / name).symlink_to(f"usr/{name}")
    if service != QUADLET:
        (node.disk / "etc/systemd/system/multi-user.target.wants" / service.unit).symlink_to(
            f"/usr/lib/systemd/system/{service.unit}"
        )
    return node
