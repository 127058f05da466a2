"""A MySQL or MariaDB server that replicates another."""

from contextlib import closing

from tailrace.sandbox.mysql import MysqlServer
from tests.support.mysql_rig import Session
from tests.support.waiting import eventually


class Replica(MysqlServer):
    """It is sent the primary's whole log, so that must not have been purged."""

    def __init__(self, primary, **settings):
        inherited = {name: value for name, value in primary.settings.items() if name != "server_id"}
        super().__init__(primary.version, {**inherited, "log_slave_updates": "ON", **settings})
        self.primary = primary
        self._is_old = self.is_mariadb or self.version == "5.7"

    def __enter__(self):
        super().__enter__()
        try:
            self._follow()
        except BaseException:
            self.__exit__()
            raise
        return self

    def caught_up(self):
        """Waits until it has applied all that the primary has committed."""
        with closing(Session(self.primary)) as primary:
            done = primary.value("SELECT @@gtid_binlog_pos" if self.is_mariadb else "SELECT @@GLOBAL.gtid_executed")
        test = "MASTER_GTID_WAIT(%s, 0) = 0" if self.is_mariadb else "GTID_SUBSET(%s, @@GLOBAL.gtid_executed)"
        eventually(lambda: self._sql(f"SELECT {test}", [done]) == [(1,)])

    def stop_following(self):
        self._sql("STOP REPLICA")

    def resume_following(self):
        self._sql("START REPLICA")

    def promote(self):
        self._sql("STOP REPLICA; RESET REPLICA ALL")

    def _follow(self):
        options = {"HOST": "'127.0.0.1'", "PORT": self.primary.port, "USER": "'admin'"}
        options |= {"PASSWORD": f"'{self.primary.password}'"}
        if self.is_mariadb:
            options["USE_GTID"] = "slave_pos"
        elif self.settings["gtid_mode"] == "ON":
            options["AUTO_POSITION"] = 1
        listed = ", ".join(f"SOURCE_{name} = {value}" for name, value in options.items())
        self._sql(f"CHANGE REPLICATION SOURCE TO {listed}" + ", GET_SOURCE_PUBLIC_KEY = 1" * (not self._is_old))
        self.resume_following()

    def _sql(self, statements, parameters=None):
        for new, old in {"REPLICATION SOURCE": "MASTER", "SOURCE_": "MASTER_", "REPLICA": "SLAVE"}.items():
            statements = statements.replace(new, old) if self._is_old else statements
        with closing(Session(self)) as session:
            return session.execute(statements, parameters)
