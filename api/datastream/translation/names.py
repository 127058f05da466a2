"""Google's resource names."""

import re
from dataclasses import dataclass

PROJECT = r"[A-Za-z0-9][A-Za-z0-9_.:-]{0,127}"
LOCATION = r"[A-Za-z0-9][A-Za-z0-9-]{0,62}"
ID = r"[A-Za-z0-9][A-Za-z0-9_-]{0,62}"
ANYWHERE = "-"
"""In place of a location, in a list."""
PROFILES, STREAMS, PRIVATE_CONNECTIONS = "connectionProfiles", "streams", "privateConnections"

_NAME = re.compile(rf"(projects/{PROJECT}/locations/{LOCATION})/([A-Za-z]+)/({ID})")


@dataclass(frozen=True)
class ResourceName:
    parent: str
    collection: str
    id: str

    def __str__(self) -> str:
        return f"{self.parent}/{self.collection}/{self.id}"

    @property
    def project(self) -> str:
        return self.parent.split("/")[1]


def parse_name(text: str) -> ResourceName | None:
    found = _NAME.fullmatch(text)
    return ResourceName(*found.groups()) if found else None


class Reference:
    """Reads the name of another resource."""

    def __init__(self, collection: str) -> None:
        self.collection = collection

    def __call__(self, given: object) -> str:
        name = parse_name(given) if isinstance(given, str) else None
        if name is None or name.collection != self.collection:
            raise ValueError(f"must be of the form projects/PROJECT/locations/LOCATION/{self.collection}/ID")
        return str(name)


def id_in(reference: str) -> str:
    return reference.rpartition("/")[2]


def is_under(home: str | None, parent: str) -> bool:
    """What was made on the native API has no home, and shows everywhere."""
    return home in (None, parent) or (parent.endswith(f"/{ANYWHERE}") and str(home).startswith(parent[:-1]))
