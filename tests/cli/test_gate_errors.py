"""What lint finds in a repository, and which of that stops a change."""

import json

import pytest
import yaml

from rigs.gitops import NODE_BASE, OVERLAYS, acm_policy, config, elsewhere, kubelet, listing, mirrors, placed, policy, pool, thing


def test_a_name_that_was_there_twice_is_no_change(repository):
    repository.change({"a.yaml": config("a"), "b.yaml": config("b")}, {"mirrors.yaml": mirrors()})
    repository.gate()


def test_a_name_that_an_overlay_has_twice_is_named_with_its_files(repository):
    repository.change(NODE_BASE, {"nodes/copy.yaml": config("b")} | listing("mc.yaml", "copy.yaml", folder="nodes"))
    repository.gate(status=2)
    assert "nodes/mc.yaml" in repository.errors and "nodes/copy.yaml" in repository.errors


def test_a_change_that_breaks_a_build_is_refused_and_its_mending_is_not_guessed(repository):
    broken = {"base/kustomization.yaml": {"resources": ["mc.yaml", "typo.yaml"]}}
    repository.change(OVERLAYS, broken)
    assert (
        "is refused" in repository.gate(status=2) and 'base/kustomization.yaml: lists "typo.yaml"' in repository.errors
    )
    repository.change(broken, OVERLAYS)
    assert "not evaluated" in repository.gate(status=2)
    repository.write(broken | {"base/typo.yaml": config(name="1", path="/etc/1")})
    repository.gate(status=1)
    repository.write({"base/mc.yaml": yaml.safe_dump(config()) + "a: ["})
    assert "base/mc.yaml:" in repository.run("lint", ".", status=1)


def test_a_missing_resource_stops_only_the_change_that_brings_it(repository):
    broken = listing("mc.yaml", "gone.yaml", "m.yaml", folder="nodes") | {"nodes/m.yaml": ""}
    repository.change(NODE_BASE, broken)
    repository.gate(status=2)
    assert '"gone.yaml", which does not exist' in repository.errors
    repository.change({}, {"nodes/m.yaml": mirrors()})
    repository.gate()
    repository.write({"nodes/mc.yaml": config("b")})
    repository.gate(status=1)


def test_a_policy_that_a_cluster_refuses_stops_only_its_own_change_and_is_not_used(repository):
    def beside_it(each):
        return {"all.yaml": yaml.safe_dump_all([policy("chronyd"), each])}

    repository.change({"all.yaml": config()}, beside_it(config()))
    repository.gate(status=2)
    repository.change({}, beside_it(config("b")))
    repository.gate(status=1)
    repository.write(beside_it(config(mode=644)))
    repository.gate(status=2)


def test_a_broken_config_stops_only_the_change_that_touches_it(repository):
    repository.change({"broken.yaml": config(mode=644)}, {"mirrors.yaml": mirrors()})
    repository.gate()
    repository.write({"broken.yaml": config("b", mode=644)})
    repository.gate(status=2)


def test_a_unit_that_systemd_cannot_load_stops_only_the_change_that_brings_it(repository):
    broken = {"mc.yaml": config(units=[{"name": "own.service", "contents": "[Service]\nType=simple\n"}])}
    repository.change({"mc.yaml": config()}, broken)
    repository.gate(status=2)
    assert '"own.service" cannot be loaded by systemd' in repository.errors
    repository.change(broken, {"mirrors.yaml": mirrors()})
    repository.gate()


def signatures(text, **fields):
    """A change to this file only reloads CRI-O."""
    return config(text, path="/etc/containers/policy.json", **fields)


GOOD_SIGNATURES = signatures("%7B%22default%22:%5B1%5D%7D")


