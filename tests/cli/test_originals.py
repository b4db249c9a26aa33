"""What a path goes back to when it leaves the config."""

import errno
import json
import os
import subprocess

import pytest

from rigs.needs import need_program
from rigs.scratch import STATE, Scratch, file, machine_config

SCRIPT = "/usr/local/bin/etcd-member-add.sh"
BACKUP = f"{STATE}/orig{SCRIPT}.mcdorig"
EMPTY = machine_config("rendered-empty")


def as_upstream_left_it(root, path, backup=None, name="upstream"):
    root.write(f"{STATE}/currentconfig", json.dumps(machine_config(name, files=[file(path, "config")])))
    root.write(path, "config")
    if backup is not None:
        root.write(f"{STATE}/orig{path}.mcdorig", backup, 0o750)


@pytest.fixture(params=["two file systems", "a bind mount with the same st_dev"])
def split_root(request, tmp_path):
    with Scratch(tmp_path / "root") as root:
        if request.param.startswith("a bind"):
            subprocess.run(["cp", "-a", root.path("/var"), root.path("/etc/.var")], check=True)
            subprocess.run(["mount", "--bind", root.path("/etc/.var"), root.path("/var")], check=True)
        assert (root.path("/etc").stat().st_dev == root.path("/var").stat().st_dev) == request.param.startswith("a bind")
        yield root


def assert_a_plain_rename_fails(root):
    with pytest.raises(OSError) as failure:
        os.rename(root.path(BACKUP), root.path(SCRIPT))
    assert failure.value.errno == errno.EXDEV


def test_an_original_is_restored_where_a_rename_gives_exdev(split_root):
    root = split_root
    original = root.write(SCRIPT, "original")
    os.chown(original, 12, 34)
    original.chmod(0o4750)
    os.setxattr(original, "trusted.note", b"kept")
    root.path("/usr/local/bin/link").symlink_to("/nowhere")
    before = root.snapshot()

    root.apply(machine_config("a", files=[file(SCRIPT, "config"), file("/usr/local/bin/link", "config")]))
    assert_a_plain_rename_fails(root)
    root.apply(EMPTY)
    ours = "/etc/.var/lib/mcd-agent"
    assert {path: node for path, node in root.snapshot().items() if not path.startswith(ours)} == before


def test_a_backup_inherited_from_upstream_is_restored_where_a_rename_gives_exdev(split_root):
    as_upstream_left_it(split_root, SCRIPT, "original")
    assert_a_plain_rename_fails(split_root)
    split_root.apply(EMPTY)
    assert split_root.read(SCRIPT) == "original" and split_root.path(SCRIPT).stat().st_mode & 0o7777 == 0o750
    assert not split_root.has(BACKUP)


def test_an_inherited_backup_that_the_os_does_not_ship_was_config_content(root):
    root.path("/usr/etc").mkdir()
    as_upstream_left_it(root, SCRIPT, "an older config")
    root.apply(machine_config("b", files=[file(SCRIPT, "newer")]))
    assert f"dropping the backup {BACKUP}" in root.run("apply", config=EMPTY).stderr
    assert not root.has(SCRIPT) and not root.has(BACKUP)
    assert root.read(f"/var/lib/mcd-agent/edits/00000001{BACKUP}") == "an older config"


def test_an_inherited_backup_of_a_path_in_usr_etc_is_restored(root):
    root.write("/usr/etc/chrony.conf", "shipped")
    as_upstream_left_it(root, "/etc/chrony.conf", "shipped, then edited")
    root.apply(EMPTY)
    assert root.read("/etc/chrony.conf") == "shipped, then edited"


def test_the_rpm_database_vouches_for_an_inherited_backup(root, tmp_path):
    spec = "Name: t\nVersion: 1\nRelease: 1\nSummary: t\nLicense: MIT\nBuildArch: noarch\n%description\n"
    (tmp_path / "t.spec").write_text(spec + "%install\ninstall -D /dev/null %{buildroot}/var/packaged\n%files\n/var/packaged\n")
    subprocess.run([need_program("rpmbuild"), "-bb", "--quiet", "-D", f"_topdir {tmp_path}", tmp_path / "t.spec"], check=True)
    root.use_rpm_of_this_machine(next(tmp_path.glob("RPMS/*/*.rpm")))

    for path, restored in (("/var/packaged", True), ("/var/unpackaged", False)):
        as_upstream_left_it(root, path, "backup")
        root.apply(EMPTY)
        assert root.has(path) == restored
    assert root.read("/var/packaged") == "backup"


