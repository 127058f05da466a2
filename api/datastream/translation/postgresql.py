from collections.abc import Collection

from tailrace.api.datastream.translation import servers
from tailrace.api.datastream.translation.kinds import Scene, SourceKind
from tailrace.api.datastream.translation.messages import Message, input_only, one_of, present
from tailrace.api.datastream.translation.scalars import text
from tailrace.api.datastream.translation.trees import COLUMN, Tree
from tailrace.core.schema import Json

_SERVER, _BOTH = "serverVerification", "serverAndClientVerification"
_OF_SERVER = Message(caCertificate=input_only(text), serverCertificateHostname=text)
_OF_BOTH = Message(**_OF_SERVER.fields, clientCertificate=input_only(text), clientKey=input_only(text))


class Postgresql(SourceKind):
    type = prefix = "postgresql"
    profile = Message(
        **servers.FIELDS, database=text, sslConfig=Message(**one_of("tls", {_SERVER: _OF_SERVER, _BOTH: _OF_BOTH}))
    )
    profile_names = {
        **servers.NAMES,
        "database": "database",
        "ssl_mode": "sslConfig",
        **{own: f"sslConfig's {name}" for own, name in servers.CERTIFICATES.items()},
    }
    tree = Tree(
        "postgresqlRdbms", "postgresqlSchemas", "schema", "postgresqlTables", "postgresqlColumns", Message(**COLUMN)
    )
    options = {"replicationSlot": text, "publication": text}
    config_names = {"source_options.slot": "replicationSlot", "source_options.publication": "publication"}
    skipped_gaps = ("slot_lost", "publication_lost", "log_given_up")
    exclusive_options = {"slot": "replicationSlot", "publication": "publication"}
    sql_dialect = "postgres"

    def connection(self, profile: Json, scene: Scene) -> Json:
        server = servers.connection(profile, scene, self.profile_field)
        return server | {"database": profile.get("database")} | _tls(profile, scene)

    def profile_of(self, config: Json, secrets: Collection[str]) -> Json:
        found = servers.profile_of(config) | {"database": config["database"]}
        if config.get("ssl_mode", "").startswith("verify"):
            hostname = {"serverCertificateHostname": config["host"]} if config["ssl_mode"] == "verify-full" else {}
            found["sslConfig"] = {_BOTH if "ssl_client_certificate" in config else _SERVER: hostname}
        return found

    def unprinted(self, profile: Json) -> list[str]:
        tls = profile.get("sslConfig", {})
        return servers.unprinted(profile) + (list(servers.CERTIFICATES) if _BOTH in tls else ["ssl_ca"] * bool(tls))

    def source_options(self, config: Json, scene: Scene) -> Json:
        return {"slot": config.get("replicationSlot") or None, "publication": config.get("publication") or None}

    def options_of(self, source_options: Json) -> Json:
        return present({"replicationSlot": source_options["slot"], "publication": source_options["publication"]})

    def column_type(self, source_type: str) -> Json:
        return {"dataType": "ARRAY"} if source_type.endswith("[]") else servers.column_type(source_type)


def _tls(profile: Json, scene: Scene) -> Json:
    if not profile.get("sslConfig"):
        return servers.NO_TLS_CONFIG
    way, given = next(iter(profile["sslConfig"].items()))
    if (hostname := given.get("serverCertificateHostname")) and hostname != profile.get("hostname"):
        scene.objections.unsupported(
            f"postgresqlProfile.sslConfig.{way}.serverCertificateHostname",
            "a certificate can only be checked against the hostname that is connected to.",
            "Connect by that name, or leave it out to check the certificate's authority alone.",
        )
    found = {"ssl_mode": "verify-full" if hostname else "verify-ca"} | servers.inputs(given, **servers.CERTIFICATES)
    return found if way == _BOTH else found | {"ssl_client_certificate": None, "ssl_client_key": None}
