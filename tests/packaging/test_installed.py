"""The RPM, installed on a node with real systemd. kubelet and CRI-O are stand-ins that record what they start on."""

import json
import shutil
import signal
from typing import Iterator

import pytest

from rigs.images import PACKAGING, run
from rigs.kube import NAMESPACE, session_cluster, wait_for
from rigs.managed import Controller
from rigs.needs import need_program
from rigs.node import ENVIRONMENT, Node
from rigs.ostree import OstreeNode, write_files
from rigs.scratch import file, machine_config

UNITS = [f"mcd-agent{part}.service" for part in ("", "-firstboot", "-recover", "-validate")]
DAEMON, FIRSTBOOT, RECOVER, VALIDATE = UNITS
STATE = "/var/lib/mcd-agent"
SET_TOKEN = "/usr/libexec/mcd-agent/set-token"
INSTALL = ["rpm", "--install", "--nodeps", "/var/agent.rpm"]  # Debian's packages are not in RPM's database.
# A change to this restarts CRI-O, and with it the kubelet.
CA_BUNDLE = "/etc/pki/ca-trust/source/anchors/openshift-config-user-ca-bundle.crt"
STANDIN = """[Unit]
{dependencies}
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/sh -c 'echo $DROPIN $(cat /etc/watched/*) >/run/%N.saw'
[Install]
WantedBy=multi-user.target
"""
STANDINS = {"crio": "", "kubelet": "Requires=crio.service\nAfter=crio.service", "coreos-update-ca-trust": ""}


def config(name, version=None, files=()):
    version = version or name
    watched = [file(f"/etc/watched/{number}", version + "\n") for number in range(3)]
    dropin = {"name": "config.conf", "contents": f"[Service]\nEnvironment=DROPIN={version}\n"}
    units = [{"name": name, "dropins": [dropin]} for name in ("crio.service", "kubelet.service")]
    return machine_config(name, [*watched, *files], units)


class PackagedNode(Node):
    """It has no agent but what the RPM installs."""

    def __init__(self, directory, release):
        super().__init__(directory)
        (self.disk / "usr/bin/mcd-agent").unlink(missing_ok=True)
        shutil.rmtree(self.disk / "usr/libexec/mcd-agent", ignore_errors=True)
        (self.disk / "etc/hostname").write_text("node\n")
        shutil.copy(release.rpm, self.disk / "var/agent.rpm")
        for name, dependencies in STANDINS.items():
            (self.disk / f"usr/lib/systemd/system/{name}.service").write_text(STANDIN.format(dependencies=dependencies))
        run("systemctl", f"--root={self.disk}", "enable", "crio.service", "kubelet.service")
        (self.disk / "usr/lib/systemd/system-preset/99-default-disable.preset").write_text("disable mcd-agent*\n")

    def offline(self, *argv, **options):
        """Runs a program of the node while it is off."""
        return run(need_program("chroot"), self.disk, *argv, env=ENVIRONMENT, **options)

    def apply(self, wanted):
        return self.run(["mcd-agent", "apply", "--config", "-"], input=json.dumps(wanted)).stdout

    def interrupt_update(self, wanted):
        """Cuts the power, and leaves the update with its drop-ins and only its first watched file in place."""
        self.power_cut()
        kill = ["-P", f"{self.disk}/etc/watched", "-o", "/dev/null", "-e", "inject=/^renameat:signal=KILL:when=2"]
        agent = [f"{self.disk}/usr/bin/mcd-agent", "apply", f"--root={self.disk}", "--config", "-"]
        run(need_program("strace"), *kill, *agent, input=json.dumps(wanted), status=-signal.SIGKILL)
        assert self.path("/etc/watched/0").read_text() != self.path("/etc/watched/2").read_text()
        assert "DROPIN=b" in self.path("/etc/systemd/system/kubelet.service.d/config.conf").read_text()

    def show(self, unit, name):
        return self.run(["systemctl", "show", "--value", "--property", name, unit]).stdout.strip()

    def log(self):
        return self.run(["journalctl", "--boot", "--identifier=mcd-agent"]).stdout

    def started_on(self):
        """What CRI-O and the kubelet saw, in their drop-in and in the watched files."""
        paths = [self.path(f"/run/{name}.saw") for name in ("crio", "kubelet")]
        return ["".join(path.read_text().split()) for path in paths if path.exists()]


