"""Google's Datastream API."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("connections", sa.Column("datastream", sa.JSON(none_as_null=True), nullable=True))
    op.add_column("streams", sa.Column("datastream", sa.JSON(none_as_null=True), nullable=True))
    op.add_column("objects", sa.Column("created_at", sa.Double(), nullable=True))
    op.add_column("objects", sa.Column("backfill_is_manual", sa.Boolean(), server_default=sa.false(), nullable=False))
    op.add_column("objects", sa.Column("backfill_where", sa.String(), nullable=True))
    op.create_table(
        "operations",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("parent", sa.String(), nullable=False),
        sa.Column("verb", sa.String(), nullable=False),
        sa.Column("target", sa.String(), nullable=False),
        sa.Column("awaits", sa.String(32), nullable=True),
        sa.Column("sealed_order", sa.String(), nullable=True),
        sa.Column("job_id", sa.String(), nullable=True),
        sa.Column("stream_id", sa.String(), nullable=True),
        sa.Column("response", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("error", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("problems", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("note", sa.String(), nullable=True),
        sa.Column("cancel_requested", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("ended_at", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_operations")),
    )
    op.create_index(op.f("ix_operations_awaits"), "operations", ["awaits"])
    op.create_index(op.f("ix_operations_created_at"), "operations", ["created_at"])
    op.create_table(
        "private_connections",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("revision", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("updated_at", sa.Double(), nullable=False),
        sa.Column("home", sa.String(), nullable=True),
        sa.Column("written", sa.JSON(none_as_null=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_private_connections")),
        sa.UniqueConstraint("name", name=op.f("uq_private_connections_name")),
    )
    op.create_table(
        "private_routes",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("private_connection_id", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("written", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["private_connection_id"],
            ["private_connections.id"],
            name=op.f("fk_private_routes_private_connection_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_private_routes")),
        sa.UniqueConstraint("private_connection_id", "name", name=op.f("uq_private_routes_private_connection_id_name")),
    )
