"""The two sides that --against makes of a git checkout."""

import shutil

import pytest

from rigs.gitops import CHART, GENERATOR, NODE_BASE, REBOOT, application, application_set, config, flux, listing, placed, thing


def test_what_helm_has_fetched_and_git_ignores_is_no_change(repository):
    repository.change({"a/Chart.yaml": "name: a", ".gitignore": "*.tgz"}, {"a/charts/b.tgz": "1"})
    repository.gate()


@pytest.mark.parametrize("path", [".", "nodes"])
@pytest.mark.parametrize("built", ["out/all.yaml", "nodes/zz.built.yaml", "nodes/new/zz.built.yaml", "nodes/out/a.yaml"])
def test_what_git_ignores_is_no_change_and_hides_none(repository, built, path):
    gate = ("diff", "--against=HEAD", path, "--fail-on=reboot")
    overriding = {built: config("other", name="zz"), "nodes/new/README.md": "a"}
    repository.change({"nodes/mc.yaml": config(), ".gitignore": "out/\n*.built.yaml\n"}, overriding)
    assert repository.run(*gate) == "no change reaches a node\n"
    repository.write({"nodes/mc.yaml": config("b")})
    repository.run(*gate, status=1)


def test_a_new_file_counts_beside_an_ignored_one(repository):
    repository.change({".gitignore": "*.log\n"}, {"new/a.log": "a", "new/mc.yaml": config()})
    assert repository.needs(status=1) == {"worker": REBOOT}


def test_what_git_ignores_is_under_no_limit(repository):
    repository.change(NODE_BASE | {".gitignore": "cache/\n"}, {"cache/" + "a/" * 40 + "b.yaml": "a: b"})
    repository.gate()


@pytest.mark.parametrize("pattern", ["nodes/", "mc.yaml"])
def test_a_config_that_leaves_git_is_removed_though_its_file_stays(repository, pattern):
    repository.change({"nodes/mc.yaml": config()}, {".gitignore": pattern})
    repository.git("rm", "--quiet", "--cached", "nodes/mc.yaml")
    assert repository.needs(status=1) == {"worker": REBOOT}


def test_an_ignored_config_that_an_overlay_lists_cannot_pass(repository):
    repository.change(NODE_BASE | {".gitignore": "mc.yaml\n"}, {})
    assert "nodes/mc.yaml: is ignored by git" in repository.gate(status=2)
    repository.gate("--trust=nodes/mc.yaml")


@pytest.mark.parametrize("path", [".", "own"])
@pytest.mark.parametrize("pattern", ["out/", "mc.yaml"])
@pytest.mark.parametrize("link, target", [("own/a.yaml", "../out/mc.yaml"), ("own/a", "../out")])
def test_an_ignored_config_behind_a_link_cannot_pass(repository, link, target, pattern, path):
    (repository.top / "own").mkdir()
    (repository.top / link).symlink_to(target)
    repository.change({".gitignore": pattern}, {"out/mc.yaml": config()})
    assert "is ignored by git" in repository.run("diff", "--against=HEAD", path, "--fail-on=reboot", status=2)


@pytest.mark.parametrize(
    ("user", "ignored"),
    [
        (application("out"), {"out/mc.yaml": config()}),
        (application("out/east"), {"out/east/mc.yaml": config()}),
        (application("out"), listing("../nodes", folder="out")),
        (application("web"), {"web/built.yaml": config()}),
        (application_set("{{path}}", git={"directories": [{"path": "out/*"}]}), {"out/east/mc.yaml": config()}),
        (flux("./web"), {"web/more/built.yaml": config()}),
        (application("web"), {"web/built.yaml": placed("east")["binding.yaml"]}),
        (CHART, {"chart/values.yaml": "spec: a"}),
        ({"g.yaml": GENERATOR | {"policies": [{"manifests": [{"path": "out/mc.yaml"}]}]}}, {"out/mc.yaml": config()}),
        ({"chart/Chart.yaml": "name: c"}, {"chart/templates/built.yaml": config()}),
        (listing("../out", folder="east"), listing("../nodes", folder="out")),
    ],
)
def test_what_git_ignores_cannot_pass_where_it_is_used(repository, user, ignored):
    tracked = NODE_BASE | {".gitignore": "out/\nbuilt.yaml\n", "web/more/a.yaml": thing("v1", "Service")}
    repository.change(tracked | {"chart/.gitignore": "values.yaml"}, ignored)
    repository.gate()
    repository.change(user, {})
    named, cause = repository.gate(status=2).removeprefix("not evaluated: ").split(": ", 1)
    assert next(iter(ignored)).startswith(named) and cause.startswith("is ignored by git")


