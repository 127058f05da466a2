"""The `tailrace` command, run as a user would run it."""

import json
import os
import subprocess
import sys


def run_tailrace(*arguments, stdin="", **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("TAILRACE_")}
    command = [sys.executable, "-P", "-m", "tailrace", *map(str, arguments)]
    environment = inherited | {name: str(value) for name, value in variables.items()}
    result = subprocess.run(command, input=stdin, capture_output=True, text=True, env=environment, timeout=120)
    assert "Traceback" not in result.stderr, result.stderr
    result.json = lambda: json.loads(result.stdout)
    return result
