"""What the profiles and columns of SQL servers have in common."""

import re

from tailrace.api.datastream.translation.kinds import Scene
from tailrace.api.datastream.translation.messages import Declared, input_only, present
from tailrace.api.datastream.translation.scalars import int32, text
from tailrace.core.schema import Json

FIELDS: dict[str, Declared] = {
    "hostname": text,
    "port": int32,
    "username": text,
    "password": input_only(text),
    "secretManagerStoredPassword": text,
}
NAMES = {
    "host": "hostname",
    "port": "port",
    "username": "username",
    "password": "password",
    **dict.fromkeys(("password_from", "password_from.secret_manager"), "secretManagerStoredPassword"),
}
CERTIFICATES = {"ssl_ca": "caCertificate", "ssl_client_certificate": "clientCertificate", "ssl_client_key": "clientKey"}
NO_TLS_CONFIG = {"ssl_mode": None, **dict.fromkeys(CERTIFICATES)}
_SIZES = re.compile(r"\((\d+)(?:,(-?\d+))?\)")


def connection(profile: Json, scene: Scene, path: str) -> Json:
    found = {"host": profile.get("hostname"), "port": profile.get("port") or None, "username": profile.get("username")}
    if reference := profile.get("secretManagerStoredPassword"):
        if profile.get("password"):
            fix = "Give only one, and name both in updateMask."
            scene.objections.invalid(f"{path}.password", "cannot go with secretManagerStoredPassword.", fix)
        return found | {"password": None, "password_from": {"secret_manager": reference, "env": None, "file": None}}
    return found | inputs(profile, password="password") | ({"password_from": None} if profile.get("password") else {})


def profile_of(config: Json) -> Json:
    reference = config.get("password_from", {}).get("secret_manager")
    address = {"hostname": config["host"], "port": config.get("port"), "username": config["username"]}
    return present(address | {"secretManagerStoredPassword": reference})


def unprinted(profile: Json) -> list[str]:
    return [] if profile.get("secretManagerStoredPassword") else ["password"]


def inputs(given: Json, **names: str) -> Json:
    """By the connection's names, the input-only fields that are given. An empty one removes what is stored."""
    return {own: given[name] or None for own, name in names.items() if name in given}


def column_type(source_type: str) -> Json:
    """`numeric(9,2)` has a precision and a scale, a time a precision, and the rest a length."""
    name = " ".join(_SIZES.sub("", source_type).upper().split())
    sizes = [int(size or 0) for size in found.groups()] if (found := _SIZES.search(source_type)) else [0, 0]
    is_precise = name.startswith(("NUMERIC", "DECIMAL", "FLOAT", "DOUBLE", "TIME", "DATETIME", "INTERVAL"))
    return present({"dataType": name, "precision" if is_precise else "length": sizes[0], "scale": sizes[1]})
