"""The terminal with a person at it: what is finished scrolls away above a live panel and the input field."""

import contextlib
import os
import sys
from collections.abc import Callable

from prompt_toolkit import ANSI, Application
from prompt_toolkit.filters import Condition, has_focus
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent, merge_key_bindings
from prompt_toolkit.layout import (
    AnyContainer,
    CompletionsMenu,
    FormattedTextControl,
    HSplit,
    Layout,
    VerticalAlign,
    Window,
)
from prompt_toolkit.output import ColorDepth
from prompt_toolkit.output.vt100 import Vt100_Output
from prompt_toolkit.styles import Style
from rich.console import RenderableType

from athlete.agent.session import Session
from athlete.fronts.terminal import Terminal, live
from athlete.fronts.terminal.drawing import Markdown, draw, marked, plain
from athlete.fronts.terminal.editor import Editor
from athlete.host.channel import File, Outbound
from athlete.host.commands.views import plan_lines
from athlete.journal.events import Asked, Ended, Event, Replied
from athlete.settings.language import say

FRAME = 0.1  # seconds
STYLE = {
    "rule": "ansibrightblack",
    "completion-menu": "bg:default fg:default",
    "completion-menu.completion.current": "bg:default fg:default reverse",
    "completion-menu.meta.completion": "bg:default ansibrightblack",
    "completion-menu.meta.completion.current": "bg:default fg:default",
}


class Screen(Terminal):
    """Draws an interactive session."""

    def __init__(self) -> None:
        super().__init__()
        self.output = Vt100_Output.from_pty(sys.stdout, os.environ.get("TERM"), ColorDepth.from_env())
        self.output.enable_cpr = False  # the cursor's place would be out of date by the time that it is reported
        self.app: Application[None] | None = None
        self._noting = False

    async def run(
        self, editor: Editor, session: Callable[[], Session], files: Callable[[], list[str]], cancel: Callable[[], None]
    ) -> None:
        """Show the screen until Ctrl-D. It is one application throughout, so the terminal is raw for every key."""

        def leave(event: KeyPressEvent) -> None:
            if not event.app.is_done:
                event.app.exit()

        keys = KeyBindings()
        empty = has_focus(editor.field) & Condition(lambda: not editor.field.text)
        keys.add("c-c", filter=has_focus(editor.field))(lambda _: cancel())
        keys.add("<sigint>")(lambda _: cancel())
        keys.add("c-d", filter=empty)(leave)
        keys.add("c-z")(lambda event: event.app.suspend_to_background())

        def panel() -> ANSI:
            rows, columns = self.output.get_size()
            return ANSI("\n".join(live.panel(session(), self.draft, columns, max(1, rows - 4))))

        def footer() -> ANSI:
            return ANSI(live.footer(session(), files(), self.output.get_size().columns))

        parts: list[AnyContainer] = [
            Window(FormattedTextControl(panel), dont_extend_height=True),
            Window(height=1, char="─", style="class:rule"),
            editor.field,
            editor.search,
            CompletionsMenu(max_height=6),
            Window(FormattedTextControl(footer), height=1),
        ]
        self.app = Application(
            Layout(HSplit(parts, align=VerticalAlign.TOP), editor.field),
            Style.from_dict(STYLE),
            key_bindings=merge_key_bindings([editor.keys, keys]),
            erase_when_done=True,
            refresh_interval=FRAME,
            output=self.output,
        )
        await self.app.run_async()

    def print(self, content: RenderableType, *, apart: bool = True) -> None:
        """Print above the live panel, after an empty line if `apart`."""
        lines = ([""] if apart else []) + draw(content, self.output.get_size().columns)
        with contextlib.suppress(OSError):  # the window was closed, and the task has yet to be stopped
            if self.app and self.app.is_running:
                self.app.renderer.erase()
                self.app.invalidate()
            self.output.write_raw("".join(f"{line}\r\n" for line in lines))
            self.output.flush()
        self._noting = False

    def note(self, text: str) -> None:
        if text:
            self.print(marked(text), apart=not self._noting)
            self._noting = True

    def echo(self, text: str) -> None:
        """Print what the user has just sent."""
        self.print(plain("> " + text.replace("\n", "\n  "), "bold"))

    def show_message(self, message: Outbound) -> None:
        if isinstance(message, File):
            self.print(plain(f"{say('file_ready', name=message.name)}\n{message.caption}".strip(), "cyan"))
            return
        if message.markdown:
            self.print(Markdown(message.markdown))
        if message.receipt:
            self.print(marked(message.receipt))

    def show_event(self, session: Session, event: Event) -> None:
        match event:
            case Asked():
                return  # it is answered here, not from another terminal
            case Replied(reply) if not session.lead:
                self.draft = ""
                if reply.calls and reply.text.strip():
                    self.print(Markdown(reply.text))
            case Ended() if not session.lead and (plan := plan_lines(session)):
                self.print(marked("\n".join(plan)))
        super().show_event(session, event)
