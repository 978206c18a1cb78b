"""Chat commands. Each is decided at intake, so none waits behind a task."""

import asyncio
import re
import shlex
from collections.abc import Awaitable, Callable
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from athlete.agent.session import Session
from athlete.errors import BadRequest
from athlete.host.channel import Inbound, Text
from athlete.host.commands import memories, views
from athlete.host.inbox import InboxMessage, Stop, Undo, addressed, waiting
from athlete.host.rendering import buttons_of
from athlete.host.schedules import tools
from athlete.identity import policy
from athlete.identity.conversations import Conversation, new_session
from athlete.identity.users import User
from athlete.journal.events import NO, YES
from athlete.plans.workflows import files
from athlete.settings.language import catalogue, language, say
from athlete.store.schedules import open_runs
from athlete.store.store import Intake, SessionRow

CHOICES = {"": "ask", "force": "force", "强制": "force", "keep": "keep", "保留": "keep"}

Handler = Callable[[Session, InboxMessage], Awaitable[Intake]]
"""Gets the item without the command's own name."""


class Command(Struct, frozen=True):
    """A slash command. Its summary is the message `command_NAME`."""

    names: tuple[str, ...]
    """In English, then Chinese and any others."""
    handler: Handler
    ends_task: bool = False
    """It ends what is under way, which in a group not everyone may do."""

    @property
    def summary(self) -> str:
        return say(f"command_{self.names[0]}")


def find(item: InboxMessage) -> Callable[[Session], Awaitable[Intake]] | None:
    """Return what a message does as a command, if it is one. `/etc/hosts` and `/tmp is full` are not commands."""
    if not (found := re.fullmatch(r"[/／](\w+)(?:@\w+)?(?:\s+(.*))?", item.message.text.strip(), re.DOTALL)):
        return None
    known = next((command for command in COMMANDS if found[1].lower() in command.names), None)
    if not known and (found[2] or item.message.attachments):
        return None
    rest = _with(item, text=found[2] or "")

    async def run(session: Session) -> Intake:
        if known and known.ends_task and not await _may_end(session, User(item.sender)):
            return reply(session.row, say("not_your_task"))
        return await (known.handler if known else show_help)(session, rest)

    return run


async def _may_end(session: Session, sender: User) -> bool:
    """Whether someone may end a session's task, and those whose messages are still in its inbox."""
    if not session.row.in_group:
        return True
    askers = [User(each.sender) for each in (await waiting(session)).values() if isinstance(each, InboxMessage)]
    if session.state.live_jobs or not session.state.at_rest:
        askers.append(session.asker)
    return all(policy.may_control(session.row, sender, asker) for asker in askers)


def is_command(message: Inbound) -> bool:
    """Return whether a message is a slash command, known or not."""
    return bool(find(InboxMessage("", message, 0)))


def can_answer(message: Inbound) -> bool:
    """Return whether a message can be meant for an open question. Of the commands, only those that decide one can."""
    if not is_command(message):
        return not message.aside
    deciding = (name for each in COMMANDS if each.names[0] in ("approve", "reject") for name in each.names)
    return re.split(r"\W", message.text.strip().lower())[1] in deciding


def reply(row: SessionRow, text: str) -> Intake:
    """Return an intake that only answers, in Markdown."""
    return Intake(row, replies=[msgspec.json.encode(Text(text))])


def plain_reply(row: SessionRow, text: str) -> Intake:
    """Return an intake that only answers, in plain text."""
    return Intake(row, replies=[msgspec.json.encode(Text("", text))])


def _with(item: InboxMessage, **changes: object) -> InboxMessage:
    """Return an item with these fields of its message changed."""
    return structs.replace(item, message=structs.replace(item.message, **changes))


def _rest(row: SessionRow, item: InboxMessage) -> list[tuple[str, bytes]]:
    """Return whatever came with a command as the next request, if anything did."""
    return [addressed(row, item)] if item.message.text or item.message.attachments else []


async def stop(session: Session, item: InboxMessage) -> Intake:
    """Stop the session's task, and the chat's scheduled runs."""
    row, state = session.row, session.state
    runs = await open_runs(session.services.store, row.channel, row.chat, row.thread)
    runs = [run for run in runs if policy.may_control(run, User(item.sender), User(run.user))]
    if not runs or not state.at_rest or state.live_jobs or await waiting(session):
        runs.append(row)
    return Intake(row, inbox=[addressed(each, Stop(item.at)) for each in runs])


async def manage_schedules(session: Session, item: InboxMessage) -> Intake:
    """List the chat's schedules, or cancel one."""
    return plain_reply(session.row, await tools.command(session, item))


async def new(session: Session, item: InboxMessage) -> Intake:
    """Stop the session's task, and begin a new session in the same conversation."""
    old = session.row
    user, account = (item.sender, item.message.user) if old.in_group else (old.user, old.account)
    fresh = new_session(Conversation.of(old), User(user), account, Path(old.workspace))
    inbox = [addressed(old, Stop(item.at, quiet=True)), *_rest(fresh, item)]
    return structs.replace(reply(fresh, say("new_session")), inbox=inbox)


