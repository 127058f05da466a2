"""The body of `:run`, as the options of a first start or a recovery."""

from tailrace.api.datastream.translation.connectors import one_source
from tailrace.api.datastream.translation.kinds import SourceKind
from tailrace.api.datastream.translation.messages import EMPTY, OUTPUT, Message, one_of
from tailrace.api.datastream.translation.objections import invalid
from tailrace.api.datastream.translation.scalars import flag
from tailrace.core.schema import Json

_SPECIFIC = "specificStartPosition"
_STARTS = {"mostRecentStartPosition": "latest", "nextAvailableStartPosition": "next_available"}
_POSITIONS = (
    *("mysqlLogPosition", "mysqlGtidPosition", "oracleScnPosition", "sqlServerLsnPosition"),
    *("mongodbChangeStreamPosition", "spannerChangeStreamPosition"),
)
_POSITION = Message(**one_source(_POSITIONS, lambda kind: {name: at.message for name, at in kind.positions.items()}))
RUN = Message(
    name=OUTPUT,
    force=flag,
    cdcStrategy=Message(**one_of("start", {**dict.fromkeys(_STARTS, EMPTY), _SPECIFIC: _POSITION})),
)


def start_of(request: Json, source: SourceKind) -> Json:
    """A recovery's `start` and `position`. Empty if it has no strategy."""
    strategy = request.get("cdcStrategy", {})
    if _SPECIFIC not in strategy:
        return {"start": _STARTS[next(iter(strategy))]} if strategy else {}
    for name, position in source.positions.items():
        if name in strategy[_SPECIFIC]:
            return {"start": "position", "position": position.text_of(strategy[_SPECIFIC][name])}
    fix = f"Give {' or '.join(source.positions)}." if source.positions else "Leave it out."
    raise invalid(f"cdcStrategy.{_SPECIFIC}", f"has no position of a {source.type} source.", fix)
