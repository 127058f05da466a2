"""A `tailrace serve` process with its failpoints within reach."""

import os
import shutil
from contextlib import contextmanager, suppress

import httpx
import psutil

from tailrace.core.failpoints import Failpoint
from tailrace.demo.processes import TailraceService
from tests.support import forking
from tests.support.command import run_tailrace
from tests.support.waiting import eventually

HEALING_FAILPOINTS = [
    point
    for point in Failpoint
    if point.startswith(("sweep", "rebuild", "verify")) or point.endswith(("rename", "recovery"))
]
# The rest are passed only with appended tables, with files, or with tables that exist already.
MERGING_FAILPOINTS = [
    point
    for point in Failpoint
    if not (point in HEALING_FAILPOINTS or point.endswith(("flush", "upload", "preparing", "table_update")))
]


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def variables(**settings):
    return {f"TAILRACE_{name.upper()}": str(value) for name, value in settings.items()}


class Server(TailraceService):
    def __init__(self, folder, arguments=("serve", "--port={port}", "--data-dir={data_dir}"), **settings):
        self._failpoints = folder / "failpoints"
        self._failpoints.mkdir()
        settings["failpoints"] = self._failpoints
        super().__init__(folder, environment=variables(**settings), arguments=arguments)

    def client(self, token=None, **headers):
        """For someone other than the holder of the server's own token."""
        headers |= {"Authorization": f"Bearer {token}"} if token else {}
        return httpx.Client(base_url=f"{self.url}/api/v1", headers=headers, trust_env=False, timeout=660)

    def token_for(self, role):
        return self.call("POST", "/tokens", {"name": role, "role": role})["token"]

    def items(self, path, **params):
        page = self.call("GET", path, **params)
        found = page["items"]
        while page["next"]:
            page = self.call("GET", path, **{**params, "cursor": page["next"]})
            found += page["items"]
        return found

    @contextmanager
    def restoring(self, backup):
        """After the block, it is started again with the control database from before."""
        assert run_tailrace("backup", backup, "--data-dir", self.data_dir).returncode == 0
        yield
        self.stop()
        for file in self.data_dir.glob("control.db*"):
            file.unlink()
        shutil.copy(backup, self.data_dir / "control.db")
        self.start()

    def readiness(self):
        return self.http.get("/readyz").json()

    def request(self, method, path, body=None, headers=None, **params):
        return self.http.request(method, f"/api/v1{path}", json=body, params=params, headers=headers)

    def call(self, method, path, body=None, **params):
        response = self.request(method, path, body, **params)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def refusal(self, method, path, body=None, **params):
        response = self.request(method, path, body, **params)
        assert response.is_client_error, response.text
        assert response.headers["content-type"] == "application/problem+json"
        return response.json()

    @property
    def is_running(self):
        return self._process is not None

    def processes(self):
        server = psutil.Process(self.pid)
        return [server, *server.children(recursive=True)]

    def process(self, pid):
        [found] = [process for process in self.processes() if process.pid == pid]
        return found

    def kill(self, pid):
        self.process(pid).kill()

    def kill_everything(self):
        for process in reversed(self.processes()):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.stop()

    def kill_at(self, point, passes=0):
        self._order(point, "kill", passes)

    @contextmanager
    def killing_at_every_failpoint(self, points=MERGING_FAILPOINTS):
        """The block ends once a process has been killed at each."""
        for point in points:
            self.kill_at(point, passes=int(point.startswith(("chunk", "log"))))
        yield
        for point in points:
            self.reached(point)

    @contextmanager
    def holding(self, point, passes=0):
        self._order(point, "hold", passes)
        try:
            yield
        finally:
            (self._failpoints / f"{point}.hold").unlink(missing_ok=True)

    def reached(self, point):
        """Waits until a process is killed or held there, and returns its id."""
        return int(eventually(lambda: self.has_reached(point)))

    def has_reached(self, point):
        mark = self._failpoints / f"{point}.reached"
        return mark.exists() and mark.read_text()

    def clear_failpoints(self):
        for file in self._failpoints.iterdir():
            file.unlink(missing_ok=True)

    def _spawn(self):
        if not forking.is_enabled:
            return super()._spawn()
        self.log_path.touch()
        return forking.Forked(self._arguments, self.environment, os.devnull, self.log_path, self.log_path)

    def _order(self, point, kind, passes):
        (self._failpoints / f"{point}.reached").unlink(missing_ok=True)
        draft = self._failpoints / "draft"
        draft.write_text(str(passes))
        return draft.rename(self._failpoints / f"{point}.{kind}")
