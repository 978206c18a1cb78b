"""Indexes that find a chat's current session and its open runs, however many runs have ended."""

from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for name, columns in {
        "sessions_by_chat": ["channel", "chat", "schedule", "created"],
        "sessions_by_status": ["status", "channel", "chat"],
    }.items():
        op.drop_index(name, "sessions")
        op.create_index(name, "sessions", columns)
