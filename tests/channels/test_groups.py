"""What the host does for a channel with groups and threads, shown on the forum through the real service."""

import asyncio
import signal

import pytest

from tests.standins.forum import TOKEN
from tests.standins.model import call
from tests.standins.server import until


@pytest.fixture
def chat(forum):
    return forum


@pytest.mark.parametrize("way_in", ["poll", "socket", "webhook"])
async def test_each_thread_is_a_session_and_is_answered_in_place(serve, chat, model, way_in):
    model.script(lambda asked: f"Answer {len(model.asked)}")
    await serve(ATHLETE_FORUM_WAY_IN=way_in)
    for number, (user, thread) in enumerate([(1, "a"), (2, "b"), (2, "a")], 1):
        request = chat.say(user, f"request-{number}", room="team", thread=thread)
        answer = await chat.sees(f"Answer {number}")
        assert (answer.room, answer.thread, answer.reply_to) == ("team", thread, request)
    assert ["request-1" in asked.text for asked in model.asked] == [True, False, True]
    assert "From 'User 2'" in model.asked[-1].last


async def test_only_allowed_users_in_allowed_groups_are_served(serve, chat, model):
    await serve()
    chat.say(1, "Hello.", room="strangers")
    chat.say(9, "Hello.", room="team")
    chat.say(2, "Hello.", room="team")
    await chat.sees("Okay!")
    assert (len(model.asked), len(chat.bubbles)) == (1, 1)


async def test_a_group_has_its_own_files_and_memory_even_for_the_owner(serve, chat, model, project, athlete):
    (project / "private.txt").write_text("the owner's")
    await athlete("memory", "add", "Takes warfarin")
    calls = [call("read_file", path=str(project / "private.txt")), call("run_shell", command="true", outside=True)]
    model.script([*calls, call("write_file", path="shared.txt", content="ours")], "Done.")
    await serve()
    chat.say(1, "Go.", room="team", thread="a")
    await chat.sees("Done.")
    assert [result.startswith("Error") for result in model.asked[-1].results] == [True, True, False]
    assert "warfarin" not in model.asked[-1].text
    model.script(call("read_file", path="shared.txt"), lambda asked: f"Read: {asked.last}")
    chat.say(2, "Go.", room="team", thread="b")
    await chat.sees("Read: ours")
    assert not (project / "shared.txt").exists()


@pytest.mark.parametrize("answerer", [2, 1], ids=["asker", "owner"])
async def test_only_the_asker_or_the_owner_answers_or_stops(serve, chat, model, answerer):
    model.script(call("ask_user", question="Which?"), lambda asked: f"So: {asked.results[0]}")
    await serve()
    chat.say(2, "Go.", room="team", thread="a")
    await chat.sees("Which?")
    chat.say(3, "purple", room="team", thread="a")
    await chat.sees("Someone else's task is under way")
    chat.say(3, "/stop", room="team", thread="a")
    await chat.sees("Only the person who gave this task")
    chat.say(answerer, "blue", room="team", thread="a")
    await chat.sees("So: The user answered: blue")
    assert "purple" not in model.asked[-1].text


async def test_a_member_cannot_undo_cancel_or_approve_for_another(serve, chat, model):
    async def says(user, text, reply):
        chat.bubbles.clear()
        chat.say(user, text, room="team", thread="a")
        return (await chat.sees(reply)).text

    await serve(ATHLETE_APPROVAL="always", ATHLETE_TIMEZONE="UTC")
    model.setbacks = [
        call("write_file", path="a.txt", content="2's"),
        "Written.",
        call("schedule", prompt="Go", at="PT9H"),
    ]
    await says(2, "Write.", "2. ")
    await says(2, "2", "Written.")
    await says(2, "Plan.", "Okay!")
    model.setbacks = [call("write_file", path="b.txt", content="3's")]
    await says(3, "Write too.", "b.txt")  # it asks, though 2 has allowed all changes
    await says(3, "/reject", "Okay!")
    await says(3, "/undo", "Only the person who gave this task")
    schedule = (await says(3, "/schedules", "Go")).split()[0]
    assert "ancelled" not in await says(3, f"/schedules cancel {schedule}", schedule)
    assert "ancelled" in await says(2, f"/schedules cancel {schedule}", schedule)
    await says(2, "/undo", "Taken back: a.txt")


async def test_a_groups_task_outlasts_a_kill_and_its_schedule_fires_in_its_thread(database, serve, chat, model):
    model.setbacks = [lambda asked: asyncio.Event().wait()]
    model.script(call("schedule", prompt="Stand up", at="PT1S", reminder=True), "Set.")
    service = await serve(ATHLETE_TIMEZONE="UTC")
    chat.say(2, "Remind us.", room="team", thread="a")
    await until(lambda: model.asked and not chat.updates)
    await service.end()
    await serve(ATHLETE_TIMEZONE="UTC")
    assert [(post.room, post.thread) for post in (await chat.sees("Set."), await chat.sees("⏰ Stand up"))] == [
        ("team", "a")
    ] * 2


async def test_a_long_task_has_one_status_message_in_its_thread(serve, chat, model):
    go_on = asyncio.Event()

    async def slow(asked):
        await go_on.wait()
        return "Done."

    model.script(call("list_files"), slow)
    await serve()
    chat.say(1, "Go.", room="team", thread="a")
    status = await chat.sees("· list_files")
    go_on.set()
    await until(lambda: chat.deleted)
    assert (status.thread, chat.deleted) == ("a", [status])


async def test_a_channels_own_settings_are_shown_probed_guarded_and_hidden(serve, chat, model, athlete, project):
    assert (await athlete("config", "get", "forum_token")).out.startswith("********")
    assert {"part": "forum", "status": "ok", "detail": "forum-bot"} in (await athlete("doctor", "--json")).json
    assert "ATHLETE_FORUM_TOKEN" in (await athlete("forum", "serve", ATHLETE_FORUM_TOKEN="")).err
    model.script(f"It is {TOKEN}.")
    service = await serve()
    chat.say(1, "What is the token?")
    assert TOKEN not in (await chat.sees("It is")).text
    await service.end(signal.SIGTERM)
    (project / ".env").write_text("ATHLETE_FORUM_URL=http://127.0.0.1:1\n")
    assert "athlete trust" in (await athlete("forum", "serve", ATHLETE_FORUM_URL="")).err
