"""OpenSSH's own server, on loopback."""

import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

from tailrace.sandbox.packages import install
from tailrace.sandbox.ports import free_port, is_free
from tailrace.sandbox.unprivileged import Unprivileged
from tests.support.waiting import eventually

PASSPHRASE = "a passphrase"
# sshd takes `nobody` for a locked account.
ACCOUNT = Unprivileged("daemon")


class Bastion:
    """It forwards to one port only."""

    def __init__(self, to_port):
        self.port = free_port()
        self._programs = install("openssh", 10)
        self._folder = Path(tempfile.mkdtemp(prefix="tailrace-sshd-"))
        self.log_path = self._folder / "log"
        self._settings = {
            "ListenAddress": f"127.0.0.1:{self.port}",
            "HostKey": self._folder / "host",
            "AuthorizedKeysFile": self._folder / "user.pub",
            "PermitOpen": f"127.0.0.1:{to_port} localhost:{to_port}",
            "PidFile": "none",
            "StrictModes": "no",
            "PerSourcePenalties": "no",
            "LogLevel": "VERBOSE",
        }

    def __enter__(self):
        ACCOUNT.hand_over(self._folder)
        for name, passphrase in (("host", ""), ("user", PASSPHRASE), ("stranger", PASSPHRASE)):
            command = [self._programs / "ssh-keygen", "-q", "-t", "ed25519", "-a", "1", "-N", passphrase, "-f", name]
            subprocess.run(command, check=True, cwd=self._folder, **ACCOUNT.run_as)
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self._folder)

    def file(self, name):
        return (self._folder / name).read_text()

    @property
    def tunnel(self):
        """For a connection."""
        login = {"username": ACCOUNT.name, "private_key": self.file("user"), "passphrase": PASSPHRASE}
        return {"host": "127.0.0.1", "port": self.port, "host_key": self.file("host.pub"), **login}

    def start(self):
        options = [f"-o{name}={value}" for name, value in self._settings.items()]
        command = [self._programs / "sshd", "-D", "-f", "/dev/null", "-E", self.log_path, *options]
        self._process = subprocess.Popen(command, cwd=self._folder, **ACCOUNT.run_as)
        eventually(lambda: not is_free(self.port) or self._process.poll() is not None)
        assert self._process.poll() is None, self.log_path.read_text()

    def sessions(self):
        return psutil.Process(self._process.pid).children(recursive=True)

    def kill(self):
        """Its sessions too, which would outlive it."""
        sessions = self.sessions() if self._process.poll() is None else []
        self._process.kill()
        self._process.wait()
        for session in sessions:
            with suppress(psutil.NoSuchProcess):
                session.kill()
