"""A bucket in Cloud Storage, through Google's client."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from http.client import HTTPException
from itertools import islice
from typing import IO, Any

from google.api_core import exceptions
from google.auth.exceptions import GoogleAuthError, RefreshError
from google.cloud.storage import Bucket as GoogleBucket
from google.cloud.storage import Client
from google.cloud.storage.exceptions import DataCorruption
from requests.adapters import HTTPAdapter

from tailrace.core.errors import NeedsPersonError, Problem, TransientError
from tailrace.destinations.files.config import FilesConfig
from tailrace.network.addresses import AddressPolicy
from tailrace.network.google import credentials_refused, load_credentials, resolved

_SCOPES = ["https://www.googleapis.com/auth/devstorage.read_write"]
_PIECE_BYTES = 8 << 20
# The writer retries, and checks its lease each time.
_ONCE: dict[str, Any] = {"retry": None, "timeout": 60}
_GRANT = "Give the identity Storage Object User on the bucket."


class Bucket:
    def __init__(self, config: FilesConfig, policy: AddressPolicy) -> None:
        self._config = config
        self._policy = policy

    def check(self) -> list[Problem]:
        with self._classified():
            if self._config.emulator:
                self._bucket.reload(**_ONCE)
            elif not self._bucket.test_iam_permissions(["storage.objects.create"], **_ONCE):
                message = f"The identity may not create objects in {self._config.address}."
                fix = f"{_GRANT} If its grant covers only the stream's path, start with force."
                return [Problem(code="destination_permission_denied", message=message, fix=fix)]
        return []

    def put(self, name: str, file: IO[bytes], media_type: str) -> None:
        size = file.seek(0, os.SEEK_END)
        blob = self._bucket.blob(name, chunk_size=_PIECE_BYTES)
        # If it is there, an earlier attempt's answer was lost.
        with self._classified(), suppress(exceptions.PreconditionFailed):
            blob.upload_from_file(file, True, size, media_type, if_generation_match=0, checksum="crc32c", **_ONCE)

    def children(self, folder: str, most: int) -> list[str]:
        with self._classified():
            listing = self._bucket.list_blobs(prefix=f"{folder}/", delimiter="/", page_size=min(most, 1000), **_ONCE)
            paths = (each for page in listing.pages for each in (*(blob.name for blob in page), *page.prefixes))
            return [path.rstrip("/") for path in islice((each for each in paths if each != f"{folder}/"), most)]

    def open(self, name: str) -> IO[bytes]:
        file: IO[bytes] = self._bucket.blob(name).open("rb", chunk_size=1 << 20, raw_download=True)
        return file

    def close(self) -> None:
        if "_bucket" in vars(self):
            self._bucket.client.close()

    @cached_property
    def _bucket(self) -> GoogleBucket:
        config = self._config
        endpoint = f"https://storage.{config.universe_domain}"
        if config.emulator:
            endpoint = f"http://{resolved(config.emulator, self._policy)}"
        options = {"api_endpoint": endpoint, "universe_domain": config.universe_domain}
        client = Client(None, load_credentials(config, _SCOPES), client_options=options)
        if config.emulator:
            # A redirect, or the address that it names for an upload, could be one that is denied.
            client._http.adapters.clear()
            client._http.mount(f"{endpoint}/", HTTPAdapter())
        return client.bucket(config.bucket)

    @contextmanager
    def _classified(self) -> Iterator[None]:
        try:
            yield
        except exceptions.NotFound:
            message = f"Bucket {self._config.bucket} does not exist."
            raise NeedsPersonError(Problem(code="destination_missing", message=message, fix="Create it.")) from None
        except exceptions.GoogleAPICallError as error:
            message = f"Cloud Storage answered {error.code}: {_cause(error)}"
            if isinstance(error, exceptions.ServerError) or error.code in (408, 410, 429, 499):
                raise _unavailable(message) from None
            is_denial = isinstance(error, exceptions.Forbidden | exceptions.Unauthorized)
            code, fix = ("destination_permission_denied", _GRANT) if is_denial else ("destination_error", "Correct it.")
            raise NeedsPersonError(Problem(code=code, message=message, fix=fix)) from None
        except (GoogleAuthError, OSError, HTTPException, DataCorruption) as error:
            if isinstance(error, RefreshError) and not error.retryable:
                raise credentials_refused() from None
            raise _unavailable(f"Cloud Storage cannot be reached ({type(error).__name__}).") from None


def _cause(error: exceptions.GoogleAPICallError) -> str:
    """The error's own text has the upload's address, which lets anyone write."""
    try:
        return str(error.response.json()["error"]["message"])[:500]
    except (ValueError, LookupError, TypeError, AttributeError):
        return "no reason was given."


def _unavailable(message: str) -> TransientError:
    fix = "This is retried. If it lasts, check the network path to Cloud Storage."
    return TransientError(Problem(code="destination_unavailable", message=message, fix=fix))
