"""A node object may be held back until something else is ready, and a change to that lets it go."""

import pytest

from rigs.gitops import acm_policy, beneath, bound, config, flux, listing, operation, placed, renamed, thing

POLICIES = "policy.open-cluster-management.io/v1"
WAITS = "waits for another"


def after(name, kind="Policy"):
    return [{"apiVersion": POLICIES, "kind": kind, "name": name, "compliance": "Compliant"}]


def other(name="first", action="inform", value="a", **spec):
    made = renamed(acm_policy(thing("v1", "Service", value=value), action), name)
    made["spec"]["policy-templates"][0]["objectDefinition"]["metadata"]["name"] = name + "-check"
    made["spec"] |= spec
    return {f"{name}.yaml": made}


def waiting(name="first", kind="Policy", action="enforce", **spec):
    made = acm_policy(config(), action)
    made["spec"] |= {"dependencies": after(name, kind), **spec}
    return {"policy.yaml": made}


def waiting_template(value):
    made = acm_policy(config())
    made["spec"]["policy-templates"][0]["extraDependencies"] = after("first-check", "ConfigurationPolicy")
    made["spec"]["policy-templates"] += other(value=value)["first.yaml"]["spec"]["policy-templates"]
    return {"policy.yaml": made}


def entry(name, *paths, **settings):
    return {"name": name, "manifests": [{"path": each} for each in paths], **settings}


def generator(*policies, file="g.yaml", **defaults):
    defaults = {"remediationAction": "enforce"} | defaults
    return {file: {"kind": "PolicyGenerator", "policyDefaults": defaults, "policies": list(policies)}}


def overlay(folder, files, **edits):
    return beneath(folder, files) | listing(*files, folder=folder, **edits)


def upgrade(name, *policies, **spec):
    made = thing("ran.openshift.io/v1alpha1", "ClusterGroupUpgrade", name, managedPolicies=list(policies), **spec)
    return {f"upgrade-{name}.yaml": made}


def behind(name):
    return {"blockingCRs": [{"name": name}]}


def operator(channel):
    return {"web/a.yaml": thing(POLICIES + "beta1", "OperatorPolicy", "install", subscription={"channel": channel})}


def gen_template():
    entries = [{"fileName": "web/a.yaml", "policyName": "web"}, {"fileName": "nodes/mc.yaml", "policyName": "nodes"}]
    return {"site.yaml": thing("ran.openshift.io/v1", "PolicyGenTemplate", "site", sourceFiles=entries)}


def charted(value):
    policy = f"apiVersion: {POLICIES}\nkind: Policy\nmetadata: {{name: first}}\nspec: {{{{ .Values.spec }}}}\n"
    return {"c/Chart.yaml": "name: c", "c/templates/p.yaml": policy, "c/values.yaml": f"spec: {value}"}


INFORMS = {"policy.yaml": acm_policy(config(), "inform")}
CHAIN = upgrade("nodes", "outer", **behind("b")) | upgrade("b", **behind("a"))
SOURCES = {"nodes/mc.yaml": config(), "web/a.yaml": thing("v1", "Service", value="a")}
NEW_WEB = {"web/a.yaml": thing("v1", "Service", value="b")}
NODES, WEB = entry("nodes", "nodes"), entry("first", "web")
ENFORCING = [operation("/spec/remediationAction", "enforce", kind="Policy")]
A_SET = {"set.yaml": thing(POLICIES, "PolicySet", "all", policies=["first"])}


