"""Pinned image sets, with a real registry. containerd stands in for CRI-O."""

import contextlib
import json
import secrets
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Iterator

import pytest
from hosts import PULL_SECRET, RELOADS, A, B, Host, Live, Skip, config

from rigs import kube
from rigs.kube import PINNED_IMAGE_SETS, PREFIX, Cluster, wait_for
from rigs.managed import Controller
from rigs.needs import need_tree
from rigs.registry import AUTH, Registry
from rigs.runtime import PINS, Runtime, ask, pins_in
from rigs.scratch import Json, file
from rigs.slow_link import SlowLink

ROLE = "node-role.kubernetes.io/"
NO_LOGINS = config("no-logins", {PULL_SECRET: "{}"})


@pytest.fixture(scope="module")
def registry(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Registry]:
    started = Registry(need_tree("trixie"), tmp_path_factory.mktemp("pins") / "registry")
    yield started
    started.stop()


@pytest.fixture
def link(registry: Registry, cleanup: contextlib.ExitStack) -> SlowLink:
    return cleanup.enter_context(SlowLink(registry.port))


def publish(registry: Registry, address: str = "", content: str = "") -> str:
    """A new image, which is large enough to stall on a SlowLink."""
    digest = registry.push("t/app", "", {"data": content or secrets.token_hex(500_000)})
    return f"{address or registry.address}/t/app@{digest}"


@dataclass
class Sets:
    """The cluster's side, for a Ready node of the pool "pins"."""

    controller: Controller
    cleanup: contextlib.ExitStack

    def __post_init__(self) -> None:
        self.cluster = self.controller.cluster
        self.add_pool("pins")
        self.label(pins="")
        self.set_conditions(Ready="True")

    def add_pool(self, name: str) -> None:
        spec = {"nodeSelector": {"matchLabels": {ROLE + name: ""}}}
        spec["machineConfigSelector"] = {"matchLabels": {PREFIX + "role": name}}
        pool = {"apiVersion": PREFIX + "v1", "kind": "MachineConfigPool", "metadata": {"name": name}, "spec": spec}
        self.cluster.create(pool)
        self.cleanup.callback(self.cluster.delete, f"{kube.MACHINE_CONFIG_POOLS}/{name}")

    def label(self, **roles: Any) -> None:
        labels = {ROLE + role: value for role, value in roles.items()}
        self.cluster.patch(f"{kube.NODES}/{self.controller.name}", {"metadata": {"labels": labels}})

    def set_conditions(self, **statuses: str) -> None:
        conditions = [{"type": name, "status": status} for name, status in statuses.items()]
        self.cluster.patch(f"{kube.NODES}/{self.controller.name}/status", {"status": {"conditions": conditions}})

    def put(self, name: str, *images: str, role: str = "pins") -> None:
        resource = kube.pinned_image_set(name, role, *images)
        if self.cluster.get(f"{PINNED_IMAGE_SETS}/{name}"):
            self.cluster.patch(f"{PINNED_IMAGE_SETS}/{name}", resource)
        else:
            self.cluster.create(resource)
            self.cleanup.callback(self.delete, name)

    def delete(self, name: str) -> None:
        self.cluster.delete(f"{PINNED_IMAGE_SETS}/{name}")

    def report(self) -> Json:
        return dict(self.cluster.get(f"{kube.MACHINE_CONFIG_NODES}/{self.controller.name}") or {})

    def entries(self) -> dict[str, Json]:
        return {each.pop("name"): each for each in self.report().get("status", {}).get("pinnedImageSets", [])}

    def wait(self, name: str, holds: Callable[[Json], object], what: str) -> Json:
        return wait_for(lambda: [each for key, each in self.entries().items() if key == name and holds(each)], what)[0]

    def wait_pending(self, name: str, generation: int = 1) -> None:
        self.wait(name, lambda entry: entry == {"desiredGeneration": generation}, f"{name} to be pending")

    def wait_pulled(self, name: str, generation: int = 1) -> None:
        wanted = {"desiredGeneration": generation, "currentGeneration": generation}
        self.wait(name, lambda entry: entry == wanted, f"{name} to be pulled")

    def wait_failed(self, name: str, words: str) -> str:
        entry = self.wait(name, lambda entry: words in entry.get("lastFailedGenerationError", ""), f"{name}: {words}")
        assert "currentGeneration" not in entry and entry["lastFailedGeneration"] == entry["desiredGeneration"]
        return str(entry["lastFailedGenerationError"])

    def conditions(self) -> tuple[str, str]:
        """Progressing and Degraded."""
        found = self.cluster.conditions(self.controller.name)
        return found["PinnedImageSetsProgressing"]["status"], found["PinnedImageSetsDegraded"]["status"]


