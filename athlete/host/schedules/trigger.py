"""Fires the schedules that are due."""

import math
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol
from zoneinfo import ZoneInfo

import msgspec

from athlete.agent import prompt
from athlete.host.channel import Channel, Inbound, Text
from athlete.host.inbox import InboxMessage, Stop, addressed
from athlete.host.schedules.cron import following
from athlete.identity import policy
from athlete.identity.conversations import Conversation, new_session
from athlete.identity.users import User, owner_account
from athlete.settings.language import say, speaking
from athlete.store import schedules as stored
from athlete.store.schedules import Schedule
from athlete.store.store import Intake, SessionRow, Store

LATE = 5  # seconds
LEAP, DOUBT = 60, 10  # seconds: a step of the clock that is doubted, and for how long


class Host(Protocol):
    """What firing needs of the host."""

    store: Store
    project: Path

    @property
    def channels(self) -> Mapping[str, Channel]: ...

    def workspace_for(self, conversation: Conversation, user: User) -> Path: ...

    async def dispatch(self, intake: Intake) -> None: ...


class Clock:
    """Fires schedules by the machine's clock, but does not follow it at once when it leaps."""

    def __init__(self, host: Host) -> None:
        self.host = host
        self._offset: float | None = None
        """How far the clock was from the monotonic one when it was last believed."""
        self._leapt: float | None = None

    async def tick(self, channel: Channel) -> None:
        """Fire what is due on a channel, unless the clock has just leapt ahead."""
        now, steady = time.time(), time.monotonic()
        leap = -math.inf if self._offset is None else now - steady - self._offset
        if leap > LEAP:
            self._leapt = self._leapt or steady
            if steady - self._leapt < DOUBT:
                return
        self._offset, self._leapt = now - steady, None
        if leap < -LEAP:
            await bring_forward(self.host, now)
        await fire_due(self.host, channel, now)


async def bring_forward(host: Host, now: float) -> None:
    """Bring forward each repeating schedule that a clock which was far ahead has put off past its next times."""
    for each in await stored.live(host.store, None):
        zone = ZoneInfo(each.zone)
        if each.cron and each.due and (first := following(each.cron, zone, now)) and each.due > first:
            # It may have fired just before the clock went back a little, and must not fire twice.
            later = (following(each.cron, zone, moment) or math.inf for moment in (first, now + 86_400))
            if each.due > min(later):
                await stored.move(host.store, each, first)


async def fire_due(host: Host, channel: Channel, now: float) -> None:
    """Fire the schedules that are due on one channel."""
    for each in await stored.due(host.store, now):
        if row := _run_of(host, channel, each):
            with speaking(each.language):
                await _fire(host, channel, row, each, now)


def _run_of(host: Host, channel: Channel, each: Schedule) -> SessionRow | None:
    """Return the session that a firing on this channel would begin.

    None if it is for another, or its user is not served.
    """
    if each.chat:
        account, conversation = each.account, Conversation(each.channel, each.chat, each.thread, each.in_group)
    elif each.workspace == str(host.project):  # one made at this machine goes to the owner, on the first channel
        account = owner_account(channel)
        conversation = Conversation(next(iter(host.channels)), channel.private_chat(account))
    else:
        return None
    if conversation.channel != channel.name or not (user := policy.sender_in(channel, conversation, account)):
        return None
    return new_session(conversation, user, account, host.workspace_for(conversation, user), schedule=each.id)


async def _fire(host: Host, channel: Channel, row: SessionRow, each: Schedule, now: float) -> None:
    """Send a reminder or start a run, and move the schedule to its next time."""
    assert each.due
    runs = await stored.open_runs(host.store, row.channel, row.chat, row.thread)
    earlier = [run for run in runs if run.schedule == each.id]
    if any(run.status != "waiting" for run in earlier):
        return  # it stays due, so runs that outlast their interval do not pile up
    if not each.reminder and await stored.answer_is_held(host.store, each.id, row.channel, row.chat):
        return  # likewise: nobody would get what a further run costs
    zone = ZoneInfo(each.zone)
    late = say("schedule_late", id=each.id, due=prompt.now(each.due, zone)) if now - each.due > LATE else ""
    if each.reminder:
        row = await host.store.current_session(row.channel, row.chat, row.thread) or row
        intake = Intake(row, replies=[msgspec.json.encode(Text(channel.literal(f"⏰ {each.prompt}"), late))])
    else:
        context = f"Schedule {each.id} has come due. Do this now; your answer goes to the user. {late}".strip()
        message = Inbound(row.id, row.account, each.prompt, language=each.language, context=context)
        request = addressed(row, InboxMessage(channel.name, message, now, sender=row.user))
        stops = [addressed(run, Stop(now, quiet=True)) for run in earlier]
        intake = Intake(row, [request, *stops], [msgspec.json.encode(Text("", late))] if late else [])
    if await stored.fire(host.store, each, following(each.cron, zone, now) if each.cron else None, intake):
        await host.dispatch(intake)
