"""How a resource reads back as it was written, and still follows edits on the native API.

Many ways of writing a resource give the same settings. So a record keeps what was written, and what the settings
translated back to at that moment. A part is shown as written for as long as its translation stays the same.
"""

from typing import Any

from tailrace.api.datastream.translation.messages import Message
from tailrace.core.schema import Json

# Their fields mean nothing apart, so they go whole.
_INDIVISIBLE = ("partition",)


def record_of(message: Message, home: str | None, written: Json, derived: Json) -> Json:
    # Outputs are left out of what was derived, so that they always count as changed, and are shown as they are now.
    return {
        "home": home,
        "written": message.without("input", message.without("output", written)),
        "derived": message.without("output", derived),
    }


def home_of(record: Json | None) -> str | None:
    """The project and location in which it was made. None for one made on the native API."""
    return record["home"] if record else None


def shown(record: Json | None, derived: Json) -> Json:
    return _followed(record["written"], record["derived"], derived) if record else derived


def patch_between(before: Json, after: Json) -> Json:
    """The merge patch of what differs, which so leaves alone whatever Google's fields do not speak of."""
    patch = {name: _removal(name, value) for name, value in before.items() if name not in after and value is not None}
    for name, value in after.items():
        earlier = before.get(name)
        if isinstance(value, dict) and isinstance(earlier, dict):
            patch |= {name: inner} if (inner := patch_between(earlier, value)) else {}
        elif name not in before or value != earlier:
            patch[name] = value
    return patch


def _followed(written: Json, then: Json, now: Json) -> Json:
    result = dict(written)
    for name in {**now, **then}:
        if name not in now:
            result.pop(name, None)
        elif then.get(name) != now[name]:
            parts = (written.get(name), then.get(name), now[name])
            result[name] = _followed(*parts) if all(isinstance(part, dict) for part in parts) else now[name]  # type: ignore[arg-type]
    return result


def _removal(name: str, value: Any) -> Any:
    return patch_between(value, {}) if isinstance(value, dict) and name not in _INDIVISIBLE else None
