"""`plan` and `apply` with a part of a config, entries that have no effect, and configs that are built into an image."""

import json
import shutil
import subprocess
import tomllib

import pytest

from rigs.fragments import GENERATED, agent, fragment, write_folder
from rigs.scratch import STATE, TRAIL, file, machine_config, service

KUBELET = {"name": "kubelet.service", "contents": service()}
RENDERED = machine_config("rendered-worker-1", files=[file("/etc/kept", "kept")], units=[KUBELET])
RENDERED["metadata"]["annotations"] = {GENERATED: "1"}
CHRONY = fragment("chrony", files=[file("/etc/chrony.conf", "new")])
KARGS_ONLY = fragment("kargs", kernelArguments=["nosmt"])
# Only a rendered config's references are not followed.
POINTER = machine_config("rendered-pointer")
POINTER["spec"]["config"]["ignition"]["config"] = {"merge": [{"source": "https://127.0.0.1/worker"}]}
KARGS = "/usr/lib/bootc/kargs.d/90-mcd-agent.toml"
POLICY = "/etc/mcd-agent/disruption-policy.yaml"


@pytest.mark.parametrize(
    "part",
    [
        CHRONY,
        fragment("unlabelled", None, kernelArguments=["nosmt"]),
        CHRONY["spec"]["config"],
        machine_config("rendered-worker-without-the-clusters-own", files=[file("/etc/a")]),
    ],
)
def test_a_part_does_not_replace_a_rendered_config_unless_forced(root, part):
    root.apply(RENDERED)
    before = root.snapshot(without=[TRAIL], identity=True)
    for command in ("plan", "apply"):
        error = root.run(command, config=part, status=2).stderr
        assert "is not a whole config" in error and "--with" in error and "--force" in error
    assert root.snapshot(without=[TRAIL], identity=True) == before
    root.apply(part, "--force")
    assert not root.has("/etc/kept")


def site(name, role=None, paths=("/etc/kept", "/etc/chrony.conf")):
    users = [{"name": "core", "sshAuthorizedKeys": ["ssh-rsa A"]}]
    units = [{"name": "a.service", "contents": service()}]
    return fragment(name, role, files=[file(path) for path in paths], units=units, users=users)


@pytest.mark.parametrize("kind", ["bare", "named", "labelled", "merged"])
def test_a_part_does_not_replace_a_config_that_is_not_rendered_but_its_next_version_does(root, tmp_path, kind):
    def version(number, **more):
        config = site(f"site-{number}", "worker" if kind == "labelled" else None, **more)
        return config["spec"]["config"] if kind == "bare" else config

    root.apply(version(1))
    if kind == "merged":
        root.apply(None, "--with", write_folder(tmp_path / "mcs", fragment("more", files=[file("/etc/more")])))
    before = root.snapshot(without=[TRAIL], identity=True)
    empty = {"ignition": {"version": "3.2.0"}}
    parts = [CHRONY, KARGS_ONLY, CHRONY["spec"]["config"], empty, fragment("chrony", None, files=[file("/etc/c")])]
    for part in [*parts, fragment("kargs", None, config=empty, kernelArguments=["a"]), fragment("site-1", None)]:
        for command in (["plan", "--config"], ["apply", "--config"], ["diff", root.path(f"{STATE}/currentconfig")]):
            error = agent("--root", root.root, *command, "-", input=json.dumps(part), status=2).stderr
            assert "is not a whole config" in error and "--with" in error and "--force" in error
    assert root.snapshot(without=[TRAIL], identity=True) == before
    root.apply(version(2, paths=["/etc/kept"]))
    assert root.has("/etc/kept") and not root.has("/etc/chrony.conf")


def test_a_small_base_is_judged_together_with_what_is_merged_over_it(root, tmp_path):
    folder = write_folder(tmp_path / "mcs", site("site", "worker"))
    root.apply(CHRONY, "--with", folder)
    assert "nothing to change" in root.run("apply", "--with", folder, config=CHRONY).stdout
    other = write_folder(tmp_path / "other", KARGS_ONLY)
    assert "is not a whole config" in root.run("apply", "--with", other, config=CHRONY, status=2).stderr


