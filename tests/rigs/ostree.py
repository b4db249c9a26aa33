"""Real ostree systems: an offline sysroot, and a node booted from one. Each has a remote, "origin", on loopback.

    with OstreeNode(tmp_path / "node") as node:
        image = node.sysroot.remote.publish("os/next", {"usr/share/marker": "2"})  # ostree://origin:os/next
        ...  # Stage it.
        node.reboot()

libostree freezes the file system that holds boot/, so every sysroot is on a tmpfs. They share one, so that the
Debian tree is committed once a process and hard-linked from then on.
"""

import contextlib
import functools
import http.server
import os
import shutil
import subprocess
import tempfile
import threading
import time
import uuid
from pathlib import Path
from typing import Any, Mapping, Optional, Sequence

from rigs import BUILD_DIR
from rigs.needs import need_box, need_program
from rigs.node import CORE_ID, Argument, Node, add_core_user, install_executables, shorten_trials

Files = Mapping[str, str]

STATEROOT = "os"
FIRST_REF = "os/main"
FIRST_IMAGE = f"ostree://origin:{FIRST_REF}"
FIRST_ARGUMENTS = ["root=LABEL=root", "rw"]
RHCOS_RELEASE = 'ID="rhel"\nVARIANT_ID=coreos\nVERSION_ID="9.6"\nPRETTY_NAME="Test CoreOS"\n'
# No sync() of the whole machine, and no immutable directories.
OSTREE_ENVIRONMENT = {"OSTREE_SYSROOT_OPTS": "skip-sync", "OSTREE_SYSROOT_DEBUG": "mutable-deployments"}
KERNEL = {"usr/lib/modules/1.0/vmlinuz": "kernel\n", "usr/lib/modules/1.0/initramfs.img": "initramfs\n"}
NOT_COMMITTED = ["dev", "etc", "home", "run", "usr/local", "var"]
# Each deployment costs a link for every file, and these are most of the files.
NOT_COMMITTED += [f"usr/share/{name}" for name in ("bash-completion", "doc", "locale", "man", "perl*", "zoneinfo")]
NOT_COMMITTED += ["usr/lib/*/perl", "usr/lib/*/perl-base", "usr/lib/*/gconv", "usr/share/lintian"]
# It would find no deployment on a container's command line, and is the slowest to start of each boot and reload.
GENERATOR = "usr/lib/systemd/system-generators/ostree-system-generator"
# systemd-nspawn cannot bind a file over /proc, so the node does that itself.
CMDLINE_UNIT = """[Unit]
DefaultDependencies=no
Before=sysinit.target
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/usr/bin/mount --bind /run/boot-entry-options /proc/cmdline
"""


def ostree(*argv: Argument) -> str:
    result = subprocess.run(["ostree", *argv], capture_output=True, text=True)
    assert result.returncode == 0, f"ostree {argv} failed: {result.stderr}"
    return result.stdout.strip()


def write_files(root: Path, files: Files) -> None:
    for name, content in files.items():
        path = root / name.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)


@functools.cache
def _tmpfs() -> Path:
    """It ends with the box. From here on this process and its children have OSTREE_ENVIRONMENT."""
    need_box()
    need_program("ostree")
    os.environ.update(OSTREE_ENVIRONMENT)
    path = Path(tempfile.mkdtemp(prefix="ostree-rig-", dir="/run"))
    subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", path], check=True)
    return path


def _new_directory() -> Path:
    path = Path(tempfile.mkdtemp(dir=_tmpfs()))
    path.chmod(0o755)
    return path


def _commit_base(repo: Path, *trees: str) -> Path:
    ostree("init", f"--repo={repo}", "--mode=bare")
    ostree("commit", f"--repo={repo}", "--branch=base", "--no-xattrs", "--no-bindings", *trees)
    return repo


@functools.cache
def _tiny_base() -> Path:
    """A repository whose ref "base" is the least that libostree deploys."""
    tree = _new_directory()
    write_files(tree, {**KERNEL, "usr/lib/os-release": "ID=test\nPRETTY_NAME=Test\n", "usr/etc/shipped": "1\n"})
    return _commit_base(_new_directory(), f"--tree=dir={tree}")


def _imitate_kernel(top: Path) -> None:
    """Adds what a container needs to pass for a machine that booted a deployment."""
    units = "usr/lib/systemd/system"
    environment = " ".join(f"{name}={value}" for name, value in OSTREE_ENVIRONMENT.items())
    write_files(top, {**KERNEL, f"{units}/imitate-cmdline.service": CMDLINE_UNIT})
    write_files(top, {"usr/lib/systemd/system.conf.d/rig.conf": f"[Manager]\nDefaultEnvironment={environment}\n"})
    # ostree's generator adds the second on a machine with a real command line.
    for target, unit in (("sysinit", "imitate-cmdline.service"), ("multi-user", "ostree-boot-complete.service")):
        wants = top / units / f"{target}.target.wants"
        wants.mkdir()
        (wants / unit).symlink_to(f"../{unit}")