@pytest.fixture
def sets(controller: Controller, cleanup: contextlib.ExitStack) -> Sets:
    return Sets(controller, cleanup)


@pytest.fixture
def new(bare: Host) -> Host:
    bare.provision(NO_LOGINS)
    return bare


@pytest.fixture
def runtime(new: Host, tmp_path: Path, cleanup: contextlib.ExitStack) -> Runtime:
    return cleanup.enter_context(Runtime(new.root.path("/var"), new.root.path("/run"), tmp_path / "containerd.log"))


def pins(host: Host) -> list[str]:
    return pins_in(host.root.read(PINS) if host.root.has(PINS) else None)


def test_a_set_is_followed_as_it_is_changed_deleted_and_made_again(
    new: Host, sets: Sets, runtime: Runtime, registry: Registry, link: SlowLink
) -> None:
    first, second, slow = publish(registry), publish(registry), publish(registry, link.address)
    new.start(NO_LOGINS)
    sets.put("s", first, second)
    sets.wait_pulled("s")
    assert runtime.images() == {first, second} and pins(new) == sorted([first, second])
    assert sets.conditions() == ("False", "False")

    sets.put("s", first, slow)
    wait_for(lambda: link.stalled, "the pull to stall")
    sets.wait_pending("s", 2)
    assert pins(new) == sorted([first, slow]) and sets.conditions() == ("True", "False")

    sets.delete("s")
    wait_for(lambda: not link.stalled and not sets.entries(), "the pull to be cancelled")
    assert not new.root.has(PINS) and runtime.images() == {first, second}
    assert not list(new.root.path("/var/lib/mcd-agent").glob(f"edits/*{PINS}")), "the daemon's own file is no edit"

    sets.put("s", second)
    sets.wait_pulled("s")
    sets.put("s", first)
    sets.wait_pulled("s", 2)
    new.daemon.kill()
    sets.delete("s")
    sets.put("s", slow)
    new.daemon.start()
    sets.wait_pending("s")
    link.stalls = False
    sets.wait_pulled("s")
    assert pins(new) == [slow] and new.controller.states() == ["Done"]
    assert "warning: PinnedImageSet" not in new.daemon.log()


def test_a_missing_digest_fails_its_own_set_alone(new: Host, sets: Sets, runtime: Runtime, registry: Registry) -> None:
    good, other, missing = publish(registry), publish(registry), f"{registry.address}/t/app@sha256:{'0' * 64}"
    sets.put("bad", missing, other)
    sets.put("good", good)
    new.start(NO_LOGINS)
    assert missing in sets.wait_failed("bad", "not found")
    sets.wait_pulled("good")
    wait_for(lambda: sets.conditions() == ("False", "True"), "the rest to be pulled")
    assert runtime.images() == {good, other}

    # As the drain controller does, from an older read and with every condition False.
    path, status = f"{kube.MACHINE_CONFIG_NODES}/{new.controller.name}", sets.report()["status"]
    status["pinnedImageSets"] = [{"name": "bad", "desiredGeneration": 1, "currentGeneration": 1}]
    for condition in status["conditions"]:
        condition["status"] = "False"
    applied = {"apiVersion": PREFIX + "v1", "kind": "MachineConfigNode", "status": status}
    query = "/status?fieldManager=machine-config-operator&force=true"
    sets.cluster.request("PATCH", path + query, applied, "application/apply-patch+yaml")
    sets.wait_failed("bad", "not found")
    assert sets.conditions() == ("False", "True")

    sets.put("bad", other)
    sets.wait_pulled("bad", 2)
    assert sets.conditions() == ("False", "False") and new.controller.states() == ["Done"]


