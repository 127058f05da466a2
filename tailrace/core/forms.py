"""What a connector says about its settings beyond their types, so that a form can be drawn for them."""

from typing import Any

from pydantic import BaseModel, Field

FILE_KEY, CHOICES_KEY = "x-file", "x-choices"

FROM_FILE = Field(json_schema_extra={FILE_KEY: True})
"""For `Annotated`: the value is the text of a file, such as a key."""


def explained(**choices: str) -> dict[str, Any]:
    """For a field's `json_schema_extra`: what each of its choices means."""
    return {CHOICES_KEY: choices}


class Option(BaseModel):
    title: str
    description: str
    fields: list[str] = Field([], description="The option is in use while the first of these is set.")
    admin_only: bool = False


class Section(BaseModel):
    """Fields that belong together. Those that are in no section come first."""

    title: str
    fields: list[str] = []
    options: list[Option] = Field([], description="Exactly one is chosen.")
    is_advanced: bool = False


class Prerequisite(BaseModel):
    text: str
    codes: list[str] = Field(description="The problems by which a connection's test says that it is not met.")
