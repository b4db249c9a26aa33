"""Fixtures for every folder, shards, and the rule that nothing is skipped in CI."""

import os
from pathlib import Path
from typing import Any, Generator

import pytest

import rigs
from rigs.needs import need_shared


@pytest.fixture(scope="session")
def build_dir() -> Path:
    return rigs.BUILD_DIR


@pytest.fixture(scope="session")
def agent(build_dir: Path) -> Path:
    path = build_dir / "mcd-agent"
    assert path.exists(), f"{path} is not built"
    return path


@pytest.fixture(scope="session")
def shared() -> Path:
    return need_shared()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--shard", default="1/1", metavar="I/N", help="only every Nth test, from the Ith")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    first, step = map(int, config.getoption("--shard").split("/"))
    items[:] = items[first - 1 :: step]


def fail_if_skipped_in_ci(report: Any) -> None:
    if report.skipped and os.environ.get("CI") == "true":
        reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longrepr
        report.outcome = "failed"
        report.longrepr = f"nothing may be skipped when CI=true: {reason}"


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport() -> Generator[None, Any, None]:
    outcome = yield
    fail_if_skipped_in_ci(outcome.get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report() -> Generator[None, Any, None]:
    outcome = yield
    fail_if_skipped_in_ci(outcome.get_result())
