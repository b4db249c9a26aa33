"""When and how kustomize is run. The kustomize of kubectl and oc is real."""

import json

import pytest
import yaml

from rigs.gitops import (
    APP,
    CHRONY,
    HUB,
    NODES_AND_WEB,
    OVERLAYS,
    REBOOT,
    REMOTE,
    WEST,
    config,
    kubelet,
    listing,
    operation,
    over,
    patch,
    policy_patch,
    thing,
    with_spec,
)
from rigs.needs import need_program


@pytest.mark.parametrize("kind", ["Kustomization", "Component"])
def test_a_remote_that_can_be_fetched_is_judged(repository, kind):
    is_base = kind == "Kustomization"
    for tag in "ab":
        own = with_spec("99-own", kernelArguments=[tag])
        remote = (
            listing("mc.yaml", folder="../remote")
            if is_base
            else listing(folder="../remote", kind=kind, patches=[{"path": "mc.yaml"}])
        )
        repository.write(remote | {"../remote/mc.yaml": own})
        for step in (["init", "--quiet"], ["add", "--all"], ["commit", "--quiet", "--message=next"], ["tag", tag]):
            repository.git("-C", "../remote", *step)
    for name in ("sh", "sed", "basename", "uname"):  # For git's submodule command.
        (repository.tools / name).symlink_to(need_program(name))

    def pinned(tag):
        url = f"file://{repository.top.parent}/remote?ref={tag}"
        return listing(url) if is_base else listing("mc.yaml", components=[url]) | {"mc.yaml": config()}

    repository.change(pinned("a"), pinned("b"))
    assert repository.needs(status=1) == {"worker": REBOOT} and "not evaluated" not in repository.gate(status=1)
    repository.write(pinned("mistyped"))
    assert "reboot" not in repository.gate(status=2)


def test_to_delete_a_file_that_an_overlay_makes_a_config_map_of_cannot_pass(repository):
    generated = [{"name": "user-ca-bundle", "files": ["ca-bundle.crt"]}]
    overlay = listing(namespace="openshift-config", configMapGenerator=generated)
    repository.change(overlay | {"ca-bundle.crt": "a"}, {"ca-bundle.crt": None})
    assert "cannot build" in repository.gate(status=2)


@pytest.mark.parametrize(
    "overlay",
    [
        listing("../mc.yaml", folder="east"),
        listing("../base", folder="east", secretGenerator=[{"name": "s", "envs": [".env"], "files": ["a=tls.key"]}]),
        listing("../base", folder="east", patches=["patch.yaml"])
        | {"east/patch.yaml": with_spec("99-own", fips=False)},
    ],
)
def test_an_overlay_is_judged_though_plain_kustomize_would_refuse_it(repository, overlay):
    source = "mc.yaml" if overlay["east/kustomization.yaml"]["resources"] == ["../mc.yaml"] else "base/mc.yaml"
    base = listing("mc.yaml", folder="base") if source != "mc.yaml" else {}
    repository.change(overlay | base | {source: config("a")}, {source: config("b")})
    assert f"[{source}:" in repository.gate("--stat", status=1)


def test_no_file_from_outside_the_checkout_is_built_into_an_overlay(repository):
    repository.write({"../outside.yaml": config(path="/etc/planted")})
    repository.change({}, listing("../outside.yaml"))
    assert "planted" not in repository.gate(status=2) + repository.errors


@pytest.mark.parametrize("folder", [".", "nodes", "clusters/east", "clusters/east/nodes"])
def test_a_folders_first_kustomization_changes_only_what_it_leaves_out(repository, folder):
    files = {f"{folder}/mc.yaml": config(), f"{folder}/more.yaml": config(name="1", path="/etc/1")}
    repository.change(files | {"clusters/west/mc.yaml": config("west")}, listing("mc.yaml", "more.yaml", folder=folder))
    repository.gate()
    repository.write(listing("mc.yaml", folder=folder))
    assert "removed /etc/1" in repository.gate("--stat", status=1)


def test_a_patch_file_can_switch_a_policy_on(repository):
    repository.change(policy_patch(disabled=True), policy_patch(disabled=False))
    assert repository.needs(status=1) == {"hub/worker": REBOOT}


@pytest.mark.parametrize("remotes", [[], [REMOTE]])
def test_no_overlay_is_built_twice_and_none_that_the_change_cannot_reach(repository, remotes):
    kubectl = repository.tools / "kubectl"
    real, log = kubectl.resolve(), repository.tools / "built"
    kubectl.unlink()
    kubectl.write_text(f'#!/bin/sh\n/bin/cat "$2/kustomization.yaml" >>{log}\nexec {real} "$@"\n')
    kubectl.chmod(0o755)
    base = HUB | APP
    before = NODES_AND_WEB | over(base) | listing("../base", folder="other")
    before |= listing("../base", *remotes, folder="hub")
    repository.change(before, listing("../base", *remotes, folder="hub", patches=[operation(*WEST, kind="Placement")]))
    repository.gate(status=2)
    built = log.read_text()
    assert (built.count("/hub"), built.count(REMOTE), built.count("resources")) == (2, len(remotes), 2 + len(remotes))


