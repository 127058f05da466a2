"""libpq's TLS parameters. It reads certificates from files only."""

import os
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import certifi

from tailrace.network.database import TlsConfig

NO_FILE = os.path.join(os.devnull, "none")
"""In place of each default under the worker's home, which must lend nothing to a stored connection."""


@contextmanager
def tls_parameters(config: TlsConfig) -> Iterator[dict[str, str]]:
    """The files last for the block, which is as long as libpq needs them."""
    parameters = {"sslmode": config.ssl_mode, "sslnegotiation": "postgres", "sslcrldir": ""}
    parameters |= dict.fromkeys(("sslrootcert", "sslcert", "sslkey", "sslcrl"), NO_FILE)
    if config.ssl_mode == "verify-full":
        parameters["sslrootcert"] = ssl.get_default_verify_paths().cafile or certifi.where()
    key = config.ssl_client_key.get_secret_value() if config.ssl_client_key else None
    texts = {"sslrootcert": config.ssl_ca, "sslcert": config.ssl_client_certificate, "sslkey": key}
    if not any(texts.values()):
        yield parameters
        return
    with tempfile.TemporaryDirectory(prefix="tailrace-tls-") as folder:
        for name, text in texts.items():
            if text:
                (path := Path(folder, name)).touch(mode=0o600)
                path.write_text(text)
                parameters[name] = str(path)
        yield parameters
