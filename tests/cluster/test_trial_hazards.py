"""Updates that would keep a node from booting, or its judge from working."""

import json
import subprocess
from pathlib import Path

import pytest
from test_trial_commands import OWN, UNITS, agent, config, node, wait_for_verdict  # noqa: F401

from rigs.kube import wait_for
from rigs.node import Node
from rigs.ostree import write_files
from rigs.scratch import Json, file, snapshot

SYSTEM = "/etc/systemd/system"


def unit(
    name: str, order: str = "", service: str = "ExecStart=true", install: str = "WantedBy=multi-user.target"
) -> Json:
    return {"name": name, "enabled": True, "contents": f"[Unit]\n{order}\n[Service]\n{service}\n[Install]\n{install}\n"}


def having(*units: Json, files: tuple[Json, ...] = (), links: tuple[Json, ...] = (), app: str = "fine") -> Json:
    made = config(app, "b", *files)
    made["spec"]["config"]["systemd"]["units"] += units
    made["spec"]["config"]["storage"]["links"] += links
    return made


REFUSED = {
    "cycle among a.service, b.service": having(
        unit("a.service", "After=b.service"), unit("b.service", "After=a.service")
    ),
    "a.service, sysinit.target, and would start none": having(
        unit("a.service", "Before=sysinit.target", install="RequiredBy=sysinit.target")
    ),
    "ordering cycle among": having(
        {
            "name": "dbus.service",
            "dropins": [{"name": "a.conf", "contents": "[Unit]\nAfter=app.service\nBefore=app.service\n"}],
        }
    ),
    "could not load a.service: Service has no ExecStart=": having(unit("a.service", service="Type=simple")),
    f"could not load a.service: {SYSTEM}/a.service:4: ": having(unit("a.service", service="ExecStart=./run hunter2")),
    "could not load app.service: Service has more than one": having(
        files=(file(f"{SYSTEM}/app.service.d/a.conf", "[Service]\nExecStart=true\n"),)
    ),
    "would not boot, as systemd could not start graphical.target: Unit basic.target is masked": having(
        {"name": "basic.target", "mask": True}
    ),
    "Unit gone.service not found": having(
        unit("a.service", "Requires=gone.service", install="RequiredBy=multi-user.target")
    ),
    "emergency.target as the default": having(
        links=({"path": f"{SYSTEM}/default.target", "target": "/usr/lib/systemd/system/emergency.target"},)
    ),
    'EnvironmentFile "/etc/proxy.env" does not': having(
        files=(file(f"{SYSTEM}/service.d/a.conf", "[Service]\nEnvironmentFile=/etc/proxy.env\n"),)
    ),
    "in an update of its own": having({"name": UNITS[1], "mask": True}),
}


def test_what_systemd_can_tell_beforehand_is_refused_unless_the_node_has_it_already(node: Node) -> None:
    before = snapshot(node.path("/etc"))
    for cause, given in REFUSED.items():
        refused = agent(node, "apply", "--reboot", given=given)
        assert refused.returncode == 2 and cause in refused.stderr and "hunter2" not in refused.stderr, refused.stderr
    assert snapshot(node.path("/etc")) == before and not list(node.path("/run").glob("mcd-agent-units-*"))

    old = [
        unit("a.service", "After=b.service"),
        unit("b.service", "After=a.service"),
        unit("c.service", service="Type=simple"),
    ]
    write_files(node.path(), {f"{SYSTEM}/{each['name']}": each["contents"] for each in old})
    node.run(["systemctl", "enable", "a", "b", "c"])
    environment = file(
        f"{SYSTEM}/service.d/a.conf", "[Service]\nEnvironmentFile=/etc/proxy.env\nEnvironmentFile=-/etc/optional\n"
    )
    later = unit("later.service", "Requires=quadlet.service", "ExecStart=/usr/local/bin/not-there-yet")
    planned = agent(node, "plan", given=having(*old, later, files=(environment, file("/etc/proxy.env"))))
    assert planned.returncode == 1 and "warning" not in planned.stderr, planned.stderr


def test_openshifts_own_units_are_not_refused(node: Node, shared: Path) -> None:
    for name in ("master-a.json", "master-b.json"):
        given = json.loads((shared / "configs" / name).read_text())
        planned = agent(node, "plan", given=having(*given["spec"]["config"]["systemd"]["units"]))
        assert planned.returncode == 1 and "systemd" not in planned.stderr.replace("/systemd/", ""), planned.stderr


def test_a_drop_in_that_breaks_every_service_spares_the_judge(node: Node) -> None:
    everyones = file(f"{SYSTEM}/service.d/10-all.conf", "[Service]\nExecStartPre=false\n")
    agent(node, "apply", "--reboot", given=having(files=(everyones,)))
    wait_for_verdict(node, boots=3)
    assert "failed its trial" in node.status()["lastResult"]["reason"] and not node.path(everyones["path"]).exists()


@pytest.mark.parametrize("filesystem", ["ext4", "xfs"])
def test_a_node_goes_back_on_a_full_var(node: Node, filesystem: str) -> None:
    node.power_cut()
    image = node.directory / "var.img"
    subprocess.run(["truncate", "--size=300M", image], check=True)
    subprocess.run([f"mkfs.{filesystem}", "-q", image], check=True)
    script = 'mount "$0" "$1" && cp -a "$2/." "$1" && mount --bind "$1" "$2"'
    subprocess.run(["sh", "-c", script, image, node.var, node.disk / "var"], check=True)
    node.start()
    fill = "for size in 16M 1M 64K 4K; do while fallocate -l $$size $$(mktemp -p /var); do :; done; done"
    filler = unit(
        "filler.service",
        "DefaultDependencies=no\nBefore=local-fs.target",
        f"Type=oneshot\nExecStart=sh -c '{fill}'",
        "WantedBy=local-fs.target",
    )
    agent(node, "apply", "--reboot", given=having(filler, app="crash"))
    wait_for_verdict(node, boots=4)
    assert "went back to edge: app.service has failed" in node.status()["lastResult"]["reason"]
    assert node.path("/etc/app.conf").read_text() == "fine" and not node.path(f"{OWN}/reserve").exists()


def test_the_installed_agent_judges_where_var_is_noexec_and_boots_with_no_judge_do_not_count(node: Node) -> None:
    def reboot() -> None:
        boot = node.boot_id()
        node.run(["systemctl", "reboot"], check=False)
        node.wait_boot(after=boot)

    subprocess.run(["mount", "-o", "remount,bind,noexec", node.disk / "var"], check=True)
    agent(node, "apply", "--reboot", given=having(app="crash"))
    wait_for_verdict(node, boots=3)
    assert "went back to edge: app.service has failed" in node.status()["lastResult"]["reason"]

    assert agent(node, "apply", given=having()).returncode == 0
    node.run(["mv", "/usr/bin/mcd-agent", "/root"])
    for _ in range(4):
        reboot()
        wait_for(
            lambda: node.run(["systemctl", "is-failed", UNITS[1]], check=False).returncode == 0, "the judge to fail"
        )
        node.run(["/root/mcd-agent", "recover"])
    assert node.run(["/root/mcd-agent", "judge"]).stdout == "edge has passed its trial\n"
