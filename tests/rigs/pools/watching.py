"""The two parts that a controller is made of: a cache that follows a collection, and a queue that delays work."""

import contextlib
import functools
import http.client
import json
import threading
import time
import traceback
from typing import Callable, Optional

from rigs.kube import MACHINE_CONFIG_NODES, MACHINE_CONFIG_POOLS, MACHINE_CONFIGS, NODES, ApiError, Cluster
from rigs.pools.objects import Json, name_of, version_of

# With the object's last version, if there was one, and its new version, unless it is gone.
Listener = Callable[[Optional[Json], Optional[Json]], None]

PASSING_ERRORS = (OSError, ApiError, http.client.HTTPException)


class Background:
    """Threads that end together. One that fails leaves its traceback in `failures`, for every wait to see."""

    def __init__(self) -> None:
        self.stopped = threading.Event()
        self.failures: list[str] = []

    def start(self, work: Callable[[], None]) -> None:
        def guarded() -> None:
            try:
                work()
            except Exception:
                self.failures.append(traceback.format_exc())

        threading.Thread(target=guarded, daemon=True).start()


class Cache:
    """A collection as its watch last showed it. Listeners get every version of every object, in order."""

    def __init__(self, cluster: Cluster, collection: str, background: Background) -> None:
        self._cluster, self._collection, self._background = cluster, collection, background
        self._objects: dict[str, Json] = {}
        self.listeners: list[Listener] = []
        self.version = 0
        background.start(self._follow)

    def get(self, name: str) -> Optional[Json]:
        return self._objects.get(name)

    def __getitem__(self, name: str) -> Json:
        return self._objects[name]

    def all(self) -> list[Json]:
        return list(self._objects.values())

    def _follow(self) -> None:
        while not self._background.stopped.wait(0.05):
            with contextlib.suppress(*PASSING_ERRORS, json.JSONDecodeError):  # A quiet watch times out.
                self._watch()

    def _watch(self) -> None:
        query = f"{self._collection}?watch=1&allowWatchBookmarks=true&resourceVersion={self.version}"
        with contextlib.closing(self._cluster.send("GET", query)) as connection:
            for line in connection.getresponse():
                event = json.loads(line)
                if event.get("type") == "ERROR" and event["object"].get("code") == 410:
                    return self._list()
                if event.get("object", event).get("code") == 429:
                    return  # The server is filling its cache of the type.
                assert event.get("type") not in (None, "ERROR"), f"the watch of {self._collection} failed: {event}"
                if event["type"] != "BOOKMARK":
                    self._see(event["object"], gone=event["type"] == "DELETED")
                self.version = max(self.version, version_of(event["object"]))

    def _list(self) -> None:
        """The server forgets a type's history when its CRD changes."""
        listing = self._cluster.get(self._collection)
        for name in self._objects.keys() - map(name_of, listing["items"]):
            self._see(self._objects[name], gone=True)
        for resource in listing["items"]:
            self._see(resource, gone=False)
        self.version = version_of(listing)

    def _see(self, resource: Json, gone: bool) -> None:
        old = self.get(name_of(resource))
        if gone:
            self._objects.pop(name_of(resource), None)
        else:
            self._objects[name_of(resource)] = resource
        for listener in list(self.listeners):
            listener(old, None if gone else resource)


class Queue:
    """Calls `sync` with a name once its delay has passed.

    As in client-go, the earliest time for a name stands, so further changes do not put the work off; and a name that
    comes due while it is being worked on waits for that to end.
    """

    DELAY = 5.0  # Each of OpenShift's three controllers waits this long after a change.

    def __init__(self, sync: Callable[[str], None], background: Background) -> None:
        self._sync, self._background = sync, background
        self._due: dict[str, float] = {}
        self._busy: set[str] = set()
        self._lock = threading.Lock()
        background.start(self._dispatch)

    def add(self, name: str, delay: float = DELAY) -> None:
        due = time.monotonic() + delay
        with self._lock:
            self._due[name] = min(due, self._due.get(name, due))

    def _dispatch(self) -> None:
        while not self._background.stopped.wait(0.05):
            with self._lock:
                for name in [name for name, due in self._due.items() if due <= time.monotonic()]:
                    if name not in self._busy:
                        del self._due[name]
                        self._busy.add(name)
                        self._background.start(functools.partial(self._work, name))

    def _work(self, name: str) -> None:
        try:
            self._sync(name)
        except PASSING_ERRORS:  # Mostly a conflict, when the cache is behind.
            self.add(name, 0.2)
        finally:
            with self._lock:
                self._busy.remove(name)


class Caches:
    """Of all that the controllers and the tests look at."""

    def __init__(self, cluster: Cluster, background: Background) -> None:
        self.nodes = Cache(cluster, NODES, background)
        self.pools = Cache(cluster, MACHINE_CONFIG_POOLS, background)
        self.configs = Cache(cluster, MACHINE_CONFIGS, background)
        self.reports = Cache(cluster, MACHINE_CONFIG_NODES, background)
