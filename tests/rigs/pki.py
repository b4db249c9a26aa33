"""Throwaway certificate authorities, made with the openssl program."""

import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from rigs.needs import need_program


class Pair(NamedTuple):
    certificate: Path
    key: Path


def _make(directory: Path, subject: str, *arguments: str) -> Pair:
    folder = Path(tempfile.mkdtemp(prefix="pki-", dir=directory))
    pair = Pair(folder / "tls.crt", folder / "tls.key")
    command = [need_program("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command += ["-nodes", "-days", "2", "-subj", subject, "-out", str(pair.certificate), "-keyout", str(pair.key)]
    subprocess.run([*command, *arguments], check=True, capture_output=True)
    return pair


class Authority:
    def __init__(self, directory: Path, name: str) -> None:
        self.directory = directory
        self.pair = _make(directory, f"/CN={name}")
        self.pem = self.pair.certificate.read_text()

    def issue(self, subject: str, names: str = "") -> Pair:
        """`names` is a server's subjectAltName, such as IP:127.0.0.1."""
        arguments = ["-CA", str(self.pair.certificate), "-CAkey", str(self.pair.key)]
        arguments += ["-addext", "basicConstraints=CA:FALSE"]
        if names:
            arguments += ["-addext", f"subjectAltName={names}"]
        return _make(self.directory, subject, *arguments)
