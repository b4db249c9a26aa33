"""No command gives a secret away unless it is asked to."""

import base64
import gzip
import hashlib
import io
import json
import subprocess
import tarfile
import urllib.parse

from rigs import BUILD_DIR
from rigs.node import Node
from rigs.scratch import file, machine_config

KINDS = ["pull", "key", "hash", "closed", "ssh", "inside", "proxy", "chmod", "pasted"]


def secret(kind, side):
    return hashlib.sha256(f"{kind} {side}".encode()).hexdigest()[:20] + "/+Z"


def secret_files(side):
    auth = base64.b64encode(f"user:{secret('pull', side)}".encode()).decode()
    return {
        "/var/lib/kubelet/config.json": (json.dumps({"auths": {"registry.example": {"auth": auth}}}), 0o644),
        "/etc/tls.pem": (f"-----BEGIN PRIVATE KEY-----\n{secret('key', side)}\n-----END PRIVATE KEY-----\n", 0o644),
        "/etc/closed.conf": (f"[connection]\nvalue={secret('closed', side)}\nphrase = my dog is {side} old\n", 0o600),
        "/etc/private/inside": (secret("inside", side), 0o644),
        "/etc/proxy.env": (f"PROXY=http://me:{urllib.parse.quote_plus(secret('proxy', side))}@proxy.example\n", 0o644),
    }


def config(side):
    files = [file(path, *rest) for path, rest in secret_files(side).items()]
    files += [file("/etc/chmod", "open\n"), file("/etc/pasted", "open\n"), file("/etc/motd", f"motd {side}\n")]
    return machine_config(
        side,
        files=files,
        directories=[{"path": "/etc/private", "mode": 0o700}],
        keys=[f"ssh-ed25519 {secret('ssh', side)}"],
        password_hash=f"$6$salt${secret('hash', side)}",
    )


def spellings(text):
    yield from (text, urllib.parse.quote(text), urllib.parse.quote(text, safe=""))
    for shift in range(3):
        yield base64.b64encode(b"x" * shift + text.encode()).decode()[4:-4]


def assert_no_secret(output):
    for side in ("a", "b", "drift"):
        for kind in KINDS:
            assert not [each for each in spellings(secret(kind, side)) if each in output], (kind, side)
        for path, (content, _) in secret_files(side).items():
            assert hashlib.sha256(content.encode()).hexdigest() not in output, (path, side)
        assert f"my dog is {side} old" not in output


def members_of(bundle):
    with tarfile.open(fileobj=io.BytesIO(bundle), mode="r:gz") as archive:
        assert {member.mode for member in archive} == {0o600}
        files = {each.name.split("/", 1)[1]: archive.extractfile(each) for each in archive}
        return {name: content.read().decode() for name, content in files.items() if content}


def log_of(sides):
    """Each secret as programs might log it."""
    logged = ["the connection to registry.example is fine"]
    for side in sides:
        for kind in ("pull", "key", "hash", "closed", "ssh", "inside", "proxy"):
            logged += [f"failed with <{each}> again" for each in spellings(secret(kind, side))]
        for content, _ in secret_files(side).values():
            packed = base64.b64encode(gzip.compress(content.encode())).decode()
            logged += [content, *spellings(content), json.dumps(content), f"packed data:;base64,{packed}"]
    return "\n".join(logged) + "\n"


