"""Objects whose rows may have changed unlogged."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("objects", sa.Column("doubted_under", sa.BigInteger(), nullable=True))
