"""A TCP relay on loopback that can fail as networks do."""

import socket
import threading
from contextlib import suppress


class Relay:
    def __init__(self, target_port):
        self.target_port = target_port
        self.cuts = 0
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._sockets = []
        self._silenced = set()
        self._cut_at, self._cuts_silently = None, False

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        for each in (self._listener, *self._sockets):
            _end(each)
            each.close()

    def go_down(self):
        """Until it is given a `target_port` again."""
        self.target_port = None
        for each in self._sockets:
            _end(each)

    def silence(self):
        """The links that are open stay so, and carry nothing more."""
        self._silenced.update(self._sockets)

    def cut_at(self, marker, *, silently=False):
        """Ends the next link that carries these bytes, just ahead of them."""
        self._cut_at, self._cuts_silently = marker, silently

    def _accept(self):
        while True:
            try:
                client, _ = self._listener.accept()
            except OSError:
                return
            server = socket.socket()
            if self.target_port is None or server.connect_ex(("127.0.0.1", self.target_port)):
                client.close()
                server.close()
                continue
            self._sockets += (client, server)
            for ends in ((client, server), (server, client)):
                ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, target):
        with suppress(OSError):
            while (data := source.recv(1 << 16)) and source not in self._silenced:
                if self._cut_at and self._cut_at in data:
                    data, self._cut_at = data.partition(self._cut_at)[0], None
                    self.cuts += 1
                    target.sendall(data)
                    self._silenced.update((source, target) if self._cuts_silently else ())
                    break
                target.sendall(data)
        if source not in self._silenced:
            _end(target)
            _end(source)


def _end(link):
    with suppress(OSError):
        link.shutdown(socket.SHUT_RDWR)
