"""A change to a path, or to what it uses, is judged with all the rest of its checkout."""

import json

import pytest

from rigs.gitops import (
    CHRONY,
    FAR_CHART,
    GENERATOR,
    NODES_AND_WEB,
    NODE_BASE,
    NODE_CHART,
    OVERLAYS,
    WRAPPER,
    application,
    application_set,
    beneath,
    component,
    config,
    elements,
    elsewhere,
    flux,
    listing,
    kubelet,
    patch_file,
    placed,
    pool,
    thing,
    version,
    with_spec,
)


def test_a_subfolder_is_split_into_clusters_as_the_whole_checkout_is(repository):
    before = {"site/clusters/east/mc.yaml": config(name="50-a"), "site/clusters/west/mc.yaml": config(name="99-a")}
    repository.change(before, {"site/clusters/east/mc.yaml": config("b", name="50-a")})
    repository.run("diff", "--against=HEAD", "site", "--fail-on=reboot", status=1)


def test_an_applications_path_starts_at_the_top_of_the_checkout(repository):
    file = "site/argo/app.yaml"
    before = {"site/nodes/mc.yaml": config()} | listing("mc.yaml", folder="site/nodes")
    repository.change(before | application("site/nodes", file=file), application("site/nodes", "west", file))
    assert "which clusters" in repository.run("diff", "--against=HEAD", "site", "--fail-on=reboot", status=2)


@pytest.mark.parametrize("path", ["overlays", "overlays/west", "overlays/west/kustomization.yaml", "west"])
def test_a_change_to_a_base_above_the_path_counts(repository, path):
    (repository.top / "west").symlink_to("overlays/west")
    repository.change(OVERLAYS, {"base/mc.yaml": config("b")})
    if path == "west":
        repository.top /= "west"
        path = "."
    assert f"reboot (for {CHRONY}" in repository.run("diff", "--against=HEAD", path, "--fail-on=reboot", status=1)


@pytest.mark.parametrize(
    "user", [WRAPPER, listing(folder="east", helmGlobals={"chartHome": ".."}, helmCharts=[{"name": "chart"}])]
)
def test_a_change_to_a_chart_above_the_path_cannot_pass(repository, user):
    repository.change(NODE_CHART | user, {"other.txt": "a"})
    repository.run("diff", "--against=HEAD", "east", "--fail-on=reboot")
    repository.write({"chart/values.yaml": "spec: b\n"})
    assert "Helm chart" in repository.run("diff", "--against=HEAD", "east", "--fail-on=reboot", status=2)


EAST = beneath("east", NODE_BASE)
EAST_APP = "east/app.yaml"
UNUSED = {"mc.yaml": config()} | version("4.21.0")
FAR_COMPONENT = application("east/nodes", file="app.yaml", kustomize={"components": ["../../more"]})


