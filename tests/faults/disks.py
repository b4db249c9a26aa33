"""Real file systems on loop devices, whose power can be cut."""

import ctypes
import fcntl
import os
import struct
import subprocess
from pathlib import Path

from rigs.needs import need_program

LIBC = ctypes.CDLL(None, use_errno=True)
LOOP_MAJOR = 7
BLKFLSBUF = 0x1261
# The same numbers on ext4 and XFS.
SHUTDOWN, WITH_LOG_FLUSH, WITHOUT_LOG_FLUSH = 0x8004587D, 1, 2

SIZES = {"ext4": 16 << 20, "xfs": 300 << 20}
FORMAT_OPTIONS: dict[str, list[str]] = {"ext4": ["-b", "4096", "-E", "lazy_itable_init=0"], "xfs": []}
# ext4 neither commits by the clock nor covers for a missing fsync.
MOUNT_OPTIONS = {"ext4": b"noauto_da_alloc,commit=600", "xfs": b""}


def must(result: int) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


class Disk:
    def __init__(self, kind: str, image: Path, directory: Path) -> None:
        self.kind = kind
        self.directory = directory
        with open(image, "wb") as new:
            new.truncate(SIZES[kind])
        subprocess.run([need_program(f"mkfs.{kind}"), "-q", *FORMAT_OPTIONS[kind], image], check=True)
        losetup = need_program("losetup")
        self.device = subprocess.check_output([losetup, "--find", "--show", image], text=True).strip()
        # Detaching a device that is open takes effect at its last close, so not even a killed test leaks one.
        self.handle = os.open(self.device, os.O_RDONLY)
        subprocess.run([losetup, "--detach", self.device], check=True)
        directory.mkdir(parents=True)
        self.mount()
        if kind == "ext4":
            (directory / "lost+found").rmdir()

    def mount(self) -> None:
        must(LIBC.mount(self.device.encode(), bytes(self.directory), self.kind.encode(), 0, MOUNT_OPTIONS[self.kind]))

    def open(self) -> int:
        descriptor = os.open(self.directory, os.O_RDONLY)
        assert os.major(os.fstat(descriptor).st_dev) == LOOP_MAJOR, f"{self.directory} is not on a loop device"
        return descriptor

    def sync(self) -> None:
        descriptor = self.open()
        must(LIBC.syncfs(descriptor))
        os.close(descriptor)

    def cut_power(self, commit: bool = False) -> None:
        """Loses all that is unflushed. With `commit` the file system's log is written first, but no file's data."""
        descriptor = self.open()
        fcntl.ioctl(descriptor, SHUTDOWN, struct.pack("I", WITH_LOG_FLUSH if commit else WITHOUT_LOG_FLUSH))
        os.close(descriptor)
        must(LIBC.umount(bytes(self.directory)))
        fcntl.ioctl(self.handle, BLKFLSBUF)
        self.mount()

    def close(self) -> None:
        must(LIBC.umount(bytes(self.directory)))
        os.close(self.handle)
