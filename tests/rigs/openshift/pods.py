"""The pods of the operator's namespace, as their kubelets would run them."""

import base64
import contextlib
import subprocess
import time
from typing import TYPE_CHECKING, Optional

from rigs.kube import NAMESPACE
from rigs.ostree import write_files
from rigs.pools.objects import Json, name_of, timestamp
from rigs.pools.upstream import flags_for_controller
from rigs.pools.watching import PASSING_ERRORS

if TYPE_CHECKING:
    from rigs.openshift.stage import Stage

PODS = f"/api/v1/namespaces/{NAMESPACE}/pods"


class Pod:
    """Only its status is played."""

    def __init__(self, stage: "Stage", resource: Json) -> None:
        self.stage, self.name, self.spec = stage, name_of(resource), resource["spec"]
        self.container = self.spec["containers"][0]
        self._has_started = False

    def is_running(self) -> bool:
        return self._has_started

    def start(self) -> None:
        self._has_started = True

    def stop(self) -> None:
        self._has_started = False

    def environment(self) -> dict[str, str]:
        found: dict[str, str] = {}
        for source in self.container.get("envFrom", []):
            secret = self.stage.get(f"/api/v1/namespaces/{NAMESPACE}/secrets/{source['secretRef']['name']}") or {}
            found |= {key: base64.b64decode(value).decode() for key, value in secret.get("data", {}).items()}
        return found | {
            each["name"]: each.get("value", self.spec["nodeName"]) for each in self.container.get("env", [])
        }

    def live(self) -> None:
        path = f"{PODS}/{self.name}"
        while (pod := self.stage.pods.get(self.name)) and "deletionTimestamp" not in pod["metadata"]:
            with contextlib.suppress(*PASSING_ERRORS, AssertionError, subprocess.TimeoutExpired):  # A node reboots.
                if not self.is_running():
                    self.start()
                    ready = {"type": "Ready", "status": "True", "lastTransitionTime": timestamp()}
                    self.stage.patch(f"{path}/status", {"status": {"phase": "Running", "conditions": [ready]}})
            if self.stage.background.stopped.wait(0.5):
                return self.stop()
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            self.stop()
        self.stage.delete(f"{path}?gracePeriodSeconds=0")


class ControlPlanePod(Pod):
    """The operator or the controller, as a process of the box."""

    def __init__(self, stage: "Stage", resource: Json) -> None:
        super().__init__(stage, resource)
        # An overlay image has the programs of the release that it was laid over.
        self._release = stage.release_of_image.get(self.container["image"], stage.version_operator.release)
        self._home = stage.directory / self.name
        self._process: Optional["subprocess.Popen[bytes]"] = None
        self._images: Json = {}

    def is_running(self) -> bool:
        # A kubelet keeps a mounted ConfigMap up to date.
        if (images := self.stage.images_data()) != self._images:
            write_files(self._home, {"images.new": images["images.json"]})
            (self._home / "images.new").rename(self._home / "images.json")
            self._images = images
        return self._process is not None and self._process.poll() is None

    def start(self) -> None:
        if self._process is not None:
            time.sleep(5)
        name, release = self.container["name"], self._release
        write_files(self._home, {"kubeconfig": self.stage.account_kubeconfig(self.spec["serviceAccountName"])})
        if name == "machine-config-operator":
            program, flags = release.operator, [f"--images-json={self._home}/images.json"]
        else:
            program = release.controller
            flags = [f"--templates={release.source}/templates", *flags_for_controller(program)]
        argv = [program, *self.container["args"], f"--kubeconfig={self._home}/kubeconfig", *flags]
        with open(self.stage.out / f"{name}.log", "ab") as log:
            self._process = subprocess.Popen(argv, stdout=log, stderr=log, env=self.environment() | {"GOGC": "400"})

    def stop(self) -> None:
        if self._process is not None:
            self._process.terminate()
            self._process.wait(30)


class DaemonPod(Pod):
    """Its first container, as a service of its node."""

    def __init__(self, stage: "Stage", resource: Json) -> None:
        super().__init__(stage, resource)
        self._machine = stage.machines[self.spec["nodeName"]]
        self._boot: Optional[str] = None

    def is_running(self) -> bool:
        return self._machine.kubelet_boot() in ("", self._boot)

    def _image(self) -> str:
        name = self.container["image"]
        if name in self.stage.release_of_image:
            return self.stage.release_of_image[name].version
        return "overlay" if "operator-mcd-agent" in name else "agent"

    def start(self) -> None:
        machine, boot, secrets = self._machine, self._machine.kubelet_boot(), f"/var/lib/pods/{self.name}"
        account = f"/api/v1/namespaces/{NAMESPACE}/serviceaccounts/{self.spec['serviceAccountName']}"
        request = {"expirationSeconds": 86400, "boundObjectRef": {"apiVersion": "v1", "kind": "Pod", "name": self.name}}
        token = self.stage.request("POST", f"{account}/token", {"spec": request})["status"]["token"]
        write_files(machine.on_disk(secrets), {"token": token, "ca.crt": self.stage.ca, "namespace": NAMESPACE})
        variables = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": self.stage.port}
        argv = [f"{name}={value}" for name, value in (variables | self.environment()).items()]
        argv += self.container["command"] + self.container["args"]
        properties = [
            "Restart=always",
            "RestartSec=5",
            "KillMode=mixed",
            f"StandardError=append:/var/log/{self.name}.log",
        ]
        properties += [f"TimeoutStopSec={self.spec['terminationGracePeriodSeconds']}"]
        container = [
            "unshare",
            "--mount",
            "--propagation=slave",
            "sh",
            "/var/lib/pods/container",
            self._image(),
            secrets,
        ]
        machine.run(
            ["systemd-run", f"--unit={self.name}", *(f"-p{each}" for each in properties), *container, *argv], timeout=30
        )
        self._boot = boot

    def stop(self) -> None:
        self._machine.run(["systemctl", "stop", self.name], check=False, timeout=600)


def pod_for(stage: "Stage", resource: Json) -> Pod:
    name = resource["spec"]["containers"][0]["name"]
    if name in ("machine-config-operator", "machine-config-controller"):
        return ControlPlanePod(stage, resource)
    return (DaemonPod if name in ("machine-config-daemon", "mcd-agent") else Pod)(stage, resource)
