"""How Google names one table."""

from tailrace.api.datastream.translation.connectors import DATABASES, one_source
from tailrace.api.datastream.translation.kinds import SourceKind
from tailrace.api.datastream.translation.messages import Message
from tailrace.api.datastream.translation.objections import Objections
from tailrace.core.schema import Json

IDENTIFIER = Message(
    **one_source(
        (f"{prefix}Identifier" for prefix in DATABASES), lambda kind: {kind.identifier_field: kind.tree.identifier}
    )
)


def identified(identifier: Json, source: SourceKind, objections: Objections, path: str) -> str | None:
    """The object's name."""
    if (field := source.identifier_field) not in identifier:
        objections.invalid(path, f"needs {field}, since that is the stream's source.", "Add it.")
        return None
    return source.tree.identified(identifier[field], objections, f"{path}.{field}")


def identifier_of(name: str, source: SourceKind) -> Json:
    return {source.identifier_field: source.tree.identifier_of(name)}