def test_credentials_go_only_to_their_own_registry(
    new: Host, sets: Sets, runtime: Runtime, tmp_path: Path, cleanup: contextlib.ExitStack
) -> None:
    private = Registry(need_tree("trixie"), tmp_path / "private", private=True)
    cleanup.callback(private.stop)
    mirror, stranger = (cleanup.enter_context(SlowLink(private.port)) for _ in range(2))
    runtime.kill()
    runtime.mirrors[private.address] = mirror.address
    runtime.start()
    own, foreign = publish(private, content="own"), publish(private, stranger.address, content="foreign")
    sets.put("own", own)
    sets.put("foreign", foreign)
    new.start(NO_LOGINS)
    sets.wait_failed("own", "cannot pull")

    auths = {private.address: {"auth": AUTH}, "127.0.0.1": {"auth": AUTH}, "broken.example": {"auth": "!"}}
    new.update(config("logins", {PULL_SECRET: json.dumps({"auths": auths})}))
    sets.wait_pulled("own")
    sets.wait_failed("foreign", "cannot pull")
    assert runtime.images() == {own} and mirror.sent and stranger.sent
    assert AUTH.encode() not in mirror.sent + stranger.sent and AUTH not in new.daemon.log()


def test_a_hung_registry_holds_nothing_up_and_its_pull_is_given_up(
    new: Host, skip: Skip, sets: Sets, runtime: Runtime, registry: Registry, link: SlowLink
) -> None:
    sets.put("hung", publish(registry, link.address))
    new.start(NO_LOGINS)
    (hung,) = wait_for(lambda: link.stalled.copy(), "the pull to stall")
    sets.put("good", publish(registry))
    sets.wait_pulled("good")
    new.update(config("next", {PULL_SECRET: "{ }"}))
    sets.wait_pending("hung")
    assert link.stalled == {hung}

    skip(15 * 60)
    sets.wait_failed("hung", "did not finish PullImage in 15m")
    wait_for(lambda: link.stalled and hung not in link.stalled, "another try")
    assert new.daemon.stop() == 0
    wait_for(lambda: not link.stalled, "the pull to end with the daemon")


@pytest.mark.parametrize("victim", ["daemon", "runtime"])
def test_a_kill_in_mid_pull_loses_nothing_and_claims_nothing(
    new: Host, sets: Sets, runtime: Runtime, registry: Registry, link: SlowLink, victim: str
) -> None:
    image = publish(registry, link.address)
    sets.put("s", image)
    new.start(NO_LOGINS)
    wait_for(lambda: link.stalled, "the pull to stall")
    sets.wait_pending("s")
    killed: Any = {"daemon": new.daemon, "runtime": runtime}[victim]
    killed.kill()
    wait_for(lambda: not link.stalled, "the pull to end")
    if victim == "runtime":
        sets.wait_failed("s", "the container runtime does not answer at /var/run/crio/crio.sock")
    killed.start()
    wait_for(lambda: link.stalled, "the next pull to stall")
    assert "currentGeneration" not in sets.entries()["s"]
    link.stalls = False
    sets.wait_pulled("s")
    assert runtime.images() == {image}


