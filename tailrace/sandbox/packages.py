"""Database servers and other programs, installed once into a cache with no root and no Docker."""

import asyncio
import fcntl
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from tailrace.sandbox.errors import StartError

_ADVICE = "Check the network and the free space there. TAILRACE_SANDBOX_CACHE chooses another folder."


def cache_dir() -> Path:
    if chosen := os.environ.get("TAILRACE_SANDBOX_CACHE"):
        return Path(chosen)
    if os.geteuid() == 0:
        # Servers refuse to run as root, and the user they run as cannot enter root's home.
        return Path("/var/cache/tailrace")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tailrace"


def install(package: str, version: int | str) -> Path:
    """Returns the folder of the package's programs, installing it first if need be."""

    def fill(prefix: Path) -> None:
        try:
            asyncio.run(_install(f"{package} {version}.*", prefix))
        except Exception as error:
            raise StartError(
                f"{package} {version} could not be installed from conda-forge into {prefix}: {error}\n{_ADVICE}"
            ) from error

    return cached(f"{package}-{version}", fill) / "bin"


def unpack_debian(name: str, *packages: str) -> Path:
    """For what conda-forge lacks. Returns a folder like `/`, with the packages and the libraries that they miss."""

    def fill(prefix: Path) -> None:
        with tempfile.TemporaryDirectory(dir=prefix.parent) as folder:
            for part in ("lists", "archives"):
                Path(folder, part, "partial").mkdir(parents=True)
            # With lists and a cache of its own, apt needs no root and changes nothing of the system's.
            options = [f"Dir::State::lists={folder}/lists", f"Dir::Cache={folder}", "Debug::NoLocking=true"]
            apt = ["apt-get", "-qq", *(f"--option={option}" for option in options)]
            fetch = ["install", "--download-only", "--reinstall", "--no-install-recommends", *packages]
            try:
                for command in ([*apt, "update"], [*apt, *fetch]):
                    subprocess.run(command, check=True, capture_output=True, text=True)
                for archive in Path(folder, "archives").glob("*.deb"):
                    subprocess.run(["dpkg-deb", "--extract", archive, prefix], check=True, capture_output=True)
            except (OSError, subprocess.CalledProcessError) as error:
                cause = getattr(error, "stderr", None) or error
                raise StartError(
                    f"{name} could not be fetched with apt into {prefix}: {cause}\nInstall it yourself, or: {_ADVICE}"
                ) from error

    return cached(name, fill)


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """A folder of the cache, which only the first process to ask for it fills."""
    cache = cache_dir()
    cache.mkdir(parents=True, exist_ok=True)
    prefix = cache / name
    finished = prefix / ".installed"
    with (cache / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not finished.exists():
            shutil.rmtree(prefix, ignore_errors=True)
            fill(prefix)
            finished.touch()
    return prefix


async def _install(spec: str, prefix: Path) -> None:
    import rattler

    records = await rattler.solve(["conda-forge"], [spec], virtual_packages=rattler.VirtualPackage.detect())
    with tempfile.TemporaryDirectory(dir=prefix.parent) as downloads:
        await rattler.install(records, prefix, cache_dir=Path(downloads), show_progress=False)
