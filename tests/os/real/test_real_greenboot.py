"""The option --greenboot names a checkout of greenboot 0.15. This machine needs grub-editenv."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import greenboot
import pytest

from rigs.needs import need_given, need_program, need_tree


def test_greenboot_falls_back_and_ends_as_it_does_without_the_agent(tmp_path: Path) -> None:
    source, debian = need_given("greenboot"), need_tree("trixie")
    with tempfile.TemporaryDirectory(dir=debian.parent) as folder:
        tree = Path(folder, "tree")
        subprocess.run(["cp", "-al", debian, tree], check=True)
        for part in ("usr/libexec/greenboot", "usr/lib/systemd/system"):
            shutil.copytree(source / part, tree / part, dirs_exist_ok=True)
        for script in (tree / "usr/libexec/greenboot").iterdir():
            script.chmod(0o755)
        editor = shutil.copy(need_program("grub-editenv"), tree / "usr/bin/grub2-editenv")
        for library in re.findall(r"=> /(?:usr/)?(\S+)", subprocess.check_output(["ldd", editor], text=True)):
            if not os.path.lexists(tree / "usr" / library):
                shutil.copy("/usr/" + library, tree / "usr" / library)
        with greenboot.GreenbootNode(tmp_path / "node", tree, {}) as node:
            (node.sysroot.path / "boot/grub").symlink_to("grub2")  # Where Debian's program looks.
            greenboot.expect_fallback(node)
