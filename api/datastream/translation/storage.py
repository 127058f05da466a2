from collections.abc import Collection
from math import ceil

from tailrace.api.datastream.translation.kinds import DestinationKind, Scene
from tailrace.api.datastream.translation.messages import EMPTY, Message, one_of, present
from tailrace.api.datastream.translation.scalars import Enum, duration, duration_of, int32, seconds_of, text
from tailrace.core.schema import Json

_MOST_MEGABYTES = 1024
_MEGABYTE = 1 << 20
_JSON = Message(
    schemaFileFormat=Enum("SCHEMA_FILE_FORMAT_UNSPECIFIED", "NO_SCHEMA_FILE", "AVRO_SCHEMA_FILE"),
    compression=Enum("JSON_COMPRESSION_UNSPECIFIED", "NO_COMPRESSION", "GZIP"),
)


class CloudStorage(DestinationKind):
    type, prefix = "files", "gcs"
    profile = Message(bucket=text, rootPath=text)
    profile_names = {"bucket": "bucket", "root_path": "rootPath"}
    config = Message(
        path=text,
        fileRotationMb=int32,
        fileRotationInterval=duration,
        **one_of("format", {"avroFileFormat": EMPTY, "jsonFileFormat": _JSON}),
    )
    config_names = {
        "target.path": "path",
        "target.rotation_bytes": "fileRotationMb",
        "target.rotation_seconds": "fileRotationInterval",
    }

    def connection(self, profile: Json, scene: Scene) -> Json:
        place = {"bucket": profile.get("bucket", ""), "root_path": profile.get("rootPath") or None}
        return place | {"emulator": scene.storage_emulator}

    def profile_of(self, config: Json, secrets: Collection[str]) -> Json | None:
        return present({"bucket": config["bucket"], "rootPath": config["root_path"]}) if "bucket" in config else None

    def target(self, config: Json, connection: Json, scene: Scene) -> Json:
        as_json, interval = config.get("jsonFileFormat", {}), config.get("fileRotationInterval")
        if not 0 <= config.get("fileRotationMb", 0) <= _MOST_MEGABYTES:
            field = f"destinationConfig.{self.config_field}.fileRotationMb"
            scene.objections.invalid(field, f"must be from 1 to {_MOST_MEGABYTES:,}.")
        return {
            "path": config.get("path") or None,
            "format": "json" if "jsonFileFormat" in config else "avro" if "avroFileFormat" in config else None,
            "compression": "gzip" if as_json.get("compression") == "GZIP" else "none",
            "schema_file": as_json.get("schemaFileFormat") == "AVRO_SCHEMA_FILE",
            "rotation_bytes": config.get("fileRotationMb", 0) * _MEGABYTE or None,
            "rotation_seconds": seconds_of(interval) if interval else None,
            "stream_name": str(scene.name),
        }

    def config_of(self, target: Json, connection: Json) -> Json:
        as_json = {
            "schemaFileFormat": "AVRO_SCHEMA_FILE" if target["schema_file"] else "NO_SCHEMA_FILE",
            "compression": "GZIP" if target["compression"] == "gzip" else "NO_COMPRESSION",
        }
        formats: dict[str, Json] = {"avro": {"avroFileFormat": {}}, "json": {"jsonFileFormat": as_json}}
        rotation = {
            "fileRotationMb": ceil(target["rotation_bytes"] / _MEGABYTE),
            "fileRotationInterval": duration_of(target["rotation_seconds"]),
        }
        return present({"path": target["path"]}) | rotation | formats.get(target["format"], {})

    def shadow_of(self, target: Json) -> Json:
        # Ahead of the path, since consumers watch a prefix.
        return target | {"path": f"tailrace_shadow/{(target['path'] or '').strip('/')}".rstrip("/")}
