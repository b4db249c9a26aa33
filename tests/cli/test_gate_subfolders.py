"""A folder is compared with all that it uses of its checkout."""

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
    placed,
    pool,
    pool,
    thing,
    version,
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
            ".",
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


@pytest.mark.parametrize("path", ["own", "own/a.yaml"])
@pytest.mark.parametrize(
    ("others", "before", "after", "status"),
    [
        ({"mc.yaml": config(role="gpu")}, pool("worker"), pool("worker", "gpu"), 1),
        ({"mc.yaml": config(role="gpu")}, pool("worker"), pool("worker", "none"), 0),
        (placed("east") | {"placement.yaml": None}, placed("east")["placement.yaml"], placed("west")["placement.yaml"], 2),
    ],
)
def test_a_selector_in_the_folder_chooses_among_all_of_the_checkout(repository, others, before, after, status, path):
    repository.change(beneath("other", others) | {"own/a.yaml": before}, {"own/a.yaml": after})
    repository.run("diff", "--against=HEAD", path, "--fail-on=reboot", status=status)
