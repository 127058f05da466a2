from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from tailrace.core.config import Text, in_words
from tailrace.core.connection import ROUTE
from tailrace.core.forms import Option, Section
from tailrace.destinations.files.target import Subpath, TargetDefaults
from tailrace.network.google_config import Address, GoogleConfig, split_address, ways_in


def _absolute(path: str) -> str:
    if not path.startswith("/"):
        raise ValueError("must be an absolute path, such as /srv/lake")
    return path


_Bucket = Annotated[
    str, Field(pattern=r"^[a-z0-9][a-z0-9._-]{1,220}[a-z0-9]$"), in_words("a bucket's name alone, with no gs:// or /")
]
_WAYS = [
    *ways_in("the role Storage Object User on the bucket"),
    Option(title="Emulator", description="Reached without TLS or credentials.", fields=["emulator"]),
    Option(title="Local folder", description="In place of a bucket.", fields=["folder"], admin_only=True),
]


class FilesConfig(GoogleConfig):
    """A bucket or a folder. With neither kind of key, a bucket gets the worker's application default credentials."""

    fixed_once_started = ("bucket", "folder", "root_path", "universe_domain")
    sections = (
        Section(title="Access", options=_WAYS),
        Section(title="Masks and universe", fields=["mask_key", "universe_domain"], is_advanced=True),
        Section(title="Defaults for streams", fields=["defaults"], is_advanced=True),
        ROUTE,
    )

    bucket: _Bucket | None = Field(
        None, description="In Cloud Storage. It must exist. Leave it out for a local folder.", examples=["my-bucket"]
    )
    root_path: Subpath = Field("", description="Inside the bucket or the folder.")
    folder: Annotated[Text, AfterValidator(_absolute)] | None = Field(
        None, description="It must exist, and be the same for all workers of the pool.", examples=["/srv/lake"]
    )
    emulator: Address | None = Field(None, title="Emulator's address", examples=["127.0.0.1:9023"])
    defaults: TargetDefaults | None = Field(  # type: ignore[valid-type]
        None, description="For what a stream's `target` leaves out. Streams that exist keep what they have."
    )

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if (self.bucket is None) == (self.folder is None):
            raise ValueError("give either bucket or folder")
        if self.folder and (self.credentials_json or self.credentials_file or self.emulator):
            raise ValueError("a folder takes neither credentials nor an emulator")
        return self

    @property
    def address(self) -> str:
        return f"gs://{self.bucket}" if self.folder is None else self.folder.rstrip("/")

    def hosts(self) -> dict[str, str]:
        return {"emulator": split_address(self.emulator)[0]} if self.emulator else {}

    def borrowed_from_host(self) -> list[str]:
        return ["a folder of the workers"] if self.folder else super().borrowed_from_host()