@pytest.mark.parametrize("mode", [755, 700, 1777, 0o1777, 0o2775, 500, 444, 400, 111])
def test_a_directorys_wrong_mode_refuses_only_the_update_that_brings_it(root, tmp_path, mode):
    config = fragment("a", None, directories=[{"path": "/etc/d", "mode": mode}])
    for arguments in (["--config", write_folder(tmp_path / "a", config) / "a.yaml"], ["--with", tmp_path / "a"]):
        error = root.run("apply", *arguments, status=2).stderr.splitlines()[-1]
        assert f"0{mode:o}" in error and "/etc/d" in error and not root.has("/etc/d")

    root.write(f"{STATE}/currentconfig", json.dumps(config))
    root.path("/etc/d").mkdir()
    root.path("/etc/d").chmod(mode & 0o777)
    assert root.findings() == []
    root.apply(fragment("b", None, directories=[{"path": "/etc/d", "mode": mode}], files=[file("/etc/d/a")]))
    root.apply(fragment("c", None, directories=[{"path": "/etc/d", "mode": 0o755}], files=[file("/etc/d/a")]))
    assert root.path("/etc/d").stat().st_mode & 0o7777 == 0o755 and root.findings() == []


def test_a_valid_mode_that_looks_like_a_mistake_needs_force(root):
    config = machine_config("a", files=[file("/etc/a", mode=500)])
    assert "write 0500 (YAML only) or 320" in root.run("apply", config=config, status=2).stderr
    root.apply(config, "--force")
    root.apply(machine_config("b", files=[file("/etc/a", "changed", mode=500)]))
    assert root.path("/etc/a").stat().st_mode & 0o7777 == 0o764


def test_a_fragment_goes_on_an_empty_root_and_under_a_whole_config(root):
    root.apply(CHRONY)
    assert "is not a whole config" in root.run("apply", config=KARGS_ONLY, status=2).stderr
    root.apply(KARGS_ONLY, "--force")
    assert not root.has("/etc/chrony.conf") and root.findings() == []
    assert json.loads(root.read(f"{STATE}/currentconfig"))["spec"]["config"]["ignition"], "upstream needs one"
    root.apply(RENDERED)
    root.apply(RENDERED["spec"]["config"])
    assert "references to other configs are ignored" in root.run("apply", config=POINTER, status=2).stderr


def test_with_adds_to_the_current_config_once(root, tmp_path):
    folder = write_folder(tmp_path / "mcs", CHRONY, fragment("kargs", kernelArguments=["nosmt"]))
    root.apply(RENDERED)
    assert f"create  /etc/chrony.conf [{folder}/chrony.yaml:13]" in root.run("plan", "--with", folder, status=1).stdout
    result = root.apply(None, "--with", folder)
    assert [change["sources"][0]["config"] for change in result["changes"]] == ["chrony"]
    assert result["config"].startswith("rendered-worker-") and root.has("/etc/kept") and root.findings() == []
    assert "nothing to change" in root.run("apply", "--with", folder).stdout
    assert "nothing to change" in root.run("apply", "--with", folder, config=RENDERED).stdout
    assert "is not a whole config" in root.run("apply", config=CHRONY, status=2).stderr
    root.run("rollback")
    assert not root.has("/etc/chrony.conf")


def test_with_starts_from_nothing_only_on_a_root_that_had_no_config(root, tmp_path):
    folder = write_folder(tmp_path / "mcs", CHRONY)
    root.apply(None, "--with", folder)
    assert root.read("/etc/chrony.conf") == "new"
    root.write(f"{STATE}/currentconfig", "{")
    shutil.rmtree(root.path("/var/lib/mcd-agent/history"))
    assert "name a config with --config" in root.run("apply", "--with", folder, status=2).stderr


