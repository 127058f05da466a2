"""What every command over the API has in common: --url, --json, and how it fails."""

import inspect
import sys
from collections.abc import Callable
from functools import cached_property, wraps
from typing import Annotated, Any

import typer

from tailrace.cli.failure import Exit
from tailrace.cli.help import Command, Commands
from tailrace.cli.remote import credentials
from tailrace.cli.remote.client import Client
from tailrace.cli.remote.errors import CommandError, local_error
from tailrace.cli.remote.output import Json, Output, plain

Url = Annotated[
    str | None,
    typer.Option("--url", help="The server.", show_default="TAILRACE_URL, the last login, or http://127.0.0.1:8080"),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result, or the error, as JSON.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
Search = Annotated[str | None, typer.Option(metavar="TEXT", help="Only those with this in their name.")]
Sort = Annotated[
    str | None, typer.Option(metavar="FIELD", help="The field to sort by; a leading - reverses the order.")
]
OfObject = Annotated[
    str | None, typer.Option("--object", metavar="TABLE", help="Only those of this table, such as public.orders.")
]
OfStream = Annotated[str | None, typer.Option("--stream", help="Only those of this stream.")]
Stream = Annotated[str, typer.Argument(metavar="STREAM", help="The stream's name.")]
Limit = Annotated[int, typer.Option(min=1, metavar="N", help="How many to show, from the latest.")]


class Remote(Output):
    def __init__(self, url: str | None, *, as_json: bool) -> None:
        super().__init__(as_json=as_json)
        self._url = url

    @cached_property
    def api(self) -> Client:
        url = credentials.server_url(self._url)
        return Client(url, credentials.token_for(url))

    def confirm(self, question: str, *, yes: bool) -> None:
        if yes:
            return
        if not sys.stdin.isatty():
            raise local_error("not_confirmed", f"{question} There is no terminal to ask on.", "Add --yes.")
        typer.confirm(plain(question).plain, abort=True, err=True)

    def delete(self, route: str, question: str, sentence: str, *, yes: bool) -> None:
        """It is looked up first, so that nobody is asked about what does not exist."""
        self.api.get(route)
        self.confirm(question, yes=yes)
        self.api.call("DELETE", route)
        self.done({"deleted": True}, sentence)

    def secret(self, prompt: str, *, is_new: bool = False) -> str:
        """Never a flag, which other users of the machine and the shell's history could read."""
        if sys.stdin.isatty():
            return str(typer.prompt(prompt, hide_input=True, confirmation_prompt=is_new, err=True))
        if line := sys.stdin.readline().rstrip("\r\n"):
            return line
        raise local_error("secret_missing", f"{prompt}: none came on standard input.", "Pipe it in, on a line.")

    def verdict(self, report: Json, *, passed: str, failed: str) -> None:
        """Shows a check's problems, and ends the command if it failed."""
        self.problems(report["problems"])
        self.done(report, passed if report["valid"] else failed)
        if not report["valid"]:
            raise typer.Exit(Exit.CHECK_FAILED)

    def report(self, error: CommandError) -> None:
        document, causes = error.document, error.document["problems"]
        if self.as_json:
            self.json(document)
        elif causes and all(cause["field"] for cause in causes):
            for cause in causes:
                self.note(f"{cause['message']} {cause['fix'] if cause['code'] != 'unknown_field' else ''}".strip())
        elif causes:
            self.note(
                document["detail"].partition(causes[0]["object"] or causes[0]["message"])[0].strip() or "Refused."
            )
            self.problems(causes, self.err)
        else:
            self.note(f"{document['detail']} {document['fix']}")


def over_api(function: Callable[..., None]) -> Callable[..., None]:
    """The function's first parameter is given a Remote, and the command gets --url and --json."""

    @wraps(function)
    def command(context: typer.Context, url: str | None, as_json: bool, **arguments: Any) -> None:
        leading = context.find_root().params
        remote = Remote(url or leading["url"], as_json=as_json or leading["as_json"])
        try:
            function(remote, **arguments)
        except CommandError as error:
            remote.report(error)
            raise typer.Exit(error.exit) from None

    added = {"context": (typer.Context, None), "url": (Url, None), "as_json": (AsJson, False)}
    parameters = [
        *list(inspect.signature(function).parameters.values())[1:],
        *(
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)
            for name, (annotation, default) in added.items()
        ),
    ]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


class Group(typer.Typer):
    def __init__(self, name: str, description: str) -> None:
        super().__init__(name=name, help=description, cls=Commands, no_args_is_help=True)

    def verb(self, name: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
        return lambda function: self.command(name, cls=Command)(over_api(function))
