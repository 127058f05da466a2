"""Refuses a build that would lack the linked packages. All else is in pyproject.toml."""

from pathlib import Path

from setuptools import setup

for name in ("api", "workers", "models", "migrations"):
    if not (Path(__file__).parent / "tailrace" / name / "__init__.py").is_file():
        raise SystemExit(
            f"tailrace/{name} must be a symbolic link to ../{name}. Clone with: git clone -c core.symlinks=true"
        )

setup()