@pytest.fixture
def node(release, tmp_path) -> Iterator[PackagedNode]:
    """Installed as in an image build, with no systemd running; then booted, and brought to config a."""
    made = PackagedNode(tmp_path / "node", release)
    made.offline(*INSTALL)
    with made:
        made.apply(config("a"))
        yield made


def test_a_healthy_boot(node):
    assert node.run(["systemctl", "--failed", "--no-legend"]).stdout == ""
    assert node.show(RECOVER, "ActiveState") == node.show("kubelet.service", "ActiveState") == "active"
    assert node.run(["stat", "-c", "%a", STATE]).stdout == "700\n"
    enabled = node.run(["systemctl", "is-enabled", *UNITS]).stdout.split()
    assert enabled == ["disabled", "disabled", "static", "disabled"]
    assert node.run(["rpm", "--verify", "--nodeps", "mcd-agent"]).stdout == ""

    node.run(["systemctl", "enable", DAEMON, FIRSTBOOT, VALIDATE])
    verified = node.run(["systemd-analyze", "verify", "--man=no", *UNITS, "kubelet.service", "multi-user.target"])
    assert verified.stdout + verified.stderr == ""


def test_validation_fails_on_drift_until_it_is_repaired(node):
    node.run(["systemctl", "start", VALIDATE])
    node.path("/etc/watched/1").write_text("edited")
    assert node.run(["systemctl", "start", VALIDATE], check=False).returncode != 0
    wait_for(lambda: "/etc/watched/1" in node.log(), "the finding")
    node.run(["mcd-agent", "repair"])
    node.run(["systemctl", "start", VALIDATE])


def test_services_start_on_the_old_config_after_an_interrupted_update(node):
    node.interrupt_update(config("b"))
    node.start()
    assert node.started_on() == ["aaaa", "aaaa"]
    node.run(["mcd-agent", "--once"])


def test_a_unit_that_an_interrupted_update_had_removed_runs_in_the_same_boot(node):
    with_unit = config("a-with-unit", "a")
    contents = STANDIN.format(dependencies="")
    with_unit["spec"]["config"]["systemd"]["units"].append({"name": "vital.service", "enabled": True, "contents": contents})
    node.apply(with_unit)
    node.interrupt_update(config("b"))
    assert not node.path("/etc/systemd/system/vital.service").exists()
    node.start()
    assert node.show("vital.service", "ActiveState") == "active" and node.started_on() == ["aaaa", "aaaa"]


def test_services_do_not_start_on_a_mix_that_cannot_be_undone(node):
    node.interrupt_update(config("b"))
    node.path(f"{STATE}/journal.undo").write_text("damaged")
    node.start()
    assert (node.show(RECOVER, "ActiveState"), node.started_on()) == ("failed", [])

    node.run(["mcd-agent", "recover", "--abandon"])
    node.apply(config("b"))
    node.run(["systemctl", "daemon-reload"])
    node.run(["systemctl", "start", "kubelet.service"])
    assert node.started_on() == ["bbbb", "bbbb"]


def test_trouble_that_leaves_one_config_holds_nothing_back(node):
    node.power_cut()
    node.path(f"{STATE}/lock").unlink()
    node.path(f"{STATE}/lock").symlink_to("lock")
    node.start()
    assert node.started_on() == ["aaaa", "aaaa"]
    wait_for(lambda: "services may start" in node.log(), "the warning")


