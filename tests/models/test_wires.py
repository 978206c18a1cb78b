"""What holds for every wire format, and what is particular to Messages and Responses."""

import anthropic
import openai
import pytest

from tests import samples
from tests.standins.formats import Messages, Responses, events
from tests.standins.model import KEY, Model, call, refusal

pytestmark = pytest.mark.usefixtures("no_pauses")

WRITE = [("x", "write_file", '{"path": "a", "content": "text"}')]


@pytest.mark.slow
async def test_a_task_with_calls_images_a_skill_and_a_restart(run, model, project, any_wire):
    (project / "a.png").write_bytes(samples.picture())
    moves = (
        [call("list_files"), call("read_file", path="a.png")],
        call("load_skill", name="reports"),
        ("read_file", "{"),
    )
    session = await run(*moves, "Done.", "Again.")
    assert (session.state.task.usage.cached, session.state.task.usage.output) == (80, 40)
    assert session.state.task.usage.input == sum(asked.tokens for asked in model.asked)
    assert (await run(session=session)).state.task.outcome.answer == "Again."
    assert "base64" in model.asked[-1].text


async def test_a_session_can_change_model_and_provider_midway(run, model, monkeypatch):
    session = None
    for number, wire in enumerate(["messages", "responses", "chat", "messages", "messages", "responses"]):
        monkeypatch.setenv("ATHLETE_WIRE", wire)
        monkeypatch.setenv("ATHLETE_MODEL", f"model-{number}")
        session = await run(lambda asked: "Done." if asked.step % 2 else call("list_files"), session=session)
        assert session.row.status == "done"


async def test_thinking_goes_back_until_the_tools_change_and_the_prompt_is_cached(run, model, monkeypatch):
    monkeypatch.setenv("ATHLETE_PROVIDER", "anthropic")
    await run(call("list_files"), call("load_skill", name="reports"), call("read_file", path="a"), "Done.")
    assert [asked.text.count('"signature"') for asked in model.asked] == [0, 1, 0, 1]
    assert [asked.text.count("cache_control") for asked in model.asked] == [2, 3, 3, 3]


async def test_thinking_that_the_server_refuses_is_left_out(run, model, monkeypatch):
    monkeypatch.setenv("ATHLETE_PROVIDER", "anthropic")
    complaint = "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
    session = await run(call("list_files"), lambda asked: refusal(400, complaint) if "Hm." in asked.text else "Done.")
    assert (session.row.status, len(model.asked)) == ("done", 3)


async def test_encrypted_reasoning_goes_back(run, model, monkeypatch):
    monkeypatch.setenv("ATHLETE_PROVIDER", "openai")
    await run(call("list_files"), "Done.")
    assert "sealed for test-model" in model.asked[-1].text


@pytest.mark.parametrize(
    ("wire", "setback"),
    [
        ("messages", lambda asked: events(*Messages.reply(asked.sent, "", WRITE, 99)[:-2])),
        ("messages", lambda asked: events(*Messages.reply(asked.sent, "", WRITE, 99, "max_tokens"))),
        ("messages", lambda asked: events(*Messages.reply(asked.sent, "", WRITE, 99, "schema_enforcement_failed"))),
        ("messages", lambda asked: events({"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}})),
        ("responses", lambda asked: events(*Responses.reply(asked.sent, "", WRITE, 99)[:-1])),
        ("responses", lambda asked: events(*Responses.reply(asked.sent, "", WRITE, 99, "max_output_tokens"))),
        (
            "responses",
            lambda asked: events({"type": "response.failed", "response": {"error": {"code": "server_error"}}}),
        ),
        ("responses", lambda asked: events({"type": "error", "code": "server_error", "message": "Sorry"})),
    ],
)
async def test_a_broken_reply_writes_nothing_and_is_tried_again(run, model, project, monkeypatch, wire, setback):
    monkeypatch.setenv("ATHLETE_WIRE", wire)
    model.setbacks = [setback]
    assert ((await run("Whole.")).state.task.outcome.answer, list(project.iterdir())) == ("Whole.", [])


async def test_a_wrong_key_is_tried_once(run, model, monkeypatch, any_wire):
    monkeypatch.setenv("ATHLETE_API_KEY", "wrong")
    assert ((await run()).state.task.outcome.misconfigured, model.wrong_keys) == (True, 1)


async def test_the_fallback_takes_over_and_gets_only_its_own_key(run, model, monkeypatch):
    async with Model() as second:
        second.script(call("list_files"), "From the second.")
        monkeypatch.setenv("ATHLETE_FALLBACK_MODEL", "spare")
        monkeypatch.setenv("ATHLETE_FALLBACK_BASE_URL", f"{second.url}/v1")
        assert ((await run(lambda asked: refusal(402, "No credit"))).row.status, second.wrong_keys) == ("failed", 1)
        monkeypatch.setenv("ATHLETE_FALLBACK_API_KEY", KEY)
        assert (await run()).state.task.outcome.answer == "From the second."
    assert (len(model.asked), second.asked[0].body["model"]) == (2, "spare")


async def test_the_official_sdks_accept_the_stand_ins_streams(model):
    asking, made = [{"role": "user", "content": "Hi."}], call("read_file", path="长.txt")
    model.setbacks = [made, "Hello."] * 3
    async with openai.AsyncOpenAI(api_key=KEY, base_url=f"{model.url}/v1") as client:
        chats, responses = [], []
        for _ in range(2):
            async with client.chat.completions.stream(model="m", messages=asking) as stream:
                chats.append((await stream.get_final_completion()).choices[0].message)
        for _ in range(2):
            async with client.responses.stream(model="m", instructions="s", input=asking, store=False) as stream:
                responses.append(await stream.get_final_response())
    async with anthropic.AsyncAnthropic(api_key=KEY, base_url=model.url) as client:
        blocks = [{"type": "text", "text": "Hi."}]
        request = {"model": "m", "max_tokens": 9, "system": blocks, "messages": [{"role": "user", "content": blocks}]}
        messages = []
        for _ in range(2):
            async with client.messages.stream(**request, extra_headers={"x-api-key": KEY}) as stream:
                messages.append((await stream.get_final_message()).content)
    assert chats[0].tool_calls[0].function.arguments == responses[0].output[1].arguments == '{"path": "\\u957f.txt"}'
    assert (messages[0][0].thinking, messages[0][1].input) == ("Hm.", made[1])
    assert chats[1].content == responses[1].output_text == messages[1][1].text == "Hello."


@pytest.mark.parametrize("name", ["", "functions.read file"])
async def test_a_call_with_an_impossible_name_does_not_spoil_the_history(run, any_wire, name):
    assert (await run(call(name), "Done.")).row.status == "done"


async def test_a_blank_result_does_not_spoil_the_history(run, project, any_wire):
    (project / "a").write_text(" \n")
    assert (await run(call("read_file", path="a"), "Done.")).row.status == "done"


@pytest.mark.parametrize(("kind", "cure"), [("billing_error", "credit"), ("permission_error", "ATHLETE_API_KEY")])
async def test_a_final_error_inside_the_stream_is_not_tried_again(run, model, monkeypatch, kind, cure):
    monkeypatch.setenv("ATHLETE_WIRE", "messages")
    session = await run(lambda asked: events({"type": "error", "error": {"type": kind, "message": "No."}}))
    assert (cure in session.state.task.outcome.reason, len(model.asked)) == (True, 1)
