"""Runs the folder's scenarios side by side, each with a pool of its own, since they spend their time waiting.

A scenario takes `pool` and its own parameters, and no other fixture. Its test waits for it, and prints its timeline.
"""

import contextlib
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Iterator

import pytest

from rigs.needs import need_tree
from rigs.pools.pool import Pool
from rigs.pools.stage import Options, Stage

OPTIONS = Options.from_environment()
# The real controllers have few workers, and limit their own rate of requests.
AT_ONCE = 8 if OPTIONS.controller else 32

Run = tuple[Pool, "Future[None]"]


def play(scenario: Any, pool: Pool) -> None:
    parameters = scenario.callspec.params if hasattr(scenario, "callspec") else {}
    with contextlib.ExitStack() as stack:
        if scenario.get_closest_marker("own_cluster"):
            stack.enter_context(pool.stage)
        stack.enter_context(pool)
        scenario.function(pool, **parameters)


@pytest.fixture(scope="session")
def runs(request: pytest.FixtureRequest) -> Iterator[dict[str, Run]]:
    need_tree()
    scenarios = [item for item in request.session.items if Path(__file__).parent in item.path.parents]
    with Stage(OPTIONS) as stage, ThreadPoolExecutor(AT_ONCE) as threads:
        started = {}
        for number, scenario in enumerate(scenarios, 1):
            its_stage = Stage(OPTIONS) if scenario.get_closest_marker("own_cluster") else stage
            pool = Pool(its_stage, f"p{number:02}", preview=scenario.get_closest_marker("preview") is not None)
            started[scenario.nodeid] = pool, threads.submit(play, scenario, pool)
        yield started
        # After an interruption, or with -x, some are still at work.
        for pool, _ in started.values():
            pool.stage.background.stopped.set()
        threads.shutdown(cancel_futures=True)


@pytest.fixture
def pool(request: pytest.FixtureRequest, runs: dict[str, Run]) -> Run:
    return runs[request.node.nodeid]


def pytest_pyfunc_call(pyfuncitem: Any) -> bool:
    pool, outcome = pyfuncitem.funcargs["pool"]
    try:
        outcome.result()
    finally:
        print(pool.timeline())
    return True
