from importlib.util import find_spec

from tailrace.cli.failure import fail


def require_sandbox(command: str) -> None:
    if missing := [module for module in ("duckdb", "sqlglot", "rattler") if find_spec(module) is None]:
        fail(
            f"`tailrace {command}` needs {', '.join(missing)}.",
            "Install Tailrace with its sandbox extra; in a checkout: pip install '.[sandbox]'",
        )