@functools.cache
def bootable_base(tree: Path, build_dir: Path) -> Path:
    """A repository whose ref "base" is the Debian tree, laid out like CoreOS, with the build's executables."""
    repo, top = _new_directory(), _new_directory()
    skipped = _new_directory() / "list"
    has_kernel = any(tree.glob("usr/lib/modules/*/vmlinuz"))
    patterns = NOT_COMMITTED if has_kernel else [*NOT_COMMITTED, GENERATOR]
    left_out = [path for pattern in patterns for path in tree.glob(pattern)]
    skipped.write_text("".join(f"/{path.relative_to(tree)}\n" for path in left_out))
    _commit_base(repo, f"--skip-list={skipped}", f"--tree=dir={tree}")

    if not has_kernel:
        _imitate_kernel(top)
    for name in ("dev", "run", "sysroot", "usr", "var"):
        (top / name).mkdir(exist_ok=True)
    for link, target in {"home": "var/home", "ostree": "sysroot/ostree", "usr/local": "../var/usrlocal"}.items():
        (top / link).symlink_to(target)
    subprocess.run(["cp", "-a", tree / "etc", top / "usr/etc"], check=True)
    add_core_user(top / "usr/etc")
    install_executables(top, build_dir)
    return _commit_base(repo, "--base=base", f"--tree=dir={top}")


class Remote:
    """A repository served over HTTP. It holds only what its commits add to the base, which every sysroot has."""

    def __init__(self, repo: Path, base: Path) -> None:
        self.repo = repo
        self.available = True  # Otherwise every request gets 404.
        self.requests = 0
        self._base = ostree("rev-parse", f"--repo={base}", "base")
        self._versions = 0
        ostree("init", f"--repo={repo}", "--mode=archive")
        ostree("config", f"--repo={repo}", "set", "core.parent", base)
        remote = self

        class Handler(http.server.SimpleHTTPRequestHandler):
            def do_GET(self) -> None:
                remote.requests += 1
                if remote.available:
                    super().do_GET()
                else:
                    self.send_error(404)

            def log_message(self, *_: Any) -> None:
                pass

        handler = functools.partial(Handler, directory=str(repo))
        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def publish(self, ref: str, files: Optional[Files] = None, options: Sequence[str] = ()) -> str:
        """Commits the base with these files on top, as the next version: 1, 2 and so on. Returns the osImageURL."""
        self._versions += 1
        top = _new_directory()
        write_files(top, files or {})
        trees = [f"--base={self._base}", f"--tree=dir={top}"]
        version = f"--add-metadata-string=version={self._versions}"
        ostree("commit", f"--repo={self.repo}", f"--branch={ref}", "--no-xattrs", version, *options, *trees)
        shutil.rmtree(top)
        return f"ostree://origin:{ref}"

    def checksum(self, ref: str) -> str:
        return ostree("rev-parse", f"--repo={self.repo}", ref)

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()


