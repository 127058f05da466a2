"""What the API, the reconciler and each task hold in common."""

from sqlalchemy import select

from tailrace.core.errors import NeedsPersonError
from tailrace.models.database import Database
from tailrace.models.tables import Connection
from tailrace.services.settings import Settings, given_or_kept
from tailrace.services.vault import WRONG_KEY, Vault


class Control:
    def __init__(self, settings: Settings, database: Database) -> None:
        """Refuses a key that does not open what is stored, before anything is sealed with it."""
        self.settings = settings
        self.database = database
        with database.read() as session:
            sealed = session.scalar(select(Connection.encrypted_secrets).where(Connection.encrypted_secrets != ""))
        if sealed and settings.secret_key is None and not settings.secret_key_path.exists():
            raise NeedsPersonError(WRONG_KEY)
        self.vault = Vault(given_or_kept(settings.secret_key, settings.secret_key_path))
        self.vault.open(sealed)
