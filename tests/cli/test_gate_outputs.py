"""Two files of objects, as Helm or a generator prints them, get the checks of two folders."""

import subprocess

import pytest
import yaml

from rigs import BUILD_DIR
from rigs.gitops import NODE_BASE, application, beneath, config, elements, elsewhere, kubelet, placed, pool, template, thing

WEB = thing("v1", "Service")
HOOK = config()
HOOK["metadata"]["annotations"] = {"helm.sh/hook": "pre-upgrade"}

UNLABELLED = config() | {"metadata": {"name": "99-own"}}


def sites(*folders):
    made = elements(*folders)["set.yaml"]
    made["spec"]["template"]["spec"]["source"]["repoURL"] = "https://git.invalid/own"
    return [made]


SELECTS_A = kubelet(1, {"matchLabels": {"a": ""}})


def labelled_pool(key, value=""):
    return pool("worker") | {"metadata": {"name": "infra", "labels": {key: value}}}


def node(role):
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a", "labels": {f"node-role.kubernetes.io/{role}": ""}}}


def binding(placement):
    return placed("east")["binding.yaml"] | {"placementRef": {"name": placement}}


def compare(repository, old, new, status):
    repository.write({"old.yaml": yaml.safe_dump_all(old), "new.yaml": yaml.safe_dump_all(new)})
    return repository.run("diff", "old.yaml", "new.yaml", "--fail-on=reboot", status=status) + repository.errors


@pytest.mark.parametrize(
    ("old", "new", "status", "said"),
    [
        (placed("east").values(), placed("west").values(), 2, "placement changes"),
        ([config(), *elsewhere("v1", chart="c").values()], [config(), *elsewhere("v2", chart="c").values()], 2, "delivers"),
        ([config(), WEB], [config(role="master"), WEB], 1, "pool master needs a reboot"),
        ([config()], [config(role="master")], 1, "pool master needs a reboot"),
        ([UNLABELLED], [config()], 2, "differs in a role"),
        ([config()], [config(name="99_Own")], 2, "metadata.name"),
        ([config(), *sites("web")], [config(), *sites("web", "nodes")], 2, "not among these files"),
        ([config(name="rendered-a"), kubelet(1)], [config(name="rendered-a"), kubelet(2)], 2, "another object"),
        ([config(name="rendered-a"), node("worker")], [config(name="rendered-a"), node("infra")], 2, "another object"),
        ([config(name="rendered-a"), binding("a")], [config(name="rendered-a"), binding("b")], 2, "another object"),
        ([pool("worker")], [pool("worker", "infra")], 2, "MachineConfigs that are elsewhere"),
        ([pool("worker"), config()], [pool("worker", "gpu"), config()], 2, "MachineConfigs that are elsewhere"),
        ([pool("worker")], [pool("worker") | {"metadata": {"name": "infra", "labels": {"a": ""}}}], 2, "a label"),
        ([pool("worker")], [pool("worker") | {"metadata": {"name": "infra", "labels": {"helm.sh/chart": "c-2"}}}], 0, "no change"),
        ([pool("worker")], [labelled_pool("app.kubernetes.io/part-of")], 2, "a label"),
        ([pool("worker"), config()], [labelled_pool("a"), config()], 2, "a label"),
        ([pool("worker"), SELECTS_A], [labelled_pool("a"), SELECTS_A], 1, "reboot"),
        ([pool("worker"), SELECTS_A], [labelled_pool("a", "other"), SELECTS_A], 2, "a label"),
        ([config(), WEB], [config(), pool("worker", "infra")], 0, "no change"),
        ([config(), binding("a")], [config(), binding("b")], 2, "policy that is not among"),
        ([config(), placed("east")["placement.yaml"]], [config(), placed("west")["placement.yaml"]], 2, "may place"),
        ([template("a")], [template("b")], 1, "reboot"),
        ([config()], [HOOK], 2, "synced in another way"),
        ([WEB], [config(), WEB], 1, "added /etc/chrony.conf"),
        ([config(), WEB], [config(), thing("v1", "Service", port=1)], 0, "no change from"),
    ],
)
def test_all_in_two_outputs_is_compared(repository, old, new, status, said):
    assert said in compare(repository, old, new, status)


def test_two_folders_of_one_checkout_stay_apart_though_they_name_a_third(repository):
    def side(name, text):
        return beneath(name, application("nodes") | {"mc.yaml": config(text, name="98", path="/etc/a")})

    repository.write(NODE_BASE | side("old", "a") | side("new", "b"))
    repository.run("diff", "old", "new", "--fail-on=reboot", status=1)
    repository.write(side("new", "a"))
    assert "uses more of its checkout" in repository.run("diff", "old", "new", "--fail-on=reboot", status=2)


@pytest.mark.parametrize(("folder", "status"), [("docs", 0), ("theirs", 2)])
def test_an_element_may_name_a_folder_that_is_not_here(repository, folder, status):
    folders = {"web/a.yaml": WEB, "docs/a.yaml": WEB}
    repository.change(folders | {"set.yaml": sites("web", "old")[0]}, {"set.yaml": sites("web", "old", folder)[0]})
    repository.gate(status=status)


@pytest.mark.parametrize("flags", ["", "--pool=worker"])
def test_the_outputs_may_come_through_pipes(repository, flags):
    repository.write({f"{each}.yaml": yaml.safe_dump_all([config(each), WEB]) for each in "ab"})
    script = f'"$0" diff <(cat a.yaml) <(cat b.yaml) --fail-on=reboot {flags}'
    done = subprocess.run(["bash", "-c", script, BUILD_DIR / "mcd-agent"], cwd=repository.top, capture_output=True)
    assert done.returncode == 1 and b"reboot (for /etc/chrony.conf" in done.stdout, done.stderr
