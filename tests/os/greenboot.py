"""A node with greenboot, real or a stand-in. GRUB's counter and `rpm-ostree rollback` are played for both."""

from pathlib import Path
from typing import Sequence

from os_node import ARGUMENTS, agent, config, files_of

from rigs.kube import wait_for
from rigs.node import Argument
from rigs.ostree import Files, OstreeNode, write_files
from rigs.scratch import file

GRUBENV = "/boot/grub2/grubenv"
FALLBACK = "greenboot-rpm-ostree-grub2-check-fallback.service"
UNITS = [FALLBACK, *(f"greenboot-{name}.service" for name in ("healthcheck", "grub2-set-counter", "grub2-set-success"))]
UNITS += ["redboot-auto-reboot.service"]
CHECK = "/etc/greenboot/check/required.d/os.sh"


def _job(order: str, script: str, install: str) -> str:
    return f"[Unit]\n{order}\n[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=sh -ec '{script}'\n[Install]\n{install}\n"


_UNSET = f"sed -i /^boot_counter=/d {GRUBENV}"
_STAND_IN_UNITS = [
    # As in greenboot, the checks cannot start if this fails.
    _job(
        f"Before={UNITS[1]}",
        f"grep -qx boot_counter=-1 {GRUBENV} || exit 0; rpm-ostree rollback; {_UNSET}",
        f"RequiredBy={UNITS[1]}",
    ),
    _job(f"OnFailure={UNITS[4]}", f"sh {CHECK}", "WantedBy=multi-user.target"),
    _job(
        "DefaultDependencies=no", f'sed -i "1a boot_counter=3" {GRUBENV}', "RequiredBy=ostree-finalize-staged.service"
    ),
    _job(f"Requires={UNITS[1]}\nAfter={UNITS[1]}", _UNSET, "WantedBy=multi-user.target"),
    _job(
        "DefaultDependencies=no",
        f'grep -q "^boot_counter=[0-9]" {GRUBENV}; systemctl reboot',
        "WantedBy=redboot.target",
    ),
]
STAND_IN = {f"/etc/systemd/system/{name}": text for name, text in zip(UNITS, _STAND_IN_UNITS)}
# Only greenboot has it on its PATH. It takes a while, swaps the two deployments, and fails if there is but one.
_ROLLBACK = {
    "/var/played/rpm-ostree": "#!/bin/sh\nsleep 1\nexec ostree admin set-default 1\n",
    f"/etc/systemd/system/{FALLBACK}.d/path.conf": "[Service]\nEnvironment=PATH=/var/played:/usr/sbin:/usr/bin\n",
}


class GreenbootNode(OstreeNode):
    """Its one check fails on an OS that has /usr/share/marker."""

    def __init__(self, directory: Path, tree: Path, files: Files) -> None:
        super().__init__(directory, arguments=ARGUMENTS, tree=tree)
        self._files = files
        self._grubenv = self.sysroot.path / GRUBENV[1:]
        self._grubenv.parent.mkdir()
        self._save({})

    def start(self) -> None:
        super().start()
        write_files(self.path(), {**self._files, **_ROLLBACK, CHECK: "test ! -e /usr/share/marker\n"})
        self.path("/var/played/rpm-ostree").chmod(0o755)
        self.run(["systemctl", "enable", *UNITS])

    def grub_variables(self) -> dict[str, str]:
        return dict(line.split("=") for line in self._grubenv.read_text().splitlines() if "=" in line)

    def _save(self, variables: dict[str, str]) -> None:
        lines = ["# GRUB Environment Block", *(f"{name}={value}" for name, value in variables.items()), ""]
        self._grubenv.write_text("\n".join(lines).ljust(1024, "#"))

    def next_boot(self) -> tuple[Path, Sequence[Argument]]:
        variables = self.grub_variables()
        if "boot_counter" in variables:
            variables["boot_counter"] = str(max(int(variables["boot_counter"]) - 1, -1))
        self.sysroot.chosen_entry = 1 if variables.get("boot_counter") == "-1" else 0
        self._save(variables)
        return super().next_boot()


def expect_fallback(node: GreenbootNode) -> None:
    original = node.disk
    agent(node, "apply", config=config("a"))
    node.reboot()
    # Were the agent to go back by itself, it would do so at once.
    b = config("b", image=node.sysroot.remote.publish("os/next", {"usr/share/marker": "2"}))
    b["spec"]["config"]["storage"]["files"].append(file("/etc/mcd-agent/config.toml", '[health]\ntimeout = "1ms"\n'))
    agent(node, "apply", "--reboot", config=b, status=None)
    wait_for(lambda: not node.is_on_trial(), "the verdict", timeout=180)
    node.wait_boot()
    reason = node.status()["lastResult"]["reason"]
    journal = node.run(["journalctl", "--output=cat", "--unit=*boot-*"]).stdout
    assert "went back to a: greenboot booted the old deployment again" in reason, reason + journal
    assert files_of(node) == "a" and node.disk == original and len(node.sysroot.boot_entries()) == 1
    assert node.boots == 2 + 3 + 2, "greenboot's three tries, its fallback, and one boot for the old files"
    assert "boot_counter" not in node.grub_variables()
    node.run(["systemctl", "is-active", "greenboot-healthcheck"])
    assert "Failed to start " + FALLBACK not in journal
