"""An API server with the objects that the operator would have made, and the controllers that act on its pools."""

import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Optional, TypeVar

import yaml

from rigs import CHECKOUT
from rigs.kube import PREFIX, Cluster, collection_of, controller_config
from rigs.needs import given
from rigs.pools import base_config
from rigs.pools.drain_controller import DrainController
from rigs.pools.node_controller import NodeController
from rigs.pools.objects import Json, name_of, timestamp
from rigs.pools.render_controller import RenderController
from rigs.pools.upstream import RealController, api_in, install_watched_crds, published_crd
from rigs.pools.watching import Background, Caches
from rigs.scratch import machine_config

Value = TypeVar("Value")

DEFAULT, PREVIEW = "Default", "TechPreviewNoUpgrade"
# A FeatureGate lists its gates by release. So one cluster can hold both sets, and a program's release picks one.
RELEASES = {DEFAULT: "4.22.0", PREVIEW: "4.22.1"}
FEATURE_SET_LABEL = "feature-set"


@dataclass(frozen=True)
class Options:
    controller: Optional[Path] = None  # machine-config-controller. Without it, the stand-ins run.
    daemon: Optional[Path] = None  # machine-config-daemon.
    crds: Optional[Path] = None  # A folder with openshift/api in it. Without it, the CRDs are those of any Cluster.
    feature_set: str = DEFAULT
    patience: float = 300  # Seconds, for each wait.

    @staticmethod
    def from_environment() -> "Options":
        """By the options of ./dev test-real."""
        paths = [Path(path) if (path := given(option)) else None for option in ("controller", "daemon", "source")]
        feature_set = given("feature-set") or DEFAULT
        assert feature_set in RELEASES, f"the feature set is {feature_set}, and must be {' or '.join(RELEASES)}"
        return Options(paths[0], paths[1], paths[2] and api_in(paths[2]), feature_set)


class Stage(Cluster):
    """Its pools are independent, and each may be used from a thread of its own."""

    def __init__(self, options: Options) -> None:
        super().__init__()
        self.options = options
        self.background = Background()
        self.admin_file = self.directory / "admin.conf"
        # For setting up a machine: the certificate authority is not thread-safe, and many boots at once are no faster.
        self.workshop = threading.Lock()
        self._real: Optional[RealController] = None

    def __enter__(self) -> "Stage":
        super().__enter__()
        return self

    def close(self) -> None:
        self.background.stopped.set()
        if self._real:
            self._real.close()
        super().close()

    def install_crd(self, plural: str) -> None:
        if not self.options.crds:
            return super().install_crd(plural)
        crd = published_crd(self.options.crds, plural, self.options.feature_set)
        # A cluster lacks the CRD of a feature that its set leaves off.
        assert crd or published_crd(self.options.crds, plural, PREVIEW), f"{self.options.crds} has no CRD of {plural}"
        if crd:
            self.add_crd(crd)

    def _start(self) -> None:
        super()._start()
        self.admin_file.write_text(self.admin_kubeconfig())
        if self.options.controller or self.options.daemon:
            install_watched_crds(self)
        self.caches = Caches(self, self.background)
        self._add_admission()
        self._add_settings()
        if self.options.controller:
            self._real = RealController(self.options.controller, self.admin_file, RELEASES[self.options.feature_set])
        else:
            RenderController(self, self.caches, self.background)
            NodeController(self, self.caches, self.background, self._is_gated)
            DrainController(self, self.caches, self.background)
        self._add_controller_config(self._real.version() if self._real else "stand-in")
        base = machine_config("00-base", base_config.FILES, base_config.UNITS)
        self.make(PREFIX + "v1", "MachineConfig", "00-base", base["spec"], labels={PREFIX + "role": "worker"})

    @staticmethod
    def _is_gated(pool: Json) -> bool:
        return bool(pool["metadata"]["labels"][FEATURE_SET_LABEL] == PREVIEW)

    def feature_set(self, wants_preview: bool) -> str:
        """For a new pool. A real controller has one set for all of them."""
        return PREVIEW if wants_preview and not self._real else self.options.feature_set

    def make(self, api: str, kind: str, name: str, spec: Json, status: Optional[Json] = None, **metadata: Any) -> Json:
        resource = {"apiVersion": api, "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec}
        made = self.create(resource)
        return dict(self.patch(f"{collection_of(resource)}/{name}/status", {"status": status}) if status else made)

    def _add_admission(self) -> None:
        policy, binding = yaml.safe_load_all((CHECKOUT / "packaging/kubernetes/base/admission.yaml").read_text())
        self.request("POST", "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies", policy)
        self.create(binding)
        account = {"name": "default", "namespace": "default"}  # No pod is admitted without it.
        self.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account})

    def _add_settings(self) -> None:
        def gates(feature_set: str) -> Json:
            names = {"enabled": ["IrreconcilableMachineConfig"], "disabled": ["OSStreams", "BootImageSkewEnforcement"]}
            names["enabled" if feature_set == PREVIEW else "disabled"].append("ImageModeStatusReporting")
            lists = {state: [{"name": name} for name in listed] for state, listed in names.items()}
            return {"version": RELEASES[feature_set], **lists}

        self.make("config.openshift.io/v1", "FeatureGate", "cluster", {}, {"featureGates": list(map(gates, RELEASES))})
        spec = {"managementState": "Managed", "nodeDisruptionPolicy": base_config.POLICY}
        status = {"observedGeneration": 1, "nodeDisruptionPolicyStatus": {"clusterPolicies": base_config.POLICY}}
        self.make("operator.openshift.io/v1", "MachineConfiguration", "cluster", spec, status)

    def _add_controller_config(self, version: str) -> None:
        infrastructure = {"apiVersion": "config.openshift.io/v1", "kind": "Infrastructure", "spec": {}}
        config = controller_config(infra={**infrastructure, "status": {"controlPlaneTopology": "HighlyAvailable"}})
        templates = {"type": "TemplateControllerCompleted", "status": "True", "lastTransitionTime": timestamp()}
        status = {"observedGeneration": 1, "conditions": [templates]}
        notes = {PREFIX + "generated-by-version": version}
        self.make(PREFIX + "v1", "ControllerConfig", name_of(config), config["spec"], status, annotations=notes)

    def wait(self, probe: Callable[[], Optional[Value]], what: Callable[[], str]) -> Value:
        """Returns the first true value that the probe gives. `what` is called only if none comes."""
        deadline = time.monotonic() + self.options.patience
        while not (value := probe()):
            assert not self.background.failures, self.background.failures[0]
            assert time.monotonic() < deadline, f"timed out waiting for {what()}"
            assert not self.background.stopped.wait(0.1), "the stage has closed"
            if self._real:
                self._real.check()
        return value
