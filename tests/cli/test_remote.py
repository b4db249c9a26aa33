"""Files and configs at http and https URLs, against servers on loopback."""

import base64
import gzip
import hashlib
import json
import os
import subprocess

import pytest

from rigs.fragments import agent, agent_json, fragment, write_folder
from rigs.needs import need_program
from rigs.pki import Authority
from rigs.scratch import STATE, TRAIL, file
from rigs.web import PROXIED_HOST, Site

SECRET = "hunter2"
HEADERS = [{"name": "X-Token", "value": SECRET}]


@pytest.fixture(autouse=True)
def no_proxy_variables(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("pki"), "signer")


@pytest.fixture
def site(authority):
    with Site(authority) as server:
        yield server


@pytest.fixture
def plain():
    with Site() as server:
        yield server


def pinned(content):
    return {"verification": {"hash": "sha512-" + hashlib.sha512(content.encode()).hexdigest()}}


def remote(path, url, **more):
    return {"path": path, "contents": {"source": url, **more}}


def ignition(authority, *files, **header):
    if authority:
        header["security"] = {"tls": {"certificateAuthorities": [file("", authority.pem)["contents"]]}}
    return {"ignition": {"version": "3.4.0", **header}, "storage": {"files": list(files)}}


def with_secrets(url):
    return url.replace("//", f"//me:{SECRET}@") + f"?token={SECRET}"


def saved(path, config):
    path.write_text(json.dumps(config))
    return path


def refusal(root, config):
    """The error of an apply that changes nothing, and tells no secret."""
    root.apply(ignition(None, file("/etc/a", "old")))
    before = root.snapshot(without=[TRAIL], identity=True)
    error = root.run("apply", "--v=4", config=config, status=2).stderr
    assert root.snapshot(without=[TRAIL], identity=True) == before
    assert SECRET not in error + str(root.snapshot(without=()))
    return error


def test_what_was_fetched_is_recorded_and_a_changed_remote_is_an_update(root, site, authority):
    packed = remote("/etc/b", site.put("/b", gzip.compress(b"b")), compression="gzip", **pinned("b"))
    child = {"source": with_secrets(site.put("/child", json.dumps(ignition(None, packed)))), "httpHeaders": HEADERS}
    own = remote("/etc/a", with_secrets(site.put("/a", "one")), httpHeaders=HEADERS)
    config = ignition(authority, own, config={"merge": [child]})
    root.run("plan", config=config, status=1)
    site.requests.clear()
    assert root.run("apply", config=config).stderr == ""
    assert (root.read("/etc/a"), root.read("/etc/b")) == ("one", "b")
    assert [headers.get("X-Token") for _, headers in site.requests] == [SECRET, SECRET, None]
    assert "nothing to change" in root.run("apply", config=config).stdout
    assert root.findings(config) == []

    site.put("/a", "two")
    assert root.findings(config) == [("/etc/a", "content")]
    assert [change["path"] for change in root.apply(config)["changes"]] == ["/etc/a"]
    assert SECRET not in str(root.snapshot(without=()))

    site.requests.clear()
    for command in ("repair", "apply"):
        root.write("/etc/a", "drift")
        assert root.findings() == [("/etc/a", "content")]
        root.run(command)
        assert root.read("/etc/a") == "two"
    root.run("rollback")
    root.run("status")
    assert (root.read("/etc/a"), root.read("/etc/b"), site.requests) == ("one", "b", [])


def test_a_replacement_and_a_ca_may_come_over_http_with_a_hash(root, site, plain, authority):
    child = ignition(None, remote("/etc/a", site.put("/a", "a")))
    ca = {"source": plain.put("/ca", authority.pem), "httpHeaders": HEADERS, **pinned(authority.pem)}
    reference = {"source": plain.put("/child", json.dumps(child)), **pinned(json.dumps(child))}
    security = {"tls": {"certificateAuthorities": [ca]}}
    root.apply(ignition(None, file("/etc/replaced"), security=security, config={"replace": reference}))
    assert root.read("/etc/a") == "a" and not root.has("/etc/replaced")
    assert SECRET not in root.read(f"{STATE}/currentconfig")


def test_with_fetches_by_the_merged_settings_and_keeps_a_large_file_whole(root, site, authority, tmp_path):
    root.apply(ignition(authority, file("/etc/kept")))
    folder = write_folder(tmp_path / "mcs", fragment("a", files=[remote("/etc/a", site.url + "/a")]))
    assert "HTTP 404" in root.run("apply", "--with", folder, status=2).stderr
    for content in ("small", "large" * 300_000, "other" * 300_000):
        site.put("/a", content)
        root.apply(None, "--with", folder)
        assert "nothing to change" in root.run("apply", "--with", folder).stdout
    root.apply(None, "--with", saved(tmp_path / "mode.ign", ignition(None, {"path": "/etc/a", "mode": 0o600})))
    assert root.read("/etc/a") == content and root.has("/etc/kept")


