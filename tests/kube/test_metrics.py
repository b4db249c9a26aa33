"""The metrics page, its server, and the kubelet probe."""

import contextlib
import socket
import subprocess
from typing import Callable

import pytest
from fake_server import FakeServer, drop, reply
from kube_driver import Driver

from rigs.kube import free_port, wait_for
from rigs.needs import need_program


@pytest.fixture
def port(driver: Driver) -> int:
    number = free_port()
    driver("serve_metrics", f"127.0.0.1:{number}")
    return number


def ask(port: int, request: bytes, host: str = "127.0.0.1") -> bytes:
    with socket.create_connection((host, port), timeout=30) as connection:
        connection.sendall(request)
        return connection.makefile("rb").read()


def scrape(port: int, host: str = "127.0.0.1") -> str:
    head, _, body = ask(port, b"GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n", host).partition(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 200 ")
    return body.decode()


def values(port: int) -> dict[str, int]:
    samples = (line.rsplit(" ", 1) for line in scrape(port).splitlines() if not line.startswith("#"))
    return {series: int(value) for series, value in samples}


def test_the_page_passes_promtool(driver: Driver, port: int) -> None:
    driver("fill_metrics", 'a "quote", a \\ and\nmcd_forged 1\n' + "é" * 9000)
    driver("drift", [["content", "degraded"], 2])
    page = scrape(port)
    check = subprocess.run([need_program("promtool"), "check", "metrics"], input=page, text=True, capture_output=True)
    # Upstream's name and type, which the cluster's alerts rely on.
    assert check.stderr.strip() == 'mcd_pivot_errors_total non-counter metrics should not have "_total" suffix'
    assert len(page) < 4000
    found = values(port)
    assert len(found) == 9 and found['mcd_host_os_and_version{os="RHCOS",version="9.6"}'] == 1
    assert found["mcd_pivot_errors_total"] == found["mcd_reboots_failed_total"] == 1
    assert found["mcd_config_drift"] > 1e9
    findings = 'mcd_agent_drift_findings{kind="content",severity="degraded"}'
    assert found[findings] == 2
    driver("drift")
    assert values(port)[findings] == values(port)["mcd_config_drift"] == 0


def test_bad_clients_do_not_keep_the_scraper_out(port: int, cleanup: contextlib.ExitStack) -> None:
    for _ in range(40):
        cleanup.enter_context(socket.create_connection(("127.0.0.1", port))).sendall(b"GET /met")
    with contextlib.suppress(ConnectionError):
        assert ask(port, b"x" * 100000) == b""
    assert ask(port, b"\xff\r\n\r\n").startswith(b"HTTP/1.1 400 ")
    assert ask(port, b"GET / HTTP/1.1\r\n\r\n").startswith(b"HTTP/1.1 404 ")
    assert ask(port, b"POST /metrics HTTP/1.1\r\n\r\n").startswith(b"HTTP/1.1 405 ")
    assert values(port)["mcd_kubelet_state"] == 0


def test_addresses(start: Callable[..., Driver], port: int) -> None:
    other = start()
    for address in "8797", "127.0.0.1:", "127.0.0.1:70000":
        assert "expected host:port" in str(other.failure("serve_metrics", address))
    other("serve_metrics", f"[::1]:{port}")
    assert "mcd_config_drift 0" in scrape(port, "::1")


def test_a_port_that_is_taken_is_served_once_it_is_free(driver: Driver) -> None:
    with socket.create_server(("127.0.0.1", 0)) as squatter:
        port = squatter.getsockname()[1]
        driver("serve_metrics", f"127.0.0.1:{port}")
        assert "Address already in use" in driver.log()

    def served() -> bool:
        with contextlib.suppress(OSError):
            return "mcd_config_drift 0" in scrape(port)
        return False

    wait_for(served, "the metrics")


def test_the_probe_counts_consecutive_failures(driver: Driver, port: int, serve: Callable[..., FakeServer]) -> None:
    kubelet = serve(None)
    kubelet.script(drop)
    kubelet.otherwise = reply(500)
    driver("probe", kubelet.url + "/healthz", 20)
    wait_for(lambda: values(port)["mcd_kubelet_state"] > 2, "failures")
    kubelet.otherwise = reply(200, b"ok")
    wait_for(lambda: values(port)["mcd_kubelet_state"] == 0, "recovery")
    assert driver.log().count("health check fails") == 1
    assert "not a valid http" in str(driver.failure("probe", "localhost", 20))
