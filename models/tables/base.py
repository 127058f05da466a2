import secrets
from enum import StrEnum
from typing import Any

from sqlalchemy import JSON, BigInteger, Double, Enum, Integer, MetaData
from sqlalchemy.orm import DeclarativeBase

from tailrace.core.schema import Json

# SQLite numbers a key by itself only if it is declared INTEGER, which has 64 bits there.
SERIAL = BigInteger().with_variant(Integer(), "sqlite")
NEVER_REUSE_IDS = {"sqlite_autoincrement": True}


def new_id() -> str:
    return secrets.token_hex(8)


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map = {
        int: BigInteger,
        float: Double,
        Json: JSON(none_as_null=True),
        list[Any]: JSON,
        StrEnum: Enum(StrEnum, native_enum=False, length=32, values_callable=lambda kind: list(map(str, kind))),
    }
