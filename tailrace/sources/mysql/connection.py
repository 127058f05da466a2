from tailrace.network.addresses import AddressPolicy
from tailrace.network.ends import read_databases
from tailrace.network.mysql.connection import Connection, Dialer
from tailrace.sources.mysql.config import MysqlConfig


class Server(Dialer):
    """Opens connections to one source."""

    def __init__(self, config: MysqlConfig, policy: AddressPolicy) -> None:
        super().__init__(config, policy, "source", {})

    def connect(self) -> Connection:
        connection = super().connect()
        read_databases[self] = self.identity
        return connection
