"""The way from a worker to a database server."""

from typing import TYPE_CHECKING

from tailrace.network.addresses import AddressPolicy
from tailrace.network.config import ServerConfig

if TYPE_CHECKING:
    from tailrace.network.tunnel import Tunnel


class Route:
    def __init__(self, config: ServerConfig, policy: AddressPolicy) -> None:
        self._config = config
        self._policy = policy
        self._tunnel: Tunnel | None = None

    def next_hop(self) -> tuple[list[str], int]:
        """The addresses to try, and their port. Ask before each new connection: that is when a tunnel is mended."""
        config = self._config
        if config.tunnel is None:
            return self._policy.resolve(config.host), config.port
        if self._tunnel is None:
            # Most workers never need an SSH client, which is slow to import.
            from tailrace.network.tunnel import Tunnel

            self._tunnel = Tunnel(config.tunnel, config.host, config.port, self._policy)
        return ["127.0.0.1"], self._tunnel.local_port()

    def blame_tunnel(self) -> None:
        """After a failure to connect: raises if the fault is the tunnel's, which a driver cannot tell."""
        if self._tunnel is not None:
            self._tunnel.check_forwarding()

    def close(self) -> None:
        if self._tunnel is not None:
            self._tunnel.close()
            self._tunnel = None
