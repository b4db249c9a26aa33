"""Butane sources, with their outputs and the files that they include. Butane is a stand-in."""

import pytest
import yaml

from rigs.gitops import CHRONY, REBOOT, ROLE, beneath, config, listed, listing, mirrors, policy


def butane_source(text):
    metadata = {"name": "99-own", "labels": {ROLE: "worker"}}
    files = [{"path": CHRONY, "contents": {"source": "data:," + text}}]
    return {"variant": "openshift", "version": "4.18.0", "metadata": metadata, "storage": {"files": files}}


def butane_output(text):
    built = config(text)
    built["spec"]["config"] = {"ignition": {"version": "3.4.0"}, "storage": built["spec"]["config"]["storage"]}
    return built


def test_a_butane_source_is_built_or_held_against_its_output(repository):
    repository.change({"own.bu": butane_source("a")}, {"own.bu": butane_source("b")})
    repository.gate(status=2)
    assert "own.bu is a Butane source, and butane is not on the PATH" in repository.errors
    repository.change({"own.yaml": config("b")}, {"own.bu": butane_source("c")})
    repository.gate(status=2)
    assert "run butane again" in repository.errors

    repository.install_butane()
    assert "out of date" in repository.run("lint", ".", status=1)
    repository.change({"own.yaml": None}, {"own.bu": butane_source("d")})
    assert repository.needs(status=1) == {"worker": REBOOT}
    including = butane_source("")
    including["storage"]["files"][0]["contents"] = {"local": "files/chrony.conf"}
    repository.change({"own.bu": including, "files/chrony.conf": "a"}, {"files/chrony.conf": "b"})
    assert repository.needs(status=1) == {"worker": REBOOT}

    repository.change({"own.yaml": butane_output("b")} | listing("own.yaml"), {"files/chrony.conf": "c"})
    assert "out of date" in repository.run("lint", ".", status=1)
    repository.change({"files/chrony.conf": "b"}, {"own.bu": including | {"version": "4.19.0"}})
    repository.gate()


def test_a_butane_source_is_held_against_its_own_clusters_output_when_either_changes(repository):
    def cluster(name, source, output):
        return beneath(name, {"src/own.bu": butane_source(source), "own.yaml": butane_output(output)} | listing("own.yaml"))

    repository.install_butane()
    repository.change(cluster("east", "a", "a") | cluster("west", "b", "stale"), cluster("east", "c", "c"))
    assert repository.needs(status=1) == {"east/worker": REBOOT}
    repository.change({}, {"west/m.yaml": mirrors()} | listing("own.yaml", "m.yaml", folder="west"))
    repository.gate()
    repository.write(cluster("west", "d", "stale"))
    repository.gate(status=2)
    assert "west/src/own.bu: its output among these files is out of date" in repository.errors


def including(name):
    source = butane_source("")
    source["storage"]["files"][0]["contents"] = {"local": name}
    return source


@pytest.mark.parametrize(
    ("before", "edited", "path", "status"),
    [
        ({"butane/own.bu": including("a.conf")}, "files/worker/a.conf", ".", 1),
        ({"butane/own.bu": including("a.conf")}, "files/a.conf", "butane", 1),
        ({"own.bu": including("a.conf"), "dev/a.conf": "a"}, "prod/a.conf", ".", 2),
        ({"butane/prod/own.bu": including("a.conf"), "files/dev/a.conf": "a"}, "files/prod/a.conf", ".", 1),
        ({"butane/prod/own.bu": including("a.conf"), "files/prod/a.conf": "a"}, "files/dev/a.conf", ".", 0),
    ],
)
def test_butanes_files_are_the_nearest_in_the_checkout(repository, before, edited, path, status):
    repository.install_butane()
    repository.change(before | {edited: "a"}, {edited: "b"})
    repository.run("diff", "--against=HEAD", path, "--fail-on=reboot", status=status)


@pytest.mark.parametrize("is_built", [False, True])
def test_a_butane_source_belongs_to_the_output_in_its_parallel_folder(repository, is_built):
    def cluster(name, text):
        own = listed({"own.yaml": butane_output(text), "policy.yaml": policy()}, is_built)
        return {f"butane/{name}/own.bu": butane_source(text)} | beneath(f"clusters/{name}", own)

    repository.install_butane()
    repository.change(cluster("east", "a") | cluster("west", "b"), cluster("east", "c"))
    assert repository.needs(status=0) == {"clusters/east/worker": ["restart"]}
    repository.write({"butane/east/own.bu": yaml.safe_dump(butane_source("c")).replace("worker", "master")})
    repository.gate(status=2)
    assert "out of date" in repository.errors


@pytest.mark.parametrize("name", ["files/chrony.conf", "chrony.conf"])
def test_butanes_files_may_lie_in_another_folder(repository, name):
    source = butane_source("")
    source["storage"]["files"][0]["contents"] = {"local": name}
    before = {"butane/own.bu": source, "files/chrony.conf": "a", "nodes/own.yaml": config("a")}
    repository.change(before | listing("own.yaml", folder="nodes"), {"files/chrony.conf": "b"})
    repository.gate(status=2)
    assert "run butane again" in repository.errors

    repository.install_butane()
    repository.change({"nodes/own.yaml": None, "nodes/kustomization.yaml": None}, {"files/chrony.conf": "c"})
    assert repository.needs(status=1) == {"worker": REBOOT}


@pytest.mark.parametrize("file", [".gitattributes", "nodes/.gitattributes"])
@pytest.mark.parametrize(
    ("before", "after", "status"),
    [(None, "*.conf eol=crlf", 1), ("*.conf eol=crlf", None, 1), ("*.conf eol=crlf", "*.conf eol=crlf\n*.md text", 0)],
)
def test_attributes_that_change_an_included_files_line_ends_change_the_node(repository, file, before, after, status):
    repository.install_butane()
    repository.change({"nodes/own.bu": including("a.conf"), "nodes/a.conf": "a\n", file: before}, {file: after})
    repository.git("add", "--all")
    (repository.top / "nodes/a.conf").unlink()
    repository.git("checkout", "--quiet", "nodes/a.conf")
    repository.gate(status=status)


@pytest.mark.parametrize(("is_listed", "status"), [(False, 1), (True, 2)])
def test_an_output_that_git_ignores_changes_only_with_its_source(repository, is_listed, status):
    def source_and_output(text):
        return {"own.bu": butane_source(text), "own.yaml": butane_output(text)}

    repository.install_butane()
    overlay = listing("own.yaml") if is_listed else {}
    repository.change(source_and_output("a") | overlay | {".gitignore": "own.yaml\n"}, {"README.md": "a"})
    repository.gate()
    repository.write(source_and_output("b"))
    repository.gate(status=status)


def test_an_ignored_file_that_a_source_includes_needs_the_output_in_git(repository):
    repository.install_butane()
    including = butane_source("")
    including["storage"]["files"][0]["contents"] = {"local": "chrony.conf"}
    repository.change({"own.bu": including, ".gitignore": "*.conf"}, {"chrony.conf": "a"})
    assert "own.bu: includes a file that git ignores" in repository.gate(status=2)
    repository.change({"own.yaml": butane_output("a")}, {})
    repository.gate()
