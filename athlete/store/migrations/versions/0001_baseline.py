"""Sessions, with their journal, inbox and outbox."""

from pathlib import Path

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Float, Integer, LargeBinary, Text, text

revision = "0001"
down_revision = None

Serial = BigInteger().with_variant(Integer, "sqlite")


def upgrade() -> None:
    op.create_table(
        "sessions",
        Column("id", Text, primary_key=True),
        *(Column(name, Text, nullable=False) for name in ("channel", "chat", "workspace", "title", "status")),
        *(Column(name, Float, nullable=False) for name in ("created", "updated")),
        Column("archived", Boolean, nullable=False),
        Column("schedule", Text, nullable=False),
    )
    op.create_index("sessions_by_chat", "sessions", ["channel", "chat", "created"])
    op.create_index("sessions_by_workspace", "sessions", ["workspace", "updated"])
    op.create_index("sessions_by_status", "sessions", ["status"])
    op.create_table(
        "journal",
        Column("session", Text, primary_key=True),
        Column("position", Integer, primary_key=True, autoincrement=False),
        Column("at", Float, nullable=False),
        Column("event", LargeBinary, nullable=False),
    )
    op.create_table(
        "passages",
        Column("id", Serial, primary_key=True),
        *(Column(name, Text, nullable=False) for name in ("user", "session", "kind", "text")),
        Column("at", Float, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("passages_by_session", "passages", ["session", "user"])
    op.create_table(
        "inbox",
        Column("id", Serial, primary_key=True),
        Column("session", Text, nullable=False),
        Column("body", LargeBinary, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("inbox_by_session", "inbox", ["session"])
    op.create_table(
        "schedules",
        Column("id", Text, primary_key=True),
        *(Column(name, Text, nullable=False) for name in ("channel", "chat", "workspace")),
        *(Column(name, Text, nullable=False) for name in ("prompt", "cron", "zone", "language")),
        Column("reminder", Boolean, nullable=False),
        Column("due", Float),
    )
    op.create_index("schedules_by_due", "schedules", ["due"])
    op.create_table(
        "seen",
        *(Column(name, Text, primary_key=True) for name in ("channel", "key")),
        Column("at", Float, nullable=False),
    )
    op.create_table(
        "outbox",
        Column("id", Serial, primary_key=True),
        *(Column(name, Text, nullable=False) for name in ("session", "channel", "chat")),
        Column("body", LargeBinary, nullable=False),
        Column("parts_sent", Integer, nullable=False, server_default=text("0")),
        Column("state", Text, nullable=False, server_default="pending"),
        Column("problem", Text, nullable=False, server_default=""),
        sqlite_autoincrement=True,
    )
    op.create_index("outbox_by_chat", "outbox", ["channel", "chat"])
    op.create_table(
        "marks",
        *(Column(name, Text, primary_key=True) for name in ("channel", "name")),
        Column("value", Text, nullable=False),
        Column("at", Float, nullable=False),
    )
    if (db := op.get_bind()).dialect.name == "sqlite":
        op.execute("CREATE VIRTUAL TABLE passage_index USING fts5(shelf, terms, tokenize='porter unicode61')")
    else:
        from procrastinate.schema import SchemaManager

        for script in (SchemaManager.get_schema(), Path(__file__).with_name("0001_postgres.sql").read_text()):
            db.exec_driver_sql(script, execution_options={"no_parameters": True})
