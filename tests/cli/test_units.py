"""Units, drop-ins, masks and enablement as part of the plan."""

import json
import os
import subprocess

import pytest

from rigs.needs import need_program
from rigs.scratch import STATE, file, machine_config, service

UNITS = "/etc/systemd/system"


def units(name, *listed):
    return machine_config(name, units=listed)


def state_of(root, unit):
    command = [need_program("systemctl"), f"--root={root.root}", "is-enabled", unit]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def severities(root):
    return {each["severity"] for each in json.loads(root.run("--once", "-o", "json", status=1).stdout)["findings"]}


def test_a_mask_wins_over_contents_and_validates(root):
    root.apply(units("a", {"name": "x.service", "mask": True, "contents": service()}))
    assert state_of(root, "x.service") == "masked" and root.findings() == []
    root.apply(units("b", {"name": "x.service", "contents": service(), "enabled": True}))
    assert state_of(root, "x.service") == "enabled"


@pytest.mark.parametrize(
    "enabled, install, by_hand",
    [
        (True, "WantedBy=a.target", "disable"),
        (True, "WantedBy=a.target b.target\nAlias=y.service", "disable"),
        (True, "Alias=y.service", "disable"),
        (True, "WantedBy=a.target b.target", "a.target.wants/x.service"),
        (True, "WantedBy=a.target\nAlso=other.service", "multi-user.target.wants/other.service"),
        (True, "Also=other.service", "disable"),
        (False, "WantedBy=a.target", "enable"),
        (False, "Also=other.service", "enable"),
    ],
)
def test_enablement_degrades_a_node_when_systemctl_would_give_the_wrong_answer(root, enabled, install, by_hand):
    root.write("/usr/lib/systemd/system/other.service", service())
    contents = f"[Service]\nExecStart=/bin/true\n[Install]\n{install}\n"
    root.apply(units("a", {"name": "x.service", "enabled": enabled, "contents": contents}))
    if "/" in by_hand:
        root.path(f"{UNITS}/{by_hand}").unlink()
    else:
        subprocess.run([need_program("systemctl"), f"--root={root.root}", by_hand, "x.service"], check=True)
    is_wrong = state_of(root, "x.service") == ("disabled" if enabled else "enabled")
    assert severities(root) == {"degrade" if is_wrong else "strict"}
    root.run("repair")
    assert root.findings() == []


def test_the_enablement_of_a_unit_with_no_contents_is_tolerated(root):
    root.write("/usr/lib/systemd/system/x.service", service())
    root.apply(units("a", {"name": "x.service", "enabled": True}))
    root.path(f"{UNITS}/multi-user.target.wants/x.service").unlink()
    assert severities(root) == {"strict"}


def test_a_unit_that_the_os_ships_is_enabled_with_no_contents(root):
    root.write("/usr/lib/systemd/system/x.service", service())
    before = root.snapshot()
    root.apply(units("a", {"name": "x.service", "enabled": True}))
    assert state_of(root, "x.service") == "enabled" and root.findings() == []
    root.apply(units("b"))
    assert root.snapshot() == before


def test_a_unit_that_was_enabled_before_the_config_is_so_again_after(root):
    root.write("/usr/lib/systemd/system/x.service", service())
    subprocess.run([need_program("systemctl"), f"--root={root.root}", "enable", "x.service"], check=True)
    for name in ("a", "b"):
        root.apply(units(name, {"name": "x.service", "enabled": False}))
        assert state_of(root, "x.service") == "disabled"
    root.apply(units("c"))
    assert state_of(root, "x.service") == "enabled"


def test_a_dropin_that_becomes_empty_is_removed_and_either_form_validates(root):
    path = f"{UNITS}/x.service.d/10-a.conf"
    for name, contents in (("a", "[Unit]\n"), ("b", "")):
        root.apply(units(name, {"name": "x.service", "dropins": [{"name": "10-a.conf", "contents": contents}]}))
    assert not root.has(path) and root.findings() == []
    root.write(path, "")
    assert root.findings() == []
    root.write(path, "[Unit]\n")
    assert root.findings() == [(path, "content")]


def test_links_follow_a_changed_install_section(root):
    for target in ("a.target", "b.target"):
        root.apply(units(target, {"name": "x.service", "enabled": True, "contents": service(target)}))
    assert not root.has(f"{UNITS}/a.target.wants") and root.has(f"{UNITS}/b.target.wants/x.service")
    root.apply(units("c"))
    assert os.listdir(root.path(UNITS)) == []


def test_presets_decide_when_a_unit_is_added_and_are_not_enforced_after(root):
    root.write("/usr/lib/systemd/system-preset/10-on.preset", "enable on.service\n")
    config = units("a", *({"name": name, "contents": service()} for name in ("on.service", "off.service")))
    root.apply(config)
    assert (state_of(root, "on.service"), state_of(root, "off.service")) == ("enabled", "disabled")
    root.path(f"{UNITS}/multi-user.target.wants/on.service").unlink()
    assert root.findings() == [] and root.apply(config)["changes"] == []


def test_mask_false_lifts_a_mask_and_nothing_else(root):
    root.path(f"{UNITS}/masked.service").symlink_to("/dev/null")
    root.write(f"{UNITS}/mine.service", service())
    config = units("a", {"name": "masked.service", "mask": False}, {"name": "mine.service", "mask": False})
    assert root.findings(config) == [(f"{UNITS}/masked.service", "mask")]
    root.apply(config)
    assert root.apply(config)["changes"] == []
    assert os.listdir(root.path(UNITS)) == ["mine.service"]
    root.apply(units("b"))
    assert state_of(root, "masked.service") == "masked"


def test_a_unit_that_upstream_installed_leaves_with_its_links(root):
    config = units("a", {"name": "x.service", "enabled": True, "contents": service()})
    root.write(f"{STATE}/currentconfig", json.dumps(config), 0o600)
    root.write(f"{UNITS}/x.service", service())
    subprocess.run([need_program("systemctl"), f"--root={root.root}", "enable", "x.service"], check=True)
    before = root.snapshot(without=(), identity=True)
    assert root.apply(config)["changes"] == []
    assert root.snapshot(without=(), identity=True) == before

    root.apply({**config, "metadata": {"name": "b"}})
    root.apply(units("c"))
    assert not root.has(f"{UNITS}/x.service") and not root.has(f"{UNITS}/multi-user.target.wants/x.service")


def test_enabling_or_disabling_that_does_nothing_is_said_once(root):
    for name in ("static", "wanted"):
        root.write(f"/usr/lib/systemd/system/{name}.service", "[Service]\nExecStart=/bin/true\n")
    root.path("/usr/lib/systemd/system/a.target.wants").mkdir()
    root.path("/usr/lib/systemd/system/a.target.wants/wanted.service").symlink_to("../wanted.service")
    units = [{"name": "static.service", "enabled": True}, {"name": "wanted.service", "enabled": False}]
    said = root.run("apply", config=machine_config("a", units=units)).stderr
    assert "static.service has no [Install] section" in said and "the OS has a.target want it" in said
    assert ".service" not in root.run("apply", config=machine_config("b", [file("/etc/motd")], units=units)).stderr
