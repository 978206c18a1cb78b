"""Turns the voice messages among a message's attachments into its user's words."""

from collections.abc import Sequence

from msgspec import Struct

from athlete.agent.registry import LONGEST_RECORDING
from athlete.agent.session import Session
from athlete.errors import Declined, ToolError
from athlete.host.channel import Attachment, Inbound
from athlete.settings.language import say
from athlete.settings.secrets import redact
from athlete.text import printable

SPOKEN = "The user spoke this, and a machine wrote it down: words may be misheard."

Collected = tuple[str, str]
"""An attachment's path, if it arrived, and what the user should be told, if anything."""


class Heard(Struct, frozen=True):
    """A message after its recordings have been transcribed."""

    text: str
    """What was typed, and then what was said."""
    rest: list[Collected]
    """The attachments that did not become words."""


async def hear(session: Session, message: Inbound, collected: Sequence[Collected]) -> Heard:
    """Transcribe a message's recordings.

    Raises Declined if nothing is left to act on, so that a question stays open.
    """
    words = [message.text]
    rest = []
    has_files = any(not attachment.spoken for attachment in message.attachments)
    for attachment, (path, problem) in zip(message.attachments, collected, strict=True):
        if not (attachment.spoken and path):
            rest.append((path, problem))
            continue
        try:
            words.append(redact(printable(await _transcript(session, attachment, path))))
        except ToolError as error:
            rest.append((path, say("voice_unheard", name=path, cause=error)))
    if rest and not (has_files or any(words)):
        raise Declined(printable("\n".join(problem for _, problem in rest)))
    return Heard("\n".join(filter(None, words)), rest)


async def _transcript(session: Session, attachment: Attachment, path: str) -> str:
    if attachment.seconds > LONGEST_RECORDING:
        raise ToolError(say("voice_too_long", minutes=LONGEST_RECORDING // 60))
    return await session.services.transcriber.transcribe(session.workspace.file(path))