@pytest.mark.parametrize("wrap", [lambda each: each, acm_policy])
def test_a_file_that_stops_a_node_stops_only_the_change_that_brings_it(repository, wrap):
    repository.change({"mc.yaml": wrap(GOOD_SIGNATURES)}, {"mc.yaml": wrap(signatures("a"))})
    repository.gate(status=2)
    assert "mc.yaml:" in repository.errors and "no image can be pulled" in repository.errors
    repository.change({}, {"mirrors.yaml": mirrors()})
    repository.gate()
    repository.write({"mc.yaml": wrap(signatures("a", role="master"))})
    repository.gate(status=2)
    repository.write({"mc.yaml": wrap(GOOD_SIGNATURES)})
    repository.gate()


def test_a_config_may_say_that_its_content_is_meant(repository):
    meant = signatures("a")
    meant["metadata"]["annotations"] = {"mcd-agent.lint/ignore": "content"}
    repository.change({"mc.yaml": GOOD_SIGNATURES}, {"mc.yaml": meant})
    repository.gate()


def test_a_file_that_stops_a_node_fails_a_gate_on_two_configs_too(repository):
    repository.write({"old.yaml": GOOD_SIGNATURES, "new.yaml": signatures("a")})
    assert "no image can be pulled" in repository.run("diff", "old.yaml", "new.yaml", status=1)
    repository.run("diff", "old.yaml", "new.yaml", "--fail-on=reboot", status=2)
    repository.run("diff", "old.yaml", "new.yaml", "--fail-on=reboot", "--force")
    repository.run("diff", "new.yaml", "new.yaml", "--fail-on=reboot")
    repository.run("diff", "old.yaml", "--with=new.yaml", "--fail-on=reboot", "--force", status=2)
    assert "no image can be pulled" in repository.errors


def test_a_file_that_does_not_parse_stops_only_the_change_that_touches_it(repository):
    broken = yaml.safe_dump(kubelet(1)) + "a: ["
    repository.change({"broken.yaml": broken, "mc.yaml": config()}, {"m.yaml": mirrors()})
    assert "broken.yaml" not in repository.gate()
    repository.write({"mc.yaml": config("b")})
    repository.gate(status=1)
    repository.write({"broken.yaml": broken + "b"})
    repository.gate(status=2)
    assert "broken.yaml" in repository.errors


def unit(name, contents=None, dropin=None):
    made = (
        {"name": name, "contents": contents}
        if contents
        else {"name": name, "dropins": [{"name": "a.conf", "contents": dropin}]}
    )
    return config(units=[made])


@pytest.mark.parametrize(
    ("objects", "severity", "words"),
    [
        ([pool("infra")], "error", "would lose their kubelet"),
        ([config(role="workers")], "warning", "did you mean worker"),
        ([config(path="/etc/containers/registries.conf", text="", name="50-a")], "warning", "that OpenShift generates"),
        ([config(path="/etc/kubernetes/kubelet.conf")], "error", "the kubelet will not start"),
        ([unit("kubelet.service", dropin="[Service]\nExecStart=/bin/other\n")], "error", "more than one ExecStart"),
        ([unit("var-a.mount", "[Mount]\nWhat=/dev/a\nWhere=/var/b\n")], "error", "doesn't match unit name"),
        ([unit("mnt-a.mount", "[Mount]\nWhat=/dev/a\nWhere=/mnt/a\n")], "warning", "through a link"),
        ([unit("a.service", "[Service]\nExecStart=/bin/a\n[Install]\nWantedby=a.target\n")], "warning", '"Wantedby"'),
        (
            [
                config(name="1", units=[{"name": "a.service", "mask": True}]),
                config(name="2", units=[{"name": "a.service", "enabled": True}]),
            ],
            "warning",
            "stays masked",
        ),
        ([config(path="/etc/ssh/sshd_config")], "warning", "Include"),
        ([config(path="/etc/NetworkManager/system-connections/a.nmconnection")], "warning", "mode 0600"),
        ([config("%23!/bin/sh", path="/etc/mcd-agent/hooks.d/before-drain/a")], "error", "cannot run"),
        ([config("%23!/bin/sh%0D%0A", path="/usr/local/bin/a", mode=0o755)], "warning", "carriage return"),
        ([config(path="/etc/NetworkManager/dispatcher.d/10-a")], "warning", "nobody may run"),
        ([config(path="/etc/udev/rules.d/a.conf")], "warning", ".rules"),
    ],
)
def test_lint_knows_what_a_config_means(repository, objects, severity, words):
    repository.write({"all.yaml": yaml.safe_dump_all(objects)})
    [problem] = json.loads(repository.run("lint", ".", "--strict", "--output=json", status=1))["problems"]
    assert problem["severity"] == severity and words in problem["message"]
    repository.run(
        "lint",
        ".",
        "--strict",
        f"--ignore={problem['rule']}",
        status=int(severity == "error" and problem["rule"] != "content"),
    )