def test_the_system_s_authorities_count_beside_the_config_s(root, site, authority, tmp_path):
    config = ignition(Authority(tmp_path, "other"), remote("/etc/a", with_secrets(site.put("/a", "a"))))
    assert "certificate" in refusal(root, config) and site.requests == []
    bundle = subprocess.run([need_program("curl-config"), "--ca"], capture_output=True, text=True).stdout.strip()
    mount = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" "$1" && shift && exec "$@"']
    root.run("apply", config=config, wrapper=[*mount, authority.pair.certificate, bundle])
    assert root.read("/etc/a") == "a"


def stall_in_body(exchange):
    exchange.reply(200, b"part", **{"Content-Length": "9"})
    exchange.stall()


def send_for_ever(exchange):
    exchange.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
    while True:
        exchange.wfile.write(bytes(1 << 20))


FAILURES = {
    "missing": (lambda exchange: exchange.reply(404), "HTTP 404"),
    "broken": (lambda exchange: exchange.reply(503), "HTTP 503"),
    "other": ("other", "hash does not match"),
    "cut": (lambda exchange: exchange.reply(200, b"a", **{"Content-Length": "9"}), "cannot be fetched"),
    "silent": (lambda exchange: exchange.stall(), "sent nothing for 1s"),
    "stalled": (stall_in_body, "timed out"),
    "endless": (send_for_ever, "may have 64 MiB"),
    "to http": (lambda exchange: exchange.reply(302, Location=f"http://127.0.0.1/?{SECRET}"), "from https to http"),
    "to a file": (lambda exchange: exchange.reply(302, Location=f"file:///{SECRET}"), "refusing a redirect"),
    "circle": (lambda exchange: exchange.reply(302, Location=exchange.path), "too many redirects"),
}


@pytest.mark.parametrize("kind", FAILURES)
def test_a_failure_changes_nothing(root, site, authority, kind):
    page, cause = FAILURES[kind]
    source = remote("/etc/b", with_secrets(site.put("/b", page)), httpHeaders=HEADERS, **pinned("a"))
    timeouts = {"httpTotal": 2 if kind in ("broken", "cut", "silent", "stalled") else 0, "httpResponseHeaders": 0}
    if kind == "silent":
        timeouts["httpResponseHeaders"] = 1
    error = refusal(root, ignition(authority, file("/etc/a", "new"), source, timeouts=timeouts))
    assert cause in error and "storage.files[1].contents" in error


def test_a_config_that_cannot_be_fetched_does_not_cost_its_files(root, site, authority):
    assert "merge[0].source" in refusal(root, ignition(authority, config={"merge": [{"source": site.url}]}))
    assert len(site.requests) == 1


def test_a_server_s_error_is_tried_five_times(root, site, authority):
    url = site.put("/a", lambda exchange: exchange.reply(200 if len(site.requests) > 6 else 500, b"a"))
    assert "HTTP 500" in refusal(root, ignition(authority, remote("/etc/a", url))) and len(site.requests) == 5
    root.apply(ignition(authority, remote("/etc/a", url)))
    assert root.read("/etc/a") == "a"


@pytest.mark.parametrize("change", ["port", "host", "no scheme"])
def test_secrets_follow_a_redirect_only_within_their_origin(root, site, authority, change):
    with Site(authority) as other:
        away = site.url.replace("127.0.0.1", PROXIED_HOST) if change == "host" else other.url
        site.redirect("/first", "/second")
        site.redirect("/second", (away.removeprefix("https:") if change == "no scheme" else away) + "/away")
        for server in (site, other):
            server.redirect("/away", site.put("/back", "a"))
        root.apply(ignition(authority, remote("/etc/a", with_secrets(site.url + "/first"), httpHeaders=HEADERS)))
    both = {"X-Token", "Authorization"}
    seen = {path.split("?")[0]: both & set(sent) for path, sent in site.requests + other.requests}
    assert seen == {"/first": both, "/second": both, "/away": set(), "/back": set()}


@pytest.mark.parametrize("has_tls", [False, True])
def test_the_config_s_proxy_is_used_unless_the_host_is_exempt(root, site, plain, authority, monkeypatch, has_tls):
    far = [server.put("/a", "a").replace("127.0.0.1", PROXIED_HOST) for server in (site, plain)]
    files = [remote("/etc/a", far[0], httpHeaders=HEADERS), remote("/etc/b", far[1], **pinned("a"))]
    with Site(authority if has_tls else None) as proxy:
        url = proxy.url.replace("//", "//me:pass@")
        root.apply(ignition(authority, *files, proxy={"httpProxy": url, "httpsProxy": url}))
        assert [path for path, _ in proxy.requests] == [f"{PROXIED_HOST}:{site.server_port}", far[1]]
        assert proxy.requests[0][1]["Proxy-Authorization"] == "Basic " + base64.b64encode(b"me:pass").decode()
        assert SECRET not in str(proxy.requests) and root.read("/etc/a") == root.read("/etc/b") == "a"

        proxy.requests.clear()
        monkeypatch.setenv("HTTPS_PROXY", url)
        root.apply(ignition(authority, *files, proxy={"httpsProxy": url, "noProxy": [PROXIED_HOST]}))
        assert proxy.requests == []
        root.apply(ignition(authority, *files))
        assert len(proxy.requests) == 1


