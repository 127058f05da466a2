"""`bigquery://project`, as SQLAlchemy's dialect writes it."""

from urllib.parse import parse_qsl, urlsplit

from tailrace.core.connector import PastedConnection


def parse_url(text: str) -> PastedConnection | None:
    if not text.lower().startswith("bigquery://"):
        return None
    parts = urlsplit(text)
    options = dict(parse_qsl(parts.query))
    key = options.pop("credentials_path", None)
    return PastedConnection(
        fields={"project_id": parts.netloc},
        files={"credentials_json": key} if key else {},
        ignored=sorted([*options, *(["the dataset, which each stream names"] if parts.path.strip("/") else [])]),
    )