async def plan(session: Session, item: InboxMessage) -> Intake:
    """Make the next request one that writes nothing until its plan is approved."""
    intake = Intake(session.row) if _rest(session.row, item) else reply(session.row, say("planning"))
    return structs.replace(intake, inbox=[addressed(session.row, _with(item, plans=True))])


async def flow(session: Session, item: InboxMessage) -> Intake:
    """Start a workflow with the inputs given, or list the workflows."""
    skills = session.services.skills.values()
    try:
        if not (words := shlex.split(item.message.text.replace("“", '"').replace("”", '"'))):
            listed = await asyncio.to_thread(files.catalogue, skills)
            return plain_reply(session.row, "\n".join([say("flow_how"), *map(": ".join, listed.items())]))
        started = await asyncio.to_thread(files.started, files.find(words[0], skills), files.assignments(words[1:]))
    except (BadRequest, OSError, ValueError) as error:
        return plain_reply(session.row, str(error))
    return Intake(session.row, _rest(session.row, _with(item, flow=started)))


async def execute(session: Session, item: InboxMessage) -> Intake:
    """Approve the blueprint that waits, or only the steps named."""
    state, chosen = session.state, tuple(re.findall(r"[^\s,，、]+", item.message.text))
    if not (state.question and state.question.kind == "plan"):
        return reply(session.row, say("no_blueprint"))
    if unknown := [each for each in chosen if each not in state.task.plan.steps]:
        return reply(session.row, say("no_such_step", steps=", ".join(unknown)))
    approve = decide(YES)
    return await approve(session, _with(item, text="", steps=chosen))


def take_back(*, redo: bool) -> Handler:
    """Return the handler of /undo or of /redo."""

    async def handler(session: Session, item: InboxMessage) -> Intake:
        if not session.state.at_rest:
            return reply(session.row, say("stop_first"))
        if (choice := CHOICES.get(item.message.text.lower().lstrip("-"))) is None:
            return plain_reply(session.row, say("undo_how", command=say("word_redo" if redo else "word_undo")))
        request = Undo(
            force=choice == "force", keep=choice == "keep", redo=redo, language=language.get(), sender=item.sender
        )
        return Intake(session.row, inbox=[addressed(session.row, request)])

    return handler


async def memory(session: Session, item: InboxMessage) -> Intake:
    """List, add, edit or forget the user's memories."""
    try:
        told, written = await memories.decide(
            session.services.store, session.workspace.state, session.rights.memory, item.message.text.split()
        )
    except BadRequest as error:
        return plain_reply(session.row, str(error))
    return structs.replace(plain_reply(session.row, told), memories=written)


async def show_help(session: Session, item: InboxMessage) -> Intake:
    lines = [f"/{command.names[0]} — {command.summary} (/{command.names[1]})" for command in COMMANDS]
    return reply(session.row, say("help") + "\n\n" + "  \n".join(lines))


def decide(word: str) -> Handler:
    """Return the handler of /approve or /reject. It presses the button, so that it counts for no later question."""

    async def handler(session: Session, item: InboxMessage) -> Intake:
        if not (asked := session.state.question) or not asked.yes_or_no or item.message.aside:
            return reply(session.row, say("nothing_to_decide"))
        press = _with(item, text="", attachments=(), button=buttons_of(asked)[-1 if word == NO else 0])
        return Intake(session.row, inbox=[addressed(session.row, press), *_rest(session.row, item)])

    return handler


def view(show: Callable[[Session], Awaitable[list[str]]]) -> Handler:
    """Return a handler that answers with the lines of a view."""

    async def handler(session: Session, item: InboxMessage) -> Intake:
        return plain_reply(session.row, "\n".join(await show(session)))

    return handler


def menus() -> dict[str, dict[str, str]]:
    """Return each command's summary, by language and name."""
    names = [command.names[0] for command in COMMANDS]

    def menu(code: str) -> dict[str, str]:
        return {name: catalogue()[f"command_{name}"][code] for name in names}

    return {"en": menu("en"), "zh": menu("zh")}


COMMANDS = (
    Command(("stop", "停止"), stop, ends_task=True),
    Command(("new", "新会话"), new, ends_task=True),
    Command(("todos", "待办"), view(views.todos)),
    Command(("session", "会话"), view(views.status)),
    Command(("background", "后台"), view(views.jobs)),
    Command(("stats", "仪表盘", "runtime"), view(views.stats)),
    Command(("approve", "同意"), decide(YES)),
    Command(("reject", "拒绝"), decide(NO)),
    Command(("plan", "计划"), plan),
    Command(("execute", "执行"), execute),
    Command(("flow", "流程"), flow),
    Command(("schedules", "定时"), manage_schedules),
    Command(("tasks", "任务"), view(views.tasks)),
    Command(("team", "队友"), view(views.team)),
    Command(("worktrees", "工作区"), view(views.worktrees)),
    Command(("inbox", "收件箱"), view(views.mail)),
    Command(("undo", "撤销"), take_back(redo=False)),
    Command(("redo", "重做"), take_back(redo=True)),
    Command(("memory", "记忆"), memory),
    Command(("config", "配置"), view(views.config)),
    Command(("help", "帮助", "start"), show_help),
)