@pytest.mark.parametrize(
    ("before", "after", "named", "status"),
    [
        (EAST | beneath("east", FAR_COMPONENT) | component("a"), component("b"), "more", 2),
        (
            EAST
            | beneath("apps", FAR_COMPONENT | listing("app.yaml"))
            | listing("../apps", "nodes", folder="east")
            | component("a"),
            component("b"),
            "more",
            2,
        ),
        (beneath("east", FAR_CHART), {"sites/east.yaml": "ntp: b"}, "sites/east.yaml", 2),
        (NODE_BASE | application("nodes", file=EAST_APP), {"nodes/mc.yaml": config("b")}, "nodes", 1),
        (OVERLAYS | application("overlays/west", file=EAST_APP), {"base/mc.yaml": config("b")}, "overlays/west", 1),
        (NODES_AND_WEB | beneath("east", flux("/nodes")), {"nodes/mc.yaml": None}, "nodes", 1),
        (application("for nodes", file=EAST_APP), {"for nodes/mc.yaml": config()}, "for nodes", 1),
        (NODE_CHART | application("chart", file=EAST_APP), {"chart/values.yaml": "spec: b"}, "chart", 2),
        (
            NODE_CHART | application("chart", file=EAST_APP, helm={"valueFiles": ["../values/east.yaml"]}),
            {"values/east.yaml": "spec: b"},
            "values/east.yaml",
            2,
        ),
        (
            NODE_BASE | application("argo", file=EAST_APP) | application("nodes"),
            {"nodes/mc.yaml": config("b")},
            "nodes",
            1,
        ),
        (
            beneath("hub", placed("east")) | application("hub", file=EAST_APP),
            beneath("hub", placed("west")),
            "hub/policy.yaml",
            2,
        ),
        (
            NODE_CHART | {"wrapper/Chart.yaml": WRAPPER["east/Chart.yaml"]} | application("wrapper", file=EAST_APP),
            {"chart/values.yaml": "spec: b"},
            "chart",
            2,
        ),
        (
            {"nodes/mc.yaml": config(role="gpu"), "east/p.yaml": pool("worker")} | application("nodes", file=EAST_APP),
            {"east/p.yaml": pool("worker", "gpu")},
            "east",
            2,
        ),
        (NODES_AND_WEB | beneath("east", elements("nodes")), {"nodes/mc.yaml": config("b")}, "nodes", 1),
        (
            beneath("east", application_set("{{path}}", git={"directories": [{"path": "parts/*"}]})),
            {"parts/new/mc.yaml": config()},
            "parts/new",
            1,
        ),
        (
            EAST | beneath("east", application_set("east/nodes", git={"files": [{"path": "fleet/**/config.json"}]})),
            {"fleet/west/config.json": "{}"},
            "east/set.yaml",
            2,
        ),
        (
            NODES_AND_WEB | {"east/g.yaml": GENERATOR | {"policies": [{"manifests": [{"path": "../nodes"}]}]}},
            {"nodes/mc.yaml": config("b")},
            "nodes",
            1,
        ),
    ],
)
def test_a_change_to_what_is_named_outside_the_path_counts(repository, before, after, named, status):
    gate = ["diff", "--against=HEAD", "east", "--fail-on=reboot", "--output=json"]
    repository.change(before, listing("mc.yaml", "v.yaml", folder="other") | beneath("other", UNUSED))
    repository.run(*gate)
    repository.write(after)
    report = json.loads(repository.run(*gate, status=status))
    assert named in [gap["file"] for gap in report["unchecked"]] + [each["cluster"] for each in report["pools"]]


def test_what_is_named_outside_the_path_counts_only_if_it_may_change_nodes(repository):
    before = NODES_AND_WEB | application("web", file=EAST_APP) | beneath("east", elsewhere("v1", path="."))
    repository.change(before, {"web/app.yaml": thing("apps/v1", "Deployment", replicas=2), "nodes/mc.yaml": config("b")})
    repository.run("diff", "--against=HEAD", "east", "--fail-on=reboot")


@pytest.mark.parametrize(
    "user",
    [
        *(
            f"apiVersion: argoproj.io/v1alpha1\nkind: Application\nname: &name nodes\nspec:\n  source:\n    path: {path}\n"
            for path in (">-\n      nodes", "&path nodes", "*name", "!!str nodes")
        ),
        '{"kind": "PolicyGenerator", "policies": [{"manifests": [{"path": "../nodes"}]}]}',
    ],
)
def test_a_path_is_followed_however_it_is_written(repository, user):
    repository.change({"own/a.yaml": user, "nodes/mc.yaml": config()}, {"nodes/mc.yaml": config("b")})
    repository.run("diff", "--against=HEAD", "own", "--fail-on=reboot", status=1)


def labelled(made, **labels):
    return made | {"metadata": made["metadata"] | {"labels": labels}}


def patched_by(patch):
    return patch_file({"mc.yaml": config()}, None) | listing(
        "../base", folder="hub", patches=[{"path": "../own/a.yaml"}]
    ) | {"own/a.yaml": patch}


