"""Gives events a field for each fact that had to be read from their wording, or from a key's prefix."""

import json
import re
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

# The wording of 0.1.0, which stays here whatever the prompts say now.
INTERRUPTED = "Interrupted, outcome unknown: this call may have run in part or in full."
NO_OUTPUT = "(no output)"
NAME_A_CHECK = "You changed code, and no command checks it."
FAILURES = ("[exit status ", "[killed: ")
ENDING = re.compile(r"\[(?:exit status (-?\d+)|killed: .*)\]$", re.MULTILINE)
QUESTIONS = {"blueprint:": "plan", "limit:task:": "task_limit", "limit:": "daily_limit"}

journal = sa.table("journal", sa.column("session"), sa.column("position"), sa.column("event", sa.LargeBinary))


def upgrade() -> None:
    db = op.get_bind()
    find = sa.func.instr if db.dialect.name == "sqlite" else sa.func.pg_catalog.position
    parts = (
        '{"type":"Asked"',
        f'"text":"{INTERRUPTED}',
        f'"text":"{NO_OUTPUT}"',
        f'"evidence":"{NAME_A_CHECK}',
        *FAILURES,
    )
    wanted = sa.or_(*(find(journal.c.event, sa.literal(part.encode(), sa.LargeBinary)) > 0 for part in parts))
    for session, position, stored in db.execute(sa.select(journal).where(wanted)).all():
        event = json.loads(stored)
        _add_facts(event)
        written = json.dumps(event, ensure_ascii=False, separators=(",", ":")).encode()
        db.execute(journal.update().filter_by(session=session, position=position).values(event=written))


def _add_facts(event: dict[str, Any]) -> None:
    match event["type"]:
        case "Finished" if event["text"] == NO_OUTPUT:
            event["text"] = ""
        case "Finished" if event["text"].startswith(INTERRUPTED) and event.get("error"):
            event["interrupted"] = True
        case "Finished" if "exit_status" not in event and (ending := ENDING.search(event["text"])):
            event["exit_status"] = int(ending[1] or -9)
        case "Judged":
            for finding in event["findings"]:
                if finding.get("evidence", "").startswith(NAME_A_CHECK):
                    finding["asks_for_check"] = True
        case "Asked" if event.pop("yes_or_no", False):
            if scope := event.get("kind"):
                event.update(kind="approval", scope=scope)
            else:
                kinds = (kind for prefix, kind in QUESTIONS.items() if event["key"].startswith(prefix))
                event["kind"] = next(kinds, "confirmation")