def test_a_full_disk_stops_pulls_but_not_a_set_that_is_there(
    new: Host, skip: Skip, sets: Sets, runtime: Runtime, registry: Registry, link: SlowLink
) -> None:
    subprocess.run(["mount", "-o", "remount,size=40m", new.root.path("/var")], check=True)
    there, slow, later = publish(registry), publish(registry, link.address), publish(registry)
    sets.put("slow", slow)
    sets.put("there", there)
    new.start(NO_LOGINS)
    sets.wait_pulled("there")
    wait_for(lambda: link.stalled, "the pull to stall")
    filler = new.root.write("/var/filler", bytes(33 << 20))
    sets.wait_failed("slow", "has less than 16% (6 MiB) free")
    wait_for(lambda: not link.stalled, "the pull to be cancelled")

    sets.put("again", there)
    sets.put("later", later)
    sets.wait_pulled("again")
    sets.wait_failed("later", "has less than 16%")
    assert runtime.images() == {there} and not link.stalled

    filler.unlink()
    link.stalls = False
    skip(30)
    sets.wait_pulled("slow")
    sets.wait_pulled("later")

    # It is small until it is unpacked.
    sets.put("huge", publish(registry, content="0" * (48 << 20)))
    error = sets.wait_failed("huge", "cannot pull")
    assert "no space left on device" in error or "less than 16%" in error
    assert new.controller.states() == ["Done"]


def test_images_that_the_kubelet_would_collect_count_as_room(
    new: Host, sets: Sets, runtime: Runtime, registry: Registry
) -> None:
    ask(runtime.home, "pull", publish(registry, content=secrets.token_hex(3 << 20)))
    var = new.root.path("/var")
    subprocess.run(["mount", "-o", "remount,size=60m", var], check=True)
    new.start(NO_LOGINS)
    new.root.write("/var/filler", bytes(shutil.disk_usage(var).free - (9 << 20)))  # 15% stays free.
    sets.put("small", publish(registry, content="small"))
    sets.wait_pulled("small")


def believe_only_the_runtime(
    sets: Sets, registry: Registry, drop_ins: Path, sockets: Path, reload: Callable[[], object]
) -> None:
    digest = registry.push("t/app", "tagged", {"data": secrets.token_hex(8)})
    by_tag, other = f"{registry.address}/t/app@{digest}", publish(registry, content=secrets.token_hex(8))
    ask(sockets, "pull", f"{registry.address}/t/app:tagged")
    sets.put("by-tag", by_tag)
    sets.wait_pulled("by-tag")
    assert ask(sockets, "pinned", by_tag) == "True"

    for name, text in {
        "later": '[crio.image]\npinned_images = ["example.com/theirs"]\n',
        "unparsable": "[crio.image\n",
    }.items():
        (drop_ins / "99-theirs").write_text(text)
        sets.put(name, other)
        sets.wait_failed(name, f"cannot pin {other}: CRI-O has it, but does not pin it")
        assert ask(sockets, "pinned", other) == "False"
        (drop_ins / "99-theirs").unlink()
        reload()
        sets.wait_pulled(name)
        assert ask(sockets, "pinned", other) == "True"
        sets.delete(name)
        wait_for(lambda: ask(sockets, "pinned", other) == "False", "the pin to go")


def test_an_image_is_pinned_only_if_the_runtime_says_so(
    new: Host, sets: Sets, runtime: Runtime, registry: Registry
) -> None:
    new.start(NO_LOGINS)
    believe_only_the_runtime(sets, registry, new.root.path(PINS).parent, runtime.home, lambda: None)


def test_what_is_removed_comes_back_and_a_restart_changes_nothing(
    new: Host, skip: Skip, sets: Sets, runtime: Runtime, registry: Registry
) -> None:
    image = publish(registry)
    sets.put("s", image)
    new.start(NO_LOGINS)
    sets.wait_pulled("s")
    before = sets.report()["status"]["pinnedImageSets"], new.root.path(PINS).stat().st_ino
    progressing = sets.cluster.conditions(new.controller.name)["PinnedImageSetsProgressing"]
    new.restart_after_kill()
    new.daemon.wait_log("is pulled and pinned", 2)
    new.wait_idle(0.3)
    assert (sets.report()["status"]["pinnedImageSets"], new.root.path(PINS).stat().st_ino) == before
    assert sets.cluster.conditions(new.controller.name)["PinnedImageSetsProgressing"] == progressing

    sets.set_conditions(Ready="True", DiskPressure="True")
    runtime.remove_all()
    new.root.path(PINS).unlink()
    skip(10 * 60)
    sets.wait_failed("s", "the node has DiskPressure")
    sets.set_conditions(Ready="True")
    sets.wait_pulled("s")
    assert runtime.images() == {image} and pins(new) == [image]


