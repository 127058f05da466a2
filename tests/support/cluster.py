"""Tailrace's processes apart, on a PostgreSQL and a Redis of their own. All of them write to the API's log."""

import secrets
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import redis

from tailrace.migrations.runner import migrate
from tailrace.sandbox.packages import install
from tailrace.sandbox.ports import free_port
from tailrace.sandbox.postgresql import PostgresServer
from tailrace.services.settings import Settings
from tests.support.server import Server
from tests.support.waiting import eventually


class RedisServer:
    def __init__(self):
        self.port, self.password = free_port(), secrets.token_hex(12)
        self.url = f"redis://:{self.password}@127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url)

    def start(self):
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", "", "--requirepass", self.password]
        command = [install("redis-server", 8) / "redis-server", *options]
        self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        eventually(self._answers)

    def stop(self):
        self._process.kill()
        self._process.wait()

    def _answers(self):
        with suppress(redis.ConnectionError):
            return self.client.ping()


def url_of(postgres):
    return f"postgresql://postgres:{postgres.password}@127.0.0.1:{postgres.port}/postgres"


class Cluster:
    def __init__(self, folder, **settings):
        self._folder, self.settings = folder, settings
        self._processes = []
        self._stack = ExitStack()

    def __enter__(self):
        self.database = self._stack.enter_context(PostgresServer(settings={"wal_level": "replica"}))
        self.redis = RedisServer()
        self.redis.start()
        self._stack.callback(self.redis.stop)
        self.settings |= {"database_url": url_of(self.database), "broker_url": self.redis.url}
        self.settings.setdefault("secret_key", secrets.token_hex(16))
        with closing(Settings(database_url=url_of(self.database)).open_database()) as database:
            migrate(database)
        self.api = self.new_api()
        return self

    def __exit__(self, *_):
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda process: process.__exit__(), self._processes))
        self._stack.close()

    def new_api(self, **settings):
        return self._new(["api", "--port={port}"], settings)

    def new_worker(self, *flags, **settings):
        return self._new(["worker", "--health-port={port}", *flags], settings)

    def new_scheduler(self, **settings):
        return self._new(["scheduler", "--health-port={port}"], settings)

    def start(self, *processes):
        def start(process):
            process.start()
            eventually(process.readiness, lambda answer: answer["status"] == "ok")

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(start, processes))
        return processes

    def start_all(self, workers=1, schedulers=1):
        self.workers = [self.new_worker() for _ in range(workers)]
        self.schedulers = [self.new_scheduler() for _ in range(schedulers)]
        self.start(self.api, *self.workers, *self.schedulers)
        return self

    def worker_of(self, lease):
        [listed] = [worker for worker in self.api.items("/workers") if worker["id"] == lease["worker_id"]]
        return next(worker for worker in self.workers if worker.is_running and worker.pid == listed["pid"])

    def _new(self, arguments, settings):
        (folder := self._folder / f"{arguments[0]}-{len(self._processes)}").mkdir()
        process = Server(folder, arguments, **self.settings | settings)
        if self._processes:
            process.log_path = self.api.log_path
            process.environment["TAILRACE_FAILPOINTS"] = self.api.environment["TAILRACE_FAILPOINTS"]
        self._processes.append(process)
        return process
