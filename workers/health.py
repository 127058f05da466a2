"""/healthz and /readyz, for the processes that have no API."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tailrace.services.listening import listen
from tailrace.services.loops import Health, Loops
from tailrace.services.settings import Settings


@contextmanager
def answering_health_checks(settings: Settings, loops: Loops) -> Iterator[None]:
    class Handler(BaseHTTPRequestHandler):
        timeout = 5

        def do_GET(self) -> None:
            if self.path not in ("/healthz", "/readyz"):
                self.send_error(404)
                return
            answer = loops.readiness() if self.path == "/readyz" else Health()
            self.send_response(200 if answer.status == "ok" else 503)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(answer.model_dump_json().encode())

        def log_message(self, *_: object) -> None:
            pass

    if settings.health_port is None:
        yield
        return
    with ThreadingHTTPServer(("", 0), Handler, bind_and_activate=False) as server:
        server.socket.close()
        server.socket = listen(settings.host, settings.health_port, "--health-port")
        threading.Thread(target=server.serve_forever, name="health", daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
