"""Builds the console, and refuses a build that would lack the linked packages. All else is in pyproject.toml."""

import sys
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py
from setuptools.command.sdist import sdist

ROOT = Path(__file__).parent

for name in ("api", "workers", "models", "migrations"):
    if not (ROOT / "tailrace" / name / "__init__.py").is_file():
        raise SystemExit(
            f"tailrace/{name} must be a symbolic link to ../{name}. Clone with: git clone -c core.symlinks=true"
        )


def build_console() -> None:
    sys.path.insert(0, str(ROOT))
    from frontend import build

    build.build_console()


class BuildWithConsole(build_py):
    def run(self) -> None:
        if not self.editable_mode:
            build_console()
        super().run()


class SdistWithConsole(sdist):
    def run(self) -> None:
        build_console()
        super().run()


setup(cmdclass={"build_py": BuildWithConsole, "sdist": SdistWithConsole})
