"""What OpenShift's own programs need of the cluster, and the running of a real machine-config-controller.

The binary must run its render, node, drain and pinned-image-set controllers, and none that needs a release's templates.
"""

import re
import subprocess
from pathlib import Path
from typing import Optional

import yaml

from rigs.kube import Cluster, free_port, wait_for
from rigs.pools.objects import Json

# They wait for these to be listed, though no test makes one.
WATCHED_KINDS = {
    "config.openshift.io/v1": "ClusterVersion Image ImageDigestMirrorSet ImageTagMirrorSet Infrastructure Scheduler",
    "operator.openshift.io/v1alpha1": "ImageContentSourcePolicy",
    "machineconfiguration.openshift.io/v1": "ContainerRuntimeConfig KubeletConfig MachineOSBuild MachineOSConfig "
    "OSImageStream",
}
PROFILE = "include.release.openshift.io/self-managed-high-availability"


def api_in(source: Path) -> Path:
    """The copy of openshift/api in a checkout of the machine-config operator."""
    return source / "vendor/github.com/openshift/api"


def flags_for_controller(program: Path) -> list[str]:
    """After 4.22 it keeps a cache of OS streams in a folder that only its pod has."""
    usage = subprocess.run([program, "start", "--help"], capture_output=True, text=True, check=True).stdout
    return ["--streams-cache="] if "--streams-cache" in usage else []


def published_crd(directory: Path, plural: str, feature_set: str) -> Optional[Json]:
    """From a checkout of openshift/api, which has a file for each feature set and kind of cluster."""
    for path in sorted(directory.rglob(f"*_{plural}[-.]*yaml")):
        text = path.read_text()
        notes = yaml.safe_load(text.split("\nspec:")[0])["metadata"].get("annotations", {})
        if (
            "zz_generated.crd-manifests" in path.parts
            and PROFILE in notes
            and feature_set in notes.get("release.openshift.io/feature-set", feature_set).split(",")
        ):
            return dict(yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
    return None


def schemaless_crd(api: str, kind: str, plural: str) -> Json:
    group, version = api.split("/")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {"group": group, "scope": "Cluster", "names": {"plural": plural, "kind": kind}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {**spec, "versions": [{"name": version, "served": True, "storage": True, "schema": schema}]},
    }


def install_watched_crds(cluster: Cluster) -> None:
    for api, kinds in WATCHED_KINDS.items():
        for kind in kinds.split():
            plural = re.sub("y$", "ie", kind.lower()) + "s"
            cluster.add_crd(schemaless_crd(api, kind, plural))


class RealController:
    def __init__(self, program: Path, kubeconfig: Path, release: str) -> None:
        self.log = kubeconfig.with_name("machine-config-controller.log")
        flags = [f"--kubeconfig={kubeconfig}", f"--metrics-listen-address=127.0.0.1:{free_port()}"]
        with open(self.log, "wb") as log:
            argv = [str(program), "start", *flags, *flags_for_controller(program)]
            self._process = subprocess.Popen(argv, stdout=log, stderr=log, env={"RELEASE_VERSION": release})

    def check(self) -> None:
        assert self._process.poll() is None, f"machine-config-controller has ended:\n{self.log.read_text()[-3000:]}"

    def version(self) -> str:
        """It renders nothing until the ControllerConfig names this."""

        def logged() -> list[str]:
            self.check()
            return re.findall(r"Version: (\S+) \(", self.log.read_text())

        return wait_for(logged, "the controller to log its version")[0]

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
