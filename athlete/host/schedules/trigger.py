"""Fires the schedules that are due, and finds the run that a message answers."""

import math
import time
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

import msgspec
from msgspec import structs

from athlete.agent import prompt
from athlete.host.channel import Channel, Inbound, Text, button, decode_outbound
from athlete.host.commands import slash
from athlete.host.inbox import InboxMessage, Stop, addressed
from athlete.host.rendering import name_of
from athlete.host.schedules.cron import following
from athlete.settings.language import language, say
from athlete.store import schedules as stored
from athlete.store.schedules import Schedule
from athlete.store.store import Intake, OutboxRow, SessionRow

if TYPE_CHECKING:
    from athlete.host.host import Host

LATE = 5  # seconds
LEAP, DOUBT = 60, 10  # seconds: a step of the clock that is doubted, and for how long


class Clock:
    """Fires schedules by the machine's clock, but does not follow it at once when it leaps."""

    def __init__(self, host: "Host") -> None:
        self.host = host
        self._offset: float | None = None
        """How far the clock was from the monotonic one when it was last believed."""
        self._leapt: float | None = None

    async def tick(self, channel: Channel) -> None:
        now, steady = time.time(), time.monotonic()
        leap = -math.inf if self._offset is None else now - steady - self._offset
        if leap > LEAP:
            self._leapt = self._leapt or steady
            if steady - self._leapt < DOUBT:
                return
        self._offset, self._leapt = now - steady, None
        if leap < -LEAP:
            await wake_sleepers(self.host, now)
        await fire_due(self.host, channel, now)


async def wake_sleepers(host: "Host", now: float) -> None:
    """Bring forward each repeating schedule that a clock which was far ahead has put off past its next times."""
    for each in await stored.live(host.store, None):
        zone = ZoneInfo(each.zone)
        if each.cron and each.due and (first := following(each.cron, zone, now)) and each.due > first:
            # It may have fired just before the clock went back a little, and must not fire twice.
            later = (following(each.cron, zone, moment) or math.inf for moment in (first, now + 86_400))
            if each.due > min(later):
                await stored.move(host.store, each, first)


async def fire_due(host: "Host", channel: Channel, now: float) -> None:
    for each in await stored.due(host.store, now):
        if chat := _chat_for(host, channel, each):
            spoken = language.set(each.language)
            await _fire(host, channel, chat, each, now)
            language.reset(spoken)


def _chat_for(host: "Host", channel: Channel, each: Schedule) -> str:
    """One made at a terminal goes to the owner of the first channel that is served from its folder."""
    if each.chat:
        return each.chat if each.channel == channel.name and each.chat in channel.allowed else ""
    served = each.workspace == str(host.project) and channel.name == next(iter(host.channels))
    return next(iter(channel.allowed), "") if served else ""


async def _fire(host: "Host", channel: Channel, chat: str, each: Schedule, now: float) -> None:
    assert each.due
    earlier = [run for run in await stored.open_runs(host.store, channel.name, chat) if run.schedule == each.id]
    if any(run.status != "waiting" for run in earlier):
        return  # it stays due, so runs that outlast their interval do not pile up
    if not each.reminder and await stored.answer_is_held(host.store, each.id, channel.name, chat):
        return  # likewise: nobody would get what a further run costs
    zone = ZoneInfo(each.zone)
    late = say("schedule_late", id=each.id, due=prompt.now(each.due, zone)) if now - each.due > LATE else ""
    row = structs.replace(slash.new_session(channel.name, chat, host.root_for(channel, chat)), schedule=each.id)
    if each.reminder:
        row = await host.store.current_session(channel.name, chat) or row
        intake = Intake(row, replies=[msgspec.json.encode(Text(channel.literal(f"⏰ {each.prompt}"), late))])
    else:
        context = f"Schedule {each.id} has come due. Do this now; your answer goes to the user. {late}".strip()
        letter = InboxMessage(
            channel.name, Inbound(row.id, chat, each.prompt, language=each.language, context=context), now
        )
        inbox = [addressed(row, letter), *(addressed(run, Stop(now, quiet=True)) for run in earlier)]
        intake = structs.replace(slash.plainly(row, late) if late else Intake(row), inbox=inbox)
    if await stored.fire(host.store, each, following(each.cron, zone, now) if each.cron else None, intake):
        await host.wake_all(intake)
        host.flush_outbox(channel.name, chat)


async def addressee(host: "Host", current: SessionRow, message: Inbound) -> SessionRow:
    """A button goes to the session that showed it, and a typed answer to the one that asked last."""
    runs = [run for run in await stored.open_runs(host.store, current.channel, current.chat) if run.status == "waiting"]
    for run in runs if slash.can_answer(message) else ():
        await (session := host.session(run)).catch_up()
        if not (asked := session.state.question):
            continue
        if message.button:
            if message.button in (button(name_of(asked), index) for index in range(len(asked.options))):
                return run
        elif current.status == "waiting" and current.updated > run.updated:
            break
        elif not (run.archived or any(map(_hides_question, await host.store.undelivered(run.id)))):
            return run
    return current


def _hides_question(mail: OutboxRow) -> bool:
    """What is stuck holds up all behind it. What was given up matters only if it was the question."""
    return bool(mail.problem) and (mail.state != "failed" or decode_outbound(mail.body).final)
