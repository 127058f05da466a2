"""Building blocks of the settings that users type."""

import re
from collections.abc import Collection
from difflib import get_close_matches
from typing import Annotated, Any, ClassVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    create_model,
    model_validator,
)
from pydantic_core import InitErrorDetails, PydanticCustomError

from tailrace.core.forms import Section

_MOST_UNKNOWN_FIELDS = 20
_LONGEST_NAME = 100
_SIZE = re.compile(r"\s*(\d{1,20}\s*b?|\d{0,20}\.?\d{1,20}\s*[kmgtp]i?b)\s*", re.IGNORECASE | re.ASCII)


class Config(BaseModel):
    # Input is hidden because errors are logged and returned, and it may be a secret.
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True, allow_inf_nan=False)

    fixed_once_started: ClassVar[tuple[str, ...]] = ()
    """Fields that a stream's checkpoint or tables depend on."""
    sections: ClassVar[tuple[Section, ...]] = ()
    """How its form is laid out."""

    @classmethod
    def layered(cls, lower: dict[str, Any], upper: dict[str, Any]) -> dict[str, Any]:
        """Each setting of the upper layer replaces the lower's, whole."""
        return lower | upper

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_fields(cls, given: Any) -> Any:
        """Ahead of pydantic, which would not say what was meant, and would report a misspelt field twice."""
        unknown = [name for name in given if name not in cls.model_fields] if isinstance(given, dict) else []
        if not unknown:
            return given
        errors = [
            InitErrorDetails(
                type=PydanticCustomError("unknown_field", "{advice}", {"advice": advice_on(name, cls.model_fields)}),
                loc=(str(name)[:_LONGEST_NAME].encode(errors="replace").decode(),),
                input=None,
            )
            for name in unknown[:_MOST_UNKNOWN_FIELDS]
        ]
        raise ValidationError.from_exception_data(cls.__name__, errors, hide_input=True)


def all_optional(config: type[Config], name: str) -> type[Config]:
    """For one layer of settings. Whether they fit together shows only once the layers are joined."""
    fields: dict[str, Any] = {}
    for field_name, field in config.model_fields.items():
        checked: Any = Annotated[field.annotation, *field.metadata] if field.metadata else field.annotation
        shown = {key: getattr(field, key) for key in ("title", "description", "examples", "json_schema_extra")}
        fields[field_name] = (checked | None, Field(None, **shown))
    layer = create_model(name, __base__=Config, **fields)
    layer.sections, layer.fixed_once_started = config.sections, config.fixed_once_started
    return layer


def is_secret(annotation: object) -> bool:
    return annotation is SecretStr or any(map(is_secret, get_args(annotation)))


def inner_config(annotation: object) -> type[Config] | None:
    kinds = (annotation, *get_args(annotation))
    return next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, Config)), None)


def advice_on(unknown: object, known: Collection[str]) -> str:
    """The nearest right name, or else all of them."""
    typed = str(unknown)[:_LONGEST_NAME].lower()
    nearest = get_close_matches(typed, known, n=1) or [name for name in known if typed and typed in name]
    if nearest:
        return f"Unknown name. Did you mean {nearest[0]}?"
    return f"Unknown name. Those known here are: {', '.join(known) or 'none'}."


def _storable(text: str) -> str:
    if "\0" in text or any("\ud800" <= character <= "\udfff" for character in text):
        raise ValueError("must be valid Unicode with no NUL character")
    return text


def _storable_secret(secret: SecretStr) -> SecretStr:
    _storable(secret.get_secret_value())
    return secret


def in_words(rule: str) -> WrapValidator:
    """Says what the constraints before it ask for, where pydantic would quote a regular expression."""

    def check(value: object, validate: ValidatorFunctionWrapHandler) -> Any:
        try:
            return validate(value)
        except ValidationError:
            raise ValueError(f"must be {rule}") from None

    return WrapValidator(check)


def _whole_size(given: object) -> object:
    """Pydantic would read 50,000 as 50."""
    if isinstance(given, str) and not _SIZE.fullmatch(given):
        raise ValueError("must be a number of bytes, or a size such as 500MB or 1.5 GiB, with no commas")
    return given


Storable = AfterValidator(_storable)
WholeSize = BeforeValidator(_whole_size)
# Pydantic would count a secret's characters as "items".
KEY_LENGTH = in_words("text of 16 characters or more; `openssl rand -hex 32` makes a good key")
Name = Annotated[
    str,
    Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$"),
    in_words("up to 63 letters, digits, _ and -, beginning with a letter or digit"),
]
Text = Annotated[str, Field(min_length=1, max_length=1024), Storable]
Secret = Annotated[SecretStr, Field(max_length=65_536), AfterValidator(_storable_secret)]
Port = Annotated[int, Field(ge=1, le=65535)]
