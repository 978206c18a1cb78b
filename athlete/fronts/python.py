"""Athlete for Python programs: one more channel into the host."""

import asyncio
import contextlib
import inspect
import logging
import os
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from msgspec import Struct, structs

from athlete import app
from athlete.agent.gate.contract import checks_in
from athlete.agent.registry import Context, Effect, Tool, tool
from athlete.agent.session import Session
from athlete.errors import AthleteError, SettingsError, ToolError
from athlete.fronts.terminal import Terminal
from athlete.host.channel import Inbound, Outbound
from athlete.host.commands.slash import new_session
from athlete.host.host import Host
from athlete.journal import events
from athlete.journal.events import Check
from athlete.models.base import Usage
from athlete.plans.workflows import files as flow_files
from athlete.settings import sources
from athlete.settings.language import say
from athlete.store.store import SessionRow

__all__ = ["Athlete", "AthleteError", "Check", "Context", "Result", "ToolError", "events", "run"]

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")

for package in ("athlete", "athlete_tools", "athlete_channels"):  # with no handler at all, warnings are printed
    logging.getLogger(package).addHandler(logging.NullHandler())


class Result(Struct, frozen=True):
    """How a session's latest task stands."""

    session: str
    status: str
    answer: str
    reason: str
    receipt: str
    files: tuple[str, ...]
    outputs: dict[str, Any]
    findings: tuple[events.Finding, ...]
    question: events.Asked | None
    usage: Usage

    @property
    def done(self) -> bool:
        return self.status == "done"


class Caller(Terminal):
    """The calling program. It keeps the terminal's name, so that either can go on with what the other began."""

    async def send(self, chat: str, message: Outbound, key: str = "") -> None:
        """All that a message says is in the events and the result."""


class Athlete:
    """Works in one folder, inside `async with`. Further keywords are settings, and count as flags do."""

    def __init__(
        self,
        project: str | Path = ".",
        *,
        tools: Iterable[Callable[..., Any]] = (),
        on_event: Callable[[str, events.Event], object] | None = None,
        in_memory: bool = False,
        **settings: object,
    ) -> None:
        if inspect.iscoroutinefunction(on_event):
            raise SettingsError(say("async_listener"))
        if not (folder := Path(os.path.expanduser(project))).is_dir():
            raise SettingsError(say("no_such_project", path=folder))
        self.project = sources.project_folder(folder)
        self._settings = sources.load(self.project, _flags(settings))
        self._on_event, self._in_memory = on_event, in_memory
        self._caller, self._stack = Caller(), contextlib.AsyncExitStack()
        self._opened: Host | None = None
        self._tools: dict[str, Tool] = {}
        for function in tools:
            self.add_tool(function)

    async def __aenter__(self) -> Self:
        async with contextlib.AsyncExitStack() as stack:
            settings = self._settings
            if self._in_memory:
                home = tempfile.TemporaryDirectory(prefix="athlete-")
                stack.push_async_callback(asyncio.to_thread, home.cleanup)
                settings = structs.replace(settings, home=home.name)
            self._opened = await stack.enter_async_context(
                app.open_host(
                    settings, self.project, [self._caller], in_memory=self._in_memory, added_tools=self._tools
                )
            )
            self._opened.listeners.append(self._tell)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._opened = None
        await self._stack.aclose()

    def add_tool(
        self,
        function: F,
        *,
        effect: Literal["read", "write", "outside"] = "write",
        risky: bool = False,
        writes: str = "",
    ) -> F:
        """Let the model call a typed function with a docstring. Its first argument may be a `Context`."""
        name = getattr(function, "__name__", repr(function))
        try:
            if name in self._tools or any(name == each.name for each in app.TOOLS):
                raise ValueError("the name is taken")
            made = tool(Effect(effect), risky=risky, writes=writes)(_taking_context(function))
            self._tools[made.spec.name] = made  # making the schema tries the types
        except (TypeError, ValueError, NameError) as error:
            raise SettingsError(say("bad_tool", name=name, cause=error)) from None
        return function

    async def run(
        self,
        task: str,
        *,
        files: Iterable[str | Path] = (),
        expect: Iterable[str | Path] = (),
        checks: Iterable[str | Check] = (),
        plan: bool = False,
        session: str | None = None,
    ) -> Result:
        """Do a task, in a new session or the one given, until it ends or waits for an answer."""
        attached = [self.project / os.path.expanduser(file) for file in _several(files)]
        if missing := next((file for file in attached if not file.is_file()), None):
            raise SettingsError(say("no_such_attachment", path=missing))
        try:
            wanted = [Check(file=str(path)) for path in _several(expect)]
            wanted += [each if isinstance(each, Check) else Check(command=str(each)) for each in _several(checks)]
        except ValueError:
            raise SettingsError(say("empty_check")) from None
        return await self._submit(self._caller.message(_words(task), attached, wanted, plans=plan), session)

    async def run_flow(self, flow: str | Path, /, **inputs: object) -> Result:
        """Run a workflow, given by name or as a file, until it ends or waits for an answer."""
        inputs = {name: str(each) if isinstance(each, Path) else each for name, each in inputs.items()}
        found = await asyncio.to_thread(flow_files.named, str(flow), self.project, self._host.services.skills.values())
        return await self._submit(self._caller.message(found.name, flow=flow_files.started(found, inputs)))

    async def answer(self, session: str, text: str | int) -> Result:
        """Answer the question that a session waits for, and go on with it."""
        if (await self._row(session)).status != "waiting":
            raise SettingsError(say("nothing_asked", session=session))
        return await self._submit(self._caller.message(_words(str(text) if isinstance(text, int) else text)), session)

    async def status(self, session: str) -> Result:
        """How a session stands now, whichever process runs it."""
        found = self._host.session(await self._row(session))
        await found.catch_up()
        return _result(found)

    async def _submit(self, message: Inbound, session: str | None = None) -> Result:
        """Hand the host a message, and see its session through. Cancelling this stops the task."""
        host, caller = self._host, self._caller
        checks_in(message.text)  # a contract that does not parse is the caller's mistake
        row = new_session(caller.name, "", self.project) if session is None else await self._row(session)
        if row.archived:
            await host.store.set_archived(row.id, False)
        try:
            await host.enqueue(row, caller, message, as_text=True)
            return _result(await host.run_until_idle(row))
        except asyncio.CancelledError:
            if self._opened:
                await host.enqueue(row, caller, caller.message("/stop"))
                await host.run_until_idle(row)
            raise

    @property
    def _host(self) -> Host:
        if not self._opened:
            raise SettingsError(say("not_open"))
        return self._opened

    async def _row(self, session: str) -> SessionRow:
        if not (row := await self._host.store.session(session)):
            raise SettingsError(say("no_such_session", session=session))
        if row.lead:
            raise SettingsError(say("goes_with_lead", session=row.id, lead=row.lead))
        return row

    def _tell(self, session: Session, event: events.Event) -> None:
        if self._on_event:  # apart from the recording, which a listener's mistake must not break
            asyncio.get_running_loop().call_soon(self._on_event, session.row.id, event)