def test_no_command_reveals_a_secret(root, tmp_path):
    def run(*arguments, **options):
        done = root.run(*arguments, **options)
        assert_no_secret(done.stdout + done.stderr)
        return done.stdout + done.stderr

    root.write("/etc/shadow", f"core:$6$old${secret('hash', 'drift')}:19000::::::\n", 0o000)
    run("apply", config=config("a"))
    paths = [tmp_path / "a.json", tmp_path / "b.json"]
    for path in paths:
        path.write_text(json.dumps(config(path.stem)))
    run("plan", config=paths[1], status=1)
    run("apply", "-o", "json", config=paths[1])

    for path, (content, _) in secret_files("drift").items():
        root.write(path, content)
    root.write("/etc/chmod", secret("chmod", "drift"), 0o600)
    root.write("/etc/pasted", f"open\nadmin:$6$salt${secret('pasted', 'drift')}\n")
    root.write("/etc/shadow", f"core:$6$new${secret('hash', 'drift')}:19000::::::\n", 0o000)
    root.write("/home/core/.ssh/authorized_keys.d/ignition", f"ssh-ed25519 {secret('ssh', 'drift')}\n")
    root.write("/etc/motd", "motd edited\n")
    root.write("/var/log/pods/x_mcd-agent-abcde_1/mcd-agent/0.log", log_of(["a", "b", "drift"]))
    failure = {"format": 1, "outcome": "failed", "config": "c", "image": "", "reason": f"pull: {secret('pull', 'a')}"}
    root.write("/var/lib/mcd-agent/result.json", json.dumps(failure))

    for form in ("text", "json"):
        assert "+motd edited" in run("--once", "--diff", "-o", form, status=1)
        assert "+motd b" in run("diff", *paths, "-o", form, status=1)
        assert "pull: [withheld]" in run("status", "-o", form, status=1)
        run("doctor", "-o", form, "--with-contents", "--bundle", tmp_path / f"{form}.tar.gz", status=1)
    for path in ("/etc/tls.pem", "/etc/private/inside", "/etc/chmod"):
        assert "--show-secrets" in run("show", path, status=2)

    bundle = tmp_path / "json.tar.gz"
    assert bundle.stat().st_mode & 0o777 == 0o600
    members = members_of(bundle.read_bytes())
    assert_no_secret("".join(members.values()))
    assert "+motd edited" in members["drift.json"] and "/etc/tls.pem" in members["paths.json"]
    assert "/etc/tls.pem" in json.loads(members["ledger.json"])["claims"]
    assert json.loads(members["status.json"])["current"]["config"] == "b"
    assert members["logs/pod-1.log"].startswith("the connection to registry.example is fine\nfailed with [withheld] ")
    assert "packed [withheld]\n" in members["logs/pod-1.log"]
    assert members["logs/kubelet.log"].startswith("not collected: cannot run journalctl")
    assert "File exists" in run("doctor", "--bundle", bundle, status=2)

    shown = root.run("--once", "--diff", "--show-secrets", status=1).stdout
    assert all(secret(kind, "drift") in shown for kind in ("key", "hash", "closed", "ssh", "inside", "chmod", "pasted"))
    assert secret("hash", "b") in root.run("diff", *paths, "--show-secrets", status=1).stdout
    assert root.run("show", "/etc/private/inside", "--show-secrets").stdout == secret("inside", "b")

    run("repair")
    run("rollback")
    run("apply", config=json.dumps(config("b")).replace("data:,", "data:;base64,%"), status=2)
    root.write("/etc/machine-config-daemon/currentconfig", json.dumps(config("a"))[:-60])
    assert "currentconfig" in run("doctor", status=1)


def bundle_of(root, path, *flags):
    root.run("doctor", "--bundle", path, *flags, status=1)
    return members_of(path.read_bytes())


def test_a_bundle_holds_no_content_unless_that_is_asked_for(root, tmp_path):
    """No rule takes these words for secrets."""
    words = ["apricot", "blueberry", "cherry", "damson", "elderberry", "feijoa", "guava", "huckleberry", "jackfruit"]
    wanted, kept, drifted, target, moved, binary, reason, logged, setting = words
    files = [file("/etc/table", "\n" * 4320 + wanted), file("/etc/binary", "\0")]
    unnamed = machine_config("a", files, links=[{"path": "/etc/link", "target": target}])["spec"]["config"]
    root.apply(unnamed)
    name = json.loads(root.run("status", "-o", "json").stdout)["current"]["config"]
    root.write("/etc/table", kept)
    root.run("repair")
    root.write("/etc/table", "\n" * 4320 + drifted.ljust(3000))
    root.write("/etc/binary", "\0" + binary)
    root.path("/etc/link").unlink()
    root.path("/etc/link").symlink_to(moved)
    failure = {"format": 1, "outcome": "failed", "config": "c", "image": "", "reason": f"bad line {reason}"}
    root.write("/var/lib/mcd-agent/result.json", json.dumps(failure))
    entry = {"format": 1, "time": 1700000000, "by": "daemon", "kind": "apply", "outcome": "failed", "reason": setting}
    root.write("/var/lib/mcd-agent/trail", root.path("/var/lib/mcd-agent/trail").read_text() + json.dumps(entry) + "\n")
    root.write("/var/log/pods/x_mcd-agent-abcde_1/mcd-agent/0.log", f"cannot parse {logged}\n")

    digests = [name.removeprefix("ignition-"), hashlib.sha256(f"\0{binary}".encode()).hexdigest()]
    telling = [*words, *digests, "line 4321", "7320 bytes", '"size": 7320']
    asked = "".join(bundle_of(root, tmp_path / "asked", "--with-contents").values())
    assert [each for each in telling if each not in asked] == [binary]
    members = bundle_of(root, tmp_path / "plain")
    assert [each for each in telling if each in "".join(members.values())] == []

    status, findings, log = (json.loads(members[f"{each}.json"]) for each in ("status", "findings", "log"))
    assert status["current"]["config"] == json.loads(members["ledger.json"])["config"] == "ignition-#1"
    assert "run `mcd-agent repair /etc/table`" in [finding["remedy"] for finding in status["findings"]]
    assert ("/etc/link", "link-target") in [(finding["path"], finding["kind"]) for finding in findings]
    assert ["/etc/table"] in [[edit["path"] for edit in each["edits"]] for each in log["entries"]]
    assert {each["content"] for each in json.loads(members["drift.json"])} == {"same", "withheld"}
    assert "--with-contents" in members["logs/kubelet.log"]
    assert "--bundle" in root.run("doctor", "--with-contents", status=2).stderr