def test_installing_and_erasing_on_a_running_node_stall_and_stop_nothing(release, tmp_path):
    with PackagedNode(tmp_path / "node", release) as node:
        node.run(INSTALL)
        node.run(["systemctl", "daemon-reload"])
        assert node.show(RECOVER, "ActiveState") == "inactive"
        # CRI-O's restart now waits for recovery, and recovery for the lock of the agent that waits for CRI-O.
        assert "restart crio.service" in node.apply(machine_config("a", [file(CA_BUNDLE, "a")]))
        assert node.show(RECOVER, "ActiveState") == "active"

        assert node.run(["systemctl", "stop", RECOVER], check=False).returncode != 0
        node.run(["rpm", "--erase", "--nodeps", "mcd-agent"])
        node.run(["systemctl", "daemon-reload"])
        assert node.show("crio.service", "ActiveState") == "active"
        node.run(["systemctl", "restart", "kubelet.service"])


def test_first_boot_reaches_the_configs_kernel_arguments(release, tmp_path):
    encapsulated = "etc/ignition-machine-config-encapsulated.json"
    node = OstreeNode(tmp_path / "node")
    # The commit has the build's executables, so only the unit is the package's.
    shutil.copy(release.prefix / "lib/systemd/system" / FIRSTBOOT, node.disk / "etc/systemd/system")
    run("systemctl", f"--root={node.disk}", "enable", FIRSTBOOT)
    (node.disk / encapsulated).write_text(json.dumps(machine_config("a", kernelArguments=["nosmt"])))
    write_files(node.disk, {"etc/yum.repos.d/base.repo": "[base]\nenabled=1\n"})
    with node:
        wait_for(lambda: node.boots == 2, "the reboot")
        node.wait_boot()
        assert "nosmt" in node.run(["cat", "/proc/cmdline"]).stdout.split()
        assert not node.path(encapsulated).exists()
        assert "enabled=0" in node.path("/etc/yum.repos.d/base.repo").read_text()


def test_the_host_service_outlives_the_services_that_it_restarts(node, kubectl):
    first, second = (config(name, "a", [file(CA_BUNDLE, name)]) for name in ("host-service-1", "host-service-2"))
    kubectl("apply", "-k", PACKAGING / "kubernetes/host-service")
    name = "node.cloud.example"
    with Controller(session_cluster(), name=name) as controller:
        node.apply(first)
        controller.provision(node.path(), first)
        controller.cluster.provision(node.path(), name)
        node.path("/etc/kubernetes/node.env").write_text(f"KUBELET_NODE_NAME={name}\n")
        assert node.run([SET_TOKEN], input="error: not logged in", check=False).returncode == 2
        assert not node.path(f"{STATE}/kubeconfig").exists()
        token = ["create", "token", "mcd-agent-host", f"--namespace={NAMESPACE}", "--duration=87600h"]
        node.run([SET_TOKEN], input=kubectl(*token, "--bound-object-kind=Node", f"--bound-object-name={name}"))
        assert node.path(f"{STATE}/kubeconfig").stat().st_mode & 0o777 == 0o600
        node.run(["systemctl", "enable", "--now", DAEMON])
        controller.wait_done(first)
        pid, kubelet = node.show(DAEMON, "MainPID"), node.show("kubelet.service", "InvocationID")
        assert node.show(DAEMON, "WatchdogTimestampMonotonic") != "0"

        controller.desire(second)
        controller.wait_done(second)
        wait_for(lambda: node.show("kubelet.service", "InvocationID") not in ("", kubelet), "the kubelet's restart")
        node.run(["systemctl", "restart", "kubelet.service"])
        assert (node.show(DAEMON, "MainPID"), node.path(CA_BUNDLE).read_text()) == (pid, "host-service-2")
        wait_for(lambda: controller.cluster.conditions(name), "the MachineConfigNode")
        node.run(["systemctl", "stop", DAEMON])
        assert node.show(DAEMON, "Result") == "success"
