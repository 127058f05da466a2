"""What a user says about a stream."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from tailrace.core.config import Config, Text
from tailrace.core.schema import Json
from tailrace.core.selection import Selection, TablePattern
from tailrace.services.documents import Name

Pattern = Annotated[Text, AfterValidator(lambda text: TablePattern(text).text)]


class BackfillOptions(Config):
    auto: bool = Field(True, description="Whether each new object is backfilled without being asked.")
    method: Literal["incremental", "full_dump"] = "incremental"
    chunk_rows: int = Field(100_000, ge=1, le=1_000_000_000)
    max_tasks: int = Field(4, ge=1, le=64, description="How many chunks are read at once.")


class TableOptions(Config):
    exclude_columns: list[Text] = []


class TableChoice(Config):
    include: list[Pattern] = Field(["*.*"], min_length=1, description="schema.table, where * matches anything.")
    exclude: list[Pattern] = []


class StreamSettings(TableChoice):
    target: Json = Field(description="Where rows go. Its fields depend on the destination's type.")
    source_options: Json = Field({}, description="Its fields depend on the source's type.")
    backfill: BackfillOptions = BackfillOptions()
    tables: dict[Pattern, TableOptions] = Field({}, description="By object name.")

    def selection(self) -> Selection:
        columns = {name: options.exclude_columns for name, options in self.tables.items()}
        return Selection(self.include, self.exclude, columns)


class NewStream(StreamSettings):
    name: Name
    source: Name
    destination: Name