def test_an_image_build_refuses_a_key_that_was_fetched(root, site, authority):
    root.path("/usr/lib/bootc").mkdir()
    config = ignition(authority, remote("/etc/key", site.put("/key", authority.pair.key.read_text())))
    assert "holds a private key" in root.run("apply", config=config, status=2).stderr


def test_lint_and_render_fetch_nothing(site, authority, tmp_path):
    source = remote("/etc/a", with_secrets(site.put("/a", "a")), httpHeaders=HEADERS)
    bare = saved(tmp_path / "a.ign", ignition(authority, source, config={"merge": [{"source": site.url}]}))
    problems = agent_json("lint", bare)["problems"]
    assert [each["severity"] for each in problems if "fetches nothing" in each["message"]] == ["note", "note"]
    pool = write_folder(tmp_path / "mcs", fragment("a", files=[source]))
    said = agent("lint", pool, status=1).stdout + agent("render", pool, "--pool", "worker").stderr
    assert said.count("not supported on a cluster's nodes") == 2
    assert SECRET not in said + str(problems) and site.requests == []


def test_diff_fetches_nothing_and_decides_only_what_it_can(site, tmp_path):
    def diff(old, new, *flags, status):
        paths = saved(tmp_path / "old.ign", old), saved(tmp_path / "new.ign", new)
        result = agent_json("diff", *paths, "--fail-on", *flags, status=status)
        return [(gap["path"] or gap["field"], gap["reason"]) for gap in result["unchecked"]]

    loose, fixed = (ignition(None, remote("/etc/a", site.url, **more)) for more in ({}, pinned("a")))
    assert diff(loose, loose, "reboot", status=2) == [("/etc/a", "remote")]
    assert diff(ignition(None), loose, "change", status=1) == [("/etc/a", "remote")]
    assert diff(fixed, fixed, "change", status=0) == []
    assert diff(ignition(None, file("/etc/a", "a")), fixed, "change", status=0) == []
    assert diff(ignition(None, file("/etc/a", "b")), fixed, "change", status=2) == [("/etc/a", "remote")]

    harmless = {"nodeDisruptionPolicy": {"files": [{"path": "/etc/a", "actions": [{"type": "None"}]}]}}
    policy = saved(tmp_path / "policy.json", {"kind": "MachineConfiguration", "spec": harmless})
    assert diff(loose, loose, "reboot", "--policy", policy, status=0) == [("/etc/a", "remote")]

    pointer, pin = (ignition(None, config={"merge": [{"source": site.url, **more}]}) for more in ({}, pinned("a")))
    whole = ignition(None, file("/etc/a"), file("/etc/b"))
    assert diff(whole, pointer, "change", status=2) == [("ignition.config", "remote")]
    assert diff(pin, pin, "change", status=0) == []
    more = saved(tmp_path / "more.ign", ignition(None, file("/etc/b")))
    for base in (loose, pointer):
        assert len(agent_json("diff", saved(tmp_path / "old.ign", base), "--with", more, status=None)["unchecked"]) == 1
    assert site.requests == []


@pytest.mark.parametrize("flag", ["--config", "--with"])
def test_a_remote_item_is_appended_once(root, site, authority, tmp_path, flag):
    root.write("/etc/a", "own\n")
    entry = {"path": "/etc/a", "append": [{"source": site.put("/a", "more\n"), **pinned("more\n")}]}
    path = saved(tmp_path / "a.ign", ignition(authority, entry))
    root.run("apply", flag, path)
    assert "nothing to change" in root.run("apply", flag, path).stdout
    assert root.read("/etc/a") == "own\nmore\n" and root.findings() == []


def test_a_typo_in_a_remote_config_is_refused_until_it_is_forced(root, site, authority):
    child = ignition(None, file("/etc/a", "new", owner={"id": 1}))
    config = ignition(authority, config={"merge": [{"source": site.put("/child", json.dumps(child))}]})
    assert 'unknown key "owner"' in refusal(root, config)
    root.apply(config, "--force")
    assert "nothing to change" in root.run("apply", config=config).stdout


def test_once_from_fetches_too(root, site, authority, tmp_path):
    path = saved(tmp_path / "a.ign", ignition(authority, remote("/etc/a", site.put("/a", "a"))))
    agent("start", "--root-mount", root.root, "--once-from", path, "--skip-reboot")
    assert root.read("/etc/a") == "a"
