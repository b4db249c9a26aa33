"""The gate's model of the objects that generate MachineConfigs, against the real controller's offline render."""

import functools
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
import yaml

from rigs import BUILD_DIR
from rigs.needs import need_given
from rigs.scratch import Json

MCO, CONFIG = "machineconfiguration.openshift.io/v1", "config.openshift.io/v1"
POOLS = ("master", "worker")
MASTERS = {
    "machineConfigPoolSelector": {"matchLabels": {"pools.operator.machineconfiguration.openshift.io/master": ""}}
}
TRUST = {"rootOfTrust": {"policyType": "PublicKey", "publicKey": {"keyData": "a2V5"}}}
MIRROR = {"source": "a.example.com", "mirrors": ["b.example.com"]}


def thing(api: str, kind: str, namespace: str = "", **spec: object) -> Json:
    return {"apiVersion": api, "kind": kind, "metadata": {"name": "cluster", "namespace": namespace}, "spec": spec}


def kubelet(**spec: object) -> Json:
    return thing(MCO, "KubeletConfig", **MASTERS, **spec)  # type: ignore[arg-type]


def runtime(**settings: object) -> Json:
    return thing(MCO, "ContainerRuntimeConfig", **MASTERS, containerRuntimeConfig=settings)  # type: ignore[arg-type]


def image(**sources: object) -> Json:
    return thing(CONFIG, "Image", registrySources=sources)


CASES = {
    "pods": kubelet(kubeletConfig={"maxPods": 300}),
    "reserved": kubelet(kubeletConfig={"systemReserved": {"memory": "3Gi"}}),
    "log-level": kubelet(logLevel=4),
    "sizing": kubelet(autoSizingReserved=True),
    "pids": runtime(pidsLimit=2048),
    "overlay": runtime(overlaySize="8G"),
    "source-policy": thing(
        "operator.openshift.io/v1alpha1", "ImageContentSourcePolicy", repositoryDigestMirrors=[MIRROR]
    ),
    "digests": thing(CONFIG, "ImageDigestMirrorSet", imageDigestMirrors=[MIRROR]),
    "never": thing(
        CONFIG, "ImageDigestMirrorSet", imageDigestMirrors=[MIRROR | {"mirrorSourcePolicy": "NeverContactSource"}]
    ),
    "tags": thing(CONFIG, "ImageTagMirrorSet", imageTagMirrors=[MIRROR]),
    "insecure": image(insecureRegistries=["a.example.com"]),
    "blocked": image(blockedRegistries=["a.example.com"]),
    "allowed": image(allowedRegistries=["a.example.com"]),
    "search": image(containerRuntimeSearchRegistries=["a.example.com"]),
    "cluster-policy": thing(CONFIG, "ClusterImagePolicy", scopes=["a.example.com"], policy=TRUST),
    "policy": thing(CONFIG, "ImagePolicy", "app", scopes=["a.example.com"], policy=TRUST),
    "latency": thing(CONFIG, "Node", workerLatencyProfile="MediumUpdateAverageReaction"),
    "tls": thing(CONFIG, "APIServer", tlsSecurityProfile={"type": "Old", "old": {}}),
}


def write(folder: Path, objects: list[Json]) -> Path:
    folder.mkdir(exist_ok=True)
    (folder / "objects.yaml").write_text(yaml.safe_dump_all(objects))
    return folder


@functools.cache
def rendered(case: str) -> Path:
    """A folder with each pool's config, on the controller's own sample of a cluster."""
    source, work = need_given("source"), Path(tempfile.mkdtemp())
    sample = source / "pkg/controller/bootstrap/testdata/bootstrap"
    gates = [
        {"version": version, "enabled": [{"name": "SigstoreImageVerification"}]}
        for version in ("0.0.1-snapshot", "4.21.0", "4.22.0")
    ]
    objects = [thing(CONFIG, "FeatureGate") | {"status": {"featureGates": gates}}, *([CASES[case]] if case else [])]
    # A controller takes only the ControllerConfig of its own version.
    version = subprocess.check_output([need_given("controller"), "version"], text=True).split()[1].rpartition("-")[0]
    settings = yaml.safe_load((sample / "machineconfigcontroller-controllerconfig.yaml").read_text())
    settings["metadata"]["annotations"][MCO[:-2] + "generated-by-version"] = version
    inputs = write(work / "in", [settings, *objects])
    for pool in POOLS:
        shutil.copy(sample / f"{pool}.machineconfigpool.yaml", inputs)
    flags = [f"--manifest-dir={inputs}", f"--dest-dir={work}", f"--templates={source}/templates"]
    flags.append(f"--pull-secret={sample}/machineconfigcontroller-pull-secret")
    subprocess.run([need_given("controller"), "bootstrap", *flags], check=True)
    for pool in POOLS:
        next(work.glob(f"machine-configs/rendered-{pool}-*")).rename(work / pool)
    return work


def actions(*arguments: object) -> set[str]:
    result = subprocess.run(
        [BUILD_DIR / "mcd-agent", "diff", "--output=json", *map(str, arguments)], capture_output=True
    )
    assert result.returncode in (0, 1), result.stderr
    return {action["type"] for action in json.loads(result.stdout)["actions"]}


@pytest.mark.parametrize("pool", POOLS)
@pytest.mark.parametrize("case", CASES)
def test_adding_and_removing_an_object_needs_what_the_real_render_needs(tmp_path: Path, case: str, pool: str) -> None:
    pools = [
        thing(MCO, "MachineConfig") | {"metadata": {"name": name, "labels": {MCO[:-2] + "role": name}}}
        for name in POOLS
    ]
    folders = [write(tmp_path / "without", pools), write(tmp_path / "with", [*pools, CASES[case]])]
    configs = [rendered("") / pool, rendered(case) / pool]
    for direction in (list, reversed):
        assert actions(*direction(folders), f"--pool={pool}") == actions(*direction(configs))  # type: ignore[operator]
