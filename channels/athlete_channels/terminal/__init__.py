"""The terminal: answers go to standard output, and all else to standard error."""

import asyncio
import contextlib
import re
import secrets
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

import msgspec

from athlete.agent.events import Check, Event, Finished, Judged, Replied
from athlete.agent.session import Session
from athlete.host.channel import Attachment, Channel, File, Inbound, Limits, Outbound
from athlete.models.base import Call
from athlete.settings.language import say

CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # a model or a file could otherwise drive the terminal
WIDTH = 100


class Terminal(Channel):
    name = "terminal"
    limits = Limits(text=None, file_in=sys.maxsize, file_out=sys.maxsize, in_chat=False)
    allowed = ("terminal",)

    def __init__(self, *, prints_answers: bool = True) -> None:
        self.prints_answers = prints_answers
        self.answered = False

    def message(
        self, text: str, files: Sequence[Path] = (), checks: Sequence[Check] = (), *, revives: bool = False
    ) -> Inbound:
        attached = tuple(Attachment(file.name, str(file.absolute())) for file in files)
        return Inbound(secrets.token_hex(8), self.name, text, attached, checks=tuple(checks), revives=revives)

    async def send(self, chat: str, message: Outbound) -> None:
        if isinstance(message, File):
            show(say("file_ready", name=message.name), sys.stderr)
            return
        self.answered |= message.final
        if self.prints_answers:
            show(message.markdown, sys.stdout)
        show(message.receipt, sys.stderr)

    async def fetch(self, attachment: Attachment, to: Path) -> None:
        await asyncio.to_thread(shutil.copyfile, attachment.handle, to)

    def follow(self, session: Session, event: Event) -> None:
        """Show what the task is doing, a line for each call and each setback."""
        match event:
            case Replied(reply):
                lines = [f"· {describe(call)}" for call in reply.calls]
            case Finished(text=text, error=True):
                lines = [f"  ! {text.splitlines()[0][: 2 * WIDTH]}"]
            case Judged(findings) if session.state.due == "think":
                lines = [f"  ✗ {finding.label}" for finding in findings if finding.status == "failed"]
            case _:
                lines = []
        show("\n".join(lines), sys.stderr)


def describe(call: Call) -> str:
    subject = ""
    with contextlib.suppress(ValueError):
        arguments = msgspec.json.decode(call.arguments, type=dict)
        subject = next((value for value in arguments.values() if isinstance(value, str)), "")
    return " ".join(f"{call.name} {subject[:WIDTH]}".split())


def show(text: str, stream: TextIO) -> None:
    if text:
        print(CONTROLS.sub("", text), file=stream, flush=True)
