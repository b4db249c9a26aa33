"""A release of OpenShift, as far as the machine-config operator's source and programs make one."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

import yaml

from rigs.kube import NAMESPACE
from rigs.pools.objects import Json
from rigs.pools.upstream import api_in, published_crd

CRD_PLURALS = {
    "config": """apiservers clusterimagepolicies clusteroperators clusterversions criocredentialproviderconfigs dnses
        featuregates imagedigestmirrorsets imagepolicies images imagetagmirrorsets infrastructures networks nodes
        proxies schedulers""",
    "operator": "imagecontentsourcepolicies machineconfigurations",
    "machineconfiguration": """containerruntimeconfigs controllerconfigs internalreleaseimages kubeletconfigs
        machineconfignodes machineconfigpools machineconfigs machineosbuilds machineosconfigs pinnedimagesets""",
}
GATES_LEFT_OFF = {"OSStreams"}  # It inspects the release's payload in a registry.


@dataclass(frozen=True)
class Release:
    version: str
    source: Path
    operator: Path
    controller: Path
    daemon: Path

    def crds(self, feature_set: str) -> list[Json]:
        wanted = [(group, plural) for group, plurals in CRD_PLURALS.items() for plural in plurals.split()]
        found = [published_crd(api_in(self.source) / group, plural, feature_set) for group, plural in wanted]
        return [crd for crd in found if crd]

    def gates(self, feature_set: str) -> Json:
        lines = (api_in(self.source) / "features.md").read_text().splitlines()
        table = [[cell.strip() for cell in line.split("|")[1:]] for line in lines]
        column = table[0].index(f"{feature_set} on SelfManagedHA")
        is_on = {row[0]: "Enabled" in row[column] and row[0] not in GATES_LEFT_OFF for row in table[2:] if row}
        return {
            "version": self.version,
            "enabled": [{"name": name} for name in is_on if is_on[name]],
            "disabled": [{"name": name} for name in is_on if not is_on[name]],
        }

    def manifests(self, name: str, image_of: Callable[[str], str]) -> list[Json]:
        """Those of one file in install/, with the placeholders filled in as in a release's payload."""
        text = (self.source / f"install/0000_80_machine-config_{name}.yaml").read_text()
        text = re.sub(r"placeholder\.url[\w./]*:([\w-]+)", lambda match: image_of(match[1]), text)
        documents = yaml.safe_load_all(text.replace("0.0.1-snapshot", self.version))
        return [each for each in documents if each and each["metadata"].get("namespace", NAMESPACE) == NAMESPACE]
