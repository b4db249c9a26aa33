"""A web server and a forward proxy on loopback, with or without TLS.

    with Site(authority) as site:
        url = site.put("/motd", "hello")
"""

import contextlib
import http.server
import select
import socket
import ssl
import threading
import urllib.parse
from typing import Any, Callable, Optional, Union

from rigs.pki import Authority

# No proxy is used for a loopback address. This is none, and yet it leads to loopback.
PROXIED_HOST = "0.0.0.0"


class Exchange(http.server.BaseHTTPRequestHandler):
    server: "Site"

    def handle(self) -> None:
        with contextlib.suppress(OSError):  # The client may hang up.
            super().handle()

    def log_message(self, *_: Any, **__: Any) -> None:
        pass

    def reply(self, status: int, body: bytes = b"", **headers: str) -> None:
        self.send_response(status)
        for name, value in {"Content-Length": str(len(body)), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def stall(self) -> None:
        self.server.closed.wait()

    def do_GET(self) -> None:
        self.server.requests.append((self.path, dict(self.headers)))
        if self.path.startswith("http://"):
            url = urllib.parse.urlsplit(self.path)
            self.relay(url.port, f"GET {url.path} HTTP/1.0\r\n\r\n".encode())
        else:
            self.server.pages.get(self.path.split("?")[0], lambda exchange: exchange.reply(404))(self)

    def do_CONNECT(self) -> None:
        self.server.requests.append((self.path, dict(self.headers)))
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        self.relay(int(self.path.split(":")[1]), b"")

    def relay(self, port: Optional[int], start: bytes) -> None:
        with socket.create_connection(("127.0.0.1", port or 80)) as far:
            far.sendall(start)
            while data := (source := select.select([self.connection, far], [], [])[0][0]).recv(65536):
                (self.connection if source is far else far).sendall(data)


Page = Callable[[Exchange], None]


class Site(http.server.ThreadingHTTPServer):
    """As a proxy, it passes requests on to this machine only."""

    def __init__(self, authority: Optional[Authority] = None) -> None:
        super().__init__(("127.0.0.1", 0), Exchange)
        self.pages: dict[str, Page] = {}
        self.requests: list[tuple[str, dict[str, str]]] = []
        self.closed = threading.Event()
        self.url = f"{'https' if authority else 'http'}://127.0.0.1:{self.server_port}"
        if authority:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(*authority.issue("/CN=site", f"IP:127.0.0.1,IP:{PROXIED_HOST}"))
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def put(self, path: str, page: Union[str, bytes, Page]) -> str:
        if isinstance(page, (str, bytes)):
            body = page.encode() if isinstance(page, str) else page
            self.pages[path] = lambda exchange: exchange.reply(200, body)
        else:
            self.pages[path] = page
        return self.url + path

    def redirect(self, path: str, location: str) -> str:
        return self.put(path, lambda exchange: exchange.reply(302, Location=location))

    def __exit__(self, *_: object) -> None:
        self.closed.set()
        self.shutdown()
        self.server_close()
