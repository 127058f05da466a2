"""Changes a merged table behind Tailrace's back."""

import time

import grpc
from google.cloud.bigquery_storage_v1 import BigQueryWriteClient
from google.cloud.bigquery_storage_v1.services.big_query_write.transports import BigQueryWriteGrpcTransport

from tests.local_bigquery.support import CDC_FIELDS, Connection, delete, upsert

_WIRE_TYPES = {bool: "bool", int: "int64", float: "double", str: "string", bytes: "bytes"}


def plant(rig, table, upserts=(), deletes=(), sequence=None):
    """Each row is a dict. By default they outrank all that is written so far, but no later generation."""
    sequence = sequence or f"{time.time_ns() // 1_000_000 - 1:x}/FFFFFFFF/0/0"
    rows = [*(upsert(sequence, **row) for row in upserts), *(delete(sequence, **row) for row in deletes)]
    fields = {name: _WIRE_TYPES[type(value)] for row in rows for name, value in row.items()} | CDC_FIELDS
    with grpc.insecure_channel(rig.bigquery.emulator["grpc"]) as channel:
        client = BigQueryWriteClient(transport=BigQueryWriteGrpcTransport(channel=channel))
        stream = f"projects/local/datasets/{rig.name}/tables/{table}/streams/_default"
        connection = Connection(client, stream, fields)
        connection.append(*rows)
        connection.close()
