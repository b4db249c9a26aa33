"""Whatever a command skipped is in its result, in text and in JSON."""

import json

import pytest

from rigs.scratch import STATE, file, machine_config

BASE = file("/etc/base", "base")
LUKS = [{"name": "data", "device": "/dev/sdb"}]


def with_ignition(**sections):
    config = machine_config("a", [BASE])
    for name, value in sections.items():
        config["spec"]["config"].setdefault(name, {}).update(value)
    return config


SKIPPED = {
    "fips": ("no-ostree", machine_config("a", [BASE], fips=True)),
    "kernelArguments": ("no-ostree", machine_config("a", [BASE], kernelArguments=["nosmt"])),
    "kernelType": ("no-ostree", machine_config("a", [BASE], kernelType="realtime")),
    "extensions": ("no-ostree", machine_config("a", [BASE], extensions=["usbguard"])),
    "osImageURL": ("no-ostree", machine_config("a", [BASE], osImageURL="registry.example/os:1")),
    "ignition.storage.luks": ("provisioning", with_ignition(storage={"luks": LUKS})),
    "ignition.storage.disks": ("provisioning", with_ignition(storage={"disks": [{"device": "/dev/sdb"}]})),
    "units.absent.service.enabled": ("no-unit", machine_config("a", [BASE], [{"name": "absent.service", "enabled": True}])),
    "sshAuthorizedKeys": ("no-account", machine_config("a", [BASE], keys=["ssh-ed25519 A"])),
    "passwordHash": ("no-account", machine_config("a", [BASE], password_hash="$6$a")),
}


def unchecked(root, *command, config=None, status=0):
    return json.loads(root.run(*command, "-o", "json", config=config, status=status).stdout)["unchecked"]


@pytest.mark.parametrize("field", SKIPPED)
def test_an_offline_tree_lists_what_it_cannot_carry_out(root, field):
    reason, config = SKIPPED[field]
    root.path("/etc/passwd").unlink()
    listed = [{"path": "", "field": field, "reason": reason}]
    assert unchecked(root, "plan", config=config, status=1) == listed
    assert "1 field not applied" in root.run("plan", config=config, status=1).stdout
    said = root.run("apply", config=config).stdout
    assert said.startswith("applied a, except for 1 part not applied:") and f"\n  {field}\n" in said

    for command in ("apply", "plan", "--once", "status", "doctor"):
        assert unchecked(root, command) == listed, command
        lines = root.run(command).stdout.splitlines()
        assert f"  {field}" in lines and not lines[-1].startswith("healthy, with") and "nothing to change: the node is at a" not in lines
        assert not any("matches" in line for line in lines)


def test_a_new_luks_volume_is_listed_by_the_update_that_brings_it(root):
    root.apply(machine_config("first", [BASE]))
    assert [gap["field"] for gap in root.apply(SKIPPED["ignition.storage.luks"][1])["unchecked"]] == ["ignition.storage.luks"]


def test_a_config_that_is_carried_out_whole_has_no_gap(root):
    assert root.apply(machine_config("a", [BASE], keys=["ssh-ed25519 A"]))["unchecked"] == []
    assert unchecked(root, "--once") == unchecked(root, "status") == []
    assert root.run("--once").stdout.startswith("the node matches a")
    assert root.run("status").stdout.endswith("\nhealthy, with 1 warning\n"), "that of the pending reboot"


def test_an_update_names_the_drift_that_the_policy_lets_it_leave(root):
    policy = file("/etc/mcd-agent/config.toml", '[drift.paths]\n"/etc/base" = "ignore"\n')
    assert root.apply(machine_config("a", [BASE, policy]))["unchecked"] == []
    root.write("/etc/base", "edited")
    assert root.apply(None)["unchecked"] == unchecked(root, "repair") == [{"path": "/etc/base", "reason": "allowed"}]
    for command in ("apply", "--once", "status"):
        assert "\n  /etc/base\n" in root.run(command).stdout
    assert unchecked(root, "status") == [{"path": "/etc/base", "reason": "ignored"}]


def test_a_flaw_that_the_node_lives_with_is_no_match(root):
    appended = {"path": "/etc/appended", "append": [{"source": "data:,more"}]}
    owned = file("/etc/base", "base", user={"name": "gone"})
    root.write(f"{STATE}/currentconfig", json.dumps(machine_config("rendered-a", [owned, appended])))
    root.write("/etc/base", "base")
    for command in ("apply", "--once", "status"):
        gaps = {gap["path"]: gap["reason"] for gap in unchecked(root, command)}
        assert gaps == {"/etc/appended": "flawed", "/etc/base": "unknown-owner"}
    assert "matches" not in root.run("--once").stdout


def test_a_full_size_config_applies_to_a_scratch_root_and_says_what_it_left_out(root, shared):
    config = shared / "configs/master-a.yaml"
    assert "kernelArguments" in [gap.get("field") for gap in root.apply(config)["unchecked"]]
    assert root.findings() == []
