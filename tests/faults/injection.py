"""Runs the agent with injector.cpp preloaded."""

import enum
import json
import os
import socket
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, NamedTuple, Optional, Union

from rigs import BUILD_DIR

FOREVER = 2**31 - 1
PAUSED = -1


class Action(enum.IntEnum):
    TRACE = 0
    KILL = 1  # Before the call takes effect.
    PAUSE = 2
    FAIL = 3
    SHORTEN = 4


class Habit(enum.IntEnum):
    NONE = 0
    CROSS_DEVICE = 1  # Every rename and link between two directories fails with EXDEV.
    NO_FILE_FLUSH = 2
    NO_DIRECTORY_FLUSH = 3


class Call(NamedTuple):
    """A call that changes the disk. The first of a run has the number 1."""

    number: int
    name: str
    path: str


@dataclass
class Run:
    status: int
    output: str
    errors: str
    calls: list[Call]  # Those that the action met.

    def json(self) -> Any:
        return json.loads(self.output)


class Command:
    """One command line, to be run any number of times."""

    def __init__(self, *arguments: Union[str, Path]) -> None:
        self.argv = [BUILD_DIR / "mcd-agent", *arguments]
        injector = BUILD_DIR / "tests/faults/injector.so"
        assert injector.exists(), f"{injector} is not built"
        self.socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self.socket.settimeout(120)
        self.streams = [os.memfd_create(name) for name in ("output", "errors")]
        with theirs:
            environment = {**os.environ, "LD_PRELOAD": str(injector), "LD_BIND_NOW": "1"}
            self.server = subprocess.Popen(
                self.argv, stdin=theirs.fileno(), stdout=self.streams[0], stderr=self.streams[1], env=environment
            )

    def run(
        self,
        action: Action = Action.TRACE,
        at: int = FOREVER,
        lasting: bool = False,
        error: int = 0,
        habit: Habit = Habit.NONE,
        meanwhile: Optional[Callable[[], None]] = None,
    ) -> Run:
        """`meanwhile` runs while the agent is paused."""
        request = struct.pack("5i", action, at, FOREVER if lasting else at, error, habit)
        self.socket.send(request)
        while (status := struct.unpack("i", self.socket.recv(4))[0]) == PAUSED:
            assert meanwhile
            meanwhile()
            self.socket.send(request)

        output, errors = map(drain, self.streams)
        met = [line[1:].split(" ", 1) for line in errors.splitlines() if line.startswith("@")]
        assert met or action == Action.TRACE, f"the run made no call number {at}: {errors}"
        return Run(
            os.waitstatus_to_exitcode(status),
            output,
            "\n".join(line for line in errors.splitlines() if not line.startswith("@")),
            [Call(at + index, name, path) for index, (name, path) in enumerate(met)],
        )

    def trace(self, habit: Habit = Habit.NONE) -> list[Call]:
        run = self.run(Action.TRACE, 1, lasting=True, habit=habit)
        assert run.status == 0, run.errors
        return run.calls

    def kill_at(self, call: Call, habit: Habit = Habit.NONE) -> None:
        run = self.run(Action.KILL, call.number, habit=habit)
        assert (run.status, run.calls[0].name) == (-9, call.name), run.errors

    def close(self) -> None:
        self.socket.close()
        self.server.wait()
        for stream in self.streams:
            os.close(stream)


def drain(stream: int) -> str:
    text = os.pread(stream, os.fstat(stream).st_size, 0).decode()
    os.ftruncate(stream, 0)
    os.lseek(stream, 0, os.SEEK_SET)
    return text
