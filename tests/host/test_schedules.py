"""Schedules: when they are due, how they fire, and whose they are."""

import asyncio
import contextlib
import re
import secrets
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from athlete import app
from athlete.fronts.python import Athlete
from athlete.host.channel import Channel, ChannelError, Inbound, Limits
from athlete.host.commands import slash
from athlete.host.schedules import cron, tools
from athlete.host.schedules.trigger import fire_due
from athlete.settings import sources
from athlete.store import schedules as stored
from tests.conftest import working
from tests.standins.model import call
from tests.standins.server import until

BERLIN, DAY = ZoneInfo("Europe/Berlin"), 24 * 3600


@pytest.fixture(autouse=True)
def zone(home, monkeypatch):
    monkeypatch.setenv("ATHLETE_TIMEZONE", "Europe/Berlin")


class Room(Channel):
    name, limits = "room", Limits(text=None, file_in=0, file_out=0)

    def __init__(self):
        self.allowed, self.sent = ["1", "2"], []

    async def send(self, chat, message, key):
        if "Unsendable" in message.markdown + message.receipt:
            raise ChannelError("refused")
        self.sent.append((chat, message))

    async def fetch(self, attachment, to):
        raise NotImplementedError

    def shown(self, text):
        return [(chat, each) for chat, each in self.sent if text in each.markdown + each.receipt]

    async def say(self, text="", user="1", **fields):
        await self.host.submit(self, Inbound(secrets.token_hex(), user, text, **fields))
        return await self.host.run_until_idle(await self.host.store.current_session(self.name, user))

    async def fire(self, now):
        await asyncio.gather(fire_due(self.host, self, now), fire_due(self.host, self, now))
        for run in await stored.open_runs(self.host.store, self.name, "1"):
            await self.host.run_until_idle(run)
        await self.host.drain_outbox(await self.host.store.current_session(self.name, "1"))


@pytest.fixture
def opened(model, project):
    @contextlib.asynccontextmanager
    async def opened(**arguments):
        room = Room()
        async with app.open_host(sources.load(project, {}), project, [room]) as room.host, working(room.host):
            if arguments:
                model.script(call("schedule", **arguments), "Set.")
                room.session = await room.say("Do it later.")
            yield room

    return opened


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ("2030-03-30T02:30+01:00", "2030-03-31T03:00+02:00"),
        ("2030-10-26T02:30+02:00", "2030-10-27T02:30+02:00"),
        ("2030-10-27T02:10+01:00", "2030-10-28T02:30+01:00"),
    ],
)
def test_a_daily_time_comes_once_on_the_days_that_the_clocks_change(after, expected):
    after, expected = (datetime.fromisoformat(each).timestamp() for each in (after, expected))
    assert cron.following("30 2 * * *", BERLIN, after) == expected


@given(st.floats(1.8e9, 2e9), st.sampled_from(["Europe/Berlin", "Australia/Lord_Howe", "UTC"]), st.integers(0, 23))
def test_a_daily_time_is_always_ahead_and_within_a_day_or_so(after, zone, hour):
    assert 0 < cron.following(f"15 {hour} * * *", ZoneInfo(zone), after) - after <= DAY + 3600


async def test_bad_times_are_errors_that_make_nothing(use):
    times = [{"at": at} for at in ("", "nine", "2001-01-01T09:00", "2099-01-01", "P9999999D", "PT0S")]
    times += [{"cron": cron} for cron in ("* * * * * *", "0 0 30 2 *", "61 * * * *")]
    *errors, listed = await use([call("schedule", prompt="x", **each) for each in times], call("list_schedules"))
    assert all(re.match("Error: .*Give ", error) for error in errors), errors
    assert listed == "There are no schedules."


async def test_a_reminder_missed_for_days_comes_once_late_without_the_model(database, opened, model):
    async with opened(prompt="Stretch", cron="0 9 1 1 *", reminder=True) as room:
        await room.fire(time.time() - 60)
        assert not room.shown("Stretch")
    async with opened() as room:
        await room.fire(time.time() + 1000 * DAY)
        ((chat, message),) = room.shown("Stretch")
    assert (chat, "is late" in message.receipt, len(model.asked)) == ("1", True, 2)


