"""`tailrace selftest`."""

from collections import Counter
from typing import Annotated

import typer

from tailrace.cli.failure import Exit
from tailrace.cli.remote import fields
from tailrace.cli.remote.client import path
from tailrace.cli.remote.command import Remote
from tailrace.cli.remote.output import Columns, plain, table

_OUTCOMES = {"holds": ("holds", "green"), "fails": ("fails", "red"), "unchecked": ("not checked", "yellow")}
_COLUMNS: Columns = {
    "Result": lambda each: plain(*_OUTCOMES[each["outcome"]]),
    "Assumption": lambda each: each["assumption"],
    "Needed for": lambda each: each["needed_for"],
    "Seen": lambda each: each["seen"],
}


def selftest(
    remote: Remote,
    connection: Annotated[str, typer.Argument(help="The name of a BigQuery connection.")],
    location: Annotated[str | None, typer.Option(help="Where the scratch dataset is made.", show_default="US")] = None,
) -> None:
    """Try what Tailrace assumes of BigQuery, in a scratch dataset of a connection's project."""
    route = path("connections", connection, "selftest")
    if not remote.as_json:
        remote.note("This can take five minutes.")
    report = remote.api.call("POST", route, fields.given(location=location))
    counts = Counter(each["outcome"] for each in report["assumptions"])
    if not remote.as_json:
        remote.print_table(table(report["assumptions"], _COLUMNS))
    remote.done(report, f"Held: {counts['holds']}. Failed: {counts['fails']}. Not checked: {counts['unchecked']}.")
    if problem := report["clean_up_problem"]:
        remote.problems([problem])
    if counts["fails"] or problem:
        raise typer.Exit(Exit.CHECK_FAILED)
    if counts["unchecked"]:
        raise typer.Exit(Exit.UNAVAILABLE)