def test_a_node_follows_its_labels_to_another_pools_sets(
    new: Host, skip: Skip, sets: Sets, runtime: Runtime, registry: Registry
) -> None:
    own, shared = publish(registry), publish(registry)
    sets.add_pool("worker")
    sets.put("own", own)
    sets.put("shared", shared, role="worker")
    new.start(NO_LOGINS)
    sets.wait_pulled("own")
    assert pins(new) == [own]
    sets.label(worker="")
    wait_for(lambda: runtime.images() == {own, shared}, "the worker pool's image")
    assert set(sets.entries()) == {"own"}
    sets.label(pins=None)
    sets.wait_pulled("shared")
    assert pins(new) == [shared] and set(sets.entries()) == {"shared"}

    sets.label(worker=None)
    wait_for(lambda: not sets.entries() and not pins(new), "the node to have no set")
    earlier = len(sets.cluster.requests())
    skip(20 * 60)
    new.wait_idle(2)
    assert [each for each in sets.cluster.requests()[earlier:] if "machineconfigpools" in each["requestURI"]] == []


def test_the_pins_and_status_that_upstream_left_are_cleared(new: Host, sets: Sets) -> None:
    new.root.write(PINS, '[crio]\n  [crio.image]\n    pinned_images = ["r.example/old@sha256:0"]\n')
    name = new.controller.name
    spec = {"node": {"name": name}, "pool": {"name": "pins"}, "configVersion": {"desired": "not-yet-set"}}
    made = {"apiVersion": PREFIX + "v1", "kind": "MachineConfigNode", "metadata": {"name": name}}
    sets.cluster.create({**made, "spec": spec})
    path = f"{kube.MACHINE_CONFIG_NODES}/{name}/status?fieldManager=machine-config-operator&force=true"
    status = {"pinnedImageSets": [{"name": "old", "desiredGeneration": 4}]}
    sets.cluster.request("PATCH", path, {**made, "status": status}, "application/apply-patch+yaml")
    new.start(NO_LOGINS)
    wait_for(lambda: not sets.entries() and not new.root.has(PINS), "both to go")
    (kept,) = new.root.path("/var/lib/mcd-agent/edits").glob(f"*{PINS}")
    assert "r.example/old" in kept.read_text()


def test_a_config_that_has_the_drop_in_keeps_it(bare: Host, sets: Sets, registry: Registry) -> None:
    owning = config("owning", more=[file(PINS, "the config's")])
    bare.provision(owning)
    bare.start(owning)
    sets.put("s", publish(registry))
    sets.wait_failed("s", f"the node's config has a {PINS} of its own")
    assert bare.root.read(PINS) == "the config's" and bare.controller.states() == ["Done"]


def test_an_observer_neither_pulls_nor_pins(new: Host, sets: Sets, runtime: Runtime, registry: Registry) -> None:
    sets.put("s", publish(registry))
    new.root.write(PINS, "upstream's")
    new.controller.annotate(currentConfig=NO_LOGINS["metadata"]["name"], state="Done")
    new.daemon.flags.append("--observe")
    new.daemon.start()
    new.daemon.metrics()
    new.wait_idle()
    assert new.root.read(PINS) == "upstream's" and not runtime.images() and not sets.report()


