"""`render` beside OpenShift's render controller."""

import json
import random
from typing import Any

import pytest

from rigs.fragments import agent, random_fragment
from rigs.kube import MACHINE_CONFIGS
from rigs.pools.objects import conditions
from rigs.pools.pool import Pool
from rigs.pools.stage import Options

if not Options.from_environment().controller:
    pytest.skip("needs the real controller: see --controller of ./dev test-real", allow_module_level=True)


def without_empties(value: Any) -> Any:
    """Go writes empty objects, and an empty compression where nothing was merged."""
    if isinstance(value, list):
        return [without_empties(item) for item in value]
    if not isinstance(value, dict):
        return value
    members = {key: without_empties(item) for key, item in value.items() if (key, item) != ("compression", "")}
    return {key: item for key, item in members.items() if item not in ({}, [], None)}


def without_special_bits(value: Any) -> Any:
    if isinstance(value, list):
        return [without_special_bits(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {key: item & 0o777 if key == "mode" else without_special_bits(item) for key, item in value.items()}


@pytest.mark.parametrize("seed", range(16))
def test_render_gives_what_the_controller_gives(pool: Pool, seed: int) -> None:
    chance = random.Random(seed)
    stage = pool.stage
    first = pool.target
    base = stage.get(f"{MACHINE_CONFIGS}/00-base")
    defaults = stage.get(f"{MACHINE_CONFIGS}/{first}")["spec"]

    def render(configs: list[Any]) -> Any:
        inputs = json.dumps([base, pool.resource, *configs])
        ours = agent("render", "-", "--pool", pool.name, "--output", "json", input=inputs, status=None)
        pool.note(f"{inputs}\n{ours.stderr}")
        return ours

    for round_number in range(4):
        names = [f"{number:02}-{pool.name}-{round_number}" for number in chance.sample(range(99), chance.randint(2, 6))]
        configs = [random_fragment(chance, name, pool.name) for name in names]
        ours = render(configs)
        for config in configs:
            stage.create(config)
        sources = {"00-base", *names}
        is_rendered = lambda: {each["name"] for each in pool.resource["spec"]["configuration"]["source"]} == sources

        # The controllers of 4.21 and 4.22 drop special mode bits, which the development branch and the agent refuse.
        if "cannot exceed 0777" in ours.stderr:
            pool.wait(lambda: is_rendered() or pool.has("RenderDegraded"), f"the controller to judge {names}")
            if is_rendered():
                ours = render(without_special_bits(configs))

        # A part of the set can be refused or rendered on the way, so only the outcome that is expected ends the wait.
        if ours.returncode == 0:
            pool.wait(is_rendered, f"the controller to render {names}")
            spec = json.loads(ours.stdout)["spec"]
            for image in ("osImageURL", "baseOSExtensionsContainerImage"):
                spec[image] = spec[image] or defaults[image]
            assert without_empties(spec) == without_empties(stage.get(f"{MACHINE_CONFIGS}/{pool.target}")["spec"])
        else:
            pool.wait(lambda: pool.has("RenderDegraded"), f"the controller to refuse {names}")
            pool.note(conditions(pool.resource)["RenderDegraded"]["message"])

        for name in names:
            stage.delete(f"{MACHINE_CONFIGS}/{name}")
        pool.wait(lambda: pool.target == first and not pool.has("RenderDegraded"), "the pool to be as it was")
