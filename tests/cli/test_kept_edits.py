"""Bytes that no config wrote are kept before they are overwritten or deleted."""

import json
import os
import shlex
import subprocess

import pytest

from rigs.scratch import STATE, file, machine_config, service

EDITS = "/var/lib/mcd-agent/edits"
MIB = 1 << 20
BASE = file("/etc/base", "base")


def config(name, *files, **more):
    return machine_config(name, [BASE, *files], **more)


def mode_only(path, mode=0o600):
    return {"path": path, "mode": mode, "overwrite": False}


def kept(root, result):
    return {edit["path"]: root.read(edit["copy"]) for edit in result["edits"]}


def repair(root):
    return json.loads(root.run("repair", "-o", "json").stdout)


def limit(root, mount, size):
    subprocess.run(["mount", "-o", f"remount,size={size}", root.path(mount)], check=True)


def test_a_paths_last_copy_outlasts_any_number_of_other_edits(root):
    root.apply(config("a", file("/etc/a"), file("/etc/b")))
    root.write("/etc/a", "the only copy")
    (first,) = repair(root)["edits"]
    for number in range(15):
        root.write("/etc/b", f"edit {number}")
        repair(root)
    assert root.read(first["copy"]) == "the only copy"
    assert [copy.read_text() for copy in sorted(root.path(EDITS).glob("*/etc/b"))] == [f"edit {n}" for n in range(5, 15)]
    assert len(os.listdir(root.path(EDITS))) == 11


@pytest.mark.parametrize("path, store", [("/etc/large", "/etc/.mcd-agent-edits"), ("/var/lib/large", EDITS)])
def test_a_large_edit_is_kept_on_its_own_mount_with_no_free_space(root, path, store):
    root.apply(config("a", file(path, "config")))
    os.truncate(root.write(path, "edited"), 4096 * MIB)
    inode = root.path(path).stat().st_ino
    for mount in ("/etc", "/var"):
        limit(root, mount, "1m")
    (edit,) = repair(root)["edits"]
    assert edit["copy"] == f"{store}/00000001{path}" and root.path(edit["copy"]).stat().st_ino == inode
    assert root.read(path) == "config" and root.path(store).stat().st_mode & 0o777 == 0o700
    assert edit["copy"] in root.run("log").stdout

    # A newer copy makes it an older one, and too large for that.
    root.write(path, "again")
    assert kept(root, repair(root)) == {path: "again"}
    assert not root.has(edit["copy"]) and not root.has("/etc/.mcd-agent-edits")
    assert os.listdir(root.path(EDITS)) == ["00000002"]


def test_an_edit_that_var_has_no_room_for_stays_on_its_own_mount(root):
    root.apply(config("a", file("/etc/a", "config")))
    root.write("/etc/a", "x" * MIB)
    limit(root, "/var", "1m")
    assert kept(root, repair(root)) == {"/etc/a": "x" * MIB}


def test_an_edit_that_cannot_be_kept_refuses_the_command(root):
    root.apply(config("a", file("/etc/a", "config")))
    root.write("/etc/a", "edited")
    root.write(EDITS, "in the way")
    before = root.snapshot(identity=True)
    for command in ("plan", "apply", "repair"):
        assert EDITS in root.run(command, status=2).stderr
    assert root.snapshot(identity=True) == before


def test_a_typo_in_the_local_drift_policy_stops_the_overwriting_of_an_edit(root):
    root.write("/etc/mcd-agent/config.toml", '[drift.path]\n"/etc/base" = "warn"\n')
    root.apply(config("a"))
    root.write("/etc/base", "protected")
    for command in ("plan", "apply", "repair"):
        assert 'known key is "paths"' in root.run(command, status=2).stderr.splitlines()[-1]
    assert root.read("/etc/base") == "protected"
    root.run("repair", "/etc/base")
    assert root.read("/etc/base") == "base"


def test_doctor_says_how_to_clear_a_large_store(root):
    root.apply(config("a", file("/etc/a"), file("/etc/b")))
    root.write("/etc/b", "small")
    repair(root)

    def warnings():
        findings = json.loads(root.run("doctor", "-o", "json").stdout)["findings"]
        return [finding for finding in findings if finding["check"] == "edits"]

    assert warnings() == []
    os.truncate(root.path("/etc/a"), 72 * MIB)
    repair(root)
    (warning,) = warnings()
    assert warning["severity"] == "warning" and "72 MiB" in warning["message"]
    rm, flag, *stores = shlex.split(warning["remedy"].split("`")[-2])
    subprocess.run([rm, flag, *map(root.path, stores)], check=True)
    assert warnings() == [] and [path for path in root.snapshot(without=()) if "edits" in path] == []


