"""gcp-storage-emulator, in a process of its own."""

import secrets
import subprocess
import sys
from contextlib import suppress

import httpx
from google.auth.credentials import AnonymousCredentials
from google.cloud import storage

from tailrace.sandbox.ports import free_port
from tests.support.waiting import eventually


class StorageEmulator:
    def __init__(self, folder):
        self._folder = folder
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.client = storage.Client(
            "local", AnonymousCredentials(), client_options={"api_endpoint": f"http://{self.address}"}
        )

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        def answers():
            with suppress(httpx.TransportError):
                return httpx.get(f"http://{self.address}/", trust_env=False)

        place = ["--data-dir", self._folder, "start", "--host=127.0.0.1", f"--port={self.port}", "--quiet"]
        self._process = subprocess.Popen(
            [sys.executable, "-m", "gcp_storage_emulator", *place], cwd=self._folder, stderr=subprocess.DEVNULL
        )
        eventually(answers)

    def stop(self):
        self._process.kill()
        self._process.wait()

    def new_bucket(self):
        return self.client.create_bucket(f"b{secrets.token_hex(5)}").name

    def files(self, bucket, prefix=""):
        """Each one's bytes, by its name."""
        return {blob.name: blob.download_as_bytes() for blob in self.client.list_blobs(bucket, prefix=prefix)}
