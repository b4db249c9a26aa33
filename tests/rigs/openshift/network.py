"""A network namespace with only loopback, some of whose ports lead to the box's. Each node's daemon needs its own."""

import contextlib
import ctypes
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Callable


def _in_background(work: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=work, args=arguments, daemon=True).start()


def _pump(source: socket.socket, sink: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


class Network:
    def __init__(self, name: str) -> None:
        self.path = f"/run/netns/{name}"
        subprocess.run(["ip", "netns", "add", name], check=True)
        subprocess.run(["ip", "-n", name, "link", "set", "lo", "up"], check=True)

    def serve(self, port: int, handle: Callable[[socket.socket], None]) -> None:
        def listen() -> socket.socket:
            with open(self.path) as namespace:
                assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0
            return socket.create_server(("127.0.0.1", port))

        def accept(server: socket.socket) -> None:
            while True:
                _in_background(handle, server.accept()[0])

        # A thread has a network namespace of its own.
        with ThreadPoolExecutor(1) as thread:
            _in_background(accept, thread.submit(listen).result())

    def forward(self, port: int) -> None:
        def handle(inner: socket.socket) -> None:
            with contextlib.suppress(OSError), inner, socket.create_connection(("127.0.0.1", port)) as outer:
                _in_background(_pump, outer, inner)
                _pump(inner, outer)

        self.serve(port, handle)
