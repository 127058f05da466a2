"""An HTTP server on loopback that notes what it is sent."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


class Listener:
    def __init__(self, answer=lambda request: (200, {})):
        self.requests, self.answer = [], answer
        listener = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                request = SimpleNamespace(path=self.path, headers=self.headers, body=body)
                request.status, document, *headers = listener.answer(request)
                listener.requests.append(request)
                self.send_response(request.status)
                for header in (("Content-Type", "application/json"), *headers):
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(json.dumps(document).encode())

            do_POST = do_GET

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.05]).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
