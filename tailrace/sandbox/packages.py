"""Database servers and other programs from conda-forge, installed once into a cache with no root and no Docker."""

import asyncio
import fcntl
import os
import shutil
import tempfile
from pathlib import Path

from tailrace.sandbox.errors import StartError


def cache_dir() -> Path:
    if chosen := os.environ.get("TAILRACE_SANDBOX_CACHE"):
        return Path(chosen)
    if os.geteuid() == 0:
        # Servers refuse to run as root, and the user they run as cannot enter root's home.
        return Path("/var/cache/tailrace")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tailrace"


def install(package: str, version: int) -> Path:
    """Returns the folder of the package's programs, installing it first if need be."""
    cache = cache_dir()
    cache.mkdir(parents=True, exist_ok=True)
    prefix = cache / f"{package}-{version}"
    finished = prefix / ".installed"
    with (cache / f"{prefix.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not finished.exists():
            shutil.rmtree(prefix, ignore_errors=True)
            try:
                asyncio.run(_install(f"{package} {version}.*", prefix))
            except Exception as error:
                raise StartError(
                    f"{package} {version} could not be installed from conda-forge into {prefix}: {error}\n"
                    "Check the network and the free space there. TAILRACE_SANDBOX_CACHE chooses another folder."
                ) from error
            finished.touch()
    return prefix / "bin"


async def _install(spec: str, prefix: Path) -> None:
    import rattler

    records = await rattler.solve(["conda-forge"], [spec], virtual_packages=rattler.VirtualPackage.detect())
    with tempfile.TemporaryDirectory(dir=prefix.parent) as downloads:
        await rattler.install(records, prefix, cache_dir=Path(downloads), show_progress=False)