@pytest.mark.slow
async def test_a_hundred_firings_have_the_same_prompt_and_leave_the_current_session(opened, model):
    async with opened(prompt="Brief me", cron="0 8 * * *") as room:
        model.script("The brief.")
        for _ in range(100):
            await room.fire((await stored.live(room.host.store, None))[0].due)
        assert (await room.host.store.current_session("room", "1")).id == room.session.row.id
    assert (len(room.shown("The brief.")), room.shown("late")) == (100, [])
    assert len({len(asked.text) for asked in model.asked[2:]}) == 1
    assert re.search(r"Sent .* 08:00 \+0[12]00", model.asked[-1].last)


async def test_a_repeating_run_pauses_while_its_last_answer_cannot_be_sent(opened, model):
    async with opened(prompt="Brief me", cron="0 8 * * *") as room:
        model.script("The brief.")
        room.next_send = lambda *_: asyncio.sleep(0, None)
        for days in (1, 2, 3):
            await room.fire(time.time() + days * DAY)
            await room.host.drain_outbox(room.session.row)
        assert len(model.asked) == 3
        del room.next_send
        for _ in range(2):
            await room.fire(time.time() + 3 * DAY)
    assert len(room.shown("The brief.")) == 2


async def test_a_call_that_runs_again_after_a_crash_makes_no_second_schedule(database, opened):
    async with opened() as room:
        context = (await room.say("Hello.")).context(tools.schedule, "call_1")
        for _ in range(2):
            await tools.schedule.run(context, {"prompt": "Tea", "at": "PT1M", "reminder": True})
            await room.fire(time.time() + DAY)
    assert len(room.shown("Tea")) == 1


async def test_a_run_cannot_schedule_and_a_removed_user_gets_no_firing(opened, model):
    async with opened(prompt="Again", at="PT1M") as room:
        room.allowed = ["2"]
        await room.fire(time.time() + DAY)
        assert len(model.asked) == 2
        room.allowed = ["1"]
        await room.fire(time.time() + DAY)
        assert "cannot schedule more" in model.asked[-1].results[0]
        assert await stored.live(room.host.store, None) == []


@pytest.mark.parametrize("how", ["typed", "pressed", "stopped"])
async def test_a_runs_question_is_answered_or_stopped_from_the_chat(database, opened, model, how):
    async with opened(prompt="Order lunch", at="PT1M") as room:
        model.script(call("ask_user", question="Which?", options=["Rice", "Soup"]), lambda asked: asked.results[0])
        await room.fire(time.time() + 61)
        await room.say("/schedules")
        pressed = {"button": room.shown("Which?")[0][1].button(1)}
        await room.say(**{"typed": {"text": "2"}, "pressed": pressed, "stopped": {"text": "/stop"}}[how])
        await room.fire(0)
        assert await stored.open_runs(room.host.store, "room", "1") == []
    assert ("Stopped" if how == "stopped" else "Soup") in room.sent[-1][1].markdown
    assert "Nothing is scheduled" in room.sent[-2][1].receipt


@pytest.mark.parametrize("archived", [False, True])
async def test_a_run_gets_its_answer_after_a_failed_send_but_not_once_it_is_archived(opened, model, archived):
    async with opened(prompt="Order lunch", at="PT1M") as room:
        model.script(call("ask_user", question="Which?"), "Ordered.")
        await room.fire(time.time() + 61)
        (run,) = await stored.open_runs(room.host.store, "room", "1")
        if archived:
            await room.host.store.set_archived(run.id, True)
        else:
            await room.host.store.queue(run, *slash.reply(run, "Unsendable").replies)
            await room.host.drain_outbox(run)
        await room.say("Soup")
        assert (await room.host.run_until_idle(run)).row.status == ("waiting" if archived else "done")


@pytest.mark.sandbox
async def test_a_server_ends_with_the_run_that_started_it(opened, model):
    async with opened(prompt="Check the site", at="PT1M") as room:
        found = asyncio.get_running_loop().create_future()
        model.script(call("background_run", command="sleep 600", server=True), lambda _: found)
        await fire_due(room.host, room, time.time() + 61)
        (run,) = await stored.open_runs(room.host.store, "room", "1")
        found.set_result("Checked.")
        while (
            state := (await room.host.run_until_idle(run)).state
        ).live_jobs:  # a worker ends it just after the answer
            await asyncio.sleep(0.01)
    assert state.fates == {"1": "was stopped"}


