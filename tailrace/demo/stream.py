"""The demo's stream, driven through the API as any user's would be."""

from typing import Any

import httpx

from tailrace.core.errors import NeedsPersonError, Problem
from tailrace.core.schema import Json
from tailrace.demo.shop import Shop

PROJECT = "local"
USER = "demo"
NAME = "shop-to-warehouse"
PATH = f"/streams/{NAME}"


class DemoStream:
    def __init__(self, http: httpx.Client, url: str) -> None:
        self._http = http
        self._url = url

    def start(self, shop: Shop, emulator: Json) -> None:
        connections = [
            {"name": "shop", **shop.connection},
            {"name": "warehouse", "type": "bigquery", "project_id": PROJECT, "emulator": emulator},
        ]
        stream = {
            "name": NAME,
            "source": "shop",
            "destination": "warehouse",
            "include": [shop.pattern],
            "target": {"dataset": "shop", "table": "{table}"},
            "backfill": {"chunk_rows": 20_000},
        }
        self._call("POST", "/apply", {"connections": connections, "streams": [stream]})
        self._call("POST", f"{PATH}/start")

    def sign_in_link(self, password: str) -> str:
        """Makes an admin. The link signs them in, and leads to the stream's dashboard."""
        self._call("POST", "/users", {"name": USER, "password": password, "role": "admin"})
        link: str = self._call("POST", f"/users/{USER}/sign-in-link")["url"]
        return link.replace("#", f"?next={PATH}/objects#")

    def observe(self) -> tuple[Json, list[Json]]:
        return self._call("GET", PATH), self._call("GET", f"{PATH}/objects")["items"]

    def wait(self) -> None:
        self._call("POST", f"{PATH}/wait")

    def _call(self, method: str, path: str, body: Json | None = None) -> Any:
        response = self._http.request(method, f"{self._url}/api/v1{path}", json=body, timeout=600)
        answer = response.json()
        if response.is_error:
            raise NeedsPersonError(Problem(code=answer["code"], message=answer["detail"], fix=answer["fix"]))
        return answer
