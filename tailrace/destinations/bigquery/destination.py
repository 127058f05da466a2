"""BigQuery behind the Destination protocol."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing

import grpc
from google.api_core import exceptions
from google.cloud import bigquery

from tailrace.core.destination import Writer
from tailrace.core.errors import Problem
from tailrace.core.identity import StreamIdentity
from tailrace.core.reports import Preview
from tailrace.core.schema import Column, Json, Kind, TableSchema
from tailrace.destinations.bigquery import names, types
from tailrace.destinations.bigquery.clients import Clients
from tailrace.destinations.bigquery.config import BigQueryConfig, BigQueryTarget
from tailrace.destinations.bigquery.errors import classified, unavailable
from tailrace.destinations.bigquery.preview import read_preview
from tailrace.destinations.bigquery.tables import CALL, Tables
from tailrace.destinations.bigquery.writer import BigQueryWriter
from tailrace.network.addresses import AddressPolicy

_CONNECT_SECONDS = 5


def _check_access(clients: Clients) -> list[Problem]:
    with classified():
        list(clients.rest.list_datasets(max_results=1, **CALL))
    ready = grpc.channel_ready_future(clients.channel)
    try:
        ready.result(_CONNECT_SECONDS)
    except grpc.FutureTimeoutError:
        ready.cancel()
        return [unavailable("its Storage Write API (gRPC) cannot be reached.").problem]
    return []


class BigQueryDestination:
    # BigQuery forgets a delete after two days.
    longest_read_seconds = 36 * 3600.0

    def __init__(
        self,
        config: BigQueryConfig,
        policy: AddressPolicy,
        target: BigQueryTarget,
        stream: StreamIdentity,
        ordering_fields: Sequence[Column],
    ) -> None:
        self._project = config.project_id
        self._target = target
        self._ordering_fields = ordering_fields
        self._clients = Clients(config, policy)
        self._tables = Tables(self._clients, stream, ordering_fields, target.location)

    @staticmethod
    def check_connection(config: BigQueryConfig, policy: AddressPolicy) -> list[Problem]:
        with closing(Clients(config, policy)) as clients:
            return _check_access(clients)

    def check(self) -> list[Problem]:
        problems = _check_access(self._clients)
        target = self._target
        with classified():
            try:
                dataset = self._clients.rest.get_dataset(
                    bigquery.DatasetReference(self._project, target.dataset), **CALL
                )
            except exceptions.NotFound:
                return problems
        if target.location and dataset.location.lower() != target.location.lower():
            message = f"Dataset {target.dataset} is in {dataset.location}, not {target.location}."
            fix = "Change target.location, or choose another dataset."
            problems.append(Problem(code="dataset_location", message=message, fix=fix))
        return problems

    def stored_kind(self, column: Column, *, in_key: bool) -> Kind:
        return types.stored_kind(column, in_key=in_key)

    def place(self, tables: Sequence[TableSchema], placed: Mapping[str, Json]) -> dict[str, Json | Problem]:
        return names.place(self._project, self._target, tables, placed)

    def describe(self, placement: Json) -> str:
        return names.full_name(placement)

    def check_table(self, table: TableSchema, placement: Json) -> Problem | None:
        existing = self._tables.find(placement)
        return None if existing is None else self._tables.check(existing, table, placement)

    def has_rows(self, placement: Json) -> bool:
        return self._tables.has_rows(placement)

    def preview(self, placement: Json, limit: int) -> Preview:
        return read_preview(self._clients.rest, self._tables.get(placement), limit)

    def begin_generation(self, table: TableSchema, placement: Json, above: int | None) -> int:
        return self._tables.begin_generation(table, placement, above)

    def add_columns(self, table: TableSchema, placement: Json) -> None:
        self._tables.make_ready(table, placement)

    def release(self, placement: Json) -> None:
        self._tables.release(placement)

    def writer(self, before_send: Callable[[], None]) -> Writer:
        return BigQueryWriter(self._clients, self._tables, self._ordering_fields, before_send)

    def close(self) -> None:
        self._clients.close()
