"""crio_pins.py DIRECTORY DROP_INS: serves crio.sock there from containerd.sock, and pins images as CRI-O 1.33 does.

An image is pinned if a name under which it was pulled is in the last drop-in that has `pinned_images`. The pins stay as
they were while a drop-in cannot be parsed. Unlike CRI-O, this needs no signal to read the drop-ins.
"""

import contextlib
import os
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Iterator

import grpc  # type: ignore[import]

PINNED = b"\x40\x01"  # Field 8 of an Image.


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number: int, value: bytes) -> bytes:
    return varint(number << 3 | 2) + varint(len(value)) + value


def fields(message: bytes, number: int) -> Iterator[Any]:
    """The CRI's messages have only numbers and strings of bytes."""
    at = 0

    def take() -> int:
        nonlocal at
        at += 1
        return message[at - 1] if message[at - 1] < 128 else message[at - 1] & 127 | take() << 7

    while at < len(message):
        key, value = take(), take()
        start, at = at, at + value * (key & 7 == 2)
        if key >> 3 == number:
            yield message[start:at] if key & 7 == 2 else value


class Pins(grpc.GenericRpcHandler):
    def __init__(self, drop_ins: Path) -> None:
        self._drop_ins, self._pins = drop_ins, set[str]()
        self._pulled = Path("pulled")
        self._pulled.touch()
        self._channel = grpc.insecure_channel("unix:containerd.sock")

    def _marked(self, image: bytes) -> bytes:
        with contextlib.suppress(tomllib.TOMLDecodeError, FileNotFoundError):
            files = [
                tomllib.loads(path.read_text()).get("crio", {}).get("image", {})
                for path in sorted(self._drop_ins.glob("*"))
            ]
            self._pins = set([[], *(each["pinned_images"] for each in files if "pinned_images" in each)][-1])
        names = {name.decode() for name in fields(image, 3)} & set(self._pulled.read_text().split())
        return image + PINNED * bool(names & self._pins)

    def service(self, details: Any) -> Any:
        def forward(request: bytes, context: Any) -> bytes:
            call = self._channel.unary_unary(details.method).future(request)
            context.add_callback(call.cancel)
            try:
                answer: bytes = call.result()
            except grpc.RpcError as error:
                context.abort(error.code(), error.details())
            if details.method.endswith("/PullImage"):
                with self._pulled.open("ab") as names:
                    names.write(next(fields(next(fields(request, 1)), 1)) + b"\n")
            if details.method.endswith(("/ImageStatus", "/ListImages")):
                return b"".join(field(1, self._marked(image)) for image in fields(answer, 1))
            return answer

        return grpc.unary_unary_rpc_method_handler(forward)


if __name__ == "__main__":
    os.chdir(sys.argv[1])  # A socket's path has room for 107 bytes.
    server = grpc.server(ThreadPoolExecutor(16), [Pins(Path(sys.argv[2]))])
    server.add_insecure_port("unix:crio.sock")
    server.start()
    print("serving", flush=True)
    server.wait_for_termination()
