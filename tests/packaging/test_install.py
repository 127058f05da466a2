"""The demo, from this checkout and from what users install."""

import os
import re
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import httpx
import psutil
import pytest

from tailrace.sandbox.ports import free_port
from tests.support.checkout import ROOT, copy_checkout
from tests.support.served_console import assert_serves_console
from tests.support.server import is_alive

LINKED = ("api", "workers", "models", "migrations")


def run(*command, **options):
    return subprocess.run(
        list(map(str, command)), text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options
    )


def without_node(folder):
    """An environment whose PATH has every other program."""
    folder.mkdir()
    for program in (found for place in os.get_exec_path() for found in Path(place).glob("*")):
        if program.name not in ("node", "nodejs", "npm", "npx") and not (folder / program.name).is_symlink():
            (folder / program.name).symlink_to(program)
    return os.environ | {"PATH": str(folder)}


@pytest.fixture
def checkout(tmp_path):
    """So that a build leaves nothing behind in the real one."""
    return copy_checkout(tmp_path / "checkout")


def build_wheel(checkout, **options):
    return run(sys.executable, "-m", "build", "--no-isolation", "--outdir", checkout.parent, cwd=checkout, **options)


def assert_demo_runs(tailrace, cwd, source="PostgreSQL"):
    port = free_port()
    command = [tailrace, "demo", f"--port={port}", "--orders=2000", f"--source={source.lower()}"]
    with subprocess.Popen(command, cwd=cwd, text=True, stdout=subprocess.PIPE) as demo:
        try:
            output = ""
            while not re.search(r"Lag: [\d.]+ s, with [1-9]", output):
                output += (line := demo.stdout.readline())
                assert line, output
            token_file, url = re.search(r'\$\(cat (\S+)\)" (http\S+)', output).groups()
            headers = {"Authorization": f"Bearer {Path(token_file).read_text()}"}
            assert httpx.get(url, headers=headers, trust_env=False).json()["state"] == "running"
            assert_serves_console(server := f"http://127.0.0.1:{port}")
            link, secret = re.search(r"Open the console: (\S+)#(\S+)", output).groups()
            assert link == f"{server}/sign-in?next=/streams/shop-to-warehouse/objects"
            assert httpx.post(f"{server}/api/v1/session/link", json={"secret": secret}, trust_env=False).is_success
            started = psutil.Process(demo.pid).children(recursive=True)
        finally:
            demo.send_signal(signal.SIGINT)
        output += demo.stdout.read()
    assert demo.returncode == 0
    assert output.count("Backfill: complete") == 1 and f"Tailrace is at http://127.0.0.1:{port}" in output
    assert re.search(rf"orders: ([\d,]+) rows in {source}, \1 in BigQuery", output)
    assert not any(map(is_alive, started)) and not Path(token_file).parent.exists()


@pytest.mark.parametrize(
    "source", ["PostgreSQL", *(pytest.param(each, marks=pytest.mark.slow) for each in ("MySQL", "MariaDB"))]
)
def test_the_demo_shows_progress_then_lag_and_leaves_nothing_behind(tmp_path, source):
    assert_demo_runs(Path(sys.executable).with_name("tailrace"), tmp_path, source)


@pytest.mark.slow
def test_the_wheel_holds_the_linked_packages_and_nothing_but_tailrace(checkout):
    # Optimizing the compiled loops would take most of the test's time.
    assert (result := build_wheel(checkout, env=os.environ | {"CFLAGS": "-O0"})).returncode == 0, result.stdout
    assert "vite" not in result.stdout.replace("vite.config.ts", ""), "an sdist's console needs no second build"
    with zipfile.ZipFile(next(checkout.parent.glob("*.whl"))) as wheel:
        names = wheel.namelist()
    assert {name.partition("/")[0] for name in names if ".dist-info/" not in name} == {"tailrace"}
    assert {f"tailrace/{name}/__init__.py" for name in LINKED} <= set(names)
    built = {f"tailrace/{path.relative_to(ROOT)}" for path in (ROOT / "api/static").rglob("*.*")}
    assert "tailrace/api/static/index.html" in built and built <= set(names)
    assert len([name for name in names if name.endswith(".so")]) == len(list(ROOT.glob("tailrace/**/*.p[xy][dx]"))) > 0


def test_a_build_fails_if_a_link_was_checked_out_as_a_file(checkout):
    (link := checkout / "tailrace" / "models").unlink()
    link.write_text("../models")
    result = build_wheel(checkout)
    assert (result.returncode, "tailrace/models must be a symbolic link" in result.stdout) == (1, True)


@pytest.mark.timeout(900)
@pytest.mark.parametrize("has_compiler", [True, False], ids=["compiled", "plain"])
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_tailrace_runs_the_demo_outside_the_checkout(checkout, tmp_path, origin, has_compiler, full_size):
    if not full_size:
        pytest.skip("installs every dependency afresh, so it is left to `make acceptance`")
    compiler = {} if has_compiler else {"CC": "no-such-compiler"}
    if origin == "wheel":
        shutil.rmtree(checkout / "api/static")
        bare = without_node(tmp_path / "programs") | compiler
        assert (built := build_wheel(checkout, env=bare)).returncode == 0, built.stdout
        requirement = f"{next(tmp_path.glob('*.whl'))}[sandbox]"
    else:
        requirement = f"tailrace[sandbox] @ git+file://localhost{ROOT}"
    shutil.rmtree(checkout)
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    result = run(tmp_path / "venv/bin/pip", "install", requirement, cwd=tmp_path, env=os.environ | compiler)
    assert result.returncode == 0, result.stdout
    assert any(tmp_path.glob("venv/lib/*/site-packages/tailrace/**/*.so")) == has_compiler
    for source in ("PostgreSQL", "MySQL"):
        assert_demo_runs(tmp_path / "venv/bin/tailrace", tmp_path, source)
