"""A forward SSH tunnel from a port on loopback, run by a thread of its own."""

import asyncio
import threading
import warnings
from collections.abc import Coroutine
from typing import Any, TypeVar

from tailrace.core.errors import NeedsPersonError, Problem, TransientError
from tailrace.network.addresses import AddressPolicy
from tailrace.network.config import SshTunnel

with warnings.catch_warnings():
    # It mentions ciphers that are deprecated, which would be logged by every task.
    warnings.simplefilter("ignore")
    import asyncssh

Result = TypeVar("Result")

_CONNECT_SECONDS = 10
# The worker's own keys, agent, tickets and ~/.ssh must lend nothing to a stored connection.
_NOTHING_OF_THE_HOSTS: dict[str, Any] = {
    "config": None,
    "agent_path": None,
    "gss_host": None,
    "x509_trusted_certs": None,
}


class Tunnel:
    def __init__(self, bastion: SshTunnel, host: str, port: int, policy: AddressPolicy) -> None:
        # Only the bastion can look the server's name up.
        policy.require(host)
        self._bastion = bastion
        self._target = (host, port)
        self._policy = policy
        self._name = f"{bastion.host}:{bastion.port}"
        self._connection: asyncssh.SSHClientConnection | None = None
        self._port = 0
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="ssh-tunnel", daemon=True)
        self._thread.start()

    def local_port(self) -> int:
        """Connects to the bastion first, if it has not yet or the connection has dropped."""
        if self._connection is None or self._connection.is_closed():
            self._run(self._open(self._policy.resolve(self._bastion.host)))
        return self._port

    def check_forwarding(self) -> None:
        self.local_port()
        self._run(self._try_channel())

    def close(self) -> None:
        self._run(self._disconnect())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _run(self, work: Coroutine[Any, Any, Result]) -> Result:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _open(self, addresses: list[str]) -> None:
        for address in addresses:
            try:
                connection = await asyncio.wait_for(self._sign_in(address), _CONNECT_SECONDS)
                listener = await connection.forward_local_port("127.0.0.1", 0, *self._target)
            except asyncssh.PermissionDenied:
                message = f"The bastion {self._name} refused {self._bastion.username}."
                fix = "Correct the tunnel's username, and its private_key or password."
                raise NeedsPersonError(Problem(code="tunnel_refused", message=message, fix=fix)) from None
            except (OSError, asyncssh.Error) as error:
                failure = str(error) or "it did not answer"
            else:
                self._connection, self._port = connection, listener.get_port()
                return
        fix = "Check that it is up, and that it lets the workers' addresses in."
        raise _unavailable(f"The bastion {self._name} cannot be reached: {failure}.", fix)

    async def _sign_in(self, address: str) -> asyncssh.SSHClientConnection:
        bastion = self._bastion
        if bastion.host_key is None:
            raise await self._unknown_key(address, "The tunnel has no host_key.")
        try:
            return await asyncssh.connect(
                address,
                bastion.port,
                known_hosts=(self._pinned_keys(bastion.host_key), [], []),
                username=bastion.username,
                password=bastion.password and bastion.password.get_secret_value(),
                client_keys=self._client_keys(),
                keepalive_interval=5,
                keepalive_count_max=3,
                compression_algs=None,
                **_NOTHING_OF_THE_HOSTS,
            )
        except (asyncssh.HostKeyNotVerifiable, asyncssh.KeyExchangeFailed):
            raise await self._unknown_key(address, "The bastion does not have the tunnel's host_key.") from None

    async def _unknown_key(self, address: str, cause: str) -> NeedsPersonError:
        key = await asyncssh.get_server_host_key(address, self._bastion.port, config=None)
        assert key is not None
        text = key.export_public_key().decode().strip()
        fix = "Have the bastion's owner confirm that key, since an impostor's looks no different. Then set host_key."
        message = f"{cause} {self._name} presents {text} ({key.get_fingerprint()})."
        problem = Problem(
            code="tunnel_host_key", message=message, fix=fix, field="tunnel.host_key", suggested_value=text
        )
        return NeedsPersonError(problem)

    def _pinned_keys(self, lines: str) -> list[asyncssh.SSHKey]:
        try:
            return [asyncssh.import_public_key(line) for line in lines.splitlines()]
        except ValueError:
            message, fix = "The tunnel's host_key is cut short or damaged.", "Copy the whole key again."
            raise NeedsPersonError(Problem(code="tunnel_host_key", message=message, fix=fix)) from None

    def _client_keys(self) -> list[asyncssh.SSHKey] | None:
        key = self._bastion.private_key
        passphrase = self._bastion.passphrase.get_secret_value() if self._bastion.passphrase else None
        if key is None:
            return None
        try:
            return [asyncssh.import_private_key(key.get_secret_value(), passphrase)]
        except ValueError:
            message = "The tunnel's private_key cannot be read."
            fix = "Give the whole text of an OpenSSH or PEM key, and its passphrase if it has one."
            raise NeedsPersonError(Problem(code="tunnel_key_unusable", message=message, fix=fix)) from None

    async def _try_channel(self) -> None:
        assert self._connection is not None
        target = "{}:{}".format(*self._target)
        try:
            _, writer = await asyncio.wait_for(self._connection.open_connection(*self._target), _CONNECT_SECONDS)
        except (OSError, asyncssh.Error) as error:
            if isinstance(error, asyncssh.ChannelOpenError) and error.code == asyncssh.OPEN_ADMINISTRATIVELY_PROHIBITED:
                message = f"The bastion {self._name} does not allow forwarding to {target}."
                fix = "Allow it there, with AllowTcpForwarding and PermitOpen."
                raise NeedsPersonError(Problem(code="tunnel_forwarding_denied", message=message, fix=fix)) from None
            message = f"The bastion {self._name} cannot reach {target}: {str(error) or 'it did not answer'}."
            raise _unavailable(message, "Give the server's host and port as the bastion knows them.") from None
        writer.close()

    async def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.abort()
            await self._connection.wait_closed()


def _unavailable(message: str, fix: str) -> TransientError:
    return TransientError(Problem(code="tunnel_unavailable", message=message, fix=fix))
