"""What verifications have found, as it is printed."""

from collections import Counter

from tailrace.cli.remote.client import path
from tailrace.cli.remote.command import Remote
from tailrace.cli.remote.output import Columns, Json, number, state, table
from tailrace.core.phrases import counted

_KINDS = ("missing", "extra", "different")
_MOST_OBJECTS = 10
_MOST_ROWS = 10
_LONGEST_KEY = 60

VERDICTS: Columns = {
    "Id": lambda each: each["id"],
    "Object": lambda each: each["object"],
    "State": lambda each: state(each["state"]),
    "Source": lambda each: number(each["source_rows"]),
    "Destination": lambda each: number(each["destination_rows"]),
    "Missing": lambda each: number(each["missing"] or None),
    "Extra": lambda each: number(each["extra"] or None),
    "Different": lambda each: number(each["different"] or None),
    "Repaired": lambda each: number(each["repaired"] or None),
}


def difference_columns(longest_key: int | None = None) -> Columns:
    def shown(text: str | None) -> str:
        if text is None:
            return "NULL"
        return text if longest_key is None or len(text) <= longest_key else f"{text[:longest_key]}..."

    return {
        "Kind": lambda each: each["kind"],
        "Key": lambda each: [f"{name} = {shown(text)}" for name, text in each["key"].items()],
        "Columns": lambda each: each["columns"],
        "Repaired": lambda each: each["is_repaired"],
    }


def print_findings(remote: Remote, stream: str, verifications: list[Json]) -> None:
    if remote.as_json or not verifications:
        return
    remote.print_table(table(verifications, VERDICTS))
    differing = [each for each in verifications if _differences(each) and each["state"] in ("different", "repaired")]
    differing.sort(key=lambda each: each["state"] == "repaired")
    for each in differing[:_MOST_OBJECTS]:
        _print_first_rows(remote, stream, each)
    if rest := len(differing[_MOST_OBJECTS:]):
        remote.say(f"\nFor the rows of {counted(rest, 'more object')}: tailrace verifications differences {stream} ID")
    if differing:
        remote.say("")
    for each in verifications:
        for note in notes_on(each):
            remote.say(f"{each['object']}: {note}", "yellow")
    remote.problems([each["error"] for each in verifications if each["error"]], remote.err)


def notes_on(verification: Json) -> list[str]:
    changing, kept = verification["changing_rows"], verification["kept_rows"]
    notes = {
        f"Not judged, as the log rewrote them meanwhile: {counted(changing, 'row')}.": changing,
        f"Only in the destination, which was told to keep them: {counted(kept, 'row')}.": kept,
        "There are too many differences for all to be listed.": verification["has_unlisted_differences"],
        "It has been backfilled, truncated or altered since this verification.": verification["is_outdated"],
    }
    return [note for note, applies in notes.items() if applies]


def tally(verifications: list[Json], skipped: list[Json]) -> str:
    counts = Counter(each["state"] for each in verifications) + Counter(skipped=len(skipped))
    return f"Objects: {', '.join(f'{count:,} {word}' for word, count in counts.items())}."


def _print_first_rows(remote: Remote, stream: str, verification: Json) -> None:
    place = f"{stream} {verification['id']}"
    page = remote.api.get(
        path("streams", stream, "verifications", str(verification["id"]), "differences"), limit=_MOST_ROWS
    )
    remote.say(f"\n{verification['object']}: {counted(_differences(verification), 'row')} differed.", "bold")
    if page["items"]:
        remote.print_table(table(page["items"], difference_columns(_LONGEST_KEY)))
    if page["next"]:
        remote.say(f"See the other {page['total'] - len(page['items']):,}: tailrace verifications differences {place}")
    if verification["state"] == "different" and not any(map(verification.get, ("repair", "is_outdated", "error"))):
        remote.say(f"Mend them: tailrace verifications repair {place}")


def _differences(verification: Json) -> int:
    return sum(verification[kind] for kind in _KINDS)
