"""A scratch root laid out like CoreOS, and builders for the configs that tests apply to it.

    with Scratch(tmp_path / "root") as root:
        root.apply(machine_config("a", files=[file("/etc/motd", "hello")]))
        assert root.findings() == []
"""

import json
import os
import shutil
import stat
import subprocess
import urllib.parse
from pathlib import Path
from typing import Any, Optional, Sequence, Union

from rigs import BUILD_DIR
from rigs.needs import need_root

Json = dict[str, Any]

CORE_ID = 1000
# As SOURCE_DATE_EPOCH, it leaves the date in /etc/shadow as it is.
SHADOW_TIME = str(19000 * 24 * 3600)
STATE = "/etc/machine-config-daemon"
TRAIL = "/var/lib/mcd-agent/trail"
# What the agent keeps for itself, apart from the backups and stamps.
RECORDS = (f"{STATE}/currentconfig", f"{STATE}/currentimage", f"{STATE}/mcd-agent-ledger.json", "/var/lib/mcd-agent")


def file(path: str, content: Union[str, bytes] = "", mode: int = 0o644, **more: Any) -> Json:
    return {"path": path, "mode": mode, "contents": {"source": "data:," + urllib.parse.quote(content)}, **more}


def service(wanted_by: str = "multi-user.target", command: str = "/bin/true") -> str:
    return f"[Service]\nType=oneshot\nExecStart={command}\n[Install]\nWantedBy={wanted_by}\n"


def machine_config(
    name: str,
    files: Sequence[Json] = (),
    units: Sequence[Json] = (),
    directories: Sequence[Json] = (),
    links: Sequence[Json] = (),
    keys: Sequence[str] = (),
    password_hash: Optional[str] = None,
    version: str = "3.5.0",
    **spec: Any,
) -> Json:
    """Further keywords, such as kernelArguments, go into the spec."""
    ignition: Json = {
        "ignition": {"version": version},
        "storage": {"files": list(files), "directories": list(directories), "links": list(links)},
        "systemd": {"units": list(units)},
    }
    if keys or password_hash:
        ignition["passwd"] = {"users": [{"name": "core", "sshAuthorizedKeys": list(keys), "passwordHash": password_hash}]}
    return {
        "apiVersion": "machineconfiguration.openshift.io/v1",
        "kind": "MachineConfig",
        "metadata": {"name": name},
        "spec": {"config": ignition, **spec},
    }


def with_accounts(config: Json, users: Sequence[Json] = (), groups: Sequence[Json] = ()) -> Json:
    config["spec"]["config"]["passwd"] = {"users": list(users), "groups": list(groups)}
    return config


def snapshot(root: Path, without: Sequence[str] = (), identity: bool = False) -> dict[str, tuple[Any, ...]]:
    """Type, mode, owner, content and extended attributes of every path. With `identity`, any write shows."""
    found: dict[str, tuple[Any, ...]] = {}
    pending = [""]
    while pending:
        directory = pending.pop()
        for entry in os.scandir(f"{root}{directory}"):
            path = f"{directory}/{entry.name}"
            if path in without:
                continue
            status = entry.stat(follow_symlinks=False)
            data: Union[str, bytes, None] = None
            if stat.S_ISDIR(status.st_mode):
                pending.append(path)
            elif stat.S_ISLNK(status.st_mode):
                data = os.readlink(entry)
            elif stat.S_ISREG(status.st_mode):
                data = Path(entry).read_bytes()
            names = sorted(os.listxattr(entry, follow_symlinks=False))
            attributes = [(name, os.getxattr(entry, name, follow_symlinks=False)) for name in names]
            stamp = (status.st_ino, status.st_ctime_ns) if identity else None
            found[path] = (stat.filemode(status.st_mode), status.st_uid, status.st_gid, data, attributes, stamp)
    return found