def test_a_bundle_keeps_the_name_that_a_cluster_gave(root, tmp_path):
    rendered = machine_config("rendered-worker-5d41402abc4b2a76b9719d911017c592", [file("/etc/motd", "a")])
    rendered["metadata"]["annotations"] = {"machineconfiguration.openshift.io/generated-by-controller-version": "v1"}
    root.apply(rendered)
    root.write("/etc/motd", "b")
    status = json.loads(bundle_of(root, tmp_path / "plain")["status.json"])
    assert status["current"]["config"] == rendered["metadata"]["name"]


def test_tokens_are_withheld_and_a_public_file_with_a_secrets_name_is_not(root):
    pam = "password sufficient pam_unix.so sha512 shadow use_authtok\n"
    edits = {"/etc/a": "5d41402abc4b2a76b9719d911017c592\n", "/etc/b": 'Authorization = "Basic bWU6cHc="\n'}
    root.apply(machine_config("a", [file("/etc/pam.d/password-auth", pam), *(file(path, "plain\n") for path in edits)]))
    for path, text in edits.items():
        root.write(path, text)
    assert root.run("--once", "--diff", status=1).stdout.count("the content is withheld") == len(edits)
    assert root.run("show", "/etc/pam.d/password-auth").stdout == pam


def test_a_hardened_node_keeps_the_ordinary_words_of_its_logs(root):
    sshd = "SyslogFacility AUTHPRIV\nPasswordAuthentication no\nSubsystem sftp /usr/libexec/openssh/sftp-server\n"
    auditd = "log_file = /var/log/audit/audit.log\nflush = incremental_async\nmax_log_file_action = ROTATE\n"
    root.apply(machine_config("a", [file("/etc/ssh/sshd_config", sshd, 0o600), file("/etc/audit/auditd.conf", auditd, 0o600)]))
    log = "PasswordAuthentication is off\nROTATE /var/log/audit/audit.log\nrunning /usr/libexec/crio/conmon\n"
    root.write("/var/log/pods/x_mcd-agent-abcde_1/mcd-agent/0.log", log)
    root.run("doctor", "--with-contents", "--bundle", root.path("/bundle"), status=None)
    assert members_of(root.path("/bundle").read_bytes())["logs/pod-1.log"] == log


def test_an_edit_that_adds_a_credential_is_withheld(root):
    edits = ["password:\n  hunter2\n", "ExecStart=/bin/login --password hunter2\n", "node.session.auth.password_in = hunter2\n"]
    root.apply(machine_config("a", [file(f"/etc/{number}.conf", "plain\n") for number in range(len(edits))]))
    for number, text in enumerate(edits):
        root.write(f"/etc/{number}.conf", text)
    said = root.run("--once", "--diff", status=1).stdout
    assert "hunter2" not in said and said.count("withheld") == len(edits)


def test_a_real_journal_is_collected_and_scrubbed(tmp_path):
    with Node(tmp_path / "node") as node:
        node.path("/etc/machine-config-daemon").mkdir()
        node.path("/etc/machine-config-daemon/currentconfig").write_text(json.dumps(config("a")))
        node.path("/var/said").write_text(log_of(["a"]) + "the end\n")
        # It stays, since journald finds a line's unit through the live process.
        node.run(["systemd-run", "--unit=kubelet", "sh", "-c", "cat /var/said; sleep 600"])
        node.run(["sh", "-c", "until journalctl -u kubelet | grep -q ': the end$'; do sleep 0.1; done"])
        assert secret("closed", "a") in node.run(["journalctl", "-u", "kubelet"]).stdout
        argv = [str(BUILD_DIR / "mcd-agent"), "doctor", "--root", str(node.path()), "--with-contents", "--bundle", "-"]
        done = subprocess.run(argv, capture_output=True)
    assert done.returncode == 1, done.stderr
    members = members_of(done.stdout)
    assert_no_secret("".join(members.values()))
    assert "registry.example is fine" in members["logs/kubelet.log"] and "the end" in members["logs/kubelet.log"]
    assert not [name for name, content in members.items() if content.startswith("not collected")]
