"""docker-compose.yml, with plain processes in place of containers. No image is built."""

import json
import os
import re
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from graphlib import TopologicalSorter
from pathlib import Path

import httpx
import psycopg
import pytest

from tailrace.sandbox.packages import install
from tailrace.sandbox.ports import free_port
from tailrace.sandbox.unprivileged import Unprivileged
from tests.support import compare, postgresql_rows
from tests.support.checkout import ROOT
from tests.support.waiting import eventually

REQUIRED = ("POSTGRES_PASSWORD", "REDIS_PASSWORD", "TAILRACE_SECRET_KEY")
DOCKERFILE = (ROOT / "Dockerfile").read_text()


def compose_config(given):
    command = [install("docker-compose", 2) / "docker-compose", "--env-file", os.devnull, "--profile", "demo"]
    return subprocess.run([*command, "config", "--format=json"], cwd=ROOT, env=given, capture_output=True, text=True)


@pytest.mark.parametrize("missing", REQUIRED)
def test_no_secret_has_a_default(missing):
    result = compose_config({name: "x" for name in REQUIRED if name != missing})
    assert (result.returncode != 0, missing in result.stderr) == (True, True)


def test_the_image_runs_as_an_ordinary_user_and_no_port_is_open_to_the_network():
    assert re.findall(r"^USER (\d+)$", DOCKERFILE.rpartition("FROM ")[2], re.MULTILINE) == ["10001"]
    services = json.loads(compose_config(dict.fromkeys(REQUIRED, "x")).stdout)["services"].values()
    assert {port["host_ip"] for service in services for port in service.get("ports", ())} == {"127.0.0.1"}


class Stand:
    """Each replica gets free ports on loopback for its own, and a folder for each volume."""

    def __init__(self, services, folder, stack):
        self._services, self._folder, self._stack = services, folder, stack
        self.ports = {name: self._new_ports(service) for name, service in services.items()}
        self.processes = {}

    def up(self):
        order = TopologicalSorter({name: each.get("depends_on", {}) for name, each in self._services.items()})
        order.prepare()
        while order.is_active():
            names = order.get_ready()
            for is_up in [check for name in names for check in self._start(name)]:
                eventually(is_up, seconds=120)
            order.done(*names)

    def log(self, name):
        return (self._folder / f"{name}.log").read_text()

    def _new_ports(self, service):
        return {port: free_port() for port in service.get("expose", ())}

    def _start(self, name):
        service = self._services[name]
        for replica in range(service.get("deploy", {}).get("replicas", 1)):
            ports = self._new_ports(service) if replica else self.ports[name]
            yield self._start_replica(name, service, ports)

    def _start_replica(self, name, service, ports):
        (home := self._folder / f"{name}-{secrets.token_hex(2)}").mkdir()

        def local(text):
            text = re.sub(r"\b([a-z][a-z-]+):(\d{4})\b", lambda at: f"127.0.0.1:{self.ports[at[1]][at[2]]}", text)
            text = re.sub(r"(?<![\w=])\d{4}\b", lambda found: str(ports.get(found[0], found[0])), text)
            return text.replace("0.0.0.0", "127.0.0.1").replace("/var/lib/tailrace", str(home))

        environment = {"HOME": str(home), "NO_GCE_CHECK": "true"}
        command, run_as = service["command"], {}
        if "build" in service:
            programs = Path(sys.executable).parent
            environment |= dict(re.findall(r"^ENV (TAILRACE_\w+)=(.*)$", DOCKERFILE, re.MULTILINE))
            command = [*json.loads(re.search(r"^ENTRYPOINT (.*)$", DOCKERFILE, re.MULTILINE)[1]), *command]
        else:
            image, version = service["image"].split(":")
            programs = install({"postgres": "postgresql", "redis": "redis-server"}[image], int(version))
            command, run_as = [*command, *["--bind", "127.0.0.1"] * (image == "redis")], Unprivileged().run_as
            Unprivileged().hand_over(home)
        environment = {key: local(value) for key, value in (environment | service.get("environment", {})).items()}
        environment["PATH"] = f"{programs}:{os.defpath}"
        options = {"env": environment, "cwd": home, **run_as}
        if "POSTGRES_DB" in environment:
            self._do_what_the_postgres_image_does(environment, options)
        log = self._stack.enter_context((self._folder / f"{name}.log").open("ab"))
        process = subprocess.Popen(list(map(local, command)), stdout=log, stderr=log, **options)
        self._stack.callback(self._stop, process)
        self.processes.setdefault(name, []).append(process)
        check = list(map(local, service["healthcheck"].get("test", ())[1:]))

        def is_up():
            if service.get("restart") == "no":
                assert process.poll() in (None, 0), self.log(name)
                return process.poll() == 0
            assert process.poll() is None, self.log(name)
            return not check or subprocess.run(check, capture_output=True, **options).returncode == 0

        return is_up

    def _do_what_the_postgres_image_does(self, environment, options):
        environment["PGDATA"] = f"{environment['HOME']}/data"
        script = (
            'echo "$POSTGRES_PASSWORD" > password && '
            'initdb --no-sync -E UTF8 -A scram-sha-256 -U "$POSTGRES_USER" --pwfile password '
            "-c unix_socket_directories= -c listen_addresses=127.0.0.1 -c fsync=off && "
            'echo "CREATE DATABASE $POSTGRES_DB" | postgres --single postgres'
        )
        subprocess.run(["sh", "-c", script], check=True, capture_output=True, **options)

    def _stop(self, process):
        process.send_signal(signal.SIGINT)
        process.wait(40)