class Sysroot:
    """An offline sysroot with one deployment, of FIRST_IMAGE. `files` go into its commit."""

    def __init__(
        self, arguments: Sequence[str] = FIRST_ARGUMENTS, files: Optional[Files] = None, base: Optional[Path] = None
    ) -> None:
        base = base or _tiny_base()
        self._directory = _new_directory()
        self.path = self._directory / "sysroot"
        self.repo = self.path / "ostree/repo"
        self.var = self.path / "ostree/deploy" / STATEROOT / "var"
        self.chosen_entry = 0  # In the boot menu.
        self.remote = Remote(self._directory / "remote", base)
        self.path.mkdir()
        ostree("admin", "init-fs", "--modern", self.path)
        self.admin("os-init", STATEROOT)
        self.configure("sysroot.bootloader", "none")
        subprocess.run(["cp", "-al", base / "objects", self.repo], check=True)
        shutil.copy(base / "refs/heads/base", self.repo / "refs/heads")
        ostree("remote", "add", f"--repo={self.repo}", "--no-gpg-verify", "origin", self.remote.url)
        self.remote.publish(FIRST_REF, files)
        self.deploy(FIRST_REF, *(f"--karg-append={argument}" for argument in arguments))

    def admin(self, command: str, *argv: Argument) -> str:
        return ostree("admin", command, f"--sysroot={self.path}", *argv)

    def configure(self, key: str, value: str) -> None:
        ostree("config", f"--repo={self.repo}", "set", key, value)

    def deploy(self, ref: str, *options: Argument) -> None:
        """Pulls a ref and deploys it with ostree's own command. Not for a node that is on."""
        ostree("pull", f"--repo={self.repo}", "origin", ref)
        self.admin("deploy", f"--os={STATEROOT}", *options, f"origin:{ref}")

    def fill_var(self) -> None:
        """Makes the directories that a booted node needs in /var."""
        for name in ("home/core", "lib", "log/journal", "usrlocal/bin"):
            (self.var / name).mkdir(parents=True, exist_ok=True)
        (self.var / "home/core").chmod(0o700)
        os.chown(self.var / "home/core", CORE_ID, CORE_ID)

    def boot_entries(self) -> list[str]:
        """The kernel command line of each entry, the default first."""
        loader = self.path / "boot/loader"
        texts = None
        # A node that is on may point the link at new entries and delete the old ones at any moment.
        while texts is None:
            version = loader.resolve()
            with contextlib.suppress(FileNotFoundError):
                found = [path.read_text() for path in version.glob("entries/*.conf")]
                texts = found if loader.resolve() == version else None
        entries = [dict(line.split(" ", 1) for line in text.splitlines()) for text in texts]
        return [entry["options"] for entry in sorted(entries, key=lambda entry: -int(entry["version"]))]

    def arguments(self) -> str:
        """The default entry's command line, without ostree=."""
        return " ".join(word for word in self.boot_entries()[0].split(" ") if not word.startswith("ostree="))

    def deployment(self) -> Path:
        """The directory that the chosen entry boots."""
        link = next(word for word in self.boot_entries()[self.chosen_entry].split() if word.startswith("ostree="))
        return (self.path / link.removeprefix("ostree=/")).resolve()

    def close(self) -> None:
        self.remote.close()
        subprocess.run(["rm", "-rf", "--one-file-system", self._directory], check=True)

    def __enter__(self) -> "Sysroot":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class OstreeNode(Node):
    """A node that boots its sysroot's default entry, each time. Its /usr is read-only and its journal is persistent.

    While it is off, `path` reaches the deployment's /etc but not /var, which is `sysroot.var`.
    """

    def __init__(
        self,
        directory: Path,
        build_dir: Path = BUILD_DIR,
        arguments: Sequence[str] = FIRST_ARGUMENTS,
        tree: Optional[Path] = None,
    ) -> None:
        self._arguments = arguments
        self.dropped_argument = ""  # One that the boot loader keeps from the kernel.
        super().__init__(directory, build_dir, tree)

    def prepare(self) -> None:
        self.sysroot = Sysroot(self._arguments, base=bootable_base(self.tree, self.build_dir))
        self.disk = self.sysroot.deployment()
        (self.disk / "etc/machine-id").write_text(uuid.uuid4().hex + "\n")
        shorten_trials(self.disk / "etc")
        self.sysroot.fill_var()

    @property
    def var(self) -> Path:
        return self.sysroot.var

    def next_boot(self) -> tuple[Path, Sequence[Argument]]:
        sysroot, deployment = self.sysroot.path, self.sysroot.deployment()
        entry = self.sysroot.boot_entries()[self.sysroot.chosen_entry]
        self.sysroot.chosen_entry = 0
        options = " ".join(word for word in entry.split(" ") if word != self.dropped_argument)
        write_files(self.directory, {"options": options + "\n", "booted": ""})
        return deployment, [
            f"--bind={sysroot}:/sysroot:norbind",
            f"--bind={sysroot}/boot:/boot",
            f"--bind={self.sysroot.var}:/var",
            f"--bind-ro={deployment}/usr:/usr",
            f"--bind-ro={self.directory}/booted:/run/ostree-booted",
            f"--bind-ro={self.directory}/options:/run/boot-entry-options",
            # In a container, a unit's condition on the kernel's arguments looks at systemd's own.
            *(word for word in options.split(" ") if word.startswith("ostree=")),
        ]

    def command(self, argv: Sequence[Argument]) -> list[str]:
        return super().command([*(f"{name}={value}" for name, value in OSTREE_ENVIRONMENT.items()), *argv])

    def stop(self) -> None:
        super().stop()
        self.sysroot.close()

    def reboot(self) -> None:
        before = self.boot_id()
        # A path unit starts this after staging, but a reboot as prompt as a test's can cancel that job.
        if self.path("/run/ostree/staged-deployment").exists():
            self.run(["systemctl", "start", "ostree-finalize-staged.service"])
        self.run(["systemctl", "reboot"], check=False)
        self.wait_boot(after=before)
        # A command that came before the verdict would share the trial. One that is meant to stay open has its limit.
        deadline = time.monotonic() + 15
        while self.is_on_trial() and time.monotonic() < deadline:
            if self.run(["systemctl", "is-active", "mcd-agent-trial"], check=False).returncode != 0:
                break
            time.sleep(0.1)

    def break_finalization(self, broken: bool = True) -> None:
        """Names a boot loader that the node lacks. Staging works; writing boot entries fails, as at shutdown."""
        self.sysroot.configure("sysroot.bootloader", "grub2" if broken else "none")
