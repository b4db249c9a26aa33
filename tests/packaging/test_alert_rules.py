"""The PrometheusRule: when its alerts begin and end, by promtool, and where they point."""

import json
import re
from pathlib import Path
from typing import Any, Mapping

import pytest

from rigs import CHECKOUT
from rigs.images import run
from rigs.needs import need_program
from rigs.prometheus import shipped_rules

ROLLBACK = 'mcd_agent_rollback{node="n", pod="%s", config="b", cause="trial"}'
HOLD = 'mcd_agent_hold{node="n", pod="%s", by="%s"}'
FINDINGS = 'mcd_agent_drift_findings{node="n", job="ours", pod="a", kind="mode", severity="%s"}'
DRIFT = 'mcd_config_drift{node="n", job="%s", pod="%s"}'
UP, INFO = (name + '{node="n", instance="i", job="mcd-agent-metrics"}' for name in ("up", "mcd_agent_info"))
READY = 'kube_node_status_condition{node="n", condition="Ready", status="true"}'

# The alert, the series with one value a minute, and whether the alert fires at some minutes.
CASES = {
    "an unknown release fires until the agent is upgraded": (
        "MCDAgentUnknownRelease",
        {'mcd_agent_unknown_release{node="n", release="4.23.0"}': "1x9 stale"},
        {1: True, 26: False},
    ),
    "an agent that serves nothing on a Ready node fires after a quarter of an hour": (
        "MCDAgentNotManaging",
        {UP: "1x9 0x30 1x20", INFO: "1x9 stale _x40 1x9", READY: "1x62"},
        {24: False, 26: True, 45: True, 53: False},
    ),
    "a long reboot is not that": ("MCDAgentNotManaging", {UP: "0x40", READY: "0x40"}, {40: False}),
    "a rollback fires at once, through a reboot, until it is mended": (
        "MCDAgentRollback",
        {ROLLBACK % "a": "_ 1 1 stale _x9 1 1 0x9"},
        {0: False, 1: True, 10: True, 14: True, 15: False},
    ),
    "a rollback is forgotten with its node": ("MCDAgentRollback", {ROLLBACK % "a": "1 stale"}, {14: True, 16: False}),
    "a hold fires after an hour, and ends at once": (
        "MCDAgentLongHold",
        {HOLD % ("a", "annotation"): "1x69 0x9", HOLD % ("a", "before-drain"): "0x79"},
        {59: False, 61: True, 70: False},
    ),
    "a hold counts on through a new pod and another hook": (
        "MCDAgentLongHold",
        {HOLD % ("a", "before-drain"): "1x29 stale", HOLD % ("b", "before-reboot"): "_x40 1x30"},
        {61: True},
    ),
    "two short holds are no long one": ("MCDAgentLongHold", {HOLD % ("a", "annotation"): "1x40 0 1x40"}, {80: False}),
    "tolerated drift fires after half an hour": (
        "MCDAgentDriftTolerated",
        {FINDINGS % "warn": "1x39 0x9", DRIFT % ("ours", "a"): "0x49"},
        {29: False, 31: True, 40: False},
    ),
    "drift that degrades is not tolerated": (
        "MCDAgentDriftTolerated",
        {FINDINGS % "strict": "1x40", FINDINGS % "degrade": "1x40", DRIFT % ("ours", "a"): "1700000000x40"},
        {40: False},
    ),
    "upstream's daemon does not speak for an observer": (
        "MCDAgentDriftTolerated",
        {FINDINGS % "strict": "1x40", DRIFT % ("ours", "a"): "0x40", DRIFT % ("theirs", "b"): "1700000000x40"},
        {40: True},
    ),
}


@pytest.fixture
def rule_file(tmp_path: Path) -> Path:
    path = tmp_path / "rules.json"
    path.write_text(json.dumps(shipped_rules()))
    return path


def test_the_rules_pass_promtool(rule_file: Path) -> None:
    assert "5 rules found" in run(need_program("promtool"), "check", "rules", "--lint=all", "--lint-fatal", rule_file)


@pytest.mark.parametrize("alert, series, fires", CASES.values(), ids=list(CASES))
def test_when_an_alert_fires(rule_file: Path, alert: str, series: Mapping[str, str], fires: Mapping[int, bool]) -> None:
    count = f'count by (node) (ALERTS{{alertname="{alert}", alertstate="firing"}})'
    once = [{"labels": '{node="n"}', "value": 1}]
    test: dict[str, Any] = {"interval": "1m"}
    test["input_series"] = [{"series": name, "values": values} for name, values in series.items()]
    test["promql_expr_test"] = [
        {"expr": count, "eval_time": f"{minute}m", "exp_samples": once if firing else []}
        for minute, firing in fires.items()
    ]
    path = rule_file.with_name("test.json")
    path.write_text(json.dumps({"rule_files": [rule_file.name], "evaluation_interval": "1m", "tests": [test]}))
    assert "SUCCESS" in run(need_program("promtool"), "test", "rules", path)


def test_each_alert_points_to_a_section_of_its_own() -> None:
    (group,) = shipped_rules()["groups"]
    for rule in group["rules"]:
        page, anchor = rule["annotations"]["runbook"].split("#")
        headings = re.findall(r"^#+ (.*)$", (CHECKOUT / page).read_text(), re.MULTILINE)
        assert headings.count(rule["alert"]) == 1 and anchor == rule["alert"].lower()
