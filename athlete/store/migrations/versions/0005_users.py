"""Gives sessions a kind, a parent, a user and a thread, and questions an addressee.

Until now these followed from a chat's prefix and a workspace's path.
"""

import json
import os
from urllib.parse import quote

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

OWNER, LOCAL, TEAM = "owner", "terminal", "team:"
CLOSE_QUESTION = b'{"type":"Told","events":[{"type":"Answered","text":"","by":"athlete"}]}'
TEXT_COLUMNS = {
    "sessions": ("kind", "parent", "user", "account", "thread", "addressee"),
    "schedules": ("account", "thread"),
    "outbox": ("thread",),
}
TRIGGERS = """
CREATE OR REPLACE FUNCTION athlete_teammate_moved() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    PERFORM pg_notify('athlete_stirred', parent) FROM sessions WHERE id = to_jsonb(OLD) ->> TG_ARGV[0] AND parent <> '';
    RETURN NULL;
END $$;
DROP TRIGGER athlete_teammate_stepped ON sessions;
CREATE TRIGGER athlete_teammate_stepped AFTER UPDATE ON sessions FOR EACH ROW
WHEN (NEW.parent <> '' AND NEW.channel <> 'terminal') EXECUTE FUNCTION athlete_teammate_moved('id');
"""

names = ("id", "channel", "chat", "workspace", "schedule", "status", "created", *TEXT_COLUMNS["sessions"])
sessions = sa.table("sessions", *map(sa.column, names))
journal = sa.table("journal", sa.column("session"), sa.column("position"), sa.column("event", sa.LargeBinary))
inbox = sa.table("inbox", sa.column("session"), sa.column("body", sa.LargeBinary))
marks = sa.table("marks", *map(sa.column, ("channel", "name", "value", "at")))


def upgrade() -> None:
    for table, columns in TEXT_COLUMNS.items():
        for name in columns:
            op.add_column(table, sa.Column(name, sa.Text, nullable=False, server_default=""))
    for table in ("sessions", "schedules"):
        op.add_column(table, sa.Column("in_group", sa.Boolean, nullable=False, server_default=sa.false()))
    op.drop_index("sessions_by_chat")
    op.create_index("sessions_by_chat", "sessions", ["channel", "chat", "thread", "schedule", "created"])
    op.drop_index("sessions_by_status")
    op.create_index("sessions_by_status", "sessions", ["status", "channel", "chat", "thread"])
    op.create_index("sessions_by_parent", "sessions", ["parent"])
    op.execute("UPDATE schedules SET account = chat")
    db = op.get_bind()
    users = _fill_sessions(db)
    _address_questions(db)
    _move_marks(db, users)
    if db.dialect.name != "sqlite":
        db.exec_driver_sql(TRIGGERS, execution_options={"no_parameters": True})


def _fill_sessions(db: sa.Connection) -> dict[tuple[str, str], str]:
    """Returns the user of each chat, as of its latest session."""
    rows = {row.id: row for row in db.execute(sa.select(sessions).order_by(sessions.c.created))}
    users, changes = {}, []
    for row in rows.values():
        top = row
        while top.chat.startswith(TEAM) and top.chat.removeprefix(TEAM) in rows:
            top = rows[top.chat.removeprefix(TEAM)]
        guest = quote(f"{top.channel.partition(':')[0]}-{top.chat}", safe="@")
        user = guest if os.path.basename(top.workspace) == guest else OWNER
        if row.chat.startswith(TEAM):
            values = {"kind": "worker", "parent": row.chat.removeprefix(TEAM), "chat": "", "account": ""}
        elif row.channel == LOCAL:
            values = {"kind": "local", "parent": "", "chat": row.chat, "account": ""}
        else:
            kind = "scheduled" if row.schedule else "chat"
            values = {"kind": kind, "parent": "", "chat": row.chat, "account": row.chat}
            users[row.channel, row.chat] = user
        changes.append(values | {"user": user, "session": row.id})
    if changes:
        db.execute(sessions.update().where(sessions.c.id == sa.bindparam("session")), changes)
    return users


def _address_questions(db: sa.Connection) -> None:
    opening = b'{"type":"Asked"'
    is_question = sa.func.substr(journal.c.event, 1, len(opening)) == sa.literal(opening, sa.LargeBinary)
    query = sa.select(journal, sessions.c.user).where(journal.c.session == sessions.c.id, is_question)
    for session, position, stored, user in db.execute(query.order_by(journal.c.position)).all():
        event = json.loads(stored)
        event["addressee"] = user
        if event.get("kind") == "daily_limit":  # its key named the chat
            event.update(addressee=OWNER, key=":".join(["limit:~tokens", user, *event["key"].split(":")[-2:]]))
        written = json.dumps(event, ensure_ascii=False, separators=(",", ":")).encode()
        db.execute(journal.update().filter_by(session=session, position=position).values(event=written))
        db.execute(sessions.update().filter_by(id=session, status="waiting").values(addressee=event["addressee"]))
    # The owner has never seen a guest's open question about the limit. Once it is closed, it is asked anew, of them.
    unseen = sa.select(sessions.c.id).filter_by(addressee=OWNER, parent="").where(sessions.c.user != OWNER)
    for session in db.scalars(unseen).all():
        db.execute(inbox.insert().values(session=session, body=CLOSE_QUESTION))


def _move_marks(db: sa.Connection, users: dict[tuple[str, str], str]) -> None:
    """A day's tokens and the time zone were kept for each chat, and are now for each user."""
    is_personal = marks.c.name.startswith("~tokens:") | marks.c.name.startswith("timezone:")
    moved: dict[str, tuple[str, float]] = {}
    for channel, name, value, at in db.execute(sa.select(marks).where(is_personal).order_by(marks.c.at)).all():
        topic, _, chat = name.partition(":")
        chat, _, day = chat.rpartition(":") if topic == "~tokens" else (chat, "", "")
        if not (user := users.get((channel, chat)) if chat else OWNER):
            continue
        if day:
            key = f"{topic}:{user}:{day}"
            moved[key] = str(int(value) + int(moved.get(key, ("0", 0))[0])), at
        else:
            moved[f"{topic}:{user}"] = value, at
        db.execute(marks.delete().filter_by(channel=channel, name=name))
    for name, (value, at) in moved.items():
        db.execute(marks.insert().values(channel="", name=name, value=value, at=at))
