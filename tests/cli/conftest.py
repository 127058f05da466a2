import json
import os

import pytest
from typer.testing import CliRunner

from tailrace.cli.main import app


@pytest.fixture
def cli(tailrace, tmp_path, monkeypatch):
    """Runs a command against the server, in this process, and checks how it exits."""
    monkeypatch.chdir(tmp_path)
    settings = {name: None for name in os.environ if name.startswith("TAILRACE_")}
    settings |= {"TAILRACE_URL": tailrace.url, "TAILRACE_TOKEN": tailrace.token, "XDG_CONFIG_HOME": str(tmp_path)}

    def run(*arguments, exits=0, stdin="", **variables):
        result = CliRunner().invoke(app, list(map(str, arguments)), stdin, settings | variables, catch_exceptions=False)
        assert result.exit_code == exits, result.output
        result.json = lambda: json.loads(result.stdout)
        return result

    return run
