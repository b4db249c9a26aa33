"""Which files and policies are judged together, as one cluster."""

import pytest
import yaml

from rigs.gitops import (
    GENERATOR,
    NODE_BASE,
    OVERLAYS,
    REBOOT,
    acm_policy,
    application,
    application_set,
    bound,
    config,
    elements,
    flux,
    kubelet,
    listed,
    listing,
    mirrors,
    patch,
    policy,
    pool,
    renamed,
    template,
    thing,
    tuned,
    two_policies,
    with_spec,
)


@pytest.mark.parametrize("delivery", [application("nodes"), flux("nodes"), {"generator.yaml": GENERATOR}])
def test_a_folder_that_is_delivered_is_judged_apart_from_those_that_are_not(repository, delivery):
    before = delivery | {"nodes/b.yaml": mirrors(), "drafts/mc.yaml": config(), "examples/policy.yaml": policy()}
    repository.change(before, {"drafts/mc.yaml": None, "nodes/mc.yaml": config()})
    assert repository.needs(status=1)["nodes/worker"] == REBOOT


def for_site(name, inner, place=None):
    files = {f"{name}.yaml": renamed(acm_policy(inner), name)} | bound(name, place or name)
    return {file: each for file, each in files.items() if not (place and each["kind"] == "Placement")}


@pytest.mark.parametrize("is_built", [False, True])
@pytest.mark.parametrize(
    ("before", "after", "pools"),
    [
        (
            for_site("dev", config(name="50-dev")) | for_site("prod", config(name="99-prod")),
            for_site("dev", config("b", name="50-dev")),
            ["policy dev/worker"],
        ),
        (for_site("dev", config(name="50-dev")), for_site("prod", config(name="99-prod")), ["policy prod/worker"]),
        (for_site("dev", policy()) | for_site("prod", config()), for_site("prod", config("b")), ["policy prod/worker"]),
        ({"hub.yaml": policy()} | for_site("prod", config()), for_site("prod", config("b")), ["policy prod/worker"]),
        (for_site("quiet", policy(), "prod") | for_site("prod", config()), for_site("prod", config("b")), []),
    ],
)
def test_policies_are_judged_together_only_if_they_are_placed_together(repository, before, after, pools, is_built):
    repository.change(listed(before, is_built), listed(before | after, is_built))
    assert [name for name, needs in repository.needs(status=int(bool(pools))).items() if needs == REBOOT] == pools


def in_config_map(inner, name="site"):
    return thing("v1", "ConfigMap", name) | {"data": {"extra.yaml": yaml.safe_dump(inner)}}


def beside_an_enforced_policy(own, other):
    return (
        for_site("prod", own)
        | for_site("check", other, "prod")
        | {"check.yaml": renamed(acm_policy(other, "inform"), "check")}
    )


def in_one_policy(own, other):
    both = two_policies("enforce")["p.yaml"]
    for entry, inner in zip(both["spec"]["policy-templates"], (other, own)):
        entry["objectDefinition"]["spec"]["object-templates"][0]["objectDefinition"] = inner
    return {"p.yaml": both}


@pytest.mark.parametrize(
    "layout",
    [
        beside_an_enforced_policy,
        in_one_policy,
        lambda own, other: {"own.yaml": own, "other.yaml": in_config_map(other)},
        lambda own, other: {"own.yaml": in_config_map(own, "a"), "other.yaml": in_config_map(other, "b")},
        lambda own, other: {"own.yaml": own, "other.yaml": template("") | {"objects": [other]}},
        lambda own, other: {"dev/own.yaml": own, "prod/other.yaml": other},
    ],
)
@pytest.mark.parametrize(
    ("was", "now", "other"),
    [
        (config("a", name="50-own"), config("b", name="50-own"), config("c", name="99-other")),
        (
            with_spec("50-own", fips=False),
            with_spec("50-own", kernelType="realtime"),
            with_spec("9", kernelType="realtime"),
        ),
        (
            with_spec("50-own", extensions=["ipsec"]),
            with_spec("50-own", fips=False),
            with_spec("9", extensions=["ipsec"]),
        ),
        (mirrors(), mirrors() | {"spec": {}}, renamed(mirrors(), "other")),
    ],
)
def test_what_a_cluster_may_not_get_hides_no_change(repository, layout, was, now, other):
    repository.change(layout(was, other), layout(now, other))
    said = repository.run("diff", "--against=HEAD", ".", "--fail-on=drain", "--daemon=mcd-agent", status=2)
    assert "may not get" in said


