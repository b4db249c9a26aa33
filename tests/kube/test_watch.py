"""ObjectWatch against a server that misbehaves."""

import threading
from typing import Any

import pytest
from fake_server import FakeServer, Step, as_bytes, drop, end, reply, stream
from kube_driver import Driver

from rigs.kube import wait_for

MINUTES = 240000


def thing(version: int) -> dict[str, Any]:
    return {"metadata": {"resourceVersion": str(version)}, "value": version}


def listing(version: int, *items: Any) -> Step:
    return reply(200, {"metadata": {"resourceVersion": str(version)}, "items": items})


def event(kind: str, version: int) -> dict[str, Any]:
    return {"type": kind, "object": thing(version)}


def expect(driver: Driver, *seen: Any) -> None:
    wait_for(lambda: len(driver("watched")["seen"]) >= len(seen), f"the versions {seen}")
    assert driver("watched") == {"seen": list(seen), "waiting": ""}


def test_changes_absence_and_bookmarks(driver: Driver, fake: FakeServer) -> None:
    split = as_bytes(event("MODIFIED", 7))
    events = [event("ADDED", 6), split[:9], split[9:] + as_bytes(event("DELETED", 8)), event("BOOKMARK", 20)]
    fake.script(listing(5), stream(*events, lambda: threading.Event().wait(2), then=end), stream())
    driver("watch", "a,b=c", MINUTES)
    expect(driver, None, 6, 7, None)
    listed, first, renewed = fake.wait_requests(3)
    assert listed.query == {"fieldSelector": "metadata.name=a\\,b\\=c"}
    assert (first.query["resourceVersion"], first.query["allowWatchBookmarks"]) == ("5", "true")
    assert renewed.query["resourceVersion"] == "20"


@pytest.mark.parametrize(
    "fault",
    [
        pytest.param(reply(410), id="410"),
        pytest.param(stream({"type": "ERROR", "object": {"code": 410}}), id="410-event"),
        pytest.param(stream({"type": "ERROR", "object": {"code": 500}}, event("MODIFIED", 6)), id="error-event"),
        pytest.param(stream(b'{"type": "MODI', then=drop), id="dropped"),
        pytest.param(stream(b"<html>\n"), id="garbage"),
        pytest.param(stream({"type": "MODIFIED", "object": 3}), id="wrong-shape"),
        pytest.param(stream(b"x" * (17 << 20)), id="endless-line"),
        pytest.param(stream(then=end), id="ends-at-once"),
    ],
)
def test_a_broken_watch_lists_again(driver: Driver, fake: FakeServer, fault: Step) -> None:
    fake.script(listing(5, thing(4)), fault, listing(9, thing(8)), stream(event("MODIFIED", 10)))
    driver("watch", "a", MINUTES)
    expect(driver, 4, 8, 10)


def test_a_silent_connection_is_given_up(driver: Driver, fake: FakeServer) -> None:
    fake.script(listing(5, thing(4)), stream(), listing(9, thing(8)), stream())
    driver("watch", "a", 2000)
    expect(driver, 4, 8)
    assert fake.seen[2].port != fake.seen[1].port


def test_a_request_that_times_out_renews_the_watches(driver: Driver, fake: FakeServer) -> None:
    fake.script(listing(5, thing(4)), stream(), stream(), listing(9, thing(8)), stream())
    driver("watch", "a", MINUTES)
    fake.wait_requests(2)
    assert driver.failure("call", "/thing", 1000).kind == "network"
    expect(driver, 4, 8)


def test_retries_slow_down_and_are_logged_once(driver: Driver, fake: FakeServer) -> None:
    fake.script(*[listing(5, thing(4)), reply(403, {"message": "may not watch"})] * 3, listing(5, thing(4)), stream())
    driver("watch", "a", MINUTES)
    wait_for(lambda: "may not watch" in driver("watched")["waiting"], "the reason")
    seen = fake.wait_requests(8)
    for index, least in (2, 0.2), (4, 0.4), (6, 0.8):
        assert seen[index].time - seen[index - 1].time >= least
    expect(driver, 4)
    assert driver.log().count("may not watch") == 1


def test_retry_after_is_obeyed(driver: Driver, fake: FakeServer) -> None:
    fake.script(reply(429, {"details": {"retryAfterSeconds": 1}}), listing(5, thing(4)), stream())
    driver("watch", "a", MINUTES)
    expect(driver, 4)
    assert fake.seen[1].time - fake.seen[0].time >= 1


def test_a_late_event_does_not_undo_a_write(driver: Driver, fake: FakeServer) -> None:
    written = threading.Event()
    fake.script(listing(5, thing(4)), stream(written.wait, *(event("MODIFIED", version) for version in (9, 10, 11))))
    driver("watch", "a", MINUTES)
    expect(driver, 4)
    driver("offer", thing(10))
    written.set()
    expect(driver, 4, 10, 11)
    driver("offer", thing(10))
    expect(driver, 4, 10, 11)


def test_a_late_list_does_not_undo_a_write(driver: Driver, fake: FakeServer) -> None:
    written = threading.Event()
    late = stream(written.wait, {"metadata": {"resourceVersion": "5"}, "items": [thing(4)]}, then=end)
    fake.script(late, stream(event("MODIFIED", 11)))
    driver("watch", "a", MINUTES)
    driver("offer", thing(10))
    written.set()
    expect(driver, 10, 11)


def test_a_restored_etcd_is_believed(driver: Driver, fake: FakeServer) -> None:
    fake.script(listing(900, thing(800)), stream(then=drop), listing(5, thing(4)), stream(event("MODIFIED", 6)))
    driver("watch", "a", MINUTES)
    expect(driver, 800, 4, 6)
