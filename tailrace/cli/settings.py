"""The flags of the commands that run on a server. Each can also be set as a TAILRACE_* variable."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from tailrace.cli.failure import fail
from tailrace.core.loading import loading

if TYPE_CHECKING:
    from tailrace.services.settings import Settings

DataDir = Annotated[Path | None, Option(help="Folder that keeps all state.", show_default="tailrace-data")]
Port = Annotated[int | None, Option(help="Port of the console and the API.", show_default="8080")]
Host = Annotated[str | None, Option(help="Address to listen on.", show_default="127.0.0.1")]
HealthPort = Annotated[int | None, Option(help="Port of /healthz and /readyz.", show_default="none")]
MaxStreams = Annotated[
    int | None, Option(metavar="N", help="Streams that this worker runs at once.", show_default="32")
]
MaxBackfillTasks = Annotated[
    int | None, Option(metavar="N", help="Chunks that this worker reads at once.", show_default="8")
]
Pools = Annotated[list[str] | None, Option("--pool", help="A pool to work for.", show_default="default")]
LogFormat = Annotated[str | None, Option(help="text or json.", show_default="text")]

_FLAG_NAMES = {"worker_pools": "pool"}


def settings_from(flags: dict[str, Any]) -> "Settings":
    with loading():
        from pydantic import ValidationError

        from tailrace.services.settings import Settings

    given = {name: value for name, value in flags.items() if value is not None}
    try:
        return Settings(**given)
    except ValidationError as error:
        found = error.errors()[0]
        cause = found["msg"].removeprefix("Value error, ")
        if not found["loc"]:
            fail(f"{cause}.")
        name = str(found["loc"][0])
        flag = "--" + _FLAG_NAMES.get(name, name).replace("_", "-")
        fail(f"{flag if name in given else 'TAILRACE_' + name.upper()}: {cause}.")
