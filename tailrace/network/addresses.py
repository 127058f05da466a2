"""Which addresses a connection may lead to. Clouds hand out a machine's credentials on link-local ones."""

import socket
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from tailrace.core.errors import NeedsPersonError, Problem, TransientError

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network

# The last three are the metadata services of AWS and Google over IPv6, and of Alibaba.
_ALWAYS_DENIED = [
    ip_network(text) for text in ("169.254.0.0/16", "fe80::/10", "fd00:ec2::254", "fd20:ce::254", "100.100.100.200")
]
_METADATA_NAME = "metadata.google.internal"
_NAT64 = IPv6Network("64:ff9b::/96")


class AddressPolicy:
    def __init__(self, denied: Sequence[Network] = ()) -> None:
        self._denied = denied

    def problem(self, host: str) -> Problem | None:
        """Judges the text alone, with no look-up."""
        forms = _forms(host)
        if host.lower().rstrip(".") == _METADATA_NAME or _is_in(forms, _ALWAYS_DENIED):
            message = f"{host} is a link-local or metadata address, which Tailrace never connects to."
            return Problem(code="address_denied", message=message, fix="Use the server's own address.")
        if _is_in(forms, self._denied):
            message = f"{host} is in a network that this Tailrace may not connect to."
            fix = "Use another address, or have it taken off TAILRACE_DENIED_NETWORKS."
            return Problem(code="address_denied", message=message, fix=fix)
        return None

    def require(self, host: str) -> None:
        if problem := self.problem(host):
            raise NeedsPersonError(problem)

    def resolve(self, host: str) -> list[str]:
        """Connect to these, never to the name: a second look-up could give another answer."""
        self.require(host)
        try:
            found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError):
            fix = "Check its spelling, and that the workers' DNS knows it."
            raise TransientError(Problem(code="host_not_found", message=f"{host} has no address.", fix=fix)) from None
        addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
        for address in addresses:
            if problem := self.problem(address):
                message = f"{host} leads to {address}. {problem.message}"
                raise NeedsPersonError(problem.model_copy(update={"message": message}))
        return addresses


def _is_in(addresses: list[Address], networks: Sequence[Network]) -> bool:
    return any(address in network for address in addresses for network in networks)


def _forms(host: str) -> list[Address]:
    """Every address that connecting to this text could reach. A name has none."""
    try:
        address = ip_address(host.strip("[]").partition("%")[0])
    except ValueError:
        # The C library also takes 2852039166 and 0xA9.254.43518.
        with suppress(OSError, ValueError):
            return _forms(socket.inet_ntoa(socket.inet_aton(host)))
        return []
    if address.is_unspecified:
        return [address, ip_address("127.0.0.1" if address.version == 4 else "::1")]
    if isinstance(address, IPv6Address) and (address.ipv4_mapped or address in _NAT64):
        return [address, *_forms(str(IPv4Address(int(address) & 0xFFFFFFFF)))]
    return [address]
