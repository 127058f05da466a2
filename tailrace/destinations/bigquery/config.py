from pydantic import Field

from tailrace.core.config import Config
from tailrace.core.connection import ROUTE
from tailrace.core.forms import Option, Section
from tailrace.destinations.bigquery.target import ProjectId, TargetDefaults
from tailrace.network.google_config import Address, GoogleConfig, split_address, ways_in

_CREDENTIALS = [
    *ways_in("the roles BigQuery Data Editor and BigQuery Job User"),
    Option(title="Local BigQuery", description="For trying things out, with no Google account.", fields=["emulator"]),
]


class Emulator(Config):
    """Reached without TLS or credentials."""

    rest: Address = Field(title="REST address", examples=["127.0.0.1:9050"])
    grpc: Address = Field(title="gRPC address", examples=["127.0.0.1:9060"])


class BigQueryConfig(GoogleConfig):
    """With neither kind of key, the worker's application default credentials are used."""

    fixed_once_started = ("project_id", "universe_domain")
    sections = (
        Section(title="Credentials", options=_CREDENTIALS),
        Section(title="Masks and universe", fields=["mask_key", "universe_domain"], is_advanced=True),
        Section(title="Defaults for streams", fields=["defaults"], is_advanced=True),
        ROUTE,
    )

    project_id: ProjectId = Field(title="Project ID", examples=["my-project"])
    emulator: Emulator | None = None
    defaults: TargetDefaults | None = Field(  # type: ignore[valid-type]
        None, description="For what a stream's `target` leaves out. Streams that exist keep what they have."
    )

    def hosts(self) -> dict[str, str]:
        return {f"emulator.{name}": split_address(address)[0] for name, address in self.emulator or ()}
