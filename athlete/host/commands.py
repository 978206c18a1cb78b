"""Chat commands. Each is decided at intake, so none waits behind a task."""

import re
import secrets
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

import msgspec
from msgspec import Struct

from athlete.agent.session import Session
from athlete.host.channel import Text
from athlete.host.inbox import Stop
from athlete.settings.language import say
from athlete.store.store import Intake, SessionRow

Handler = Callable[[Session], Awaitable[Intake]]


class Command(Struct, frozen=True):
    names: tuple[str, ...]
    """In English, then Chinese and any others."""
    handler: Handler

    @property
    def summary(self) -> str:
        return say(f"command_{self.names[0]}")


def find(text: str) -> Handler | None:
    """The handler of a command. `/etc/hosts` and `/tmp is full` are not commands."""
    if not (found := re.fullmatch(r"[/／](\w+)(?:@\w+)?(\s.*)?", text.strip(), re.DOTALL)):
        return None
    known = next((command.handler for command in COMMANDS if found[1].lower() in command.names), None)
    return known or (None if found[2] else show_help)


def new_session(channel: str, chat: str, workspace: Path | str) -> SessionRow:
    """Without a chat, the session is a chat of its own."""
    session = secrets.token_hex(6)
    return SessionRow(session, channel, chat or session, str(workspace), time.time())


def reply(row: SessionRow, text: str) -> Intake:
    return Intake(row, replies=[msgspec.json.encode(Text(text))])


async def stop(session: Session) -> Intake:
    return Intake(session.row, inbox=[(session.row.id, msgspec.json.encode(Stop()))])


async def new(session: Session) -> Intake:
    old = session.row
    fresh = reply(new_session(old.channel, old.chat, old.workspace), say("new_session"))
    return msgspec.structs.replace(fresh, inbox=[(old.id, msgspec.json.encode(Stop(quiet=True)))])


async def show_help(session: Session) -> Intake:
    lines = [f"/{command.names[0]} — {command.summary}" for command in COMMANDS]
    return reply(session.row, say("help") + "\n\n" + "  \n".join(lines))


COMMANDS = (
    Command(("stop", "停止"), stop),
    Command(("new", "新会话"), new),
    Command(("help", "帮助", "start"), show_help),
)
