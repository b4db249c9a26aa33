"""A git checkout to run the gate in, with a PATH of its own."""

import json
import os
import subprocess
from pathlib import Path

import yaml

from rigs import BUILD_DIR
from rigs.needs import need_program


class Repository:
    def __init__(self, home: Path) -> None:
        self.top, self.tools = home / "repository", home / "bin"
        self.top.mkdir()
        self.tools.mkdir()
        for name in ("git", "kubectl", "systemd-analyze"):
            (self.tools / name).symlink_to(need_program(name))
        self.git("init", "--quiet")

    def git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        subprocess.run(["git", *identity, *arguments], cwd=self.top, check=True)

    def write(self, files):
        for name, content in files.items():
            path = self.top / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink(missing_ok=True)
            else:
                path.write_text(content if isinstance(content, str) else yaml.safe_dump(content, sort_keys=False))

    def install_butane(self):
        (self.tools / "butane").write_text(BUTANE)
        (self.tools / "butane").chmod(0o755)

    def change(self, before, after):
        self.write(before)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message=before")
        self.write(after)

    def run(self, *arguments, status=0):
        environment = os.environ | {"PATH": str(self.tools)}
        done = subprocess.run(
            [BUILD_DIR / "mcd-agent", *arguments], cwd=self.top, env=environment, capture_output=True, text=True
        )
        assert done.returncode == status, done.stdout + done.stderr
        self.errors = done.stderr
        return done.stdout

    def gate(self, *arguments, status=0):
        return self.run("diff", "--against=HEAD", ".", "--fail-on=reboot", *arguments, status=status)

    def needs(self, status):
        """The actions of each pool that has any."""
        pools = json.loads(self.gate("--output=json", status=status))["pools"]
        names = ["/".join(filter(None, [each["cluster"], each["pool"]])) for each in pools]
        return {
            name: [action["type"] for action in each["actions"]] for name, each in zip(names, pools) if each["actions"]
        }


BUTANE = """#!/usr/bin/python3
import json, sys, urllib.parse, yaml
source = yaml.safe_load(open(sys.argv[-1]))
for contents in (each["contents"] for each in source["storage"]["files"] if "local" in each["contents"]):
    contents["source"] = "data:," + urllib.parse.quote(open(f"{sys.argv[2]}/{contents.pop('local')}", "rb").read())
config = {"ignition": {"version": "3.4.0"}, "storage": source["storage"]}
api = "machineconfiguration.openshift.io/v1"
print(json.dumps({"apiVersion": api, "kind": "MachineConfig", "metadata": source["metadata"], "spec": {"config": config}}))
"""