def role(name):
    return config(role=name) | {"spec": {}}


def butane(local):
    files = [{"path": CHRONY, "contents": {"local": local}}]
    return {"variant": "openshift", "version": "4.18.0", "metadata": config()["metadata"], "storage": {"files": files}}


OWN = "own/a.yaml"
LARGE = kubelet(100, {"matchLabels": {"size": "large"}})
GPU = {"other/mc.yaml": config(role="gpu"), OWN: pool("worker")}


# A folder is a cluster of its own, so where a file's change is decided, the folder's may only be in doubt.
@pytest.mark.parametrize("path", ["own", OWN])
@pytest.mark.parametrize(
    ("before", "after", "of_file", "of_folder"),
    [
        (GPU, pool("worker", "gpu"), 1, 2),
        (GPU, pool("worker", "none"), 0, 0),
        ({"other/k.yaml": LARGE, OWN: pool("worker")}, labelled(pool("worker"), size="large"), 1, 2),
        (
            beneath("other", placed("east") | {"placement.yaml": None}) | {OWN: placed("east")["placement.yaml"]},
            placed("west")["placement.yaml"],
            2,
            2,
        ),
        (patched_by(role("worker")), role("master"), 1, 1),
        ({"other/mc.yaml": config("b", name="50"), OWN: config()}, config(name="10"), 1, 2),
        ({"other/mc.yaml": config("b", name="50"), OWN: config()}, config(name="60"), 0, 0),
        ({"other/mc.yaml": config("b", name="50", role="master"), OWN: config()}, config(name="10"), 0, 0),
        (
            {"other/mc.yaml": with_spec("50", kernelArguments=["a=1"]), OWN: with_spec("99", kernelArguments=["a=2"])},
            with_spec("10", kernelArguments=["a=2"]),
            1,
            2,
        ),
        (NODE_CHART | application("chart", helm={"valueFiles": ["../" + OWN]}) | {OWN: "spec: a"}, "spec: b", 2, 2),
        ({"mc.bu": butane(OWN), OWN: "a"}, "b", 1, 1),
    ],
)
def test_a_change_is_held_against_the_rest_of_the_checkout(repository, before, after, of_file, of_folder, path):
    repository.install_butane()
    repository.change(before | beneath("web", NODE_BASE), {"web/nodes/mc.yaml": config("b")})
    gate = ["diff", "--against=HEAD", path, "--fail-on=reboot"]
    repository.run(*gate)
    repository.write({OWN: after})
    repository.run(*gate, status=of_file if path == OWN else of_folder)


@pytest.mark.parametrize(
    ("before", "after", "paths", "status"),
    [
        (GPU, {OWN: pool("worker", "gpu"), "other/mc.yaml": config("b", role="gpu")}, [OWN], 1),
        ({"README.md": ""}, {OWN: config(), "own/b.yaml": config(name="98")}, [OWN, "own/b.yaml"], 1),
        (
            {"own/mc.bu": butane("a"), "own/a": "a", "own/b": "b"} | NODE_BASE,
            {"own/mc.bu": butane("b"), "nodes/mc.yaml": config("b")},
            ["own", "own/mc.bu", "nodes"],
            1,
        ),
        (
            NODE_BASE,
            listing("mc.yaml", "../own", folder="nodes") | listing("a.yaml", folder="own") | {OWN: thing("v1", "Service")},
            ["own", "nodes"],
            0,
        ),
    ],
)
def test_a_change_that_lies_partly_outside_the_path_is_judged_whole(repository, before, after, paths, status):
    repository.install_butane()
    repository.change(before, after)
    for path in paths:
        repository.run("diff", "--against=HEAD", path, "--fail-on=reboot", status=status)


