"""A plain file breaks a real service that no config names, and the node goes back with no settings at all."""

import json
import subprocess
from pathlib import Path

import pytest
from test_trial_commands import agent, apply_and_reboot, wait_for_verdict
from test_trial_evidence import reason, rule

from rigs import services
from rigs.ostree import write_files
from rigs.scratch import Json, file, machine_config


@pytest.mark.parametrize("name", ["SSHD", "CHRONY", "NETWORK_MANAGER", "QUADLET"])
def test_a_typo_goes_back_with_and_without_a_reboot(tmp_path: Path, name: str) -> None:
    service: services.Service = getattr(services, name)

    def config(text: str, motd: str = "a") -> Json:
        return machine_config("edge", [file(service.path, text), file("/etc/motd", motd)])

    node = services.node_with(tmp_path / "node", service)
    rules = {"files": [{"path": service.path, "actions": rule(service.action, service.unit)}]}
    policy = {
        "apiVersion": "operator.openshift.io/v1",
        "kind": "MachineConfiguration",
        "spec": {"nodeDisruptionPolicy": rules},
    }
    write_files(node.path(), {"/var/policy.json": json.dumps(policy)})
    node.path("/etc/mcd-agent/config.toml").unlink()
    argv = [str(node.build_dir / "mcd-agent"), "apply", "--root", str(node.path()), "--config=-"]
    subprocess.run(argv, input=json.dumps(config(service.fine)), text=True, check=True)
    with node:
        assert service.works(node), node.run(["journalctl", "--unit", service.unit]).stdout
        failed = agent(node, "apply", given=config(service.typo))
        assert failed.returncode == 2 and service.unit in failed.stderr, failed.stderr
        assert node.path(service.path).read_text() == service.fine and service.works(node)

        apply_and_reboot(node, config(service.typo, "b"))
        wait_for_verdict(node, boots=3)
        assert f"it worked before the update, which changed {service.path}" in reason(
            node
        ) and service.complaint in reason(node)
        assert node.path(service.path).read_text() == service.fine and service.works(node)

        if service == services.QUADLET:
            refused = agent(node, "apply", given=config(service.fine.replace("Network=", "Netwrok=")))
            assert f'podman refuses the quadlet "{service.path}"' in refused.stderr and service.works(node)
            # Its own ExecStop removes the container.
            assert agent(node, "apply", given=machine_config("edge", [file("/etc/motd", "a")])).returncode == 0
            assert not service.works(node) and node.run(["podman", "ps", "--all", "--quiet"]).stdout == ""