async def test_the_zone_is_asked_once_for_each_user_and_dates_their_messages(opened, model, monkeypatch):
    monkeypatch.delenv("ATHLETE_TIMEZONE")
    async with opened(prompt="Tea", at="2099-01-01T09:00") as room:
        await room.say("kathmandu")
        assert "2099-01-01 09:00 +0545" in model.asked[-1].results[0]
        await room.say("/new Once more.")
        assert ("+0545" in model.asked[-1].messages[1]["content"], len(room.shown("time zone"))) == (True, 1)
        await room.say("Me too.", user="2")
        await room.say("北京", user="2")
        assert "set_timezone" in model.asked[-1].results[0]


async def test_one_made_at_a_terminal_is_listed_there_and_answers_the_owner(use, opened, athlete):
    await use(*(call("schedule", prompt=word, at=f"PT{n}H", reminder=True) for n, word in ((1, "Tea"), (2, "Cake"))))
    tea, cake = (await athlete("schedules", "--json")).json
    assert (await athlete("schedules", "cancel", cake["id"])).status == 0
    async with opened() as room:
        await room.say("/schedules", user="2")
        await room.say("/schedules")
        assert [chat for chat, _ in room.shown(tea["id"])] == ["1"]
        await room.fire(time.time() + DAY)
    assert [(chat, each.markdown) for chat, each in room.shown("⏰")] == [("1", "⏰ Tea")]


async def test_the_service_fires_and_no_user_sees_or_cancels_anothers(database, serve, chat, model):
    model.script([call("schedule", prompt=f"Secret {at}", at=at, reminder=True) for at in ("P9D", "PT1S")], "Set.")
    await serve()
    chat.say(1, "Remind me.")
    assert (await chat.sees("⏰ Secret PT1S")).user == 1
    mine = model.asked[-1].results[0].split()[1]
    model.script([call("cancel_schedule", id=mine), call("list_schedules")], "Tried.")
    for text in ("/schedules", f"/schedules cancel {mine}", "Cancel it."):
        chat.say(2, text)
    await chat.sees("Tried.")
    assert "Secret" not in model.asked[-1].text + "".join(each.text for each in chat.bubbles if each.user == 2)
    chat.say(1, f"/定时 取消 {mine}")
    await until(lambda: [each for each in chat.shown(mine) if each.user == 1])
    assert [each.user for each in chat.shown("Cancelled schedule") + chat.shown("已取消")] == [1]


class TestOnWeChat:
    @pytest.fixture
    def chat(self, weixin):
        return weixin

    async def test_the_user_hears_of_one_outside_the_reply_window(self, serve, chat, model):
        model.script([call("schedule", prompt="Tea", at=at) for at in ("PT23H", "PT25H")], "Set.")
        await serve()
        chat.say(1, "Do it later.")
        await chat.sees("Set.")
        (warning,) = chat.shown("24 hours")
        assert model.asked[-1].results[1].split()[1] in warning.text


async def test_a_user_can_have_only_so_many(use):
    results = await use([call("schedule", prompt="Tea", at="PT1H")] * (tools.MOST + 1))
    assert sum("the limit" in each for each in results) == 1


async def test_read_only_mode_schedules_nothing(use, monkeypatch):
    monkeypatch.setenv("ATHLETE_MODE", "read-only")
    assert "read-only" in await use(call("schedule", prompt="Tea", at="PT1H"))


async def test_a_session_in_memory_schedules_nothing(model, project):
    model.script(call("schedule", prompt="Tea", at="PT1H"), "Sorry.")
    async with Athlete(project, in_memory=True) as athlete:
        await athlete.run("Remind me.")
    assert "never fire" in model.asked[-1].results[0]


async def test_a_date_with_an_offset_has_no_time_of_day(use):
    assert "no time of day" in await use(call("schedule", prompt="Tea", at="2090-01-01+08:00"))


@pytest.mark.parametrize(("answer", "result"), [("yes", "Scheduled"), ("no", "Error")])
async def test_where_everything_needs_approval_a_schedule_does(run, model, monkeypatch, answer, result):
    monkeypatch.setenv("ATHLETE_APPROVAL", "always")
    session = await run(call("schedule", prompt="Tea", at="PT1H"), "Well.")
    assert "Tea" in session.state.question.text
    await run(text=answer, session=session)
    assert model.asked[-1].results[0].startswith(result)
