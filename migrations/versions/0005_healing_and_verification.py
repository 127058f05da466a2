"""Healing and verification."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "approvals",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("object_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("kind", sa.String(32), nullable=False),
        sa.Column("state", sa.String(32), nullable=False),
        sa.Column("message", sa.String(), nullable=False),
        sa.Column("size_bytes", sa.BigInteger(), nullable=True),
        sa.Column("rows", sa.BigInteger(), nullable=True),
        sa.Column("chunk_id", sa.BigInteger(), nullable=True),
        sa.Column("verification_cause", sa.String(32), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("decided_at", sa.Double(), nullable=True),
        sa.Column("decided_by", sa.String(), nullable=True),
        sa.ForeignKeyConstraint(["object_id"], ["objects.id"], name=op.f("fk_approvals_object_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_approvals")),
        sqlite_autoincrement=True,
    )
    with op.batch_alter_table("approvals") as batch_op:
        batch_op.create_index(batch_op.f("ix_approvals_object_id_state"), ["object_id", "state"], unique=False)
        batch_op.create_index(batch_op.f("ix_approvals_state"), ["state"], unique=False)

    op.create_table(
        "verifications",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("object_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("state", sa.String(32), nullable=False),
        sa.Column("cause", sa.String(32), nullable=False),
        sa.Column("repair", sa.Boolean(), nullable=False),
        sa.Column("partitions", sa.BigInteger(), nullable=True),
        sa.Column("generation", sa.BigInteger(), nullable=True),
        sa.Column("restarts", sa.BigInteger(), nullable=False),
        sa.Column("is_outdated", sa.Boolean(), nullable=False),
        sa.Column("holdup", sa.String(), nullable=True),
        sa.Column("error", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("estimated_rows", sa.BigInteger(), nullable=False),
        sa.Column("source_rows", sa.BigInteger(), nullable=False),
        sa.Column("destination_rows", sa.BigInteger(), nullable=False),
        sa.Column("changing_rows", sa.BigInteger(), nullable=False),
        sa.Column("kept_rows", sa.BigInteger(), nullable=False),
        sa.Column("suspects", sa.BigInteger(), nullable=False),
        sa.Column("missing", sa.BigInteger(), nullable=False),
        sa.Column("extra", sa.BigInteger(), nullable=False),
        sa.Column("different", sa.BigInteger(), nullable=False),
        sa.Column("repaired", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("started_at", sa.Double(), nullable=True),
        sa.Column("finished_at", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(
            ["object_id"], ["objects.id"], name=op.f("fk_verifications_object_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_verifications")),
        sqlite_autoincrement=True,
    )
    with op.batch_alter_table("verifications") as batch_op:
        batch_op.create_index(batch_op.f("ix_verifications_object_id"), ["object_id"], unique=False)
        batch_op.create_index(batch_op.f("ix_verifications_state"), ["state"], unique=False)

    op.create_table(
        "differences",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("verification_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("key_hash", sa.String(), nullable=False),
        sa.Column("key", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("sealed_source_key", sa.String(), nullable=True),
        sa.Column("kind", sa.String(32), nullable=True),
        sa.Column("rechecked_kind", sa.String(32), nullable=True),
        sa.Column("columns", sa.JSON(), nullable=False),
        sa.Column("is_repaired", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["verification_id"], ["verifications.id"], name=op.f("fk_differences_verification_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_differences")),
        sqlite_autoincrement=True,
    )
    with op.batch_alter_table("differences") as batch_op:
        batch_op.create_index(batch_op.f("ix_differences_verification_id"), ["verification_id"], unique=False)

    op.create_table(
        "digests",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("verification_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("side", sa.String(32), nullable=False),
        sa.Column("partition", sa.BigInteger(), nullable=False),
        sa.Column("chunk_id", sa.BigInteger(), nullable=True),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["verification_id"], ["verifications.id"], name=op.f("fk_digests_verification_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_digests")),
    )
    with op.batch_alter_table("digests") as batch_op:
        batch_op.create_index(
            batch_op.f("ix_digests_verification_id_side_partition"),
            ["verification_id", "side", "partition"],
            unique=False,
        )

    with op.batch_alter_table("checkpoints") as batch_op:
        batch_op.add_column(sa.Column("gap", sa.JSON(none_as_null=True), nullable=True))

    with op.batch_alter_table("chunks") as batch_op:
        batch_op.add_column(sa.Column("kind", sa.String(32), server_default="copy", nullable=False))
        batch_op.add_column(sa.Column("stage", sa.BigInteger(), server_default="0", nullable=False))
        batch_op.add_column(sa.Column("verification_id", sa.BigInteger(), nullable=True))
        batch_op.add_column(sa.Column("scope", sa.JSON(none_as_null=True), nullable=True))
        batch_op.add_column(sa.Column("fenced_at", sa.Double(), nullable=True))
        batch_op.add_column(sa.Column("awaits_request", sa.BigInteger(), server_default="0", nullable=False))
        batch_op.add_column(sa.Column("is_approved", sa.Boolean(), server_default=sa.false(), nullable=False))
        batch_op.create_index(batch_op.f("ix_chunks_kind"), ["kind"], unique=False)
        batch_op.create_index(batch_op.f("ix_chunks_verification_id_state"), ["verification_id", "state"], unique=False)

    with op.batch_alter_table("leases") as batch_op:
        batch_op.add_column(sa.Column("object_id", sa.BigInteger(), nullable=True))
        batch_op.add_column(sa.Column("attempt_began_at", sa.Double(), nullable=True))

    with op.batch_alter_table("objects") as batch_op:
        batch_op.add_column(sa.Column("halt", sa.String(32), nullable=True))
        batch_op.add_column(sa.Column("remedy", sa.JSON(none_as_null=True), nullable=True))
        batch_op.add_column(sa.Column("accepts_change", sa.Boolean(), server_default=sa.false(), nullable=False))
        batch_op.add_column(sa.Column("needs_swap", sa.Boolean(), server_default=sa.false(), nullable=False))
        batch_op.add_column(sa.Column("kept_under", sa.BigInteger(), nullable=True))
        batch_op.add_column(sa.Column("sweep_error", sa.JSON(none_as_null=True), nullable=True))
        batch_op.add_column(sa.Column("rows_swept", sa.BigInteger(), server_default="0", nullable=False))
        batch_op.add_column(sa.Column("verification_asked_at", sa.Double(), nullable=True))
        batch_op.add_column(sa.Column("verification_state", sa.String(32), nullable=True))
        batch_op.add_column(sa.Column("last_equal_at", sa.Double(), nullable=True))
        batch_op.drop_index(batch_op.f("ix_objects_listed"))
        batch_op.create_index(
            "ix_objects_listed",
            ["stream_id", "deselected", "backfill_state", "parked", "halt", "generation", "name", "estimated_rows"],
            unique=False,
        )

    op.alter_column("objects", "needs_empty_table", new_column_name="needs_sweep")

    with op.batch_alter_table("streams") as batch_op:
        batch_op.add_column(sa.Column("unanswered_at", sa.Double(), nullable=True))
        batch_op.add_column(sa.Column("recovery_request", sa.JSON(none_as_null=True), nullable=True))
        batch_op.add_column(sa.Column("last_recovery", sa.JSON(none_as_null=True), nullable=True))