@pytest.mark.parametrize("lack", ["type", "right"])
def test_without_the_type_or_the_right_there_is_one_warning(
    bare: Host, cluster: Cluster, cleanup: contextlib.ExitStack, lack: str
) -> None:
    if lack == "type":
        crd = f"{kube.CRDS}/pinnedimagesets.{PREFIX[:-1]}"
        cluster.delete(crd)
        cleanup.callback(cluster.install_crd, "pinnedimagesets")
        wait_for(lambda: not cluster.get(crd) and not cluster.get(PINNED_IMAGE_SETS), "its removal")
    else:
        role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/mcd-agent"
        rules = cluster.get(role)["rules"]
        cleanup.callback(cluster.patch, role, {"rules": rules})
        cluster.patch(role, {"rules": [rule for rule in rules if "pinnedimagesets" not in rule["resources"]]})
    bare.provision(A)
    bare.root.write(PINS, "upstream's")
    bare.start()
    bare.update(B)
    bare.daemon.wait_log("going without pinned image sets")
    bare.wait_idle(2)
    assert sum("pinnedimagesets" in line for line in bare.daemon.log().splitlines()) == 1
    assert bare.root.read(PINS) == "upstream's"
    assert bare.controller.states() == ["Done", "Working", "Done"]


def test_a_node_that_may_not_read_its_sets_is_not_counted_as_having_them(
    new: Host, sets: Sets, skip: Skip, cluster: Cluster, cleanup: contextlib.ExitStack
) -> None:
    role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/mcd-agent"
    rules = cluster.get(role)["rules"]
    cleanup.callback(cluster.patch, role, {"rules": rules})
    cluster.patch(role, {"rules": [rule for rule in rules if "pinnedimagesets" not in rule["resources"]]})
    cluster.patch(f"{kube.MACHINE_CONFIG_POOLS}/pins", {"spec": {"pinnedImageSets": [{"name": "s"}]}})
    new.start(NO_LOGINS)
    new.daemon.wait_log("going without pinned image sets")
    skip(30)
    wait_for(lambda: sets.entries() == {"s": {}}, "an entry with no generation")
    assert sets.conditions() == ("False", "True")
    assert "s: cannot read the set" in cluster.conditions(new.controller.name)["PinnedImageSetsDegraded"]["message"]

    cluster.patch(role, {"rules": rules})
    skip(240)
    wait_for(lambda: not sets.entries() and sets.conditions() == ("False", "False"), "the end of the report")


def test_crio_is_reloaded_once_for_each_change_and_never_inside_an_update(
    live: Live, sets: Sets, registry: Registry, tmp_path: Path, cleanup: contextlib.ExitStack
) -> None:
    cleanup.enter_context(Runtime(live.node.var, live.node.path("/run"), tmp_path / "containerd.log"))
    live.daemon.flags.append("--strict")
    live.start()
    live.update(config("no-logins", {PULL_SECRET: "{}"}))
    first, second = publish(registry), publish(registry)

    # A kill between the write and the end of the reload leaves the reload pending.
    live.node.path("/run/hold").touch()
    sets.put("s", first)
    wait_for(live.calls, "the reload")
    live.daemon.kill()
    live.node.path("/run/hold").unlink()
    wait_for(lambda: not live.node.run(["systemctl", "list-jobs", "--no-legend"]).stdout, "the reload to end")
    live.daemon.start()
    sets.wait_pulled("s")
    assert live.calls() == ["reload-crio a"] * 2

    live.node.path("/run/hold").touch()
    reloading = config("reloading", {PULL_SECRET: "{}", RELOADS: "new"})
    live.controller.desire(reloading)
    wait_for(lambda: len(live.calls()) == 3, "the update's reload")
    sets.put("s", second)
    live.node.path("/run/hold").unlink()
    live.controller.wait_done(reloading)
    sets.wait_pulled("s", 2)
    assert live.calls()[2:] == ["reload-crio new"] * 2 and pins_in(live.read(PINS)) == [second]
    assert "Degraded" not in live.controller.states()
