"""A server that answers from a script, and so can misbehave in ways that a real one cannot be made to."""

import json
import queue
import select
import socket
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Callable, NamedTuple, Optional
from urllib.parse import parse_qsl, urlsplit

from rigs.kube import wait_for
from rigs.pki import Authority, Pair


class Seen(NamedTuple):
    method: str
    target: str
    headers: dict[str, str]
    body: Any
    port: int  # The client's, which tells connections apart.
    user: str
    time: float

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.target).query))


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "FakeServer"

    def answer(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        peer: Any = self.connection.getpeercert() if isinstance(self.connection, ssl.SSLSocket) else None
        user = peer["subject"][0][0][1] if peer else ""
        seen = Seen(self.command, self.path, dict(self.headers), body, self.client_address[1], user, time.monotonic())
        self.server.seen.append(seen)
        try:
            step = self.server.steps.get_nowait()
        except queue.Empty:
            step = self.server.otherwise
        step(self)

    do_GET = do_POST = do_PATCH = do_CONNECT = answer

    def log_message(self, format: str, *args: Any) -> None:
        pass


Step = Callable[[Handler], None]


def as_bytes(value: Any) -> bytes:
    return value if isinstance(value, bytes) else json.dumps(value).encode() + b"\n"


def reply(status: int, body: Any = b"{}", **headers: str) -> Step:
    def step(handler: Handler) -> None:
        handler.send_response(status)
        for name, value in {"Content-Length": str(len(as_bytes(body))), **headers}.items():
            handler.send_header(name.replace("_", "-"), value)
        handler.end_headers()
        handler.wfile.write(as_bytes(body))

    return step


def drop(handler: Handler) -> None:
    handler.close_connection = True


def stall(handler: Handler) -> None:
    """Until the client gives up."""
    handler.rfile.read(1)
    drop(handler)


def end(handler: Handler) -> None:
    handler.wfile.write(b"0\r\n\r\n")


def stream(*pieces: Any, then: Step = stall) -> Step:
    """Each piece is an event, raw bytes, or a function that returns when it is time to go on."""

    def step(handler: Handler) -> None:
        handler.send_response(200)
        handler.send_header("Transfer-Encoding", "chunked")
        handler.end_headers()
        for piece in pieces:
            if callable(piece):
                piece()
            else:
                handler.wfile.write(b"%x\r\n%s\r\n" % (len(as_bytes(piece)), as_bytes(piece)))
        then(handler)

    return step


def tunnel_to(port: int) -> Step:
    """A proxy's answer to CONNECT, whatever host that names."""

    def step(handler: Handler) -> None:
        handler.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        drop(handler)
        with socket.create_connection(("127.0.0.1", port)) as far:
            other = {far: handler.connection, handler.connection: far}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)

    return step


class FakeServer(ThreadingHTTPServer):
    def __init__(self, pair: Optional[Pair], clients: Optional[Authority] = None, host: str = "127.0.0.1") -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, 0), Handler)
        self.port = self.socket.getsockname()[1]
        self.url = f"{'https' if pair else 'http'}://{f'[{host}]' if ':' in host else host}:{self.port}"
        self.seen: list[Seen] = []
        self.steps: "queue.SimpleQueue[Step]" = queue.SimpleQueue()
        self.otherwise: Step = stall
        if pair:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(*pair)
            if clients:
                tls.verify_mode = ssl.CERT_OPTIONAL
                tls.load_verify_locations(cadata=clients.pem)
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def server_bind(self) -> None:
        self.socket.bind(self.server_address)  # Without the base class's reverse lookup.

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Clients that hang up are what these tests are about."""

    def script(self, *steps: Step) -> None:
        for step in steps:
            self.steps.put(step)

    def wait_requests(self, count: int) -> list[Seen]:
        wait_for(lambda: len(self.seen) >= count, f"{count} requests")
        return self.seen[:count]

    def close(self) -> None:
        self.shutdown()
        self.server_close()
