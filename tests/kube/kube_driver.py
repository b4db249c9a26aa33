"""The other end of driver.cpp."""

import json
import os
import select
import subprocess
from pathlib import Path
from typing import Any, Mapping, Optional

from rigs.kube import wait_for


class Failure(Exception):
    def __init__(self, reply: Mapping[str, Any]) -> None:
        super().__init__(reply["error"])
        self.kind = reply["kind"]
        self.transient = reply["transient"]


class Driver:
    def __init__(self, program: Path, root: Path, log: Path, environment: Mapping[str, str]) -> None:
        self._log = log
        # Neither the machine's proxy nor its cluster may be reached.
        kept = {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}
        with open(log, "w") as errors:
            self.process = subprocess.Popen(
                [program, root],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                env={**kept, **environment},
            )

    def send(self, *command: Any) -> None:
        print(json.dumps(command), file=self.process.stdin, flush=True)

    def receive(self) -> Any:
        assert self.process.stdout and select.select([self.process.stdout], [], [], 90)[0], "no answer\n" + self.log()
        line = self.process.stdout.readline()
        assert line, "the driver has died\n" + self.log()
        reply = json.loads(line)
        if "error" in reply:
            raise Failure(reply)
        return reply["result"]

    def __call__(self, *command: Any) -> Any:
        self.send(*command)
        return self.receive()

    def failure(self, *command: Any) -> Failure:
        try:
            result = self(*command)
        except Failure as failure:
            return failure
        raise AssertionError(f"{command} gave {result!r}")

    def connect(self, node: str, account: Path, kubeconfig: str = "", patience_ms: Optional[int] = None) -> "Driver":
        self("api", node, kubeconfig, str(account), patience_ms)
        return self

    def watch_node(self) -> "Driver":
        self("watch_node")
        wait_for(lambda: self("node"), "the Node")
        return self

    def log(self) -> str:
        return self._log.read_text()

    def wait_log(self, text: str) -> None:
        wait_for(lambda: text in self.log(), f"{text!r} in the log")

    def close(self) -> None:
        if self.process.returncode is None:
            try:
                self.process.communicate(timeout=10)
            finally:
                self.process.kill()
            assert self.process.returncode == 0, self.log()