def test_what_only_a_cluster_refuses_is_applied_with_a_warning(root, tmp_path):
    config = fragment(
        "a", version="3.6.0", files=[file("/etc/a", mode=0o4755), file("/etc/kubernetes/kubelet.conf", "[")]
    )
    for arguments in (["--config", write_folder(tmp_path / "a", config) / "a.yaml"], ["--with", tmp_path / "a"]):
        warnings = root.run("plan", *arguments, status=1).stderr
        assert "a.yaml:10: ignition.version: 3.6.0 is unknown" in warnings and "the kubelet will not start" in warnings
    root.apply(None, "--with", tmp_path / "a")
    assert root.path("/etc/a").stat().st_mode & 0o7777 == 0o4755
    broken = write_folder(tmp_path / "b", fragment("b", files=[file("relative")]))
    assert "b.yaml:13" in root.run("apply", "--with", broken, status=2).stderr
    appending = write_folder(
        tmp_path / "c", fragment("c", files=[{"path": "/etc/a", "append": [{"source": "data:,a"}]}])
    )
    assert "includes append" in root.run("plan", "--force", "--with", appending, config=RENDERED, status=2).stderr


def test_an_entry_with_no_source_that_must_not_overwrite_keeps_the_content(root):
    entries = [{"path": path, "mode": 0o600, "overwrite": False} for path in ("/etc/there", "/etc/missing")]
    there = root.write("/etc/there", "one")
    root.apply(machine_config("a", files=entries))
    assert (there.read_text(), there.stat().st_mode & 0o777, root.read("/etc/missing")) == ("one", 0o600, "")
    there.write_text("two")
    root.path("/etc/missing").write_text("filled")
    assert root.findings() == []
    there.chmod(0o666)
    assert root.findings() == [("/etc/there", "mode")]
    root.run("repair")
    assert root.apply(machine_config("b"))["edits"] == []
    assert (there.read_text(), there.stat().st_mode & 0o777) == ("two", 0o644)
    assert root.read("/etc/missing") == "filled"


def test_content_that_a_config_gave_is_not_kept_as_the_nodes_own(root):
    paths = ("/etc/there", "/etc/missing")
    keeping = machine_config("a", files=[{"path": path, "mode": 0o600, "overwrite": False} for path in paths])
    filling = machine_config("b", files=[file(path, "the config's") for path in paths])
    there = root.write("/etc/there", "one", 0o640)
    root.apply(filling)
    root.apply(keeping)
    assert [root.read(path) for path in paths] == ["one", ""] and root.findings() == []

    there.write_text("two")
    assert root.apply(filling)["edits"] == []
    root.run("rollback")
    assert [root.read(path) for path in paths] == ["two", ""]
    root.apply(machine_config("c"))
    assert (there.read_text(), there.stat().st_mode & 0o777) == ("two", 0o640) and not root.has("/etc/missing")


def test_a_file_on_a_tmpfs_is_warned_of(root):
    root.path("/var/run").symlink_to("../run")
    root.path("/var/cache").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", root.path("/var/cache")], check=True)
    config = machine_config(
        "a", files=[file(path) for path in ("/var/run/a", "/var/cache/new/b", "/var/lib/c", "/etc/d")]
    )
    for command, status in (("plan", 1), ("apply", 0)):
        lines = root.run(command, config=config, status=status).stderr.splitlines()
        assert [line.split('"')[1] for line in lines if "a reboot loses it" in line] == [
            "/var/run/a",
            "/var/cache/new/b",
        ]


def test_an_empty_dropin_is_warned_of_only_where_a_vendor_has_one(root):
    root.write("/usr/lib/systemd/system/a.service.d/vendor.conf", "[Unit]\n")
    config = machine_config(
        "a", units=[{"name": "a.service", "dropins": [{"name": "vendor.conf"}, {"name": "own.conf"}]}]
    )
    (warning,) = root.run("apply", config=config).stderr.splitlines()
    assert "/usr/lib/systemd/system/a.service.d/vendor.conf stays in force" in warning


