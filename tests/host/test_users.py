"""Who a session belongs to, and who may decide for it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from athlete.host.channel import Channel
from athlete.identity import policy
from athlete.identity.conversations import Conversation, new_session
from athlete.identity.users import OWNER, user_behind
from tests.standins.model import call


async def test_the_owner_stays_the_owner_when_resuming_from_a_subfolder(athlete, model, project):
    (project / "src").mkdir()
    (project / "src/a.py").write_text("x = 1\n")
    model.script(call("ask_user", question="Go?"), call("read_file", path="src/a.py"), lambda asked: asked.last)
    session = (await athlete("run", "--json", "Read it.")).json["sessionId"]
    assert "x = 1" in (await athlete("-C", "src", "answer", session, "yes")).out


@pytest.mark.parametrize("word", ["/approve", "1", "/reject"])
async def test_only_the_owner_lifts_a_guests_daily_limit(chatting, model, monkeypatch, word):
    monkeypatch.setenv("ATHLETE_DAILY_TOKENS", "2500")
    async with chatting() as room:
        while "Okay!" in (told := await room.say("Hello.", "2")):
            pass
        assert "The owner has been asked" in room.sent_to["2"][-1]
        spent = len(model.asked)
        for plea in ("1", "yes", "/approve"):
            assert "Only the owner can answer" in await room.say(plea, "2")
        assert (len(model.asked), "room-2" in room.sent_to["1"][-1], told in room.sent) == (spent, True, True)
        if word.startswith("/"):
            assert "Okay!" in await room.say("A request of my own.")
        await room.say(word)
        await room.host.run_until_idle(await room.host.store.current_session("room", "2"))
        assert ("Okay!" if word != "/reject" else "has not allowed more") in room.sent_to["2"][-1]
        if word == "/reject":
            owners = len(room.sent_to["1"])
            assert "has not allowed more" in await room.say("Please.", "2")
            assert len(room.sent_to["1"]) == owners


async def test_the_owner_is_asked_in_their_language_a_few_times_and_answers_the_last_question(
    chatting, model, monkeypatch
):
    monkeypatch.setenv("ATHLETE_DAILY_TOKENS", "2500")
    async with chatting() as room:
        while "Okay!" in await room.say("Hello there again.", "2"):
            pass
        model.setbacks = [call("ask_user", question="哪一个？")]
        await room.say("请帮我做一件事")
        await room.say("/new Hello there again.", "2")
        assert "访客 room-2" in room.sent_to["1"][-1]
        await room.say("/approve")
        assert (await room.host.store.current_session("room", "1")).status == "waiting"
        await room.host.run_until_idle(await room.host.store.current_session("room", "2"))
        assert "Okay!" in room.sent_to["2"][-1]
        while "Okay!" in await room.say("Hello there again.", "2"):
            pass
        asked = len(room.sent_to["1"])
        told = [await room.say("/new Hello there again.", "2") for _ in range(5)]
        assert (len(room.sent_to["1"]) - asked, "has not decided" in told[-1]) == (2, True)


async def test_an_owner_who_becomes_a_guest_leaves_their_session(chatting, model, project):
    model.script(call("ask_user", question="Which?"))
    async with chatting() as room:
        await room.say("The owner's secret.")
        room.allowed = ["2", "1"]
        model.script("Okay!")
        await room.say("Hello.")
    assert "secret" not in model.asked[-1].text
    assert str(project) not in model.asked[-1].text


class Listed(Channel):
    send = fetch = None

    def __init__(self, allowed, groups):
        self.name, self.allowed, self.allowed_groups = "chat:1", allowed, groups


names = st.text("a./%-", min_size=1, max_size=4) | st.sampled_from(["owner", "..", "group-a"])


@given(st.lists(names, min_size=2, unique=True), st.lists(names, unique=True))
def test_no_two_users_or_groups_share_a_workspace_or_a_memory(tmp_path_factory, accounts, groups):
    channel, project, state = Listed(accounts, groups), *(tmp_path_factory.getbasetemp() / each for each in "ps")
    places = [(Conversation("chat:1", each), user_behind(channel, each)) for each in accounts]
    places += [(Conversation("chat:1", each, group=True), OWNER) for each in groups]
    rows = [new_session(*place, "", policy.workspace_for(*place, project, state)) for place in places]
    assert len({row.workspace for row in rows}) == len({policy.rights_of(row).memory for row in rows}) == len(rows)
    for row in rows[1:]:
        assert row.workspace.rpartition("/")[0] == f"{state}/workspaces"
        assert policy.rights_of(row)[1:] == (False, False)
