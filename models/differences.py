"""A verification's suspect keys, which become its differences. There can be thousands, so all is done in bulk."""

from collections import Counter
from collections.abc import Mapping, Sequence

from sqlalchemy import ColumnElement, Row, and_, delete, func, insert, select, update

from tailrace.core.schema import Json
from tailrace.core.verification import Suspect
from tailrace.models.events import session_of
from tailrace.models.tables import Difference, Verification


def save(found: Verification, suspects: Sequence[Suspect], sealed_keys: Mapping[int, str]) -> None:
    """`sealed_keys` has, by key hash, the source's form of the keys that the source has."""
    if not suspects:
        return
    session = session_of(found)
    columns = select(Difference.key_hash, Difference.id, Difference.kind)
    stored = {row.key_hash: row for row in session.execute(columns.where(_is_open(found)))}
    new, changed = [], []
    for suspect in {each.key_hash: each for each in suspects}.values():
        row = stored.get(key_hash := f"{suspect.key_hash:016x}")
        values: Json = {"rechecked_kind": suspect.kind}
        if row is None or row.kind is None:
            values["columns"] = list(suspect.columns)
        if sealed := sealed_keys.get(suspect.key_hash):
            values["sealed_source_key"] = sealed
        if row is None:
            new.append(values | {"verification_id": found.id, "key_hash": key_hash, "key": suspect.key})
        else:
            changed.append(values | {"id": row.id})
    for statement, rows in ((insert(Difference), new), (update(Difference), changed)):
        if rows:
            session.execute(statement, sorted(rows, key=len))


def still_open(found: Verification) -> Sequence[Row[str, Json, str | None]]:
    query = select(Difference.key_hash, Difference.key, Difference.sealed_source_key).where(_is_open(found))
    return session_of(found).execute(query).all()


def settle(found: Verification, changing: Sequence[int], *, is_after_repair: bool) -> Counter[str]:
    """Counts, by kind, those that still differed when they were read again, and whose keys have stood still."""
    session, differs = session_of(found), Difference.rechecked_kind.is_not(None)
    stands = and_(differs, Difference.key_hash.not_in([f"{key_hash:016x}" for key_hash in changing]))
    standing, rest = and_(_is_open(found), stands), and_(_is_open(found), ~stands)
    by_kind = select(Difference.rechecked_kind, func.count()).where(standing).group_by(Difference.rechecked_kind)
    kinds = Counter({str(kind): count for kind, count in session.execute(by_kind)})
    connection = session.connection()
    connection.execute(
        update(Difference).where(standing).values(kind=func.coalesce(Difference.kind, Difference.rechecked_kind))
    )
    if is_after_repair:
        found.repaired += connection.execute(update(Difference).where(rest).values(is_repaired=True)).rowcount
    else:
        found.changing_rows += session.scalar(select(func.count()).where(rest, differs)) or 0
        connection.execute(delete(Difference).where(rest))
    return kinds


def _is_open(found: Verification) -> ColumnElement[bool]:
    return and_(Difference.verification_id == found.id, ~Difference.is_repaired)
