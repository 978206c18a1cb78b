"""The client that every front uses."""

import asyncio
import contextlib

import pytest
from aiohttp import web

from athlete import app, events
from athlete.errors import SettingsError
from athlete.host.client import Client
from athlete.host.subscriptions import Delivered, Recorded, Streamed
from athlete.settings import sources
from tests.standins.model import call, delta, stream
from tests.standins.server import until


@pytest.fixture
def opened(model, project):
    @contextlib.asynccontextmanager
    async def opened(front="python", **options):
        async with app.open_host(sources.load(project, {}), project) as host:
            yield Client(host, front, **options)

    return opened


def kinds(updates):
    return [type(update.event) for update in updates if isinstance(update, Recorded)]


async def test_a_task_is_submitted_answered_and_followed_in_order(opened, model):
    model.script(call("ask_user", question="Which?"), "Done.")
    async with opened("web") as client, client.subscribe((seen := []).append, row := client.new_session()):
        await client.submit(row, "Go.")
        await client.wait(row)
        await client.answer(row, "Red.")
        session = await client.wait(row)
        with pytest.raises(SettingsError):
            await client.answer(row, "Again.")
        journal = await session.journal()
    assert [update.event for update in seen if isinstance(update, Recorded)] == journal
    assert [update.message.markdown for update in seen if isinstance(update, Delivered)] == ["Which?", "Done."]
    assert next(event.by for event in journal if isinstance(event, events.Answered)).startswith("web:")


async def test_another_process_streams_to_a_subscriber_and_is_stopped_by_it(database, opened, serve, chat, model):
    async def stall(asked):
        await (response := web.StreamResponse(headers={"Content-Type": "text/event-stream"})).prepare(asked.request)
        await response.write(stream(delta(content="The first half, and then "), done=False).body)
        await asyncio.Future()

    model.script(stall)
    await serve()
    async with opened(runs_all=False) as client:
        chat.say(1, "Go.")
        await until(lambda: model.asked)
        (row,) = await client.host.store.latest_sessions(None, 9)
        async with client.subscribe((seen := []).append, row):
            await until(lambda: [update for update in seen if isinstance(update, Streamed)])
            await client.stop(row)
            await until(lambda: events.Ended in kinds(seen))
            await until(lambda: [update for update in seen if isinstance(update, Streamed) and not update.text])
        assert [update.text for update in seen if isinstance(update, Streamed)] == ["The first half, and then ", ""]
        assert kinds(seen) == [events.Ended]
        assert not list((client.host.state / "drafts").iterdir())
    await chat.sees("Stopped.")


async def test_a_subscriber_hears_nothing_of_other_sessions(opened):
    async with opened() as client, client.subscribe((seen := []).append, client.new_session()):
        await client.submit(other := client.new_session(), "Go.")
        await asyncio.wait_for(client.wait(other), 30)
    assert seen == []


async def test_a_listener_that_fails_harms_neither_the_task_nor_another(opened):
    async with opened() as client, client.subscribe(lambda update: 1 / 0), client.subscribe((seen := []).append):
        await client.submit(row := client.new_session(), "Go.")
        assert (await client.wait(row)).row.status == "done"
    assert kinds(seen).count(events.Ended) == 1
