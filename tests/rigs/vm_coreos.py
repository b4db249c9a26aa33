"""A node under qemu that boots as CoreOS does: GRUB reads the boot entries, the root is composefs, SELinux enforces.

    image = build_image()
    with CoreosVm(tmp_path / "vm", image) as node:
        node.run(["podman", "run", image])

It is Debian sid with Debian's policy, and has no agent of its own. Its repository holds NEXT_IMAGE too.
"""

import contextlib
import os
import shutil
import tempfile
import uuid
from pathlib import Path
from typing import Iterator

from rigs.images import in_store, run
from rigs.node import CORE_ID, MASKED_UNITS, Argument, add_core_user, install_executables
from rigs.ostree import FIRST_REF, OSTREE_ENVIRONMENT, STATEROOT, write_files
from rigs.vm import GUEST_FILES, GUEST_UNITS, SLOW_UNITS, UNITS, VM_ARGUMENTS, Vm, need_vm_tree

NEXT_REF = "os/next"
NEXT_IMAGE = f"ostree://{NEXT_REF}"
NEXT_FILES = {"usr/share/marker": "2", "usr/etc/only-in-next": "2"}
CONTEXTS = "etc/selinux/default/contexts/files/file_contexts"
LINKS = {
    **{name: f"usr/{name}" for name in ("bin", "sbin", "lib", "lib64")},
    **{"home": "var/home", "root": "var/roothome", "opt": "var/opt", "usr/local": "../var/usrlocal"},
    "ostree": "sysroot/ostree",
}
# Where the policy looks for what ostree has moved. A later line wins.
EQUIVALENTS = """/var/home /home
/var/roothome /root
/var/usrlocal /usr/local
/var/opt /opt
/usr/etc /etc
/usr/etc/systemd/system /usr/lib/systemd/system
"""
# Debian's domains for these are unfinished. Without them a privileged container is unconfined, as it is on CoreOS.
UNCONFINED_PROGRAMS = ["podman", "crun", "conmon", "journalctl"]
COMPOSEFS_CONFIG = {"usr/lib/ostree/prepare-root.conf": "[composefs]\nenabled = yes\n[sysroot]\nreadonly = true\n"}
OS_FILES = {
    **COMPOSEFS_CONFIG,
    **GUEST_FILES,
    "etc/fstab": "LABEL=boot /boot ext4 ro 0 0\n",
    f"{UNITS}/systemd-udev-trigger.service.d/rig.conf": "[Service]\nExecStart=\n"
    "ExecStart=udevadm trigger --action=add /sys/class/block/vda /sys/class/block/vdb /sys/class/net/eth0\n",
    "etc/hostname": "node\n",
    "etc/hosts": "127.0.0.1 localhost node\n",
    "etc/resolv.conf": "",
    "etc/machine-id": "",
    "etc/selinux/config": "SELINUX=enforcing\nSELINUXTYPE=default\n",
    f"{CONTEXTS}.local": "".join(f"/usr/bin/{name} -- system_u:object_r:bin_t:s0\n" for name in UNCONFINED_PROGRAMS),
    # A stand-in. Finalization uses it to rebuild the policy from a store in /etc, and Debian's store is in /var.
    "usr/bin/bwrap": "#!/bin/sh\n",
}
# Staging takes time for each file.
LEFT_OUT = [
    *(f"usr/share/{name}" for name in ("doc", "locale", "man", "perl", "selinux")),
    *(f"usr/lib/{name}" for name in ("python3*", "dracut", "grub", "*/perl*", "*/gconv", "modules/*/kernel")),
    "usr/local",
]
NEEDLESS_UNITS = [
    *("ssh.service", "sshd-keygen.service", "timers.target", "e2scrub_reap.service", "grub2-common.service"),
    *("systemd-networkd-wait-online.service", "systemd-firstboot.service", "systemd-hwdb-update.service"),
    *("selinux-autorelabel-mark.service", "podman.service", "podman-restart.service", "podman-auto-update.service"),
    *("podman-clean-transient.service", "netavark-dhcp-proxy.service", "xfs_healer_start.service"),
    *("systemd-binfmt.service", "systemd-sysusers.service", "systemd-update-done.service", "modprobe@.service"),
    *("systemd-random-seed.service", "systemd-modules-load.service", "systemd-network-generator.service"),
    *("systemd-tmpfiles-setup-dev-early.service", "systemd-tmpfiles-setup-dev.service", "kmod-static-nodes.service"),
    *("systemd-networkd-persistent-storage.service", "systemd-udev-load-credentials.service"),
]
# It does what dracut's would, without starting systemd twice.
INIT = """#!/bin/sh -e
export PATH=/usr/sbin:/usr/bin
mkdir -p /dev /proc /run /sys /sysroot
mount -t devtmpfs devtmpfs /dev
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t tmpfs -o mode=755 tmpfs /run
modprobe --all {modules}
mount -t xfs /dev/vdb /sysroot
/usr/lib/ostree/ostree-prepare-root /sysroot
cd /sysroot
for place in dev proc run sys; do mount --move /$place $place; done
mount --move . /
exec chroot . /usr/lib/systemd/systemd
"""
INIT_PROGRAMS = ["sh", "chroot", "mkdir", "modprobe", "mount", "/usr/lib/ostree/ostree-prepare-root"]
INIT_MODULES = ["virtio_blk", "virtio_net", "xfs", "erofs", "overlay", "loop"]
GRUB_MODULES = ["biosdisk", "ext2", "normal", "linux", "serial", "blsuki", "gzio"]
GRUB_CONFIG = "serial\nterminal_output serial\nset timeout=0\nblscfg\n"


