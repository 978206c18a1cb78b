"""The session that a bare `athlete` opens: hands what is typed to the host, as a chat would."""

import asyncio
import contextlib
import logging
import os
import signal
import sys
import threading
from pathlib import Path

from athlete import __version__, app
from athlete.agent.session import Session
from athlete.errors import AthleteError
from athlete.fronts.cli import picker, report
from athlete.fronts.terminal import Terminal
from athlete.fronts.terminal.editor import COMMAND, Completions, Editor, History, paths_in
from athlete.fronts.terminal.screen import Screen
from athlete.host import inbox
from athlete.host.client import Client
from athlete.host.commands import slash
from athlete.host.host import ROUNDS
from athlete.host.service import first_to_end
from athlete.host.subscriptions import Update
from athlete.models.providers import connect
from athlete.settings.language import say
from athlete.settings.schema import Settings
from athlete.settings.secrets import redact
from athlete.store.store import SessionRow
from athlete.workspace.paths import HISTORY

ATTACH, EXIT = ("attach", "附件"), ("exit", "退出", "quit")
NAMES = (*(command.names for command in slash.COMMANDS), ATTACH, EXIT)
REQUESTS = ("", "plan", "flow")  # what attached files go with; the first is a message that is no command


async def converse(settings: Settings, project: Path, reopens: bool = False, session_id: str | None = None) -> int:
    """Run an interactive session, on a screen or from a pipe, and return the exit status.

    If it `reopens` one, that is the one of `session_id`, or else one that the user picks.
    """
    model = connect(settings)
    at_screen = sys.stdin.isatty() and sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
    terminal = Screen() if at_screen else Terminal()
    logging.basicConfig(level=logging.WARNING, handlers=[_Notes(terminal)])
    async with app.open_host(settings, project, model=model) as host, contextlib.AsyncExitStack() as subscription:
        client = Client(host, "terminal")
        session = Interactive(client, terminal, subscription)
        if reopens:
            await session.reopen(await picker.pick(client, session_id))
        else:
            await session.follow(session.row)
        return await (session.on(terminal) if isinstance(terminal, Screen) else session.line_by_line())