@pytest.mark.slow
def test_every_service_runs_as_written_and_the_demo_profile_replicates(cleanup):
    given = {name: secrets.token_hex(16) for name in (*REQUIRED, "DEMO_PASSWORD", "TAILRACE_ADMIN_TOKEN")}
    result = compose_config(given | {"DEMO_ORDERS": "500"})
    assert result.returncode == 0, result.stderr
    folder = Path(tempfile.mkdtemp(prefix="tailrace-compose-"))
    folder.chmod(0o755)
    cleanup.callback(shutil.rmtree, folder)
    stand = Stand(json.loads(result.stdout)["services"], folder, cleanup.enter_context(ExitStack()))
    stand.up()
    [shop] = stand.processes["demo-shop"]
    eventually(lambda: "The shop is open" in stand.log("demo-shop") or shop.poll() is not None)
    assert shop.poll() is None, stand.log("demo-shop")

    def client(service, port, **headers):
        url = f"http://127.0.0.1:{stand.ports[service][port]}"
        return cleanup.enter_context(httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=120))

    api, bigquery = (
        client("api", "8080", Authorization=f"Bearer {given['TAILRACE_ADMIN_TOKEN']}"),
        client("demo-bigquery", "9050"),
    )
    stream = "/api/v1/streams/shop-to-warehouse"
    eventually(lambda: api.get(stream).json()["totals"]["changes"])
    shop.terminate()
    assert shop.wait() == 0
    api.post(f"{stream}/wait").raise_for_status()
    assert [worker["ready"] for worker in api.get("/api/v1/workers").json()["items"]] == [True, True]
    objects = api.get(f"{stream}/objects").json()["items"]
    assert len(objects) == 4
    login = {"user": "shop", "password": given["DEMO_PASSWORD"], "port": stand.ports["demo-source"]["5432"]}
    for item in objects:
        with psycopg.connect(host="127.0.0.1", **login) as source:
            there, here = postgresql_rows.both_sides(source, compare.Copy(bigquery, item), item, [])
        assert there and there == here

    logs = [line for name in ("api", "worker", "scheduler") for line in stand.log(name).splitlines()]
    records = [json.loads(line) for line in logs if not line.startswith("To set up the first admin")]
    assert {"event": "reader started", "stream": "shop-to-warehouse"}.items() <= next(
        record for record in records if record["event"] == "reader started"
    ).items()
    assert not [secret for secret in given.values() if secret in "".join(logs)]