@pytest.mark.parametrize(
    ("tracked", "ignored"),
    [
        (application("web"), {"web/built.yaml": thing("v1", "Secret")}),
        (application("web"), {"web/out/mc.yaml": config()}),
        (flux("./"), {"out/mc.yaml": config()}),
        (application("nodes"), {"nodes/built.yaml": config("b")}),
    ],
)
def test_a_delivery_need_not_use_what_git_ignores_in_its_folder(repository, tracked, ignored):
    repository.change(NODE_BASE | {".gitignore": "out/\nbuilt.yaml\n"} | tracked, ignored)
    repository.gate()


def test_a_config_in_another_checkout_cannot_pass(repository):
    repository.change(listing("vendor/mc.yaml"), {"vendor/mc.yaml": config()})
    repository.git("init", "--quiet", "vendor")
    assert "vendor/mc.yaml: is in another checkout" in repository.gate(status=2)


def test_an_ignored_patch_cannot_pass(repository):
    overlay = listing("mc.yaml", patches=[{"path": "p.yaml", "target": {"kind": "MachineConfig"}}])
    patch = [{"op": "add", "path": "/spec/kernelType", "value": "realtime"}]
    repository.change(overlay | {"mc.yaml": config(), ".gitignore": "p.yaml\n"}, {"p.yaml": patch})
    assert "p.yaml: is ignored by git" in repository.gate(status=2)


def test_an_ignored_file_of_a_secret_is_the_same_on_both_sides(repository):
    secret = [{"name": "pull-secret", "namespace": "openshift-config", "files": ["auth"]}]
    overlay = listing("mc.yaml", secretGenerator=secret, generatorOptions={"disableNameSuffixHash": True})
    repository.change(overlay | {"mc.yaml": config(), "auth": "{}", ".gitignore": "auth\n"}, {})
    repository.run("diff", "--against=HEAD", ".")


def test_a_path_that_git_ignores_is_refused(repository):
    repository.change({".gitignore": "out/\n"}, {"out/east/mc.yaml": config()})
    repository.run("diff", "--against=HEAD", "out/east", status=2)
    assert 'git ignores "out/' in repository.errors


def test_nothing_is_written_through_a_link_of_the_revision(repository, tmp_path):
    (tmp_path / "outside").mkdir()
    (repository.top / "a").symlink_to(tmp_path / "outside")
    repository.change(NODE_BASE | {".gitignore": "*.log\n"}, {})
    (repository.top / "a").unlink()
    repository.write({"a/b.log": "a", "a/README.md": "a"})
    repository.git("add", "--all")
    repository.gate()
    assert list((tmp_path / "outside").iterdir()) == []


@pytest.mark.parametrize("path", [".", "east"])
@pytest.mark.parametrize(
    ("before", "after", "status"),
    [({"west/mc.yaml": config()}, {}, 2), ({}, {"west/a.conf": "a"}, 2), ({"west/a.png": "a"}, {}, 0)],
)
def test_a_sparse_checkout_must_have_all_that_may_matter(repository, before, after, status, path):
    repository.change({"east/mc.yaml": config()} | before, after)
    repository.git("add", "--all")
    repository.git("commit", "--quiet", "--allow-empty", "--message=after")
    repository.git("sparse-checkout", "set", "east")
    repository.run("diff", "--against=HEAD^", path, status=status)
    assert ('the sparse checkout lacks "west/' in repository.errors) == (status == 2)