class Scratch:
    """/, /etc and /var are three tmpfs mounts; /usr/local and /home lead into /var; there is a core user.

    With `mount=False` it lays the tree out on whatever is at `directory`.
    """

    def __init__(self, directory: Path, mount: bool = True) -> None:
        need_root()
        self.root = directory
        self.mounted = mount
        for top in ("/", "/etc", "/var"):
            self.path(top).mkdir(parents=True, exist_ok=True)
            if mount:
                subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", self.path(top)], check=True)
        for path in ("/etc/systemd/system", STATE, "/run", "/var/lib", "/var/usrlocal/bin", "/var/home/core"):
            self.path(path).mkdir(parents=True)
        self.write("/usr/lib/systemd/system-preset/99-default.preset", "disable *\n")
        self.path("/usr/local").symlink_to("../var/usrlocal")
        self.path("/home").symlink_to("var/home")
        self.write("/etc/passwd", f"root:x:0:0::/root:/bin/sh\ncore:x:{CORE_ID}:{CORE_ID}::/var/home/core:/bin/sh\n")
        self.write("/etc/group", f"root:x:0:\ncore:x:{CORE_ID}:\n")
        self.write("/etc/shadow", "root:!:19000:0:99999:7:::\ncore:!locked:19000:0:99999:7:::\n", 0o000)
        os.chown(self.path("/var/home/core"), CORE_ID, CORE_ID)
        self.path("/var/home/core").chmod(0o700)

    def path(self, path: str) -> Path:
        return self.root / path.lstrip("/")

    def write(self, path: str, content: Union[str, bytes], mode: int = 0o644) -> Path:
        target = self.path(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content.encode() if isinstance(content, str) else content)
        target.chmod(mode)
        return target

    def read(self, path: str) -> str:
        return self.path(path).read_text()

    def has(self, path: str) -> bool:
        return os.path.lexists(self.path(path))

    def use_rpm_of_this_machine(self, package: Path) -> None:
        """Mounts this machine's /usr read-only, for its rpm, and installs the package in the root."""
        shutil.rmtree(self.path("/usr"))
        self.path("/usr").mkdir()
        subprocess.run(["mount", "--bind", "-o", "ro", "/usr", self.path("/usr")], check=True)
        for name in ("lib", "lib64"):
            self.path(name).symlink_to(f"usr/{name}")
        self.write("/etc/rpm/macros", "%_dbpath /var/lib/rpm\n")
        subprocess.run(["rpm", "--root", self.root, "--dbpath", "/var/lib/rpm", "-i", "--nodeps", package], check=True)

    def snapshot(self, without: Sequence[str] = RECORDS, identity: bool = False) -> dict[str, tuple[Any, ...]]:
        return snapshot(self.root, without, identity)

    def run(
        self,
        *arguments: Union[str, Path],
        config: Union[Json, str, bytes, Path, None] = None,
        status: Optional[int] = 0,
        wrapper: Sequence[Union[str, Path]] = (),
    ) -> "subprocess.CompletedProcess[str]":
        """Runs the agent on this root, and asserts its exit status. A config that is no path goes to standard input."""
        argv = [*wrapper, BUILD_DIR / "mcd-agent", *arguments, "--root", self.root]
        data = b""
        if isinstance(config, Path):
            argv += ["--config", config]
        elif config is not None:
            argv += ["--config", "-"]
            text = json.dumps(config) if isinstance(config, dict) else config
            data = text.encode() if isinstance(text, str) else text
        raw = subprocess.run(argv, input=data, capture_output=True, timeout=300)
        result = subprocess.CompletedProcess(argv, raw.returncode, raw.stdout.decode(), raw.stderr.decode())
        assert status in (None, result.returncode), f"exit {result.returncode}: {result.stdout}{result.stderr}"
        return result

    def apply(self, config: Union[Json, str, bytes, Path, None], *arguments: Union[str, Path]) -> Json:
        result: Json = json.loads(self.run("apply", "--output", "json", *arguments, config=config).stdout)
        return result

    def findings(self, config: Union[Json, str, bytes, Path, None] = None) -> list[tuple[str, str]]:
        """The path and kind of each."""
        result = self.run("--once", "--output", "json", config=config, status=None)
        assert result.returncode in (0, 1), result.stderr
        found = json.loads(result.stdout)["findings"]
        assert result.returncode == any(finding["severity"] != "warn" for finding in found)
        return sorted((finding["path"], finding["kind"]) for finding in found)

    def close(self) -> None:
        if self.mounted:
            subprocess.run(["umount", "--lazy", self.root], check=True)

    def __enter__(self) -> "Scratch":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