def run(
    task: str,
    *,
    files: Iterable[str | Path] = (),
    expect: Iterable[str | Path] = (),
    checks: Iterable[str | Check] = (),
    plan: bool = False,
    session: str | None = None,
    **options: Any,
) -> Result:
    """Do one task from code that is not async. Further keywords are those of `Athlete`."""

    async def work() -> Result:
        async with Athlete(**options) as athlete:
            return await athlete.run(task, files=files, expect=expect, checks=checks, plan=plan, session=session)

    with contextlib.suppress(RuntimeError):
        asyncio.get_running_loop()
        raise SettingsError(say("loop_running"))
    with asyncio.Runner() as runner:
        return runner.get_loop().run_until_complete(work())  # `runner.run` would install a handler for Ctrl-C


def _result(session: Session) -> Result:
    row, task, ended = session.row, session.state.task, session.state.task.outcome
    answer, reason, receipt = (ended.answer, ended.reason, ended.receipt) if ended else ("", "", "")
    files, question = tuple(task.changed | task.queued), session.state.question
    return Result(row.id, row.status, answer, reason, receipt, files, task.outputs, task.findings, question, task.usage)


def _flags(settings: Mapping[str, object]) -> dict[str, str]:
    if unknown := sorted(settings.keys() - sources.FIELDS.keys()):
        raise SettingsError(say("no_such_setting", name=unknown[0]))
    return {
        name: ",".join(map(str, value)) if isinstance(value, list | tuple | set) else str(value)
        for name, value in settings.items()
        if value is not None
    }


def _words(text: str) -> str:
    if not (isinstance(text, str) and text.strip()):
        raise SettingsError(say("no_task"))
    return text.strip()


def _several(given: Iterable[T]) -> Iterable[T | str]:
    """A lone item counts as a list of one, and a text is no list of letters."""
    return [given] if isinstance(given, str) or not isinstance(given, Iterable) else given


def _taking_context(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function in the shape of every tool, with the context first."""
    parameters = list(inspect.signature(function, eval_str=True).parameters.values())
    if not getattr(function, "__name__", "").isidentifier():
        raise ValueError("it has no name")
    if not (function.__doc__ or "").strip():
        raise ValueError("it has no docstring")
    takes_context = bool(parameters) and parameters[0].annotation is Context
    for each in parameters[takes_context:]:
        if each.annotation is each.empty or each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
            raise ValueError(f"see its argument `{each}`")
    if takes_context:
        return function

    async def call(_: Context, /, **arguments: Any) -> Any:
        if inspect.iscoroutinefunction(function):
            return await function(**arguments)
        return await asyncio.to_thread(function, **arguments)

    signature = inspect.Signature([inspect.Parameter("_context", inspect.Parameter.POSITIONAL_ONLY), *parameters])
    call.__name__, call.__doc__, vars(call)["__signature__"] = function.__name__, function.__doc__, signature
    return call