def test_plan_says_what_apply_then_sets_aside(root):
    root.apply(config("a", file("/etc/changed", "a"), file("/etc/gone", "a"), file("/etc/untouched", "a")))
    for path in ("/etc/changed", "/etc/gone"):
        root.write(path, "edited")
    new = config("b", file("/etc/changed", "b"), file("/etc/untouched", "b"))
    assert f"/etc/gone would be kept at {EDITS}/00000001/etc/gone" in root.run("plan", config=new, status=1).stdout
    planned = json.loads(root.run("plan", "-o", "json", config=new, status=1).stdout)["edits"]
    assert not root.has(EDITS)
    result = root.apply(new)
    assert result["edits"] == planned and kept(root, result) == {"/etc/changed": "edited", "/etc/gone": "edited"}


@pytest.mark.parametrize("existed", [False, True])
def test_a_file_that_is_managed_for_its_mode_stays_when_it_leaves(root, existed):
    if existed:
        root.write("/var/lib/data", "first", 0o640)
    root.apply(config("a", mode_only("/var/lib/data")))
    assert not root.has(f"{STATE}/orig"), "the content is in place, and needs no copy"
    os.truncate(root.path("/var/lib/data"), 72 * MIB)
    result = root.apply(config("b"))
    status = root.path("/var/lib/data").stat()
    assert (status.st_size, status.st_mode & 0o777, result["edits"]) == (72 * MIB, 0o640 if existed else 0o600, [])


def test_a_file_that_was_made_for_its_mode_goes_while_it_is_empty(root):
    root.apply(config("a", mode_only("/etc/made")))
    root.apply(config("b"))
    assert not root.has("/etc/made")


@pytest.mark.parametrize("had_content", [False, True])
def test_a_file_that_its_owner_empties_stays_empty(root, had_content):
    root.write("/etc/allowed", "revoked since")
    if had_content:
        root.apply(config("first", file("/etc/allowed", "config")))
    root.apply(config("a", mode_only("/etc/allowed")))
    assert root.read("/etc/allowed") == "revoked since"
    root.path("/etc/allowed").write_text("")
    root.apply(config("b"))
    assert root.read("/etc/allowed") == ""


def test_a_file_in_place_of_an_enablement_link_is_kept(root):
    link = "/etc/systemd/system/multi-user.target.wants/a.service"
    root.apply(config("a", units=[{"name": "a.service", "enabled": True, "contents": service()}]))
    root.path(link).unlink()
    root.write(link, "a copy, edited")
    assert kept(root, root.apply(config("b"))) == {link: "a copy, edited"}


def test_a_renewed_certificate_is_kept(root):
    path = "/etc/kubernetes/kubelet-ca.crt"
    root.apply(config("a", file(path, "old")))
    root.write(path, "renewed by hand")
    assert kept(root, root.apply(config("b", file(path, "new")))) == {path: "renewed by hand"}


def test_a_password_that_was_set_by_hand_is_kept(root):
    assert root.apply(config("a", password_hash="$6$one"))["edits"] == []
    assert root.apply(config("b", password_hash="$6$two"))["edits"] == []
    root.write("/etc/shadow", root.read("/etc/shadow").replace("$6$two", "$6$mine"), 0)
    assert "core:$6$mine:" in kept(root, repair(root))["/etc/shadow"]


def test_a_backup_that_nothing_restores_is_kept(root):
    backup = f"{STATE}/orig/etc/a.mcdorig"
    root.apply(config("a", file("/etc/a", "config")))
    root.write(backup, "put there by hand")
    assert kept(root, root.apply(config("b"))) == {backup: "put there by hand"}


@pytest.mark.parametrize(
    "path",
    [
        "/etc/docker/certs.d/registry.example/ca.crt",
        "/etc/docker/certs.d/registry.example/client.key",
        "/etc/pki/ca-trust/source/anchors/openshift-config-user-ca-bundle.crt",
        "/etc/kubernetes/kubelet-ca.crt",
    ],
)
def test_with_no_cluster_a_ca_that_leaves_the_config_is_no_longer_trusted(root, path):
    root.apply(config("a", file(path, "ca")))
    assert [change["change"] for change in root.apply(config("b"))["changes"]] == ["delete"]
    assert not root.has(path)
