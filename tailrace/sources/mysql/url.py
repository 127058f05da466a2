from tailrace.core.connector import PastedConnection
from tailrace.network.mysql.url import read_url


def parse_url(text: str) -> PastedConnection | None:
    return read_url(text, "include")