@contextlib.contextmanager
def _mounted(target: Path, *argv: Argument) -> Iterator[None]:
    target.mkdir(exist_ok=True)
    run("mount", *argv, target)
    try:
        yield
    finally:
        run("umount", target)


class CoreosVm(Vm):
    """`image` is in the store of rigs.images, and is copied to the node's. With none, the OS has the agent."""

    def __init__(self, directory: Path, image: str = "") -> None:
        super().__init__(directory, need_vm_tree("MCD_VM_COREOS_TREE", "vm-coreos-tree.sh"), ["boot.img", "root.img"])
        self._image = image
        self._tools = Path()

    def boot_options(self) -> list[str]:
        # qemu loads GRUB's core in place of a boot sector, so the disks need no partitions.
        return ["-kernel", "grub.img"]

    def _tool(self, *argv: Argument) -> None:
        """Runs one of the tree's programs, since only those know its formats."""
        run("chroot", self._tools, *argv, env={**OSTREE_ENVIRONMENT, "PATH": "/usr/sbin:/usr/bin:/sbin:/bin"})

    def make_disks(self) -> None:
        with contextlib.ExitStack() as stack:
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/run")))
            stack.enter_context(_mounted(scratch, "-t", "tmpfs", "tmpfs"))
            for name in ("upper", "work"):
                (scratch / name).mkdir()
            self._tools = scratch / "tools"
            layers = f"lowerdir={self.tree},upperdir={scratch}/upper,workdir={scratch}/work"
            stack.enter_context(_mounted(self._tools, "-t", "overlay", "-o", layers, "overlay"))
            stack.enter_context(_mounted(self._tools / "proc", "-t", "proc", "proc"))
            stack.enter_context(_mounted(self._tools / "os", "-t", "tmpfs", "-o", "mode=755", "tmpfs"))
            for label, kind, size, place in (("root", "xfs", "8G", "disk"), ("boot", "ext4", "512M", "disk/boot")):
                disk = self.directory / f"{label}.img"
                run("truncate", "--size", size, disk)
                run(f"mkfs.{kind}", "-q", "-L", label, disk)
                stack.enter_context(_mounted(self._tools / place, "-o", "loop", disk))
            self._lay_out_os(self._tools / "os")
            self._make_initramfs()
            self._deploy()
            self._fill_var(self._tools / "disk/ostree/deploy" / STATEROOT / "var")
            self._install_grub()
            self._label_disks()

    def _lay_out_os(self, top: Path) -> None:
        run("cp", "-a", self.tree / "usr", self.tree / "etc", top)
        for pattern in LEFT_OUT:
            for path in top.glob(pattern):
                run("rm", "-r", path)
        for name in ("boot", "dev", "proc", "run", "sys", "sysroot", "tmp", "var"):
            (top / name).mkdir()
        for link, target in LINKS.items():
            (top / link).symlink_to(target)
        (top / "etc/resolv.conf").unlink()
        write_files(top, OS_FILES)
        (top / "usr/bin/bwrap").chmod(0o755)
        with open(top / f"{CONTEXTS}.subs_dist", "a") as equivalents:
            equivalents.write(EQUIVALENTS)
        add_core_user(top / "etc")
        if not self._image:
            install_executables(top)
        self._tool("systemctl", "--root=/os", "enable", *GUEST_UNITS)
        self._tool("systemctl", "--root=/os", "mask", *MASKED_UNITS, *SLOW_UNITS, *NEEDLESS_UNITS)
        (top / "etc").rename(top / "usr/etc")

    def _make_initramfs(self) -> None:
        (version,) = os.listdir(self.tree / "usr/lib/modules")
        top = self._tools / "initramfs"
        for name in ("bin", "sbin", "lib", "lib64"):
            (top / "usr" / name).mkdir(parents=True)
            (top / name).symlink_to(f"usr/{name}")
        write_files(top, {"init": INIT.format(modules=" ".join(INIT_MODULES)), **COMPOSEFS_CONFIG})
        (top / "init").chmod(0o755)
        install = ["/usr/lib/dracut/dracut-install", "--destrootdir=/initramfs"]
        self._tool(*install, "--ldd", "--all", *INIT_PROGRAMS)
        self._tool(*install, f"--kerneldir=/usr/lib/modules/{version}", "--module", *INIT_MODULES)
        self._tool("depmod", "--basedir=/initramfs", version)
        self._tool("sh", "-c", f"cd /initramfs && find . | 3cpio --create >/os/usr/lib/modules/{version}/initramfs.img")

    def _deploy(self) -> None:
        repo = "--repo=/disk/ostree/repo"
        self._tool("ostree", "admin", "init-fs", "--modern", "/disk")
        self._tool("ostree", "admin", "os-init", "--sysroot=/disk", STATEROOT)
        self._tool("ostree", "config", repo, "set", "sysroot.bootloader", "none")
        commit = ["ostree", "commit", repo, "--fsync=false", "--bootable", "--selinux-policy=/os"]
        self._tool(*commit, f"--branch={FIRST_REF}", "--tree=dir=/os")
        write_files(self._tools / "next", NEXT_FILES)
        self._tool(*commit, f"--branch={NEXT_REF}", f"--base={FIRST_REF}", "--tree=dir=/next")
        arguments = [f"--karg-append={argument}" for argument in (*VM_ARGUMENTS, "lsm=selinux")]
        self._tool("ostree", "admin", "deploy", "--sysroot=/disk", f"--os={STATEROOT}", *arguments, FIRST_REF)

    def _fill_var(self, var: Path) -> None:
        for name in ("home/core", "roothome", "opt", "lib", "log/journal", "usrlocal/bin", "tmp"):
            (var / name).mkdir(parents=True, exist_ok=True)
        (var / "home/core").chmod(0o700)
        os.chown(var / "home/core", CORE_ID, CORE_ID)
        store = f"containers-storage:[overlay@{var}/lib/containers/storage+{self._tools}/run/containers]"
        if self._image:
            in_store("buildah", "push", self._image, store + self._image)

    def _install_grub(self) -> None:
        write_files(self._tools, {"disk/boot/grub/grub.cfg": GRUB_CONFIG})
        self._tool("grub-mkimage", "--format=i386-pc", "--output=/grub.img", "--prefix=(hd0)/grub", *GRUB_MODULES)
        shutil.copy(self._tools / "grub.img", self.directory)

    def _label_disks(self) -> None:
        """What a commit does not cover, as an installer would."""
        stateroot = f"/disk/ostree/deploy/{STATEROOT}"
        (deployment,) = (self._tools / stateroot[1:]).glob("deploy/*.0")
        (deployment / "etc/machine-id").write_text(uuid.uuid4().hex + "\n")
        inside = f"{stateroot}/deploy/{deployment.name}"
        for root, part in ((stateroot, "var"), (inside, "etc"), ("/disk", "boot")):
            self._tool("setfiles", "-F", "-r", root, f"/os/usr/{CONTEXTS}", f"{root}/{part}")
        disk = self._tools / "disk"
        os.setxattr(disk, "security.selinux", b"system_u:object_r:root_t:s0\0")
        for pattern in ("ostree", "ostree/*", "ostree/*/*", "ostree/*/*/*", "ostree/*/*/*/*"):
            for path in disk.glob(pattern):
                if "security.selinux" not in os.listxattr(path, follow_symlinks=False):
                    os.setxattr(path, "security.selinux", b"system_u:object_r:usr_t:s0\0", follow_symlinks=False)