@pytest.mark.parametrize(("other", "status"), [(pool("worker"), 0), (thing("v1", "Namespace", "infra"), 2)])
def test_a_pool_must_be_named_in_the_path_or_by_a_node_object(repository, other, status):
    repository.change({OWN: config(), "other/a.yaml": other}, {})
    repository.run("diff", "--against=HEAD", "own", "--pool=infra", status=status)


ANY_OBJECT = {"charts/raw/Chart.yaml": {"name": "raw"}, "charts/raw/templates/a.yaml": "{{ toYaml .Values.object }}"}
USES_RAW = {"east/Chart.yaml": {"name": "east", "dependencies": [{"name": "raw", "repository": "file://../charts/raw"}]}}


def inflating(**more):
    return listing(folder="east", helmGlobals={"chartHome": "../charts"}, helmCharts=[{"name": "raw", **more}])


@pytest.mark.parametrize("path", [".", "east", "charts/raw/templates/a.yaml"])
@pytest.mark.parametrize(
    ("user", "status"),
    [
        (inflating(valuesInline={"object": config()}), 2),
        (inflating(valuesFile="v.yaml") | {"east/v.yaml": {"object": config()}}, 2),
        (inflating(valuesInline={"object": thing("v1", "Service")}), 0),
        (application("charts/raw", file=EAST_APP, helm={"valuesObject": {"object": config()}}), 2),
        (USES_RAW | {"east/values.yaml": {"raw": {"object": config()}}}, 2),
        (USES_RAW | {"east/templates/mc.yaml": 'kind: MachineConfig\nspec: {{ include "raw" . }}'}, 2),
        (
            {
                "east/r.yaml": thing(
                    "helm.toolkit.fluxcd.io/v2",
                    "HelmRelease",
                    chart={"spec": {"chart": "charts/raw", "sourceRef": {"name": "own"}}},
                    valuesFrom=[{"kind": "ConfigMap", "name": "v"}],
                ),
                "east/v.yaml": thing("v1", "ConfigMap", "v") | {"data": {"values.yaml": json.dumps({"object": config()})}},
            },
            2,
        ),
        (USES_RAW, 0),
    ],
)
def test_a_chart_with_no_node_object_counts_if_it_may_print_one(repository, user, status, path):
    repository.change(ANY_OBJECT | user, {"charts/raw/templates/a.yaml": ""})
    repository.run("diff", "--against=HEAD", path, "--fail-on=reboot", status=status)


def test_a_file_counts_in_a_chart_that_links_to_it(repository):
    repository.write(NODE_CHART | {"chart/templates/b.yaml": '{{ .Files.Get "ntp" }}', "own/ntp": "a"})
    (repository.top / "chart/ntp").symlink_to("../own/ntp")
    repository.change({}, {"own/ntp": "b"})
    repository.run("diff", "--against=HEAD", "own", "--fail-on=reboot", status=2)


def test_a_path_may_deliver_the_folder_above_it(repository):
    repository.change({"east/mc.yaml": config()} | beneath("east/flux", flux("./east")), {"east/mc.yaml": config("b")})
    repository.run("diff", "--against=HEAD", "east/flux", "--fail-on=reboot", status=1)


@pytest.mark.parametrize("old", ["old", "untracked/old"])
@pytest.mark.parametrize("sides", ["{}/nodes nodes", "{} .", "--against=HEAD ."])
def test_the_old_checkout_may_lie_in_the_new_one(repository, sides, old):
    sides = sides.format(old).split()
    repository.change(NODE_BASE | application("nodes"), {"nodes/mc.yaml": config() | {"status": {}}})
    repository.git("worktree", "add", "--quiet", "--detach", old)
    repository.run("diff", *sides, "--fail-on=reboot")
    repository.write({"nodes/mc.yaml": config("b")})
    repository.run("diff", *sides, "--fail-on=reboot", status=1)