def test_a_rule_can_be_silenced_for_one_object_and_a_missing_systemd_is_said(repository):
    quiet = config(
        path="/tmp/a", name="quiet", units=[{"name": "a.service", "contents": "[Service]\nExecStart=/bin/a\n"}]
    )
    quiet["metadata"]["annotations"] = {"mcd-agent.lint/ignore": "suspect, no-effect"}
    repository.write({"quiet.yaml": quiet, "loud.yaml": config(path="/tmp/b")})
    (repository.tools / "systemd-analyze").unlink()
    said = repository.run("lint", ".")
    assert "/tmp/b" in said and "/tmp/a" not in said and "systemd-analyze is not on the PATH" in said


def twice(made, member):
    """With a key that a later one replaces."""
    return yaml.safe_dump(made).replace("spec:\n", f"spec:\n  {member}\n", 1)


def test_a_duplicate_key_is_an_error_only_in_what_changes_nodes(repository):
    web = twice(thing("apps/v1", "Deployment", replicas=2), "replicas: 1")
    streams = {f"{text}.yaml": f"{web}---\n{yaml.safe_dump(config(text))}---\n{yaml.safe_dump(kubelet(1))}" for text in "ab"}
    repository.write(streams | {"c.yaml": web + "---\n" + twice(config("b"), "config: {}")})
    assert "pool worker needs a reboot" in repository.run("diff", "a.yaml", "b.yaml", "--fail-on=reboot", status=1)
    repository.run("lint", "a.yaml")
    assert 'duplicate key "config"' in repository.run("lint", "c.yaml", status=1)


def test_a_config_is_not_lost_for_a_missing_separator(repository):
    repository.write({"all.yaml": yaml.safe_dump(config()) + yaml.safe_dump(thing("v1", "Service"))})
    assert "duplicate key" in repository.run("lint", "all.yaml", status=1)


@pytest.mark.parametrize(("flaw", "named"), [("clusterSets: []", "placement changes"), ("a: {{ a }}", "cannot be read")])
def test_a_placement_counts_though_it_is_not_plain_yaml(repository, flaw, named):
    east, west = ({"placement.yaml": twice(placed(each)["placement.yaml"], flaw)} for each in ("east", "west"))
    repository.change(placed("east") | east, west)
    assert named in repository.gate(status=2)


@pytest.mark.parametrize("flaw", ["a: !!binary YQ==", "a: {{ a }}"])
def test_an_application_counts_though_its_file_cannot_be_read(repository, flaw):
    def pinned(revision):
        return {"other.yaml": yaml.safe_dump(elsewhere(revision, chart="c")["other.yaml"]) + f"---\n{flaw}\n"}

    repository.change(pinned("v1"), {"README.md": "a"})
    repository.gate()
    repository.write(pinned("v2"))
    assert "cannot be read" in repository.gate(status=2)


@pytest.mark.parametrize("flaw", ["token: !vault abc", "other: 1\nother: 2"])
def test_a_templates_value_counts_though_its_file_is_not_plain_yaml(repository, flaw):
    files = {"mc.yaml.j2": yaml.safe_dump(config("{{ server }}")), "group_vars/all.yml": f"vars:\n  server: a\n{flaw}\n"}
    repository.change(files, {"group_vars/all.yml": f"vars:\n  server: b\n{flaw}\n"})
    assert "group_vars/all.yml" in repository.gate(status=2)
