import re

import pytest
import typer
from typer.testing import CliRunner

from tailrace.cli.main import app


def commands(command, *names):
    yield names, command
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, *names, name)


COMMANDS = dict(commands(typer.main.get_command(app)))


def help_of(*names):
    result = CliRunner().invoke(app, [*names, "--help"], catch_exceptions=False)
    assert result.exit_code == 0
    return " ".join(result.stdout.split())


@pytest.mark.parametrize("names", COMMANDS, ids=" ".join)
def test_help_explains_every_parameter_and_names_no_python_type(names):
    assert not re.search(r"<[a-z]|list\[|Role\.", help_of(*names))
    assert [each.name for each in COMMANDS[names].params if not each.help] == []
    # It is read on its own, so it names what it acts on.
    assert not re.match(r"\w+ (one|them|those|it|its)\b", COMMANDS[names].help)


def test_help_tells_flags_from_options_that_take_a_value():
    shown = help_of("objects", "start-backfill")
    assert "objects start-backfill [OPTIONS] STREAM [TABLE]..." in shown
    assert "--json Print the result" in shown
    assert re.search(r"--backfill-state STATE [^.]+\. Can be repeated\.", shown)
    assert "--source CONNECTION The connection to read from. Required." in help_of("streams", "create")
    assert "--disable / --enable Shut" in help_of("users", "update")
    assert "Run a server: serve Run the API" in help_of()
    assert "demo-shop" not in help_of()
