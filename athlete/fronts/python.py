"""Athlete for Python programs: a front on the same client as the terminal."""

import asyncio
import contextlib
import inspect
import logging
import os
import tempfile
from collections.abc import Awaitable, Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from msgspec import Struct, structs

from athlete import app
from athlete.agent.registry import Context, Effect, Tool, tool
from athlete.agent.session import Session
from athlete.errors import AthleteError, SettingsError, ToolError
from athlete.host.client import Client
from athlete.host.subscriptions import Recorded, Update
from athlete.journal import events
from athlete.journal.events import Check
from athlete.models.base import Usage
from athlete.plans.workflows import files as flow_files
from athlete.settings import sources
from athlete.settings.fields import fields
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
        self._stack = contextlib.AsyncExitStack()
        self._opened: Client | None = None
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
            opening = app.open_host(settings, self.project, in_memory=self._in_memory, added_tools=self._tools)
            client = Client(await stack.enter_async_context(opening), "python")
            await stack.enter_async_context(client.subscribe(self._tell))
            self._opened = client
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
        words, client = _words(task), self._client
        row = client.new_session() if session is None else await client.find(session)
        return await self._run_to_rest(row, client.submit(row, words, attached, wanted, commands=False, plans=plan))

    async def run_flow(self, flow: str | Path, /, **inputs: object) -> Result:
        """Run a workflow, given by name or as a file, until it ends or waits for an answer."""
        inputs = {name: str(each) if isinstance(each, Path) else each for name, each in inputs.items()}
        client = self._client
        found = await asyncio.to_thread(flow_files.named, str(flow), self.project, client.host.services.skills.values())
        row, started = client.new_session(), flow_files.started(found, inputs)
        return await self._run_to_rest(row, client.submit(row, found.name, commands=False, flow=started))

    async def answer(self, session: str, text: str | int) -> Result:
        """Answer the question that a session waits for, and go on with it."""
        words = _words(str(text) if isinstance(text, int) else text)
        row = await self._client.find(session)
        return await self._run_to_rest(row, self._client.answer(row, words))

    async def status(self, session: str) -> Result:
        """Return how a session stands now, whichever process runs it."""
        found = self._client.host.session(await self._client.find(session))
        await found.catch_up()
        return _result(found)

    async def _run_to_rest(self, row: SessionRow, begin: Awaitable[None]) -> Result:
        """Submit something, and run its session until it ends or waits. Cancelling this stops the task."""
        client = self._client
        try:
            await begin
            return _result(await client.wait(row))
        except asyncio.CancelledError:
            if self._opened:
                await client.stop(row)
                await client.wait(row)
            raise

    @property
    def _client(self) -> Client:
        if not self._opened:
            raise SettingsError(say("not_open"))
        return self._opened

    def _tell(self, update: Update) -> None:
        if self._on_event and isinstance(update, Recorded):
            # Apart from the recording, which a listener's mistake must not break.
            asyncio.get_running_loop().call_soon(self._on_event, update.session.row.id, update.event)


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
    if unknown := sorted(settings.keys() - fields().all.keys()):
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
    """Return an argument as several items. A lone one, also a text, counts as a list of one."""
    return [given] if isinstance(given, str) or not isinstance(given, Iterable) else given


def _taking_context(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return the function in the shape of every tool, with the context first."""
    parameters = list(inspect.signature(function, eval_str=True).parameters.values())
    if not getattr(function, "__name__", "").isidentifier():
        raise ValueError("it has no name")
    if not (function.__doc__ or "").strip():
        raise ValueError("it has no docstring")
    takes_context = bool(parameters) and parameters[0].annotation is Context
    arguments = parameters[1:] if takes_context else parameters
    for each in arguments:
        if each.annotation is each.empty or each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
            raise ValueError(f"see its argument `{each}`")
    if takes_context:
        return function

    async def call(_: Context, /, **arguments: Any) -> Any:
        if inspect.iscoroutinefunction(function):
            return await function(**arguments)
        return await asyncio.to_thread(function, **arguments)

    signature = inspect.Signature([inspect.Parameter("_context", inspect.Parameter.POSITIONAL_ONLY), *parameters])
    call.__name__ = function.__name__
    call.__doc__ = function.__doc__
    vars(call)["__signature__"] = signature
    return call
