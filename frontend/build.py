"""Builds the console into api/static, with Node from conda-forge if this machine has none that will do.

From the repository's root: python -m frontend.build, or with arguments for npm: python -m frontend.build run lint
"""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

from tailrace.sandbox.errors import StartError
from tailrace.sandbox.packages import install

FRONTEND = Path(__file__).parent
# Through the link, since an sdist has the package there only.
BUILT = FRONTEND.parent / "tailrace" / "api" / "static"
_CONDA_NODE = 24
# As Vite asks: by major version, the least minor one.
_LEAST_NODE = {20: 19, 22: 12}


def build_console() -> None:
    """Does nothing if it was built from these sources, as in an sdist."""
    sources = [*FRONTEND.glob("*.json"), *FRONTEND.glob("*.html"), *FRONTEND.glob("*.ts"), *FRONTEND.glob("src/**/*.*")]
    digest, stamp = _digest([path for path in sources if path.name != "schema.d.ts"]), BUILT / "sources.sha256"
    if not _holds(stamp, digest):
        npm("run", "build")
        stamp.write_text(digest)


def npm(*arguments: str) -> None:
    """Installs the locked packages first, if need be."""
    path = os.environ.get("PATH", os.defpath)
    if not _has_node():
        path = f"{install('nodejs', _CONDA_NODE)}{os.pathsep}{path}"

    def run(*words: str) -> None:
        if subprocess.run(["npm", *words], cwd=FRONTEND, env={**os.environ, "PATH": path}).returncode:
            raise StartError(f"`npm {' '.join(words)}` failed in {FRONTEND}; its output is above.")

    digest, stamp = _digest([FRONTEND / "package-lock.json"]), FRONTEND / "node_modules" / "lock.sha256"
    if not _holds(stamp, digest):
        run("ci", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund")
        stamp.write_text(digest)
    run(*arguments)


def _has_node() -> bool:
    if not (shutil.which("node") and shutil.which("npm")):
        return False
    try:
        major, minor = map(int, subprocess.check_output(["node", "--version"], text=True)[1:].split(".")[:2])
    except (subprocess.CalledProcessError, ValueError):
        return False
    return major > max(_LEAST_NODE) or (major in _LEAST_NODE and minor >= _LEAST_NODE[major])


def _digest(paths: list[Path]) -> str:
    whole = hashlib.sha256()
    for path in sorted(paths):
        whole.update(path.relative_to(FRONTEND).as_posix().encode() + path.read_bytes())
    return whole.hexdigest()


def _holds(stamp: Path, digest: str) -> bool:
    return stamp.is_file() and stamp.read_text() == digest


if __name__ == "__main__":
    try:
        npm(*sys.argv[1:]) if sys.argv[1:] else build_console()
    except StartError as error:
        sys.exit(str(error))
