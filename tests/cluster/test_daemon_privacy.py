"""What the daemon's records give away, to other users and to whoever gets a copy of /var."""

import json
import subprocess
from typing import Callable

from hosts import CURRENT, PULL_SECRET, QUIET, REBOOTS, A, Host, Live, config

from rigs.kube import wait_for
from rigs.scratch import STATE, Json

OWN = "/var/lib/mcd-agent"
KUBELET_CA = "/etc/kubernetes/kubelet-ca.crt"
REGISTRY_CA = "/etc/docker/certs.d/registry.example/ca.crt"


def logins(**by_registry: str) -> str:
    return json.dumps({"auths": {registry: {"auth": auth} for registry, auth in by_registry.items()}})


def with_logins(tag: str, **by_registry: str) -> Json:
    return config(tag, {PULL_SECRET: logins(**by_registry), QUIET: tag})


def holding(text: str, *directories: object) -> list[str]:
    return subprocess.run(["grep", "-rl", text, *map(str, directories)], capture_output=True, text=True).stdout.split()


def test_a_replaced_pull_secret_leaves_the_records(bare: Host) -> None:
    root = bare.root
    first = with_logins("first", a="REAL")
    bare.provision(first)
    root.write(f"{STATE}/orig{PULL_SECRET}.mcdorig", logins(a="REAL"), 0o600)
    bare.start(first)
    bare.update(with_logins("added", a="REAL", b="SECOND"))
    assert len(list(root.path(f"{OWN}/history").iterdir())) == 2, "an added login replaces none"
    bare.replace(PULL_SECRET, logins(a="REAL", own="ADMINISTRATORS"))
    bare.controller.wait_state("Degraded", PULL_SECRET)
    root.run("repair")
    bare.controller.wait_state("Done")

    bare.update(with_logins("dummy", a="ZW1wdHk6ZW1wdHk="))
    assert holding("REAL", root.root) == holding("SECOND", root.root) == []
    assert len(holding("ADMINISTRATORS", root.path(f"{OWN}/edits"))) == 1


def test_it_stays_until_the_update_is_accepted_and_then_leaves(live: Live) -> None:
    live.start()
    live.update(with_logins("first", a="REAL"))
    check = live.node.path("/etc/mcd-agent/health.d/waits")
    check.parent.mkdir(parents=True, exist_ok=True)
    check.write_text("#!/bin/sh\nexec test -e /var/healthy\n")
    check.chmod(0o755)
    dummy = config("dummy", {PULL_SECRET: logins(a="dummy"), REBOOTS: "new"})
    live.controller.desire(dummy)
    live.controller.wait_state("Working", "health.d/waits exits with status 1", timeout=120)
    assert str(live.node.path(f"{OWN}/fallback")) in holding("REAL", live.node.path(OWN))
    live.node.path("/var/healthy").touch()
    live.controller.wait_done(dummy)
    wait_for(lambda: holding("REAL", live.node.path(OWN), live.node.path(STATE)) == [], "the old pull secret to go")


def test_a_start_closes_what_an_earlier_release_left(host: Host) -> None:
    root = host.root
    host.update(config("b", {QUIET: "b"}))
    assert host.daemon.stop() == 0
    root.write(f"{OWN}/history/00000001", '{"config":"old","format":1,"image":""}\n' + json.dumps(with_logins("old", a="REAL")))
    for path, mode in ((OWN, 0o755), (CURRENT, 0o644)):
        root.path(path).chmod(mode)
    host.daemon.start()
    wait_for(lambda: holding("REAL", root.root) == [], "the old pull secret to go")
    assert [root.path(path).stat().st_mode & 0o777 for path in (OWN, CURRENT)] == [0o700, 0o600]


def test_of_the_cas_that_leave_a_clusters_config_only_the_clusters_own_stay(bare: Host, set_policy: Callable[..., None]) -> None:
    set_policy("/etc", {"type": "None"})
    first = config("first", {KUBELET_CA: "ca", REGISTRY_CA: "ca"})
    bare.provision(first)
    bare.start(first)
    bare.update(A)
    assert bare.root.has(KUBELET_CA) and not bare.root.has(REGISTRY_CA)
