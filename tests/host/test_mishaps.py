"""A clock that jumps, a channel that misbehaves and a kill at a bad moment lose nothing and stop nobody."""

import asyncio
import contextlib
import secrets
import time

import pytest

from athlete import app
from athlete.host import service
from athlete.host.channel import Attachment, Held, Inbound, Limits, Service
from athlete.host.schedules import trigger
from athlete.settings import sources
from athlete.store import schedules
from tests.standins.model import call
from tests.standins.server import until

DAY = 86_400


class Line(Service):
    """A channel whose calls raise what is put in `faults`, once each."""

    limits, allowed, url = Limits(text=None, file_in=1 << 30, file_out=0), ("1",), "line:"

    def __init__(self, name):
        self.name, self.arriving, self.sent, self.tries = name, asyncio.Queue(), [], 0
        self.faults = {"poll": [], "send": [], "fetch": []}

    def say(self, text, **fields):
        self.arriving.put_nowait(Inbound(secrets.token_hex(), "1", text, **fields))

    async def sees(self, text):
        await until(lambda: any(text in each for each in self.sent))

    def _fail(self, method):
        if self.faults[method]:
            raise self.faults[method].pop(0)

    async def connect(self):
        return self.name

    async def poll(self):
        self._fail("poll")
        await self.door.submit(self, await self.arriving.get())

    async def send(self, chat, message, key):
        self.tries += 1
        self._fail("send")
        self.sent.append(f"{message.markdown}\n{message.receipt}")

    async def fetch(self, attachment, to):
        self._fail("fetch")
        to.write_text("whole")

    async def aclose(self):
        pass


@pytest.fixture
def serving(model, project, monkeypatch):
    monkeypatch.setenv("ATHLETE_TIMEZONE", "UTC")
    monkeypatch.setattr(service, "ROUNDS", 0.01)

    @contextlib.asynccontextmanager
    async def serving(*lines):
        async with app.open_host(sources.load(project, {}), project, lines) as host:
            task = asyncio.create_task(service.serve(host, lines))
            yield host
            assert not task.done()
            task.cancel()
            await asyncio.wait([task])

    return serving


@pytest.fixture
def set_clock(monkeypatch):
    """Put the clock so many seconds off."""
    right = time.time
    return lambda seconds: monkeypatch.setattr(time, "time", lambda: right() + seconds)


async def test_messages_count_after_a_stop_and_a_clock_that_steps_back(serving, model, set_clock):
    async def forever(asked):
        await asyncio.Future()

    model.script(forever)
    async with serving(line := Line("a")):
        line.say("Work.")
        await until(lambda: model.asked)
        line.say("/stop")
        await line.sees("Stopped")
        set_clock(-3600)
        model.script(call("ask_user", question="Which?"), lambda asked: f"So: {asked.last}")
        line.say("Again.")
        await line.sees("Which?")
        set_clock(-7200)
        line.say("Green")
        await line.sees("So: The user answered: Green")
        set_clock(-9000)
        model.script(lambda asked: f"Fresh: {asked.step}")
        line.say("/new")
        line.say("Hello.")
        await line.sees("Fresh: 0")


@pytest.mark.parametrize("believed", [False, True])
async def test_a_clock_that_is_a_year_ahead_for_a_while_puts_no_schedule_to_sleep(
    serving, model, set_clock, monkeypatch, believed
):
    monkeypatch.setattr(trigger, "DOUBT", 0 if believed else 600)
    model.script(call("schedule", prompt="Tea", cron="0 9 * * *", reminder=True), "Set.")
    async with serving(line := Line("a")) as host:
        line.say("Remind me.")
        await line.sees("Set.")
        (before,) = await schedules.live(host.store, None)
        for seconds in (365 * DAY, 0):
            set_clock(seconds)
            await asyncio.sleep(0.2)
        async with asyncio.timeout(30):
            while await schedules.live(host.store, None) != [before]:
                await asyncio.sleep(0.01)
        assert believed or not any("Tea" in each for each in line.sent)


async def test_a_schedule_that_has_fired_does_not_fire_again_when_the_clock_goes_back_an_hour(serving, model):
    model.script(call("schedule", prompt="Tea", cron="0 9 * * *", reminder=True), "Set.")
    async with serving(line := Line("a")) as host:
        line.say("Remind me.")
        await line.sees("Set.")
        (made,) = await schedules.live(host.store, None)
        await trigger.fire_due(host, line, made.due)
        await trigger.bring_forward(host, made.due - 3600)
        assert [each.due for each in await schedules.live(host.store, None)] == [made.due + DAY]


@pytest.mark.parametrize("method", ["poll", "send", "fetch"])
async def test_an_unexpected_exception_in_one_channel_ends_neither_it_nor_another(serving, method):
    broken, other = Line("a"), Line("b")
    broken.faults[method].append(KeyError("surprise"))
    async with serving(broken, other):
        for line in (broken, other):
            line.say("Hi.", attachments=(Attachment("a.txt", ""),))
            await line.sees("Okay!")
    assert ("could not get a.txt" in broken.sent[0]) == (method == "fetch")


async def test_a_channel_without_a_budget_holds_a_message_until_its_user_writes(serving, model):
    model.script("First.", "Second.")
    (line := Line("a")).faults["send"] += [Held("closed")] * 1000
    async with serving(line) as host:
        line.say("Hi.")
        async with asyncio.timeout(30):
            while [row.state for row in await host.store.mail("a", "1")] != ["held"]:
                await asyncio.sleep(0.01)
        await asyncio.sleep(0.1)
        assert line.tries == 1
        line.faults["send"].clear()
        line.say("Still there?")
        await line.sees("Second.")
    assert line.sent == ["First.\n", "Second.\n"]


async def test_a_kill_while_an_attachment_is_saved_leaves_nothing_under_its_name(
    start, athlete, model, project, tmp_path
):
    (sent := tmp_path / "report.txt").write_text("whole")
    (site := tmp_path / "site").mkdir()
    (site / "sitecustomize.py").write_text("import os\nos.fsync = lambda descriptor: os.kill(os.getpid(), 9)\n")
    assert (await athlete("Read it.", "-f", str(sent), PYTHONPATH=str(site))).status == -9
    assert not (project / "inbox/report.txt").exists()
    await athlete("resume")
    assert {file.name: file.read_text() for file in (project / "inbox").iterdir()} == {"report.txt": "whole"}
