"""Runs the commands of a page of the manual, and compares what they print with what the page shows.

A step is an `sh` block. A step that is meant to fail ends in `# exit N`. If a `text` block follows a step, its lines
must be in the step's output. There, HASH stands for a digest, `...` for any part of a line, and `...` alone on a line
for any number of lines. Commands that cannot run in a test are written as indented blocks, which are not steps.
"""

import os
import re
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Optional

from rigs import BUILD_DIR, CHECKOUT
from rigs.needs import need_program
from rigs.node import Node

# Gives the command line that runs a script in the right place.
Shell = Callable[[str], list[str]]

ON_THE_NODE = "# On the node"


def in_directory(directory: Path, **variables: str) -> Shell:
    """The build's mcd-agent is on the PATH, after the directory's own bin/."""
    directory.mkdir(exist_ok=True)
    variables |= {"PATH": f"{directory}/bin:{BUILD_DIR}:{os.environ['PATH']}", "HOME": str(directory)}
    settings = [f"{name}={value}" for name, value in variables.items()]
    return lambda script: ["env", "--chdir", str(directory), *settings, "sh", "-ec", script]


def at_workstation(home: Path, kubeconfig: Path) -> Shell:
    (home / "bin").mkdir()
    (home / "bin/oc").symlink_to(need_program("oc"))
    (home / "bin/kubectl-mcd").symlink_to(BUILD_DIR / "mcd-agent")
    shutil.copytree(CHECKOUT / "packaging/kubernetes", home / "mcd-agent/packaging/kubernetes")
    return in_directory(home, KUBECONFIG=str(kubeconfig))


def on_node(node: Node) -> Shell:
    return lambda script: node.command(["sh", "-ec", "cd /root\n" + script])


def pattern_of(shown: str) -> str:
    def of_line(line: str) -> str:
        if line.strip() == "...":
            return r"(?:.*\n)*?"
        return re.escape(line).replace(r"\.\.\.", ".*").replace("HASH", "[0-9a-f]+") + r"\n"

    return "^" + "".join(map(of_line, shown.splitlines()))


@dataclass(frozen=True)
class Step:
    heading: str
    script: str
    shown: str

    def mismatch(self, shell: Shell) -> Optional[str]:
        """Runs the step. Returns None if it did what the page says."""
        done = subprocess.run(
            shell(self.script), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=600
        )
        output, status = done.stdout.decode(), int(self.script.partition("# exit ")[2] or 0)
        print(f"$ {self.script}{output}")
        if done.returncode == status and re.search(pattern_of(self.shown), output + "\n", re.MULTILINE):
            return None
        return f"{self.script}exited {done.returncode}, and printed:\n{output}\nThe page shows:\n{self.shown}"


class Walkthrough:
    """Use it in a `with` statement, which fails unless the test has run every step of the page, in order."""

    def __init__(self, page: str, shell: Shell, node: Optional[Shell] = None) -> None:
        """A step that starts with ON_THE_NODE runs in `node`, and any other step in `shell`."""
        self.shell, self.node = shell, node
        self._steps: list[Step] = []
        heading = ""
        parts = r"^#+ ([^\n]*)|^```(\w+)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?"
        for title, language, script, shown in re.findall(parts, (CHECKOUT / "docs" / page).read_text(), re.M | re.S):
            heading = title or heading
            assert language != "text", f"{page} shows output that follows no step:\n{script}"
            if language == "sh":
                self._steps.append(Step(heading, script, shown))
        assert self._steps, f"{page} has no steps"

    def __enter__(self) -> "Walkthrough":
        return self

    def __exit__(self, error: object, *_: object) -> None:
        assert error or not self._steps, f"the test does not run {self._steps[0]}"

    def step(self, patience: float = 0) -> None:
        """Runs the next step. One that only looks may be repeated for `patience` seconds, as a reader would."""
        step = self._steps.pop(0)
        shell = self.node if step.script.startswith(ON_THE_NODE) else self.shell
        assert shell, f"there is no node for {step}"
        deadline = time.monotonic() + patience
        while mismatch := step.mismatch(shell):
            assert time.monotonic() < deadline, mismatch
            time.sleep(1)

    def section(self, heading: str) -> None:
        """Runs the steps that are left under that heading."""
        assert self._steps[0].heading == heading, f"the next step is under {self._steps[0].heading!r}"
        while self._steps and self._steps[0].heading == heading:
            self.step()

    def rest(self) -> None:
        while self._steps:
            self.step()
