"""An index of the events that change files, and a count of how often each session's journal has been rewritten."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("sessions", sa.Column("erasures", sa.Integer, nullable=False, server_default=sa.text("0")))
    op.create_table(
        "changes",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("session", sa.Text, nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("undoes", sa.Boolean, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("changes_by_session", "changes", ["session"])
    # Inside a JSON string a quotation mark is escaped, so only an event's own keys can match.
    find = "instr(event, :{0})" if op.get_bind().dialect.name == "sqlite" else "position(:{0} IN event)"
    edits, undone, rewound = (find.format(name) for name in ("edits", "undone", "rewound"))
    fill = sa.text(f"""
        INSERT INTO changes (session, position, undoes)
        SELECT session, position, {undone} = 1 OR {rewound} = 1 FROM journal
        WHERE {edits} > 0 OR {undone} = 1 OR {rewound} = 1 ORDER BY at, position
    """)
    marks = {"edits": b'"edits":[[', "undone": b'{"type":"Undone"', "rewound": b'{"type":"Rewound"'}
    op.get_bind().execute(fill, marks)