@pytest.mark.parametrize(
    ("before", "change"),
    [
        (waiting() | other(), other(action="enforce")),
        (waiting() | other(), other(value="b")),
        (waiting(), other()),
        (waiting() | other(disabled=True), other()),
        (waiting("first-check", "ConfigurationPolicy") | other(), other(value="b")),
        (waiting("all", "PolicySet") | A_SET | other(), other(value="b")),
        (waiting() | other(dependencies=after("zero")) | other("zero"), other("zero", "enforce")),
        (waiting() | other() | bound("first", "east"), bound("first", "west")),
        (waiting_template("a"), waiting_template("b")),
        (overlay("a", waiting()) | overlay("b", other()), beneath("b", other(value="b"))),
        (overlay("a", waiting(action="inform"), patches=ENFORCING) | other(), other(value="b")),
        (waiting() | overlay("b", other()), listing("first.yaml", folder="b", patches=ENFORCING)),
        (SOURCES | generator(WEB, NODES, orderPolicies=True), generator(NODES, WEB, orderPolicies=True)),
        (SOURCES | generator(WEB, NODES, orderPolicies=True), NEW_WEB),
        (
            SOURCES | generator(WEB | {"remediationAction": "inform"}, NODES, orderPolicies=True),
            generator(WEB, NODES, orderPolicies=True),
        ),
        (SOURCES | generator(entry("both", "web", "nodes", orderManifests=True)), NEW_WEB),
        (SOURCES | generator(NODES | {"dependencies": after("first")}) | generator(WEB, file="h.yaml"), NEW_WEB),
        (SOURCES | generator(NODES, dependencies=after("first")) | other(), other(value="b")),
        (
            SOURCES | operator("a") | generator(WEB, NODES | {"extraDependencies": after("install", "OperatorPolicy")}),
            operator("b"),
        ),
        (SOURCES | generator(entry("ocp4", "web"), NODES | {"dependencies": after("ocp42", "ConfigurationPolicy")}), NEW_WEB),
        (waiting() | charted("a"), charted("b")),
        (waiting("hub.first") | other(), other(value="b")),
        (SOURCES | gen_template() | upgrade("all", "site-web", "site-nodes"), NEW_WEB),
        (INFORMS | other() | upgrade("nodes", "first", "outer"), other(value="b")),
        (INFORMS | CHAIN | upgrade("a", enable=False), upgrade("a", enable=True)),
        (INFORMS | CHAIN | other() | upgrade("a", "first"), other(value="b")),
    ],
)
def test_a_change_to_what_a_policy_waits_for_cannot_pass(repository, before, change):
    repository.change(before, {"README.md": "a"})
    repository.gate()
    repository.write(change)
    assert WAITS in repository.gate(status=2)


@pytest.mark.parametrize(
    ("before", "change"),
    [
        (waiting() | other() | other("second"), other("second", "enforce")),
        (waiting(action="inform") | other(), other(action="enforce")),
        (waiting(disabled=True) | other(), other(action="enforce")),
        (overlay("a", waiting() | other()) | overlay("b", other()), beneath("b", other(value="b"))),
        (INFORMS | other() | upgrade("nodes", "outer", "first"), other(value="b")),
        (SOURCES | generator(WEB, NODES, orderPolicies=True), generator(WEB | {"description": "a"}, NODES, orderPolicies=True)),
        (beneath("a", SOURCES | generator(WEB, NODES, orderPolicies=True)) | beneath("b", SOURCES), beneath("b", NEW_WEB)),
        (placed("east") | other(dependencies=after("outer")), other(value="b", dependencies=after("outer"))),
        (waiting() | other(dependencies=after("outer")) | other("second"), other("second", value="b")),
        (SOURCES | generator(NODES, WEB, orderPolicies=True), NEW_WEB),
        (SOURCES | generator(entry("both", "nodes", "web", orderManifests=True)), NEW_WEB),
    ],
)
def test_a_change_that_no_enforced_policy_waits_for_passes(repository, before, change):
    repository.change(before, change)
    repository.gate()


def test_a_value_that_an_awaited_policy_reads_cannot_pass(repository):
    def window(state):
        return {"window.yaml": renamed({"apiVersion": "v1", "kind": "ConfigMap", "data": {"state": state}}, "window")}

    reading = other(value='{{hub fromConfigMap "" "window" "state" hub}}')
    repository.change(waiting() | reading | window("closed"), window("open"))
    assert "window.yaml" in repository.gate(status=2)


def synced(name, *awaited, **spec):
    made = renamed(flux("./" + name)["flux.yaml"], name)
    made["spec"] |= {"dependsOn": [{"name": each} for each in awaited], **spec}
    return {f"flux/{name}.yaml": made, f"{name}/a.yaml": thing("v1", "Service")}


@pytest.mark.parametrize(("name", "status"), [("second", 2), ("first", 2), ("web", 0)])
def test_flux_waits_for_what_it_depends_on(repository, name, status):
    awaited: dict[str, list[str]] = {"nodes": ["second"], "second": ["first"], "first": [], "web": ["nodes"]}
    before = {"nodes/mc.yaml": config()}
    for each, names in awaited.items():
        before |= synced(each, *names, suspend=each == name)
    repository.change(before, synced(name, *awaited[name]))
    repository.gate(status=status)
