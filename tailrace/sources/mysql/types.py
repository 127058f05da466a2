"""MySQL's column types, and which kind of column each becomes."""

from pydantic import BaseModel, ConfigDict

from tailrace.core.schema import Column, Comparing, Kind

INTEGER_BYTES = {"tinyint": 1, "smallint": 2, "mediumint": 3, "int": 4, "bigint": 8}
TEXTS = {"tinytext": 2**8 - 1, "text": 2**16 - 1, "mediumtext": 2**24 - 1, "longtext": 2**32 - 1}
BLOBS = {name.replace("text", "blob"): size for name, size in TEXTS.items()}
SHAPES = ("point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon", "geometrycollection")
# Types of one family keep their values alike, whatever their sizes.
FAMILIES = {
    **dict.fromkeys(INTEGER_BYTES, "integer"),
    **dict.fromkeys(("char", "varchar", *TEXTS), "text"),
    **dict.fromkeys(("binary", "varbinary", *BLOBS), "bytes"),
    **dict.fromkeys(("geometry", *SHAPES), "geometry"),
    **{name: name for name in ("decimal", "float", "double", "bit", "enum", "set", "json", "vector")},
    **{name: name for name in ("year", "date", "time", "datetime", "timestamp", "uuid", "inet4", "inet6")},
}
_KINDS = {
    **dict.fromkeys(("integer", "year", "bit"), Kind.INT64),
    **dict.fromkeys(("float", "double"), Kind.FLOAT64),
    **dict.fromkeys(("json", "vector"), Kind.JSON),
    "decimal": Kind.DECIMAL,
    "bytes": Kind.BYTES,
    "date": Kind.DATE,
    "datetime": Kind.DATETIME,
    "timestamp": Kind.TIMESTAMP,
    "time": Kind.INTERVAL,
}
_COMPARISONS: dict[str, Comparing] = {"text": "text", "enum": "label", "uuid": "uuid"}
_DIGITS_OF_64_BITS = 20
_BEYOND_THREE_BYTES = ("utf8mb4", "utf16", "utf16le", "utf32", "gb18030", "binary")


class ColumnType(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str
    length: int = 0
    """In characters, bytes, bits or digits. For a time, the digits after the point."""
    scale: int = 0
    unsigned: bool = False
    charset: str | None = None
    labels: tuple[str, ...] = ()

    def __str__(self) -> str:
        sizes = [str(self.length), str(self.scale)][: 2 if self.scale or self.name == "decimal" else bool(self.length)]
        inner = ",".join(sizes or ["'" + label.replace("'", "''") + "'" for label in self.labels])
        return self.name + (f"({inner})" if inner else "") + " unsigned" * self.unsigned

    @property
    def family(self) -> str:
        return FAMILIES[self.name]

    @property
    def exceeds_int64(self) -> bool:
        return (self.name == "bigint" and self.unsigned) or (self.name, self.length) == ("bit", 64)

    @property
    def most_bytes(self) -> int:
        """An upper bound on what it takes of a key, where a text or a blob never fits whole."""
        is_long = self.name in TEXTS or self.name in BLOBS or self.family in ("json", "geometry")
        return TEXTS["longtext"] if is_long else max(4 * self.length, 16)

    @property
    def doubtful_labels(self) -> list[int]:
        """The catalogue shows a ? for what takes four bytes in UTF-8, such as an emoji."""
        is_wide = self.charset in _BEYOND_THREE_BYTES
        return [index for index, label in enumerate(self.labels) if is_wide and "?" in label]

    def reads_like(self, other: "ColumnType") -> bool:
        """Whether the same bytes in the log are the same value in both."""
        if self.family in ("text", "bytes") and "binary" not in (self.name, other.name):
            return (self.family, self.charset) == (other.family, other.charset)
        return self == other or self.family == other.family == "geometry"

    def keeps_values_of(self, old: "ColumnType", *, is_strict: bool) -> bool:
        """A strict session refuses a value that does not fit, but even that one rounds and pads."""
        if self == old or self.family != old.family:
            return self == old
        match self.family:
            case "integer":
                gain = INTEGER_BYTES[self.name] - INTEGER_BYTES[old.name]
                return is_strict or (gain > 0 and self.unsigned <= old.unsigned)
            case "decimal":
                is_wider = self.length >= old.length and self.unsigned <= old.unsigned
                return self.scale == old.scale and (is_strict or is_wider)
            case "enum" | "set":
                return self.charset == old.charset and self.labels[: len(old.labels)] == old.labels
            case "text" | "bytes":
                is_padded = self.name == "binary" or (self.name == "char" and old.name != "char")
                is_same_text = self.charset == old.charset or (old.charset, self.charset) == ("utf8mb3", "utf8mb4")
                return is_same_text and not is_padded and self._room() >= old._room()
        return False

    def column(self, name: str, number: int, comment: str | None) -> Column:
        kind = Kind.DECIMAL if self.exceeds_int64 else _KINDS.get(self.family, Kind.STRING)
        digits = (_DIGITS_OF_64_BITS, 0) if self.exceeds_int64 else (self.length, self.scale)
        compares_as = "text" if self.doubtful_labels else _COMPARISONS.get(self.family)
        return Column(
            name=name,
            kind=kind,
            source_type=str(self),
            precision=digits[0] if kind is Kind.DECIMAL else None,
            scale=digits[1] if kind is Kind.DECIMAL else None,
            number=number,
            value_type=self.family,
            comment=comment,
            compares_as="padded_text" if self.name == "char" else compares_as,
            labels=tuple(sorted({"", *self.labels})) if compares_as == "label" else (),
        )

    def _room(self) -> int:
        return TEXTS.get(self.name) or BLOBS.get(self.name) or self.length
