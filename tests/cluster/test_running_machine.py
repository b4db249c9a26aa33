"""A running machine refuses an update that it cannot carry out."""

import json
import subprocess

from rigs.node import Node
from rigs.scratch import Json, file, machine_config


def config(text: str, luks: bool = False, **spec: object) -> Json:
    made = machine_config("edge", [file("/etc/nmstate/openshift/quiet.yml", text)])
    made["spec"].update(spec)
    if luks:
        made["spec"]["config"]["storage"]["luks"] = [{"name": "data", "device": "/dev/sdb"}]
    return made


def agent(node: Node, command: str, given: Json, *flags: str) -> "subprocess.CompletedProcess[str]":
    return node.run(["mcd-agent", command, "--config=-", "-o", "json", *flags], check=False, input=json.dumps(given))


def test_what_it_cannot_carry_out_is_refused_when_an_update_introduces_it(unbooted: Node) -> None:
    node = unbooted
    node.start()
    first = {"fips": config("a", fips=True), "ignition.storage.luks": config("a", luks=True)}
    later = {
        "kernelArguments": config("b", kernelArguments=["nosmt"]),
        "osImageURL": config("b", osImageURL="registry.example/os:1"),
        "ignition.storage.luks": config("b", luks=True),
    }
    for refused in (first, later):
        for field, given in refused.items():
            for command in ("plan", "apply"):
                result = agent(node, command, given)
                assert result.returncode == 2 and f"cannot carry out {field}, because" in result.stderr
        assert len(json.loads(agent(node, "apply", config("a")).stdout)["changes"]) == (refused is first)

    # Once the machine has it, it stands in no later update's way.
    for text, *flags in (["b", "--force"], ["c"]):
        result = agent(node, "apply", config(text, kernelArguments=["nosmt"]), *flags)
        assert [gap["field"] for gap in json.loads(result.stdout)["unchecked"]] == ["kernelArguments"], result.stderr