@pytest.mark.parametrize("known_to", ["both", "/usr/etc only", "upstream's node"])
def test_the_os_version_comes_back(root, known_to):
    shipped = root.write("/usr/etc/chrony.conf", "shipped", 0o640)
    if known_to == "both":
        root.write("/etc/chrony.conf", "shipped", 0o640)
    if known_to == "upstream's node":
        as_upstream_left_it(root, "/etc/chrony.conf")
    root.apply(machine_config("a", files=[file("/etc/chrony.conf", "override")]))
    root.apply(EMPTY)
    restored = root.path("/etc/chrony.conf")
    assert restored.read_text() == "shipped" and restored.stat().st_mode == shipped.stat().st_mode
    assert not restored.samefile(shipped)


@pytest.mark.parametrize("saved_by", ["this agent", "upstream"])
@pytest.mark.parametrize(
    "before, newer_default, result",
    [("old", "new", "new"), ("old", None, None), ("old, and edited", "new", "old, and edited")],
    ids=["the default changes", "the default is dropped", "a hand edit stays the original"],
)
def test_after_an_os_upgrade_the_running_default_comes_back(root, saved_by, before, newer_default, result):
    path = "/etc/chrony.conf"
    shipped = root.write(f"/usr{path}", "old", 0o750)
    if saved_by == "upstream":
        as_upstream_left_it(root, path, before)
        root.apply(machine_config("b", files=[file(path, "config")], osImageURL="example.com/os:2"))
    else:
        root.write(path, before, 0o750)
        root.apply(machine_config("a", files=[file(path, "config")]))
    shipped.write_text(newer_default) if newer_default else shipped.unlink()
    root.apply(EMPTY)
    assert (root.read(path) if root.has(path) else None) == result
    assert not root.has(f"{STATE}/orig{path}.mcdorig")


@pytest.mark.parametrize("lose_currentconfig", [False, True])
def test_config_content_is_never_an_original(root, lose_currentconfig):
    before = root.snapshot()
    for content in ("from a", "from b"):
        root.apply(machine_config(content, files=[file("/etc/new/deep/file", content)]))
        assert not root.has(f"{STATE}/orig")
        if lose_currentconfig:
            root.path(f"{STATE}/currentconfig").unlink()
    root.apply(EMPTY)
    assert root.snapshot() == before


def test_what_ignition_provisioned_is_no_original(root):
    root.write("/etc/.ignition-result.json", "{}")
    root.write("/etc/x", "config")
    root.apply(machine_config("a", files=[file("/etc/x", "config")]))
    root.apply(EMPTY)
    assert not root.has("/etc/x")


def test_an_original_is_recorded_once_whatever_the_spelling(root):
    root.write(SCRIPT, "original")
    root.apply(machine_config("a", files=[file(SCRIPT, "a")]))
    root.apply(machine_config("b", files=[file("/var/usrlocal/bin/etcd-member-add.sh", "b")]))
    assert root.read(SCRIPT) == "b"
    root.apply(EMPTY)
    assert root.read(SCRIPT) == "original"


def test_a_path_that_moves_from_files_to_a_dropin_stays(root):
    path = "/etc/systemd/system/crio.service.d/10-x.conf"
    as_dropin = machine_config("b", units=[{"name": "crio.service", "dropins": [{"name": "10-x.conf", "contents": "[Unit]\n"}]}])
    for config in (machine_config("a", files=[file(path, "[Unit]\n")]), as_dropin, machine_config("c", files=[file(path, "[Unit]\n")])):
        root.apply(config)
        assert root.read(path) == "[Unit]\n"


def test_what_upstream_let_go_of_in_the_meantime_is_left_alone(root):
    root.apply(machine_config("a", files=[file("/etc/dropped", "a")]))
    as_upstream_left_it(root, "/etc/other")
    root.write("/etc/dropped", "an administrator's by now")
    root.apply(EMPTY)
    assert root.read("/etc/dropped") == "an administrator's by now" and not root.has("/etc/other")


def test_a_made_directory_stays_once_others_use_it(root):
    root.apply(machine_config("a", files=[file("/etc/made/ours")]))
    root.write("/etc/made/theirs", "")
    root.apply(EMPTY)
    assert os.listdir(root.path("/etc/made")) == ["theirs"]


def test_a_name_of_the_greatest_length_has_an_original_too(root):
    path = "/etc/" + "n" * 255
    root.write(path, "original")
    root.apply(machine_config("a", files=[file(path, "a")]))
    root.apply(EMPTY)
    assert root.read(path) == "original"


def test_what_a_layered_image_holds_of_its_config_is_no_original(root):
    as_upstream_left_it(root, "/etc/sudoers.d/admins")
    root.write("/usr/etc/sudoers.d/admins", "config")
    root.write(f"/usr{STATE}/currentconfig", root.read(f"{STATE}/currentconfig"))
    root.apply(EMPTY)
    assert not root.has("/etc/sudoers.d/admins")