def test_what_a_cluster_surely_gets_may_hide_a_change(repository):
    last = {"last.yaml": config("c", name="99-last"), "sub/other.yaml": in_config_map(config("d", name="10"))}
    repository.change(listed(last | {"own.yaml": config("a", name="50")}, True), {"own.yaml": config("b", name="50")})
    repository.gate()


@pytest.mark.parametrize(
    ("others", "status"), [({}, 0), ({"b/own.yaml": mirrors()}, 2), ({"a/own.yaml": mirrors()}, 2)]
)
def test_a_folder_may_be_renamed_but_a_config_that_moves_may_reach_another_cluster(repository, others, status):
    repository.change({"a/mc.yaml": config()} | others, {"a/mc.yaml": None, "b/mc.yaml": config()})
    repository.gate(status=status)


@pytest.mark.parametrize(
    ("file", "content", "status"),
    [
        ("nodes/policy.yaml", policy(), 0),
        ("policy.yaml", policy(), 0),
        ("examples/policy.yaml", policy(), 1),
        ("nodes-old/policy.yaml", policy(), 1),
        ("nodes/site.yaml", in_config_map(policy()), 1),
    ],
)
def test_a_disruption_policy_counts_only_for_what_it_surely_comes_with(repository, file, content, status):
    repository.change({"nodes/mc.yaml": config("a"), file: content}, {"nodes/mc.yaml": config("b")})
    repository.gate(status=status)
    assert ("--policy" in repository.errors) == bool(status)
    repository.write({"../given.yaml": policy()})
    repository.gate("--policy=../given.yaml")


def included(arguments):
    profiles = [{"name": "common", "data": f"[bootloader]\ncmdline={arguments}\n"}]
    return {"common.yaml": thing("tuned.openshift.io/v1", "Tuned", "common", profile=profiles)}


def labelled_pool(**labels):
    return pool("worker", "infra") | {"metadata": {"name": "infra", "labels": labels}}


@pytest.mark.parametrize(
    ("was", "now", "other", "status"),
    [
        (labelled_pool(), labelled_pool(big="yes"), kubelet(9, {"matchLabels": {"big": "yes"}}), 2),
        (labelled_pool(), labelled_pool(team="a"), kubelet(9, {"matchLabels": {"big": "team"}}), 0),
        (pool("worker"), pool("worker", "gpu"), config(role="gpu"), 2),
        (pool("worker"), pool("worker", "gpu"), config("gpu"), 0),
        (included("a")["common.yaml"], included("b")["common.yaml"], tuned("[main]\ninclude=common\n"), 2),
        (included("a")["common.yaml"], included("b")["common.yaml"], tuned("[main]\nsummary=common\n"), 0),
    ],
)
def test_an_object_may_decide_what_one_in_another_overlay_does(repository, was, now, other, status):
    overlays = listing("it.yaml", folder="a") | listing("it.yaml", folder="b")
    repository.change(overlays | {"a/it.yaml": was, "b/it.yaml": other}, {"a/it.yaml": now})
    assert ("elsewhere" in repository.gate(status=status)) == bool(status)


@pytest.mark.parametrize(
    "delivery",
    [
        application_set("{{path}}", git={"directories": [{"path": "overlays/*"}]}),
        application_set("overlays/{{name}}", clusters={}),
        application_set("{{path}}", git={"files": [{"path": "overlays/**/config.json"}]}),
        elements("overlays/staging", "overlays/prod"),
    ],
)
def test_an_overlay_that_a_set_delivers_counts_though_another_includes_it(repository, delivery):
    prod = listing("../staging", folder="overlays/prod", patches=patch("prod")["patches"])
    before = delivery | prod | listing("mc.yaml", folder="overlays/staging") | {"overlays/staging/mc.yaml": config()}
    repository.change(before, {"overlays/staging/mc.yaml": config("b")})
    assert repository.needs(status=1) == {"overlays/staging/worker": REBOOT}


