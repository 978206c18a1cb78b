"""Makes, lists and cancels schedules, for the model's tools and for `/schedules`."""

import hashlib
import time
from zoneinfo import ZoneInfo

import msgspec

from athlete.agent.gate.contract import checks_in
from athlete.agent.prompt import now as local_time
from athlete.agent.registry import Effect, tool
from athlete.agent.session import Session, SessionContext
from athlete.errors import BadRequest, ToolError
from athlete.host.channel import Text
from athlete.host.inbox import InboxMessage
from athlete.host.schedules import timezones
from athlete.host.schedules.cron import first_due
from athlete.identity import policy
from athlete.identity.users import User
from athlete.settings.language import language, say
from athlete.store import schedules as stored
from athlete.store.schedules import Place, Schedule
from athlete.store.store import Intake
from athlete.text import printable

SKILL = "schedules"
MOST = 50  # for each user
LONGEST_PROMPT, LONGEST_SHOWN = 4000, 200


def place(session: Session) -> Place:
    """Return the chat whose schedules a session sees."""
    row = session.row
    return Place(row.channel, "" if row.kind == "local" else row.chat, row.workspace)


def describe(each: Schedule) -> str:
    """Return a schedule in one line: its id, its next time and its words."""
    when = local_time(each.due, ZoneInfo(each.zone)) if each.due else say("schedule_over")
    kind = say("schedule_reminder" if each.reminder else "schedule_task")
    words = " ".join(each.prompt.split())
    shown = words[:LONGEST_SHOWN] + "…" if len(words) > LONGEST_SHOWN else words
    return f"{each.id}  {when} ({', '.join(filter(None, (each.cron, each.zone)))})  {kind}: {shown}"


def _window_note(session: Session, each: Schedule) -> str:
    """Return a warning if a schedule fires after the chat's reply window, which opens about now, has closed."""
    window = session.recipient.reply_window
    outside = window and each.due and (each.cron or each.due > time.time() + window)
    return say("schedule_outside_window", id=each.id, hours=window // 3600) if outside else ""


async def listing(session: Session) -> list[str]:
    """Return a line for each of the chat's schedules, with any warning under it."""
    found = await stored.live(session.services.store, place(session))
    return [line for each in found for line in (describe(each), _window_note(session, each)) if line]


async def command(session: Session, item: InboxMessage) -> str:
    """Carry out `/schedules`, and return its answer."""
    match item.message.text.lower().split():
        case []:
            lines = await listing(session)
            return "\n".join([*lines, say("schedules_how")]) if lines else say("no_schedules")
        case ["cancel" | "取消", schedule_id]:
            found = await _cancel(session, User(item.sender), item.message.user, schedule_id)
            return say("schedule_cancelled" if found else "no_such_schedule", id=schedule_id)
        case _:
            return say("schedules_how")


async def _cancel(session: Session, sender: User, account: str, schedule_id: str) -> bool:
    """Cancel a schedule of the session's chat. False if there is none of that id which is the sender's to cancel."""
    store = session.services.store
    found = await stored.find(store, schedule_id)
    allowed = found and policy.may_cancel(session.row, sender, account, found)
    return bool(allowed) and await stored.cancel(store, place(session), schedule_id)


# It is safe to run again, since the same call always gives the same id.
@tool(Effect.STORE, SKILL, lead_only=True)
async def schedule(ctx: SessionContext, prompt: str, at: str = "", cron: str = "", reminder: bool = False) -> str:
    """Run `prompt` later in a fresh session, or with `reminder` just send it to the user. Give `at` (the user's local
    time, 2030-01-31T09:00, or a delay, PT20M) or `cron` (five fields, local time)."""
    session, store = ctx.session, ctx.session.services.store
    prompt, at, cron = printable(prompt).strip(), at.strip(), " ".join(cron.split())
    _admit(session, prompt, at, cron)
    call = (session.row.id, session.state.stats.model_calls, ctx.call, prompt, at, cron)
    schedule_id = hashlib.sha256(repr(call).encode()).hexdigest()[:10]
    zone = await timezones.needed(session)
    if not (made := await stored.find(store, schedule_id)):
        row, where, due = session.row, place(session), first_due(at, cron, zone, time.time())
        made = Schedule(
            where.channel,
            where.chat,
            where.workspace,
            schedule_id,
            prompt,
            reminder,
            cron,
            zone.key,
            language=language.get(),
            due=due,
            account=session.state.task.account or row.account,
            thread=row.thread,
            in_group=row.in_group,
        )
        notes = [_window_note(session, made) if made.chat else say("schedule_needs_service", id=made.id)]
        told = Intake(session.row, replies=[msgspec.json.encode(Text("", note)) for note in notes if note])
        if not await stored.add(store, made, MOST, told):
            raise ToolError(f"The user has {MOST} schedules, which is the limit. Ask which to cancel.")
        session.host.on_mail(session, row.chat)
    return f"Scheduled: {describe(made)}\nThe user's time is now {local_time(zone=zone)}."


def _admit(session: Session, prompt: str, at: str, cron: str) -> None:
    """Raise ToolError if this session cannot make this schedule."""
    if session.row.kind == "scheduled":
        raise ToolError("A scheduled run cannot schedule more. Do the work now, or tell the user what to ask for.")
    if not session.services.store.backend.lasting:
        raise ToolError("This session is kept only in memory, so a schedule would never fire. Tell the user so.")
    if bool(at) == bool(cron) or not 0 < len(prompt) <= LONGEST_PROMPT:
        raise ToolError(f"Give exactly one of at and cron, and a prompt of 1 to {LONGEST_PROMPT:,} characters.")
    try:
        checks_in(prompt)
    except BadRequest as error:
        raise ToolError(str(error)) from None


@tool(Effect.READ, SKILL, lead_only=True)
async def list_schedules(ctx: SessionContext) -> str:
    """List the user's schedules, each with its id and its next time."""
    return "\n".join(await listing(ctx.session)) or "There are no schedules."


@tool(Effect.STORE, SKILL, lead_only=True)
async def cancel_schedule(ctx: SessionContext, id: str) -> str:
    """Cancel one of the user's schedules."""
    if not await _cancel(ctx.session, ctx.session.asker, ctx.session.state.task.account, id):
        raise ToolError(f"The user has no schedule {id!r}. Call list_schedules for the ids.")
    return f"Cancelled {id}."


@tool(Effect.STORE, SKILL, lead_only=True)
async def set_timezone(ctx: SessionContext, name: str) -> str:
    """Keep the user's time zone, by its IANA name. Existing schedules keep theirs."""
    if fixed := ctx.session.services.settings.timezone:
        raise ToolError(f"ATHLETE_TIMEZONE sets the zone to {fixed}. Tell the user to change that setting.")
    return f"The user's time is now {local_time(zone=await timezones.keep(ctx.session, name))}."


TOOLS = (schedule, list_schedules, cancel_schedule, set_timezone)
