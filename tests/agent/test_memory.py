"""Memories and past sessions: what is kept, who finds it, and what the user is shown."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

from athlete import app
from athlete.host.client import Client
from athlete.identity.conversations import new_local_session
from athlete.identity.users import OWNER
from athlete.journal.events import Learned
from athlete.settings import sources
from athlete.store import memory_index, terms
from athlete.store.memory_index import Passage
from athlete.store.opening import open_store
from athlete.store.store import SessionRow, StalePosition
from tests.standins.model import call, refusal

TEA = call("remember", text="Drinks oolong, 不喝咖啡")


@pytest.fixture
def store(project):
    with open_store(sources.load(project, {})) as opened:
        yield opened


def system(asked):
    return asked.messages[0]["content"]


async def test_a_memory_reaches_the_next_session_and_leaves_the_running_one_alone(run, model, store):
    first = await run([TEA, TEA, call("remember", text="Ask\u200b for\nthe CSV", lesson=True)], "Noted.")
    assert first.state.task.outcome.receipt.endswith(
        "\nRemembered: Drinks oolong, 不喝咖啡\nLesson remembered: Ask for the CSV"
    )
    assert Learned("Ask for the CSV") in first.state.task.remembered
    assert "Remembered" not in (await run("Hello.", session=first)).state.task.outcome.receipt
    (bare,) = set(map(system, model.asked))
    await run("Hello.")
    assert (system(model.asked[-1]).startswith(bare), system(model.asked[-1]).count("oolong")) == (True, 1)


async def test_the_newest_memories_fill_the_prompt_and_survive_compaction(run, model, store):
    await store.write_passages([Passage(OWNER.id, "fact", f"note {n} " + "x" * 90) for n in range(100)])
    session = await run("Hello.", text="word " * 6000)
    await store.write_passages([Passage(OWNER.id, "fact", "later")])
    model.window = 6000
    await run("Hello.", session=session)
    assert any(b"Compacted" in event for _, event in await store.events(session.row.id, 0, 99))
    opening = system(model.asked[-1])
    assert opening == system(model.asked[0])
    assert ("note 99 " in opening, "note 0 " in opening, "61 older notes" in opening) == (True, False, True)


@pytest.mark.parametrize(
    "move", [lambda _: refusal(400, "No."), call("ask_user", question="Well?"), call("list_files")]
)
async def test_the_user_sees_a_memory_however_the_task_leaves_off(run, capsys, move):
    assert (await run(TEA, move)).row.status != "done"
    assert "Remembered: Drinks oolong" in "".join(capsys.readouterr())


async def test_recall_finds_requests_answers_and_memories_until_a_session_is_removed(database, run, use, store):
    old = await run(TEA, "filler " * 500 + "Booked the hotels.", text="帮我整理第三季度的预算表")
    queries = [call("recall", query=query) for query in ("预算", 'hotel* OR "', "啡", "job")]
    request, answer, fact, own = await use(queries)
    assert f"request in session {old.row.id}: 帮我整理" in request
    assert (answer.endswith("Booked the hotels."), "fact: Drinks" in fact, own[:7]) == (True, True, "Nothing")
    await store.delete([old.row.id])
    assert [found[:5] for found in await use(queries[:3])] == ["Nothi", "Nothi", "Found"]


async def test_recall_finds_what_the_user_said_in_reply_to_a_question(run, use):
    waiting = await run(call("ask_user", question="Which passport?"), "Booked.")
    await run(session=waiting, text="The Norwegian one")
    assert (await use(call("recall", query="passport"))).endswith("The user answered: The Norwegian one")


@pytest.mark.parametrize("instead", ["", "Likes tea"])
async def test_a_forgotten_or_edited_memory_leaves_no_word_in_the_database(project, instead):
    with open_store(sources.load(project, {})) as store:
        await store.write_passages([Passage(OWNER.id, "fact", "Takes warfarin")])
        await store.write_passages([Passage(OWNER.id, "fact", instead, id=1)])
    assert b"warfarin" not in store.backend.file.read_bytes()


async def test_a_scheduled_runs_answer_is_recalled_and_its_repeated_prompt_is_not(project, model, store):
    model.script("The parcel is in Oslo.")
    row = structs.replace(new_local_session(project), kind="scheduled", schedule="hourly")
    async with app.open_host(sources.load(project, {}), project) as host:
        await Client(host, "terminal").submit(row, "Track the parcel.")
        await host.run_until_idle(row)
    assert [each.kind for each in await store.search(OWNER.id, ["parcel"], 8)] == ["answer"]


async def test_forgetting_names_each_memory_once_and_a_wrong_number_as_it_was_typed(athlete, store):
    await store.write_passages([Passage(OWNER.id, "fact", "Likes tea")])
    assert "number 一." in (await athlete("memory", "forget", "一")).err
    assert (await athlete("memory", "forget", "1", "1")).out == "Forgotten: Likes tea\n"


async def test_bad_input_and_read_only_mode_keep_nothing(use, store, monkeypatch):
    told = await use([call("remember", text=" "), call("remember", text="x" * 501), call("recall", query="*?")])
    monkeypatch.setenv("ATHLETE_MODE", "read-only")
    assert all(each.startswith("Error") for each in [*told, await use(TEA)])
    assert await store.memories(OWNER.id) == []


async def test_a_memory_commits_with_its_event_or_not_at_all(store):
    row = SessionRow("s", "terminal", "s", "/w", 1.0)
    await store.append(row, 0, [b"event"], recallable=[Passage(OWNER.id, "fact", "first")])
    with pytest.raises(StalePosition):
        await store.append(row, 0, [b"other"], recallable=[Passage(OWNER.id, "fact", "second")])
    assert [each.text for each in await store.memories(OWNER.id)] == ["first"]


async def test_an_old_rare_word_outranks_many_new_common_ones(store):
    texts = ["zebra", *["what is the plan"] * 600]
    await store.write_passages([Passage(OWNER.id, "request", text, "s") for text in texts])
    assert (await store.search(OWNER.id, terms.sought("what is the zebra"), 3))[0].text == "zebra"


def test_any_text_is_found_by_its_chinese_words_and_no_query_is_an_error(store):
    @given(st.text(), st.text("预算表茶", min_size=1, max_size=4), st.text())
    def holds(before, word, after):
        def work(db):
            memory_index.write(db, [Passage(OWNER.id, "request", f"{before}的{word}的{after}", "s")])
            found = [
                len(memory_index.search(db, OWNER.id, terms.sought(each), 1)) for each in (word, f"{before} {word}")
            ]
            memory_index.unindex(db, ["s"])
            return found

        assert store._transact(work) == [1, 1]

    holds()


async def test_the_command_line_lists_adds_edits_and_forgets(athlete, store):
    await store.write_passages([Passage(OWNER.id, "fact", "Likes tea"), Passage("telegram-2", "fact", "Private")])
    assert (await athlete("memory", "add", "住在", "杭州", "-18")).out == "Remembered: 住在 杭州 -18\n"
    await athlete("memory", "edit", "3", "Lives in Oslo")
    assert [(await athlete("memory", "forget", number)).status for number in "12"] == [0, 2]
    assert [(m["id"], m["text"]) for m in (await athlete("memory", "list", "--json")).json] == [(3, "Lives in Oslo")]
    assert await store.search(OWNER.id, ["杭州", "tea"], 9) == []


async def test_the_owner_is_one_user_everywhere_and_nobody_reaches_anothers_memory(serve, chat, model, run):
    async def says(user, text, reply):
        chat.bubbles.clear()
        chat.say(user, text)
        return (await chat.sees(reply)).text

    await run(call("remember", text="locker alpha"), "Noted.", text="My locker is amber.")
    model.script(call("recall", query="locker"), lambda asked: f"Seen: {asked.results[-1]}")
    await serve()
    await says(2, "/记忆 添加 locker beta", "locker beta")
    await says(2, "/memory forget 2", "2")
    await says(2, "/memory edit 2 mine now", "2")
    theirs = await says(2, "My locker is blue.", "Seen") + model.asked[-1].text
    owners = await says(1, "Look it up.", "Seen") + model.asked[-1].text
    assert set(re.findall(r"\b(alpha|amber|beta|blue)\b", theirs)) == {"beta", "blue"}
    assert set(re.findall(r"\b(alpha|amber|beta|blue)\b", owners)) == {"alpha", "amber"}
    assert (await says(1, "/memory", "locker")).strip() == "2. locker alpha"


async def test_a_memory_keeps_the_joiners_of_emoji_and_persian(run):
    text = "👩\u200d💻 می\u200cروم"
    assert text in (await run(call("remember", text=text), "Noted.")).state.task.outcome.receipt


STATED = {
    "in the same words": ("Book a table. Remember that my locker code is 4711.", "Noted: code 4711."),
    "in another language": ("记住：我的柜子密码是四七一一。", "好的，柜子密码四七一一。"),
}


@pytest.mark.parametrize(("request_", "answer"), STATED.values(), ids=STATED)
async def test_a_forgotten_fact_is_gone_from_prompts_searches_and_the_state_folder(
    database, run, model, athlete, project, request_, answer
):
    recall = call("recall", query="locker 4711 柜子 oolong")
    await run(TEA, "Noted.", text="I like oolong.")
    first = await run(call("remember", text="The locker code is 4711"), answer, text=request_)
    second = await run(recall, "Your locker code is 4711. Anything else?", text="What was it?")
    await run(text=f"/memory forget {(await athlete('memory', 'list', '--json')).json[-1]['id']}", session=first)
    for session in (first, second, None):
        model.script(lambda asked: "Done." if asked.messages[-1]["role"] == "tool" else recall)
        await run(text="And now?", session=session)
        assert ("四七一一" in model.asked[-1].text, "code is 4711" in model.asked[-1].text) == (False, False)
        assert ("code 4711" in model.asked[-1].text, "oolong, 不喝咖啡" in model.asked[-1].last) == (False, True)
    assert "Anything else?" in model.asked[-3].text
    state = sources.state_folder(sources.load(project, {}))
    stored = b"".join(file.read_bytes() for file in state.rglob("*") if file.is_file())
    assert [each for each in ("code is 4711", "code 4711", "四七一一") if each.encode() in stored] == []


async def test_a_service_that_is_running_forgets_too(serve, telegram, model, athlete):
    model.script(call("remember", text="The locker code is 4711"), "Noted.", "Okay!")
    await serve()
    telegram.say(1, "My locker code is 4711.")
    await telegram.sees("Noted.")
    (memory,) = (await athlete("memory", "list", "--json")).json
    await athlete("memory", "forget", str(memory["id"]))
    telegram.say(1, "Hello.")
    await telegram.sees("Okay!")
    assert "4711" not in model.asked[-1].text + (await athlete("sessions")).out


async def forget_all(athlete):
    await athlete("memory", "forget", *(str(each["id"]) for each in (await athlete("memory", "list", "--json")).json))


async def test_forgetting_reaches_the_message_before_and_a_number_that_was_repeated_alone(run, model, athlete):
    first = await run("Sorry to hear.", text="I was diagnosed with diabetes last week.")
    fact = call("remember", text="Has diabetes, and the insurance number 6222020200112233445")
    await run("unused", fact, "Noted.", text="Please keep that in mind.", session=first)
    second = await run("6222020200112233445（保险）。", text="我的号码是多少？")
    await forget_all(athlete)
    for session in (first, second):
        await run("Hello.", text="Hi.", session=session)
        assert not re.search("diabetes|62220202", model.asked[-1].text)


async def test_forgetting_a_short_memory_spares_what_only_shares_its_words(run, model, athlete, project):
    (project / "notes.md").write_text("Use Python 3.12 for the server.")
    session = await run(call("read_file", path="notes.md"), "You can use Python.", text="Should I use Python or Go?")
    await athlete("memory", "add", "Use Python")
    await forget_all(athlete)
    await run("Hello.", text="Hi.", session=session)
    assert "[forgotten]" not in model.asked[-1].text