def test_each_overlay_is_a_cluster_and_a_finding_names_its_source(repository):
    repository.change(OVERLAYS, {"overlays/east/kustomization.yaml": patch("other")})
    assert repository.needs(status=1) == {"overlays/east/worker": REBOOT}
    assert "[base/mc.yaml:" in repository.run("diff", "--against=HEAD", "overlays/east", "--stat", status=1)
    assert repository.run("lint", ".", "--strict").endswith("1 config: 0 errors, 0 warnings\n")

    repository.write({"base/mc.yaml": config(mode=644)})
    [problem] = json.loads(repository.run("lint", ".", "--output=json", status=1))["problems"]
    assert problem["file"] == "base/mc.yaml"
    assert "mode: 644" in (repository.top / "base/mc.yaml").read_text().splitlines()[problem["line"] - 1]


@pytest.mark.parametrize("member", ["resources", "components"])
def test_to_add_the_folder_that_an_overlay_lacked_cannot_pass(repository, member):
    overlay = {"resources": ["mc.yaml"]}
    overlay.setdefault(member, []).append("more")
    more = {"more/app.yaml": thing("apps/v1", "Deployment")}
    more |= listing("app.yaml", folder="more", kind="Component" if member == "components" else "Kustomization")
    repository.change({"kustomization.yaml": overlay, "mc.yaml": config()}, more)
    assert "not evaluated" in repository.gate(status=2)


def test_kustomize_is_needed_only_for_an_overlay_that_the_change_reaches(repository):
    (repository.tools / "kubectl").unlink()
    repository.change(OVERLAYS, {"base/app.yaml": thing("apps/v1", "Deployment", replicas=2)})
    assert repository.gate() == "no change reaches a node\n"
    repository.write({"base/mc.yaml": config("b")})
    repository.gate(status=2)
    assert "none of kustomize, kubectl and oc is on the PATH" in repository.errors


def test_oc_builds_an_overlay_as_kubectl_does(repository):
    repository.change(OVERLAYS, {"base/mc.yaml": config("b")})
    by_kubectl = repository.gate(status=1)
    (repository.tools / "kubectl").unlink()
    (repository.tools / "oc").symlink_to(need_program("oc"))
    assert repository.gate(status=1) == by_kubectl


def test_a_patch_of_another_kind_counts_when_it_is_aimed_at_a_config(repository):
    overlay = {"resources": ["mc.yaml"], "patches": [{"path": "patch.yaml", "target": {"kind": "MachineConfig"}}]}
    before = {
        "kustomization.yaml": overlay,
        "mc.yaml": config(),
        "patch.yaml": thing("v1", "Any", kernelArguments=["a"]),
    }
    repository.change(before, {"patch.yaml": thing("v1", "Any", kernelArguments=["b"])})
    assert repository.needs(status=1) == {"worker": REBOOT}


def test_render_takes_one_overlay(repository):
    repository.write(OVERLAYS)
    assert "data:,east" in repository.run("render", "overlays/east", "--pool=worker")
    repository.run("render", ".", "--pool=worker", status=2)
    assert "name one overlay" in repository.errors


def test_kustomizes_output_can_be_given_as_two_files(repository):
    repository.write({f"{pods}.yaml": yaml.safe_dump_all([config(), kubelet(pods)]) for pods in (1, 2)})
    assert "pool master needs a reboot" in repository.run("diff", "1.yaml", "2.yaml", "--fail-on=reboot", status=1)


def test_in_markdown_text_stays_text_and_contents_stay_out(repository):
    hostile = "/etc/a\n```\n@someone <img>"
    files = {"[x](y)/kustomization.yaml": {"resources": ["mc.yaml"]}, "[x](y)/mc.yaml": config("planted", path=hostile)}
    repository.change({}, files)
    said = repository.gate("--output=markdown", status=1)
    outside, _, fenced = said.partition("```text\n")
    assert "**needs a reboot**" in outside and "[x]" not in outside and "@someone" not in outside
    assert [line for line in fenced.splitlines() if line.startswith("`")] == ["```"] and "planted" not in said


def test_show_names_the_owner_of_a_path(repository):
    repository.write(
        {"a.yaml": config(name="50-a"), "b.yaml": config(name="60-b"), "c.yaml": config(role="master", path="/etc/c")}
    )
    assert repository.run("show", CHRONY, "--config=.") == "pool worker: 60-b [b.yaml:13], over 50-a [a.yaml:13]\n"
    repository.run("show", "/etc/other", "--config=.", status=2)
    repository.run("show", "--config=.", "--pool", "worker", CHRONY, status=2)
    assert "--pool" in repository.errors
