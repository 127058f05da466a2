"""What the API, the scheduler and each task hold in common."""

from tailrace.models.database import Database
from tailrace.services.keys import vault_of
from tailrace.services.settings import Settings


class Control:
    def __init__(self, settings: Settings, database: Database) -> None:
        self.settings = settings
        self.database = database
        self.vault = vault_of(settings)
