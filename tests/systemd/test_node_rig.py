"""Other tests prove nothing unless the node rig is what it claims to be."""

from pathlib import Path

from rigs.node import Node


def test_is_laid_out_like_coreos_and_survives_a_power_cut(tmp_path: Path) -> None:
    with Node(tmp_path / "node") as node:
        assert node.run(["realpath", "/usr/local", "/home/core"]).stdout.split() == ["/var/usrlocal", "/var/home/core"]
        assert node.run(["stat", "-c", "%U", "/home/core"]).stdout == "core\n"
        assert node.path("/etc").stat().st_dev != node.path("/var").stat().st_dev
        node.run(["touch", "/usr/local/kept", "/run/lost"])
        before = node.boot_id()

        node.power_cut()
        assert node.path("/usr/local/kept").exists()
        node.start()

        assert node.boot_id() != before
        assert node.path("/usr/local/kept").exists()
        assert not node.path("/run/lost").exists()
