"""Whatever happens in a session, its history is one that every wire format accepts."""

import asyncio
import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from athlete import app
from athlete.agent.context import compaction
from athlete.agent.loop import _with_unique_ids
from athlete.errors import Declined
from athlete.journal import events
from athlete.journal import events as e
from athlete.journal.due import Due
from athlete.journal.state import State
from athlete.models.base import Call, Reply, Request, Result, Usage
from athlete.models.providers import connect
from athlete.settings import sources
from athlete.settings.schema import Settings
from tests.standins.formats import Messages, Responses
from tests.standins.model import Chat, checked

texts = st.sampled_from(["", " ", "words", "中文\n"])
calls = st.builds(
    Call, st.sampled_from(["", "call_0", "ls:0", "x" * 70]), st.just("f"), st.sampled_from(["{}", "{", "[]", ""])
)
replies = st.builds(Reply, texts, st.lists(calls, max_size=3).map(tuple), cut=st.booleans())
FAILED = e.Finding("claim", "failed", "no")


def possible(state):
    """What can be recorded next, as strategies for lists of events."""
    ends = [e.Finished(call, "cut short", error=True) for call in state.pending]
    yield st.builds(e.Received, texts, st.just("now"), quiet=st.booleans(), revives=st.booleans()).map(lambda x: [x])
    yield st.sampled_from([[e.Crashed()], [e.JobEnded("1", "ended", "news")], [e.SkillOpened("s", "how")]])
    if not state.at_rest:
        yield st.sampled_from([[*ends, e.Ended(status)] for status in ("stopped", "failed")])
    messages = state.history.messages
    match state.due:
        case Due.THINK:
            yield from [replies.map(lambda reply: [e.Replied(_with_unique_ids(reply, state.history.call_ids))])] * 3
            cuts = st.integers(0, 200).map(lambda room: len(messages) - compaction._tail_start(messages, room))
            yield cuts.map(lambda kept: [e.Compacted("notes", kept, Usage(), 0)])
            yield st.just([e.ResultsShortened({each.call: "moved" for each in messages if isinstance(each, Result)})])
        case Due.ACT:
            yield from [st.sampled_from([[end] for end in ends] + [[e.Asked("k", "?")]])] * 3
        case Due.WAIT_FOR_USER:
            yield st.just([e.Answered("yes", "me")])
        case Due.JUDGE | Due.CONCLUDE:
            yield st.sampled_from([[e.Judged((FAILED,))], [e.Judged(())], [e.Ended("done")], [e.Paused("", "")]])


@pytest.mark.slow
async def test_any_history_is_accepted_by_every_format():
    forms = {"chat": Chat, "messages": Messages, "responses": Responses}
    clients = {form: connect(Settings(base_url="http://127.0.0.1", model="m", wire=w)) for w, form in forms.items()}

    @given(st.data())
    def holds(data):
        state = State()
        for _ in range(30):
            for event in data.draw(st.one_of(*possible(state))):
                state.apply(events.decode(msgspec.json.encode(event)))
            for form, client in clients.items() if state.due is Due.THINK else ():
                body = client.encode(Request("system", (), state.history.messages))
                assert checked(form, json.loads(msgspec.json.encode(body)))["messages"][1]["role"] == "user"

    holds()
    await asyncio.gather(*(client.aclose() for client in clients.values()))


async def test_the_journal_of_a_deleted_session_is_an_error(run, project):
    ended = await run("Hello.")
    async with app.open_host(sources.load(project, {}), project, []) as host:
        await (session := host.session(ended.row)).catch_up()
        await host.store.delete([ended.row.id])
        with pytest.raises(Declined):
            await session.journal()