def test_local_commands_read_the_roots_policy_file(root, tmp_path):
    rule = {"path": "/etc/chrony.conf", "actions": [{"type": "None"}]}
    policy = json.dumps({"kind": "MachineConfiguration", "spec": {"nodeDisruptionPolicy": {"files": [rule]}}})
    folder = write_folder(tmp_path / "mcs", CHRONY)
    assert "chronyd.service" in root.run("plan", "--with", folder, status=1).stdout
    assert root.apply(machine_config("a", files=[file(POLICY, policy)]))["actions"] == []
    current = root.path(f"{STATE}/currentconfig")
    agent("--root", root.root, "diff", current, "--with", folder, "--fail-on", "drain", "--force")
    assert (
        root.apply(None, "--with", folder)["actions"]
        == root.apply(machine_config("b", files=[file(POLICY, policy)]))["actions"]
        == []
    )
    root.write(POLICY, "[")
    assert "give another with --policy" in root.run("plan", status=2).stderr


def test_an_image_build_bakes_the_kernel_arguments_and_a_derived_one_adds_to_them(root, tmp_path):
    root.path("/usr/lib/bootc").mkdir()
    assert root.run("apply", config=machine_config("a", kernelArguments=['a="b c" d\\'])).stderr == ""
    shutil.rmtree(root.path("/var/lib/mcd-agent"))
    result = root.apply(None, "--with", write_folder(tmp_path / "mcs", fragment("more", kernelArguments=["nosmt"])))
    assert tomllib.loads(root.read(KARGS)) == {"kargs": ['a="b c"', "d\\", "nosmt"]}
    assert root.findings() == result["edits"] == []
    assert (
        KARGS not in json.loads(root.read(f"{STATE}/mcd-agent-ledger.json"))["claims"]
    ), "/usr is read-only once booted"
    root.path(KARGS).unlink()
    assert root.findings() == [(KARGS, "missing")]
    root.run("repair")
    root.apply(machine_config("b"))
    assert not root.has(KARGS)


@pytest.mark.parametrize(
    "field, value",
    [("kernelArguments", ["a"]), ("extensions", ["usbguard"]), ("kernelType", "realtime"), ("fips", True)],
)
def test_an_image_build_fails_for_what_would_not_take_effect(root, field, value):
    root.path("/ostree").symlink_to("sysroot/ostree")
    config = machine_config("a", **{field: value})
    assert f"spec.{field}" in root.run("apply", config=config, status=2).stderr
    root.apply(config, "--force")
    root.apply(config)


def test_what_a_newer_image_changed_is_not_taken_for_a_hand_edit(root):
    def boot_image(text):
        """As ostree does for a file that is as the old image had it."""
        baked = machine_config("baked", files=[file("/etc/shared", text), file("/etc/edited", "same")])
        root.write(f"/usr{STATE}/currentconfig", json.dumps(baked))
        root.write("/usr/etc/edited", "same")
        for path in ("/usr/etc/shared", "/etc/shared"):
            root.write(path, text)

    boot_image("one")
    root.apply(machine_config("own", files=[file("/etc/shared", "one"), file("/etc/edited", "same")]))
    boot_image("two")
    root.write("/etc/edited", "by hand")
    findings = json.loads(root.run("--once", "-o", "json", status=1).stdout)["findings"]
    assert [(each["path"], each.get("fromImage")) for each in findings] == [
        ("/etc/edited", None),
        ("/etc/shared", True),
    ]
    assert "the OS image brought this change" in findings[1]["message"]

    assert "since the OS image changed it" in root.run("repair").stderr
    assert (root.read("/etc/shared"), root.read("/etc/edited")) == ("two", "same")
    assert "by hand" not in root.run("repair", "/etc/shared").stdout and root.read("/etc/shared") == "one"
    boot_image("two")
    root.apply(root.path(f"/usr{STATE}/currentconfig"))
    assert root.read("/etc/shared") == "two" and root.findings() == []


def test_a_file_that_a_newer_image_dropped_is_told_from_one_that_was_deleted_by_hand(root):
    root.apply(machine_config("own", files=[file("/etc/dropped"), file("/etc/deleted")]))
    root.write(f"/usr{STATE}/currentconfig", json.dumps(machine_config("baked")))
    for path in ("/etc/deleted", "/etc/dropped", f"{STATE}/noorig/etc/dropped.mcdnoorig"):
        root.path(path).unlink()
    root.run("repair")
    assert root.has("/etc/deleted") and not root.has("/etc/dropped")