@pytest.mark.parametrize("link, target", [("b/more.yaml", "../a/more.yaml"), ("c", "a")])
def test_a_new_link_gives_another_cluster_the_config(repository, link, target):
    repository.change(
        {"a/mc.yaml": config(), "b/mc.yaml": config(), "a/more.yaml": config(name="1", path="/etc/1")}, {}
    )
    (repository.top / "a/again.yaml").symlink_to("mc.yaml")
    (repository.top / link).symlink_to(target)
    assert repository.needs(status=1) == {f"{link[0]}/worker": REBOOT}


def test_a_submodule_is_compared_with_its_old_commit(repository):
    repository.write({"vendor/mc.yaml": config()})
    for step in (["init", "--quiet"], ["add", "--all"], ["commit", "--quiet", "--message=first"]):
        repository.git("-C", "vendor", *step)
    repository.change({}, {"vendor/README.md": "news"})
    for status, after in ((0, {}), (1, {"vendor/mc.yaml": None})):
        repository.write(after)
        repository.git("-C", "vendor", "add", "--all")
        repository.git("-C", "vendor", "commit", "--quiet", "--message=next")
        repository.gate(status=status)
    repository.run("diff", "--against=HEAD", "vendor", status=2)
    assert "revisions of its own" in repository.errors
    repository.top /= "vendor"
    repository.run("diff", "--against=HEAD^", ".", status=1)


@pytest.mark.parametrize("state", ["absent", "behind"])
def test_a_changed_submodule_must_be_checked_out(repository, state):
    repository.write({"vendor/README.md": "a", ".gitmodules": '[submodule "vendor"]\npath = vendor\nignore = all\n'})
    for step in (["init", "--quiet"], ["add", "--all"], ["commit", "--quiet", "--message=first"]):
        repository.git("-C", "vendor", *step)
    repository.change({}, {"vendor/mc.yaml": config()})
    for step in (["add", "--all"], ["commit", "--quiet", "--message=next"]):
        repository.git("-C", "vendor", *step)
    repository.git("update-index", "vendor")
    repository.gate(status=1)
    repository.git("-C", "vendor", "checkout", "--quiet", "HEAD^")
    if state == "absent":
        shutil.rmtree(repository.top / "vendor/.git")
    repository.gate(status=2)
    assert 'the submodule "vendor" has changed' in repository.errors


def test_a_hooks_environment_does_not_move_the_top(repository, monkeypatch):
    repository.change(NODE_BASE, {"README.md": "a"})
    monkeypatch.setenv("GIT_DIR", str(repository.top / ".git"))
    repository.run("diff", "--against=HEAD", "nodes", "--fail-on=reboot")


@pytest.mark.parametrize("how", ["link", "untracked", "assumed", "staged", "deleted"])
def test_the_revision_shares_no_change_with_the_work_tree(repository, how):
    repository.write(
        {"a/other/app.yaml": thing("apps/v1", "Deployment"), "a/b/mc.yaml": config(), "data": config(name="98")}
    )
    (repository.top / "a/other/link.yaml").symlink_to("../../data")
    repository.change({}, {})
    if how == "assumed":
        repository.git("update-index", "--assume-unchanged", "a/b/mc.yaml")
    new = config(name="97", path="/etc/new")
    changes = {
        "link": {"data": config(name="98", path="/etc/new")},
        "assumed": {"a/b/mc.yaml": config("b")},
        "deleted": {"a/b/mc.yaml": config(path="/etc/b")},
    }
    repository.write(changes.get(how, {f"a/b/{how}.yaml": new}))
    if how in ("staged", "deleted"):
        repository.git(*(["add", "--all"] if how == "staged" else ["rm", "-rf", "a/b", "a/other/link.yaml"]))
    repository.gate(status=1)


def test_a_path_that_is_a_link_to_somewhere_new_is_refused(repository):
    (repository.top / "live").symlink_to("v1")
    repository.change({"v1/mc.yaml": config(), "v2/mc.yaml": config("b")}, {})
    (repository.top / "live").unlink()
    (repository.top / "live").symlink_to("v2")
    repository.run("diff", "--against=HEAD", "live", "--fail-on=reboot", status=2)
    assert 'the link "live" has changed' in repository.errors
