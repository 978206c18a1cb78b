"""The tables. A change here needs a migration, and a new REVISION."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Float,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
    text,
)

REVISION = "0005"

metadata = MetaData()
Serial = BigInteger().with_variant(Integer, "sqlite")

sessions = Table(
    "sessions",
    metadata,
    Column("id", Text, primary_key=True),
    Column("channel", Text, nullable=False),
    Column("chat", Text, nullable=False),
    Column("workspace", Text, nullable=False),
    Column("created", Float, nullable=False),
    # These three follow from the journal and commit with it, so that sessions can be found without reading them.
    Column("title", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("updated", Float, nullable=False),
    Column("archived", Boolean, nullable=False),
    Column("schedule", Text, nullable=False),
    Column("erasures", Integer, nullable=False, server_default=text("0")),
    *(
        Column(name, Text, nullable=False, server_default="")
        for name in ("kind", "parent", "user", "account", "thread")
    ),
    Column("addressee", Text, nullable=False, server_default=""),
    Column("in_group", Boolean, nullable=False, server_default=false()),
    Index("sessions_by_chat", "channel", "chat", "thread", "schedule", "created"),
    Index("sessions_by_parent", "parent"),
    Index("sessions_by_workspace", "workspace", "updated"),
    Index("sessions_by_status", "status", "channel", "chat", "thread"),
)

journal = Table(
    "journal",
    metadata,
    Column("session", Text, primary_key=True),
    Column("position", Integer, primary_key=True, autoincrement=False),
    Column("at", Float, nullable=False),
    Column("event", LargeBinary, nullable=False),
)

changes = Table(
    "changes",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("session", Text, nullable=False),
    Column("position", Integer, nullable=False),
    Column("undoes", Boolean, nullable=False),
    Index("changes_by_session", "session"),
    sqlite_autoincrement=True,
)

# Its full-text index, `passage_index`, differs between the databases, and only the migration describes it.
passages = Table(
    "passages",
    metadata,
    Column("id", Serial, primary_key=True),
    *(Column(name, Text, nullable=False) for name in ("user", "session", "kind", "text")),
    Column("at", Float, nullable=False),
    Index("passages_by_session", "session", "user"),
    sqlite_autoincrement=True,
)

inbox = Table(
    "inbox",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("session", Text, nullable=False),
    Column("body", LargeBinary, nullable=False),
    Index("inbox_by_session", "session"),
    sqlite_autoincrement=True,
)

schedules = Table(
    "schedules",
    metadata,
    *(Column(name, Text, nullable=False) for name in ("channel", "chat", "workspace")),
    Column("id", Text, primary_key=True),
    Column("prompt", Text, nullable=False),
    Column("reminder", Boolean, nullable=False),
    *(Column(name, Text, nullable=False) for name in ("cron", "zone", "language")),
    Column("due", Float),
    *(Column(name, Text, nullable=False, server_default="") for name in ("account", "thread")),
    Column("in_group", Boolean, nullable=False, server_default=false()),
    Index("schedules_by_due", "due"),
)

seen = Table(
    "seen",
    metadata,
    Column("channel", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("at", Float, nullable=False),
)

outbox = Table(
    "outbox",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("session", Text, nullable=False),
    Column("channel", Text, nullable=False),
    Column("chat", Text, nullable=False),
    Column("body", LargeBinary, nullable=False),
    Column("parts_sent", Integer, nullable=False, server_default=text("0")),
    Column("state", Text, nullable=False, server_default="pending"),
    Column("problem", Text, nullable=False, server_default=""),
    Column("thread", Text, nullable=False, server_default=""),
    Index("outbox_by_chat", "channel", "chat"),
    sqlite_autoincrement=True,
)

marks = Table(
    "marks",
    metadata,
    Column("channel", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
    Column("at", Float, nullable=False),
)