class _Notes(logging.Handler):
    def __init__(self, terminal: Terminal) -> None:
        super().__init__()
        self.terminal, self.loop = terminal, asyncio.get_running_loop()

    def emit(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed
            self.loop.call_soon_threadsafe(self.terminal.note, f"! {redact(self.format(record))}")


class Interactive:
    """Reads what is typed, and submits it to the terminal's current session."""

    def __init__(self, client: Client, terminal: Terminal, subscription: contextlib.AsyncExitStack) -> None:
        self.client, self.host, self.terminal = client, client.host, terminal
        self.row = client.new_session()
        self.files: list[Path] = []
        self._subscription = subscription

    async def follow(self, row: SessionRow) -> None:
        """Make a session the current one. The old subscription ends only once the new one has begun."""
        newer = contextlib.AsyncExitStack()
        await newer.enter_async_context(self.client.subscribe(lambda update: self._show(row, update), row))
        self.row = row
        await self._subscription.aclose()
        self._subscription.push_async_exit(newer)

    async def reopen(self, row: SessionRow) -> None:
        """Make an earlier session the current one, show where it stands, and go on with a task that was cut off."""
        await self.host.session(row).catch_up()  # first, so that its past is not shown as news
        await self.follow(row)
        self.terminal.note(f"{self.row.id} · {self.row.title}")
        if last := report.last_word(self.session.state):
            self.terminal.show_message(last)
        await self.host.wake(self.row)

    def _show(self, followed: SessionRow, update: Update) -> None:
        if followed is self.row:
            self.terminal.update(update)

    @property
    def session(self) -> Session:
        return self.host.session(self.row)

    async def on(self, screen: Screen) -> int:
        """Run the session on a screen until the user leaves, and return the exit status."""
        typed = asyncio.Queue[str | None]()  # None is Ctrl-C, which must not overtake
        ending = asyncio.Event()
        menu = {name: say(f"command_{names[0]}") for names in NAMES for name in names[:2]}
        editor = Editor(History(self.host.state / HISTORY), Completions(menu, self.host.project), typed.put_nowait)

        async def read() -> None:
            while True:
                if (text := await typed.get()) is not None:
                    if text.strip():
                        screen.echo(redact(text))
                    if not await self.take(text):
                        return
                elif await self._at_work() or (self.session.state.question and not editor.field.text):
                    await self.take("/stop")
                elif editor.field.text or self.files:
                    editor.field.buffer.reset()
                    self.files.clear()
                else:
                    screen.note(say("screen_how_to_leave"))

        for number in (signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, ending.set)
        screen.note(f"Athlete {__version__} · {self.host.services.settings.model} · {self.host.project.name}")
        shown = screen.run(
            editor, lambda: self.session, lambda: [file.name for file in self.files], lambda: typed.put_nowait(None)
        )
        with contextlib.suppress(EOFError, OSError):  # the window was closed
            await first_to_end(shown, read(), self._keep_up(), ending.wait())
        if await self._at_work():
            await self.take("/stop")
            await self.client.wait(self.row)
        await self.host.drain_outbox(self.row)
        if self.session.position:
            screen.note(say("screen_left", session=self.row.id))
        return 0

    async def line_by_line(self) -> int:
        """Run the session from a pipe. Each line is a message, which is finished before the next."""
        loop, lines = asyncio.get_running_loop(), asyncio.Queue[str | None]()
        stops: list[asyncio.Task[None]] = []

        def read() -> None:
            # Not sys.stdin, whose lock the interpreter needs at its exit.
            with contextlib.suppress(RuntimeError), open(0, errors="replace", closefd=False) as source:
                for line in source:
                    loop.call_soon_threadsafe(lines.put_nowait, line)
                loop.call_soon_threadsafe(lines.put_nowait, None)

        async def interrupt() -> None:
            while not lines.empty():  # a script's later lines counted on this one
                lines.get_nowait()
            at_work = await self._at_work()
            if not (at_work and sys.stdin.isatty()):
                lines.put_nowait(None)
            if at_work:
                await self.take("/stop")

        loop.add_signal_handler(signal.SIGINT, lambda: stops.append(loop.create_task(interrupt())))
        threading.Thread(target=read, daemon=True).start()
        if self.session.position:  # it was reopened, and may have a task to finish
            await self.client.wait(self.row)
        while (line := await lines.get()) is not None and await self.take(line):
            await self.client.wait(self.row)
        await asyncio.gather(*stops)
        if self.session.state.question:
            self.terminal.note(say("how_to_answer", session=self.row.id))
        return report.exit_status(self.session.state)

    async def take(self, text: str) -> bool:
        """Act on one message. False if it asks to leave."""
        first, rest = [*text.split(maxsplit=1), "", ""][:2]
        name = found[1].lower() if (found := COMMAND.fullmatch(first)) else ""
        command = next((names[0] for names in NAMES if name in names), "")
        if command == "exit":
            return False
        try:
            if command == "attach":
                self._attach(rest)
            elif first or self.files:
                await self._submit(text.strip(), with_files=command in REQUESTS and bool(rest or not found))
            if command == "new":
                await self.follow(await self.host.store.current_session(self.row.channel, self.row.chat) or self.row)
        except AthleteError as error:
            self.terminal.note(f"! {redact(str(error))}")
        if command == "help":
            await self.host.drain_outbox(self.row)
            self.terminal.note(say("screen_help"))
        return True

    async def _submit(self, text: str, with_files: bool) -> None:
        await self.client.submit(self.row, text, self.files if with_files else ())
        if with_files:
            self.files.clear()

    def _attach(self, text: str) -> None:
        try:
            files = paths_in(text, self.host.project)
        except (ValueError, RuntimeError):  # an open quote, or the home of no user
            files = []
        if missing := [file for file in files if not os.path.isfile(file)]:
            self.terminal.note(f"! {say('no_such_attachment', path=missing[0])}")
            return
        self.files += files
        names = ", ".join(file.name for file in files)
        self.terminal.note(say("screen_attached", names=names) if files else say("screen_how_to_attach"))

    async def _at_work(self) -> bool:
        state, unread = self.session.state, await inbox.waiting(self.session)
        return bool(unread or state.live_jobs or state.task.plan.runs) or not state.needs_user

    async def _keep_up(self) -> None:
        """Look at the inbox now and then, since another process may answer or stop this session."""
        while True:
            await asyncio.sleep(ROUNDS)
            if await inbox.waiting(self.session):
                await self.host.wake(self.row)
