"""What Google's resources have in common."""

from tailrace.api.datastream.translation.messages import OUTPUT, Declared
from tailrace.api.datastream.translation.scalars import labels, text

RESOURCE: dict[str, Declared] = {
    **dict.fromkeys(("name", "createTime", "updateTime"), OUTPUT),
    "labels": labels,
    "displayName": text,
}
ZONE_FLAGS: dict[str, Declared] = dict.fromkeys(("satisfiesPzs", "satisfiesPzi"), OUTPUT)
