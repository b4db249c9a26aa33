"""Plays the cluster-version operator. It heeds `desiredUpdate` and `overrides`, and puts back an edited ConfigMap."""

import contextlib
from typing import TYPE_CHECKING

from rigs import kube
from rigs.openshift.release import Release
from rigs.pools.objects import Json, name_of, timestamp
from rigs.pools.watching import PASSING_ERRORS

if TYPE_CHECKING:
    from rigs.openshift.stage import Stage

CLUSTER_VERSION = "/apis/config.openshift.io/v1/clusterversions/version"
IMAGES = "machine-config-operator-images"


def minor_of(version: str) -> list[str]:
    return version.split(".")[:2]


class VersionOperator:
    def __init__(self, stage: "Stage") -> None:
        self.stage = stage
        self.release: Release = stage.releases[0]
        self._images: Json = {}

    def install(self) -> None:
        self._roll_out(self.release)
        self.stage.apply(*self.release.manifests("06_clusteroperator", str))
        self.stage.background.start(self._run)

    def _run(self) -> None:
        while not self.stage.background.stopped.wait(1):
            with contextlib.suppress(*PASSING_ERRORS):
                self._reconcile(self.stage.get(CLUSTER_VERSION))

    def _reconcile(self, cluster: Json) -> None:
        wanted = cluster["spec"].get("desiredUpdate", {}).get("version", self.release.version)
        is_refused = self._unmanaged() and minor_of(wanted) != minor_of(self.release.version)
        if wanted != self.release.version and not is_refused:
            [release] = [each for each in self.stage.releases if each.version == wanted]
            self.stage.apply(*release.crds(self.stage.feature_set))
            self._roll_out(release)
        elif IMAGES not in self._unmanaged() and self.stage.images_data() != self._images["data"]:
            self.stage.apply(self._images)
        elif cluster["status"]["history"][0]["state"] != "Completed" and self.stage.operator_version() == wanted:
            cluster["status"]["history"][0] |= {"state": "Completed", "completionTime": timestamp()}
            self.stage.request("PUT", CLUSTER_VERSION + "/status", cluster)

    def _unmanaged(self) -> set[str]:
        overrides = self.stage.get(CLUSTER_VERSION)["spec"].get("overrides", [])
        return {each["name"] for each in overrides if each["unmanaged"]}

    def _roll_out(self, release: Release) -> None:
        stage, version = self.stage, release.version
        stage.log(f"--- release {version}")
        gates = [
            release.gates(stage.feature_set),
            *stage.get(kube.FEATURE_GATE).get("status", {}).get("featureGates", []),
        ]
        stage.patch(kube.FEATURE_GATE + "/status", {"status": {"featureGates": gates}})
        cluster = stage.get(CLUSTER_VERSION)
        desired = {"version": version, "image": f"example.com/release@sha256:{version.encode().hex():0<64}"}
        entry = {**desired, "state": "Partial", "verified": False, "startedTime": timestamp(), "completionTime": None}
        history = [entry, *cluster.get("status", {}).get("history", [])]
        status = {
            "desired": desired,
            "history": history,
            "observedGeneration": 1,
            "versionHash": "",
            "availableUpdates": [],
        }
        stage.request("PUT", CLUSTER_VERSION + "/status", cluster | {"status": status})

        def image_of(name: str) -> str:
            image = f"example.com/{name}@{stage.registry.push(name, version, {'usr/share/release': version})}"
            stage.release_of_image[image] = release
            return image

        self.release, [self._images] = release, release.manifests("02_images.configmap", image_of)
        rest = [
            each for name in ("00_rbac", "05_osimageurl", "04_deployment") for each in release.manifests(name, image_of)
        ]
        unmanaged = self._unmanaged()
        stage.apply(*(each for each in (self._images, *rest) if name_of(each) not in unmanaged))