@pytest.mark.parametrize(("directory", "status"), [({"recurse": True}, 0), ({"exclude": "policy.yaml"}, 1)])
def test_a_disruption_policy_that_its_delivery_may_leave_out_does_not_count(repository, directory, status):
    before = application("nodes", directory=directory) | {"nodes/policy.yaml": policy(), "nodes/mc.yaml": config()}
    repository.change(before, {"nodes/mc.yaml": config("b")})
    repository.gate(status=status)


def test_a_generators_output_is_judged_policy_by_policy(repository):
    for pods in (1, 2):
        policies = for_site("dev", kubelet(2)) | for_site("prod", kubelet(1)) | for_site("stage", kubelet(pods))
        repository.write({f"{pods}.yaml": yaml.safe_dump_all(policies.values())})
    said = repository.run("diff", "1.yaml", "2.yaml", "--fail-on=reboot", status=1)
    assert "policy stage: pool master needs a reboot" in said and "policy dev" not in said


def test_two_policies_may_hold_one_name(repository):
    repository.change(listed(for_site("dev", config("a")) | for_site("prod", config("b")), True), {})
    assert repository.run("lint", ".", "--strict").endswith("2 configs: 0 errors, 0 warnings\n")


def appends(argument):
    return {"patch.yaml": [{"op": "add", "path": "/spec/kernelArguments", "value": [argument]}]}


TRANSFORMER = {"apiVersion": "builtin", "kind": "PatchTransformer", "metadata": {"name": "t"}, "path": "patch.yaml"}
TRANSFORMED = listing("mc.yaml", transformers=["t.yaml"]) | {"mc.yaml": config()}
TRANSFORMED["t.yaml"] = TRANSFORMER | {"target": {"kind": "MachineConfig"}}


@pytest.mark.parametrize("east, west", [("clusters/east", "clusters/west"), ("east", "west")])
def test_plain_folders_for_two_clusters_are_judged_apart(repository, east, west):
    before = {f"{east}/mc.yaml": config(), f"{east}/b.yaml": mirrors(), f"{west}/policy.yaml": policy()}
    if east == "east":
        before |= application(east) | application(west, "west", "argo/west.yaml")
    repository.change(before, {f"{east}/mc.yaml": None, f"{west}/mc.yaml": config()})
    assert repository.needs(status=1) == {f"{east}/worker": REBOOT, f"{west}/worker": ["restart"]}


def test_a_change_is_followed_to_wherever_it_leads(repository):
    repository.change({"t.yaml": tuned("[main]\ninclude=common\n")} | included("a"), included("b"))
    assert repository.needs(status=1) == {"master": REBOOT}
    repository.change({"common.yaml": None} | TRANSFORMED | appends("a"), appends("b"))
    assert repository.needs(status=1) == {"worker": REBOOT}
    repository.run("diff", "--against=HEAD", "kustomization.yaml", "--fail-on=reboot", status=1)


@pytest.mark.parametrize("delivery", [application, flux])
def test_an_overlay_that_is_deployed_counts_though_another_includes_it(repository, delivery):
    before = OVERLAYS | delivery("base") | {"overlays/west/kustomization.yaml": None}
    repository.change(before, {"base/mc.yaml": config("b")})
    assert repository.needs(status=1) == {"base/worker": REBOOT}


@pytest.mark.parametrize("name", ["staging", "default", "database", "common", "prod-base"])
def test_an_overlay_counts_though_the_one_beside_it_includes_it(repository, name):
    needs = {} if name in ("common", "prod-base") else {f"overlays/{name}/worker": REBOOT}
    own = f"overlays/{name}/kustomization.yaml"
    before = OVERLAYS | {own: patch("a"), "overlays/east/kustomization.yaml": patch("b") | {"resources": [f"../{name}"]}}
    repository.change(before, {own: patch("c")})
    assert repository.needs(status=len(needs)) == needs


