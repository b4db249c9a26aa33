"""What the gate costs on a kustomize repository, beyond the time of kustomize."""

import os
import statistics
import subprocess
import tempfile
from pathlib import Path

import workload
import yaml
from measuring import cells, heading, time_outside
from rigs import BUILD_DIR
from rigs.ostree import write_files
from rigs.scratch import Scratch, file, machine_config

FILES_IN_A_FOLDER = 10


def write_repository(top: Path, files: int) -> None:
    """Each folder is an application's kustomization, and every tenth has a MachineConfig too."""
    for number in range(files // FILES_IN_A_FOLDER):
        containers = [{"name": "app", "image": "example.com/app", "args": [f"--flag-{flag}" for flag in range(30)]}]
        spec = {"template": {"spec": {"containers": containers}}}
        objects = [
            {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": f"app-{each}"}, "spec": spec}
            for each in range(FILES_IN_A_FOLDER - 1)
        ]
        if number % 10 == 0:
            objects[0] = machine_config(f"99-own-{number}", [file(f"/etc/own-{number}")])
        texts = {f"{index}.yaml": yaml.safe_dump(each) for index, each in enumerate(objects)}
        write_files(top / f"apps/{number}", texts | {"kustomization.yaml": yaml.safe_dump({"resources": list(texts)})})
    identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.com"]
    for argv in (["init"], ["add", "--all"], [*identity, "commit", "--message=first"], ["status"]):
        subprocess.run(["git", "-C", top, *argv], check=True, capture_output=True)


def run_gate(storage: Path, runs: int) -> None:
    agent = BUILD_DIR / "mcd-agent"
    root = Scratch(Path(tempfile.mkdtemp(dir=storage)), mount=False)
    root.apply(workload.full_size())
    heading("Files", "`diff --against`", "In runs of a full-size `--once`")
    for files in (200, 2000, 8000):
        top = storage / f"repository-{files}"
        write_repository(top, files)
        # No build is reached, so none is timed.
        os.truncate(top / "apps/1/1.yaml", 0)
        commands = [["diff", "--against=HEAD", str(top), "--fail-on=reboot"], ["--once", "--root", str(root.root)]]
        samples = [
            [statistics.median(time for time, _ in time_outside(3, agent, *each)) for each in commands]
            for _ in range(runs)
        ]
        gate, once = (statistics.median(times) for times in zip(*samples))
        cells(f"{files:,}", f"{gate:,.1f} ms", f"{gate / once:.1f}")
