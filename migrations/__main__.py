"""`python -m tailrace.migrations NUMBER MESSAGE` drafts a migration from what the models have that the others lack."""

import sys
import tempfile
from contextlib import closing
from pathlib import Path

from alembic import command

from tailrace.migrations.runner import alembic_config, migrate
from tailrace.models.database import SqliteDatabase

if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    if taken := next(Path(__file__).with_name("versions").glob(f"{sys.argv[1]}_*.py"), None):
        sys.exit(f"{taken.name} has that number. Use the one after the last in {taken.parent}.")
    with tempfile.TemporaryDirectory() as folder, closing(SqliteDatabase(Path(folder, "draft.db"))) as database:
        migrate(database)
        with database.engine.begin() as connection:
            command.revision(alembic_config(connection), sys.argv[2], autogenerate=True, rev_id=sys.argv[1])