def test_a_chart_above_a_folder_does_not_hide_it(repository):
    repository.change({OWN: config(), "Chart.yaml": {"name": "all"}}, {OWN: config("b")})
    repository.run("diff", "--against=HEAD", "own", "--fail-on=reboot", status=1)


@pytest.mark.parametrize(
    ("name", "make", "status"),
    [
        ("node.ign", lambda text: json.dumps(config(text)["spec"]["config"]), 1),
        ("own.yaml", lambda text: labelled(config(text)), 1),
        ("own.yaml", lambda text: labelled(config(text, name="rendered-worker-a")), 2),
        ("own.bu", lambda text: butane(text) | {"variant": "fcos"}, 2),
        ("own.txt", config, 1),
        (".hidden/own.yaml", config, 1),
        ("own.yaml.j2", config, 2),
        ("README.md", str, 0),
    ],
)
def test_a_file_that_is_named_counts_whatever_its_name_and_its_pool(repository, name, make, status):
    repository.change({name: make("a"), "other.yaml": config(name="other", path="/etc/other")}, {name: make("b")})
    repository.run("diff", "--against=HEAD", name, "--fail-on=reboot", status=status)


def test_a_file_of_values_may_be_named(repository):
    template = {"mc.yaml.j2": "kind: MachineConfig\nspec: {{ ntp }}\n"}
    repository.change(template | {"prod.env": "ntp=a\n"}, {"prod.env": "ntp=b\n"})
    assert "has values" in repository.run("diff", "--against=HEAD", "prod.env", "--fail-on=reboot", status=2)


def test_the_revision_may_have_no_file_at_all(repository):
    repository.change({}, {OWN: config()})
    repository.run("diff", "--against=HEAD", "own", "--fail-on=reboot", status=1)


def test_an_overlay_that_only_shares_a_base_is_not_asked_about(repository):
    repository.change(OVERLAYS | listing("../../base", folder="overlays/more"), {"base/mc.yaml": config("b")})
    said = repository.run("diff", "--against=HEAD", "overlays/west", "--fail-on=reboot", status=1)
    assert "overlays/more" not in said
    said = repository.run("diff", "--against=HEAD", "base", "--fail-on=reboot", status=1)
    assert "base: pool worker" in said and "overlays/more: pool worker" in said


def test_a_link_from_outside_leads_to_the_old_file(repository):
    repository.write(patch_file({"mc.yaml": config()}, None) | {OWN: role("worker")})
    (repository.top / "hub/patch.yaml").symlink_to("../" + OWN)
    repository.change({}, {OWN: role("master")})
    repository.run("diff", "--against=HEAD", "own", "--fail-on=reboot", status=1)


def test_what_butane_includes_from_outside_the_path_counts(repository):
    repository.install_butane()
    repository.change({"own/mc.bu": butane("files/chrony"), "files/chrony": "a"}, {"files/chrony": "b"})
    repository.run("diff", "--against=HEAD", "own", "--fail-on=reboot", status=1)


def test_an_unchanged_path_passes_whatever_git_ignores_elsewhere(repository):
    repository.change(NODE_BASE | {".gitignore": "nodes/mc.yaml", OWN: config()}, {})
    repository.run("diff", "--against=HEAD", "own", "--fail-on=reboot")
    repository.gate(status=2)


def test_two_checkouts_are_judged_as_a_revision_is(repository):
    repository.change(patched_by(role("worker")) | listing(folder="own"), {OWN: role("master")})
    repository.git("worktree", "add", "--quiet", "--detach", "../old")
    repository.run("diff", "../old/own", "own", "--fail-on=reboot", status=1)


def test_a_file_is_named_from_the_path_that_was_given(repository):
    repository.change({OWN: config(), "other/mc.yaml": config(role="master", name="m")}, {OWN: config("b")})
    repository.top /= "own"
    said = repository.run("diff", "--against=HEAD", ".", "--fail-on=reboot", status=1)
    assert said.startswith("from rendered-worker") and "[a.yaml:" in said
