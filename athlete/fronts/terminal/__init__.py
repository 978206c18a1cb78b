"""The terminal: answers go to standard output, and all else to standard error."""

import asyncio
import re
import sys
from typing import TextIO

from athlete.agent.session import Session
from athlete.host import rendering
from athlete.host.channel import File, Outbound, Text
from athlete.host.service import first_to_end
from athlete.host.subscriptions import Delivered, Recorded, Streamed, Update
from athlete.journal.events import Asked, Event, Judged
from athlete.settings.language import say

CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # a model or a file could otherwise drive the terminal


class Terminal:
    """Prints what a subscription brings, line by line."""

    def __init__(self, *, prints_answers: bool = True) -> None:
        self.prints_answers = prints_answers
        self.last_word: Text | None = None
        """The last answer or question that was printed."""
        self.draft = ""
        """The model's reply so far. Only a screen shows it."""

    def update(self, update: Update) -> None:
        """Show one update. This is the listener for `Client.subscribe`."""
        match update:
            case Recorded(session, event):
                self.show_event(session, event)
            case Streamed(_, text):
                self.draft = text
            case Delivered(_, message):
                self.show_message(message)

    def show_message(self, message: Outbound) -> None:
        """Print an answer and its receipt, or say that a file is ready."""
        if isinstance(message, File):
            show(say("file_ready", name=message.name), sys.stderr)
            return
        if message.final:
            self.last_word = message
        if self.prints_answers:
            show(message.markdown, sys.stdout)
        show(message.receipt, sys.stderr)

    def show_event(self, session: Session, event: Event) -> None:
        """Show what the task is doing, a line for each call and each setback."""
        state, lines = session.state, rendering.entry(event).progress
        if (session.action and not session.has_model) or (isinstance(event, Judged) and not state.task.tries_again):
            return  # the step's end, or the receipt, tells
        if isinstance(event, Asked) and not session.lead and (session.awaited_jobs() or state.task.plan.runs):
            lines = (say("how_to_answer", session=session.row.id),)  # this process stays, so cannot say it at its end
        who = f"[{_step_of(session)}] " if session.lead else ""
        self.note("\n".join(who + line for line in lines))

    def note(self, text: str) -> None:
        """Print a remark that is no answer."""
        show(text, sys.stderr)

    async def read_line(self, interrupted: asyncio.Event) -> str:
        """Read one typed line. It is empty at the end of the input, or on an interruption."""
        loop, typed = asyncio.get_running_loop(), asyncio.Event()
        print("> ", end="", file=sys.stderr, flush=True)
        loop.add_reader(sys.stdin, typed.set)
        try:
            await first_to_end(typed.wait(), interrupted.wait())
        finally:
            loop.remove_reader(sys.stdin)
        return sys.stdin.readline().strip() if typed.is_set() else ""


def _step_of(child: Session) -> str:
    runs = child.lead.state.task.plan.runs.values() if child.lead else ()
    return next((run.step for run in runs if run.session == child.row.id), child.row.id)


def show(text: str, stream: TextIO) -> None:
    """Print a text without its control characters, unless it is empty."""
    if text:
        print(CONTROLS.sub("", text), file=stream, flush=True)
