"""An ostree node whose OS comes in container images: real podman, skopeo and registry, and stand-ins for the rest.

    node = ContainerNode(tmp_path / "node")
    node.install_standins("rpm-ostree", "rpm")
    image = node.publish_container("os", {"usr/share/marker": "2"})  # example.com/os@sha256:...
    with node:
        ...
"""

import shutil
from pathlib import Path
from typing import Optional, Sequence

from rigs.needs import need_tree
from rigs.ostree import FIRST_ARGUMENTS, RHCOS_RELEASE, Files, OstreeNode, write_files
from rigs.registry import Registry
from rigs.services import PODMAN_SETTINGS

DOMAIN = "example.com"
STANDINS = Path(__file__).parent / "standins"


class ContainerNode(OstreeNode):
    """It boots the trixie tree, and finds DOMAIN at `registry`."""

    def __init__(self, directory: Path, arguments: Sequence[str] = FIRST_ARGUMENTS) -> None:
        super().__init__(directory, arguments=arguments, tree=need_tree("trixie"))

    def prepare(self) -> None:
        super().prepare()
        self.registry = Registry(self.tree, self.directory / "registry")
        where = f'[[registry]]\nprefix = "{DOMAIN}"\nlocation = "{self.registry.address}"\ninsecure = true\n'
        write_files(self.disk, {**PODMAN_SETTINGS, "etc/containers/registries.conf": where})
        for path in (self.standin_state, self.sysroot.var / "lib/containers", self.sysroot.var / "tmp"):
            path.mkdir(exist_ok=True)

    def stop(self) -> None:
        self.registry.stop()
        super().stop()

    def publish_container(self, name: str, files: Optional[Files] = None) -> str:
        """Pushes an image, and returns its pull spec, which is by digest unless `name` has a tag. As an OS, an image is
        the node's first one with these files on top."""
        repository, _, tag = name.partition(":")
        digest = self.registry.push(repository, tag or "latest", files or {"usr/share/image": name})
        return f"{DOMAIN}/{name}" if tag else f"{DOMAIN}/{name}@{digest}"

    def publish_extensions(self, packages: str) -> str:
        """An extensions image with an RPM of each name."""
        names = ["repodata/repomd.xml", *(f"{name}-1.0-1.el9.x86_64.rpm" for name in packages.split())]
        return self.publish_container("extensions", {f"usr/share/rpm-ostree/extensions/{name}": "" for name in names})

    def has_stored(self, image: str) -> bool:
        return self.run(["podman", "image", "exists", image], check=False).returncode == 0

    def install_standins(self, *names: str) -> None:
        """Puts programs of standins/ first in the node's PATH. With rpm-ostree, the node also calls itself RHCOS."""
        for name in (*names, "standin.sh"):
            shutil.copy(STANDINS / name, self.sysroot.var / "usrlocal/bin")
        if "rpm-ostree" in names:
            shutil.copy(STANDINS / "rpm-ostreed.service", self.disk / "etc/systemd/system")
            (self.disk / "etc/os-release").unlink()
            (self.disk / "etc/os-release").write_text(RHCOS_RELEASE)

    @property
    def standin_state(self) -> Path:
        return self.sysroot.var / "lib/standins"

    def take_calls(self, program: Optional[str] = None) -> list[str]:
        """The stand-ins' command lines since the last call of this, or those of one program."""
        log = self.standin_state / "calls"
        calls = log.read_text().splitlines() if log.exists() else []
        log.unlink(missing_ok=True)
        return [call for call in calls if program in (None, call.split(" ")[0])]
