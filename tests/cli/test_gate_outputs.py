"""Two files of objects, as Helm or a generator prints them, get the checks of two folders."""

import pytest
import yaml

from rigs.gitops import NODE_BASE, application, beneath, config, elsewhere, placed, thing

WEB = thing("v1", "Service")
HOOK = config()
HOOK["metadata"]["annotations"] = {"helm.sh/hook": "pre-upgrade"}


def compare(repository, old, new, status):
    repository.write({"old.yaml": yaml.safe_dump_all(old), "new.yaml": yaml.safe_dump_all(new)})
    return repository.run("diff", "old.yaml", "new.yaml", "--fail-on=reboot", status=status)


@pytest.mark.parametrize(
    ("old", "new", "status", "said"),
    [
        (placed("east").values(), placed("west").values(), 2, "placement changes"),
        ([config(), *elsewhere("v1", chart="c").values()], [config(), *elsewhere("v2", chart="c").values()], 2, "delivers"),
        ([config(), WEB], [config(role="master"), WEB], 1, "pool master needs a reboot"),
        ([config()], [config(role="master")], 1, "pool master needs a reboot"),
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
