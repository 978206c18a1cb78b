"""What waits in a session's inbox, and how it becomes events."""

import asyncio
from datetime import datetime

import msgspec

from athlete.agent.events import Event, Received, SkillOpened, Tagged
from athlete.agent.session import Session
from athlete.host import attachments
from athlete.host.channel import Channel, Inbound
from athlete.settings.language import language, language_of
from athlete.store.store import SessionRow
from athlete.text import printable


class Letter(Tagged, frozen=True):
    channel: str
    message: Inbound
    at: float


class Stop(Tagged, frozen=True):
    at: float
    quiet: bool = False
    """Say nothing if there is nothing to stop."""


Item = Letter | Stop
_decode = msgspec.json.Decoder[Item](Item).decode


def addressed(row: SessionRow, item: Item) -> tuple[str, bytes]:
    return row.id, msgspec.json.encode(item)


async def waiting(session: Session) -> dict[int, Item]:
    return {row: _decode(body) for row, body in await session.agent.store.inbox(session.row.id)}


def language_for(session: Session, message: Inbound | None = None) -> str:
    written, app = (language_of(message.text), message.language) if message else ("", "")
    return session.agent.settings.language or written or session.state.language or app or language.get()


async def receive(session: Session, letter: Letter, channel: Channel | None) -> list[Event]:
    """Download a letter's attachments, if there is a channel to do it, and open the skills that suit them."""
    message = letter.message
    language.set(language_for(session, message))
    fetching = [attachments.collect(session, channel, each) for each in message.attachments] if channel else []
    collected = await asyncio.gather(*fetching)
    files = tuple(path for path, _ in collected if path)
    problems = tuple(printable(problem) for _, problem in collected if problem)
    sent = datetime.fromtimestamp(letter.at).astimezone().strftime("%a %Y-%m-%d %H:%M %z")
    suited = [skill for skill in session.agent.skills.values() if any(map(skill.suits, files))]
    stopped = letter.at <= session.state.stopped_at  # its words were stopped; only its files are left
    text = "" if stopped else message.text
    return [
        Received(text, sent, files, problems, message.checks, language.get(), message.revives, quiet=stopped),
        *(SkillOpened(skill.name, skill.instructions) for skill in suited if skill.name not in session.state.skills),
    ]
