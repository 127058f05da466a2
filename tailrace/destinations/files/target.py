"""A stream's `target`, for files."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, ByteSize, Field, model_validator

from tailrace.core.config import Config, Storable, WholeSize, all_optional, in_words
from tailrace.core.forms import Section, explained


def _stays_inside(path: str) -> str:
    if {".", ".."} & set(path.split("/")) or not path.isprintable():
        raise ValueError("must be folder names joined by /, with no . or .. and no control character")
    return path


Subpath = Annotated[str, Field(max_length=300), Storable, AfterValidator(_stays_inside)]
_ResourceName = Annotated[
    str,
    Field(pattern=r"^projects/[^/\s]+/locations/[^/\s]+/streams/[^/\s]+$", max_length=400),
    Storable,
    in_words("of the form projects/P/locations/L/streams/S"),
]


class TableTarget(Config):
    """All that can differ from table to table."""

    fixed_once_started: ClassVar[tuple[str, ...]] = ("path",)
    sections: ClassVar[tuple[Section, ...]] = (
        Section(title="JSON", fields=["compression", "schema_file"], is_advanced=True),
        Section(title="Rotation", fields=["rotation_bytes", "rotation_seconds"], is_advanced=True),
        Section(title="Bad rows", fields=["on_bad_row", "max_dead_letters"], is_advanced=True),
    )

    path: Subpath = Field("", description="Under the connection's own. Each table gets a folder in it.")
    format: Literal["avro", "json", "parquet"] = Field(
        "avro",
        json_schema_extra=explained(
            avro="As Datastream writes it.",
            json="An event a line, as Datastream writes it.",
            parquet="The same events, for query engines.",
        ),
    )
    compression: Literal["none", "gzip"] = Field("none", description="For JSON.")
    schema_file: bool = Field(False, description="For JSON: a .schema file beside each, with its Avro schema.")
    rotation_bytes: Annotated[ByteSize, Field(ge=1 << 10, le=1 << 30), WholeSize] = Field(
        ByteSize(50 << 20), description="A file is closed at this size, from 1 KiB to 1 GiB."
    )
    rotation_seconds: float = Field(
        60, ge=0, le=3600, description="A file is closed at this age, up to 3,600. The checkpoint waits for it."
    )
    on_bad_row: Literal["dead_letter", "fail"] = Field(
        "dead_letter",
        json_schema_extra=explained(
            dead_letter="It is stored with its reason, and the rest go on.", fail="The stream stops."
        ),
    )
    max_dead_letters: int = Field(1000, ge=1, le=100_000, description="With more, it stops. Up to 100,000.")

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.format != "json" and (self.compression != "none" or self.schema_file):
            raise ValueError("compression and schema_file need format: json")
        return self


class FilesTarget(TableTarget):
    """What a stream leaves out comes from its destination connection's `defaults`, or else is as shown."""

    sections = (*TableTarget.sections, Section(title="Envelope", fields=["stream_name"], is_advanced=True))

    stream_name: _ResourceName | None = Field(
        None, description="As events give it. By default projects/tailrace/locations/global/streams/ and its name."
    )


TableOverrides = all_optional(TableTarget, "FilesTableOverrides")
TargetDefaults = all_optional(FilesTarget, "FilesDefaults")
