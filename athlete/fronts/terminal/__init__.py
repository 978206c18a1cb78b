"""The terminal: answers go to standard output, and all else to standard error."""

import asyncio
import os
import re
import secrets
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TextIO

from athlete.agent.prompt import describe
from athlete.agent.session import Session
from athlete.host.channel import Attachment, Channel, File, Inbound, Limits, Outbound, Text
from athlete.host.commands import views
from athlete.host.service import first_to_end
from athlete.journal.due import Due
from athlete.journal.events import Asked, CallRequested, Check, Event, Finished, Judged, Replied, StepEnded, StepStarted
from athlete.settings.language import say
from athlete.store.store import TERMINAL

CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # a model or a file could otherwise drive the terminal
LONGEST_ERROR = 200


class Terminal(Channel):
    name = TERMINAL
    limits = Limits(text=None, file_in=sys.maxsize, file_out=sys.maxsize, in_chat=False, caption=sys.maxsize)
    allowed = ("terminal",)

    def __init__(self, *, prints_answers: bool = True) -> None:
        self.prints_answers = prints_answers
        self.last_word: Text | None = None

    def message(self, text: str, files: Sequence[Path] = (), checks: Sequence[Check] = (), **options: Any) -> Inbound:
        attached = tuple(Attachment(file.name, str(file.absolute())) for file in files)
        user = os.environ.get("USER") or str(os.getuid())
        return Inbound(secrets.token_hex(8), user, text, attached, checks=tuple(checks), **options)

    async def send(self, chat: str, message: Outbound, key: str = "") -> None:
        if isinstance(message, File):
            show(say("file_ready", name=message.name), sys.stderr)
            return
        self.last_word = message if message.final else self.last_word
        if self.prints_answers:
            show(message.markdown, sys.stdout)
        show(message.receipt, sys.stderr)

    async def fetch(self, attachment: Attachment, to: Path) -> None:
        await asyncio.to_thread(shutil.copyfile, attachment.handle, to)

    async def read_line(self, interrupted: asyncio.Event) -> str:
        """One typed line. Empty at the end of the input, or on an interruption."""
        loop, typed = asyncio.get_running_loop(), asyncio.Event()
        print("> ", end="", file=sys.stderr, flush=True)
        loop.add_reader(sys.stdin, typed.set)
        try:
            await first_to_end(typed.wait(), interrupted.wait())
        finally:
            loop.remove_reader(sys.stdin)
        return sys.stdin.readline().strip() if typed.is_set() else ""

    def follow(self, session: Session, event: Event) -> None:
        """Show what the task is doing, a line for each call and each setback."""
        match event:
            case _ if session.action and not session.has_model:
                lines = []
            case Replied(reply):
                lines = [f"· {describe(call)}" for call in reply.calls]
            case CallRequested(call):
                lines = [f"· {describe(call)}"]
            case Finished(text=text, error=True):
                lines = [f"  ! {text.partition(chr(10))[0][:LONGEST_ERROR]}"]
            case Asked() if not session.lead and (session.awaited_jobs() or session.state.task.plan.runs):
                # This process has to stay, and so cannot say it at its end.
                lines = [say("how_to_answer", session=session.row.id)]
            case StepStarted() | StepEnded():
                lines = [views.line(event)]
            case Judged(findings) if session.state.due is Due.THINK:
                lines = [f"  ✗ {finding.label}" for finding in findings if finding.status == "failed"]
            case _:
                lines = []
        who = f"[{_step_of(session)}] " if session.lead else ""
        self.note("\n".join(who + line for line in lines))

    def note(self, text: str) -> None:
        show(text, sys.stderr)


def _step_of(child: Session) -> str:
    runs = child.lead.state.task.plan.runs.values() if child.lead else ()
    return next((run.step for run in runs if run.session == child.row.id), child.row.id)


def show(text: str, stream: TextIO) -> None:
    if text:
        print(CONTROLS.sub("", text), file=stream, flush=True)
