"""`tailrace alerts` and `tailrace channels`."""

from typing import Annotated

from typer import Argument, Option

from tailrace.cli.remote import fields
from tailrace.cli.remote.client import path
from tailrace.cli.remote.command import Group, Limit, OfStream, Remote, Yes
from tailrace.cli.remote.output import Json, duration, moment, state

app = Group("alerts", "What needs attention.")
channels = Group("channels", "Where alerts are sent.")

_ADDRESS = "An Apprise URL, such as slack://... or jsons://host/path; - asks for it."
Channel = Annotated[str, Argument(metavar="CHANNEL", help="The channel's name.")]
Streams = Annotated[
    list[str] | None, Option("--stream", help="Whose alerts it gets; * matches anything.", show_default="all")
]
Repeat = Annotated[
    float | None, Option(help="How often an alert is sent again, until it is resolved.", show_default="3600")
]


@app.verb("list")
def list_alerts(
    remote: Remote,
    with_resolved: Annotated[bool, Option("--all", help="Also those that are resolved.")] = False,
    stream: OfStream = None,
    limit: Limit = 100,
) -> None:
    """List the alerts that are firing."""
    columns = {
        "Since": lambda each: moment(each["raised_at"]),
        "State": lambda each: state("resolved" if each["resolved_at"] else "firing"),
        "Alert": lambda each: each["kind"],
        "Stream": lambda each: each["stream"],
        "Message": lambda each: each["message"] if each["resolved_at"] else f"{each['message']} {each['fix']}",
    }
    found = remote.api.items("/alerts", limit, resolved=None if with_resolved else False, stream=stream)
    remote.listing(found[::-1], columns, "No alerts.")


@channels.verb("list")
def list_channels(remote: Remote) -> None:
    """List the channels, with when each last sent and its last error."""
    columns = {
        "Name": lambda each: each["name"],
        "Service": lambda each: each["service"],
        "Streams": lambda each: each["streams"],
        "Repeats": lambda each: duration(each["repeat_seconds"]),
        "Last sent": lambda each: moment(each["last_sent_at"]),
        "Error": lambda each: each["last_error"],
    }
    remote.listing(remote.api.items("/alert-channels"), columns, "No channels. `tailrace channels create` makes one.")


@channels.verb("create")
def create_channel(
    remote: Remote,
    name: Channel,
    address: Annotated[str, Argument(metavar="URL", help=_ADDRESS)],
    streams: Streams = None,
    repeat_seconds: Repeat = None,
) -> None:
    """Create a channel that alerts are sent to, such as Slack or a webhook."""
    body = {"name": name} | _channel(remote, address, streams, repeat_seconds)
    created = remote.api.call("POST", "/alert-channels", body)
    remote.done(created, f"Created channel {name}, to {created['service']}. Try it: tailrace channels test {name}")


@channels.verb("update")
def update_channel(
    remote: Remote,
    name: Channel,
    address: Annotated[str | None, Argument(metavar="URL", help=_ADDRESS)] = None,
    streams: Streams = None,
    repeat_seconds: Repeat = None,
) -> None:
    """Change a channel's URL, streams or interval."""
    patch = _channel(remote, address, streams, repeat_seconds)
    remote.done(remote.api.call("PATCH", path("alert-channels", name), patch), f"Updated channel {name}.")


@channels.verb("test")
def test_channel(remote: Remote, name: Channel) -> None:
    """Send a test message to a channel."""
    report = remote.api.call("POST", path("alert-channels", name, "test"))
    remote.verdict(report, passed=f"Channel {name} took the message.", failed=f"Channel {name} does not work.")


@channels.verb("delete")
def delete_channel(remote: Remote, name: Channel, yes: Yes = False) -> None:
    """Delete a channel."""
    remote.delete(path("alert-channels", name), f"Delete channel {name}?", f"Deleted channel {name}.", yes=yes)


def _channel(remote: Remote, address: str | None, streams: list[str] | None, repeat_seconds: float | None) -> Json:
    url = remote.secret("URL") if address == "-" else address
    return fields.given(url=url, streams=streams, repeat_seconds=repeat_seconds)
