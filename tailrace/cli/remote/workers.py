"""`tailrace workers`."""

from tailrace.cli.remote.command import Group, Remote
from tailrace.cli.remote.output import Json, moment, state

app = Group("workers", "The processes that do the copying.")


@app.verb("list")
def list_workers(remote: Remote) -> None:
    """List the workers, with how full each is."""

    def load(worker: Json, queue: str) -> str:
        return f"{sum(lease['queue'] == queue for lease in worker['leases'])} of {worker['slots'][queue]}"

    columns = {
        "Worker": lambda each: f"{each['host']}:{each['pid']}",
        "State": lambda each: state("ready" if each["ready"] else "silent"),
        "Pools": lambda each: each["pools"],
        "Streams": lambda each: load(each, "readers"),
        "Backfill tasks": lambda each: load(each, "backfills"),
        "Version": lambda each: each["version"],
        "Last seen": lambda each: moment(each["seen_at"]),
    }
    remote.listing(remote.api.items("/workers"), columns, "No workers. `tailrace worker` runs one.")


@app.verb("pools")
def list_pools(remote: Remote) -> None:
    """List the pools, each with the addresses to allow at its sources."""
    columns = {
        "Pool": lambda each: each["name"],
        "Ready workers": lambda each: each["ready_workers"],
        "Egress addresses": lambda each: each["egress_addresses"] or "(TAILRACE_EGRESS_ADDRESSES is not set)",
        "Connections": lambda each: each["connections"],
    }
    remote.listing(remote.api.get("/worker-pools")["items"], columns, "No pools.")