def test_a_disruption_policy_in_another_overlay_is_weighed(repository):
    other = policy()
    rule = {"path": "/etc/containers/registries.conf", "actions": [{"type": "Reboot"}]}
    other["spec"]["nodeDisruptionPolicy"]["files"].append(rule)
    repository.change(NODE_BASE | {"mco/p.yaml": other} | listing("p.yaml", folder="mco"), {"nodes/mc.yaml": config("b")})
    assert "mco/p.yaml asks for less" in repository.gate(status=1)
    repository.gate("--policy=mco/p.yaml")
    repository.change({}, {"nodes/m.yaml": mirrors()} | listing("mc.yaml", "m.yaml", folder="nodes"))
    assert "asks for more" in repository.gate(status=2)
    repository.gate("--policy=mco/p.yaml", status=1)


@pytest.mark.parametrize("kind", ["Kustomization", "Component"])
def test_a_folder_that_no_overlay_includes_is_judged_by_itself(repository, kind):
    labelled = {"resources": ["app.yaml"], "commonAnnotations": {"part": "nodes"}}
    files = {"kustomization.yaml": labelled, "app.yaml": thing("apps/v1", "Deployment"), "nodes/mc.yaml": config("a")}
    files["nodes/kustomization.yaml"] = {"kind": kind, "resources": ["mc.yaml"]}
    repository.change(files, {"nodes/mc.yaml": config("b")})
    assert repository.needs(status=1) == {"nodes/worker": REBOOT}


def selecting(selector):
    placement = thing("cluster.open-cluster-management.io/v1beta1", "Placement", "where")
    placement["spec"]["predicates"] = [{"requiredClusterSelector": selector}]
    defaults = {"remediationAction": "enforce", "placement": {"placementPath": "../where.yaml"}}
    generator = {"kind": "PolicyGenerator", "policyDefaults": defaults, "policies": [{"manifests": [{"path": "mc.yaml"}]}]}
    return {"where.yaml": placement, "g/generator.yaml": generator, "g/mc.yaml": config()}


@pytest.mark.parametrize(
    ("selector", "before", "after"),
    [
        ({"labelSelector": {"matchLabels": {"env": "prod"}}}, "dev", "prod"),
        ({"labelSelector": {"matchLabels": {"env": "true"}}}, False, True),
        ({"celSelector": {"celExpressions": ['managedCluster.metadata.labels["env"] > "a"']}}, "a", "b"),
    ],
)
def test_a_label_counts_that_a_generators_own_placement_asks_for(repository, selector, before, after):
    def cluster(**labels):
        made = thing("cluster.open-cluster-management.io/v1", "ManagedCluster")
        return {"east.yaml": made | {"metadata": {"name": "east", "labels": labels}}}

    repository.change(selecting(selector) | cluster(env=before), cluster(env=before, owner="a"))
    repository.gate()
    repository.write(cluster(env=after))
    assert "placement changes" in repository.gate(status=2)


def pool_named(name, *roles):
    return pool(*roles) | {"metadata": {"name": name}}


def under_two_names(old, new, path):
    return config("", path=path, name=old), config("", path=path, name=new)


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [
        (pool("worker"), pool("worker", "master"), 2),
        (pool("worker", "arbiter"), pool("worker"), 2),
        (pool_named("master", "master"), pool_named("master", "master", "worker"), 2),
        (thing("v1", "Service"), pool("worker", "master"), 2),
        (pool("worker", "master"), pool("worker", "master", "gpu"), 0),
        (*under_two_names("99-own", "00-own", "/etc/a"), 2),
        (*under_two_names("99-z", "50-z", "/etc/containers/registries.conf"), 2),
        (*under_two_names("99-z", "99-y", "/etc/containers/registries.conf"), 0),
        (*under_two_names("99-z", "50-z", "/etc/a"), 0),
        (with_spec("05-a", kernelArguments=["a"]), with_spec("99-a", kernelArguments=["a"]), 2),
    ],
)
def test_a_role_or_a_name_may_bear_on_openshifts_own_machine_configs(repository, before, after, status):
    repository.change({"a.yaml": before}, {"a.yaml": after})
    assert ("OpenShift" in repository.gate(status=status)) == (status == 2)
