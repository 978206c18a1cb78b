"""The Chat Completions client, against servers that misbehave as real ones do."""

import asyncio
import contextlib
import json

import pytest
from aiohttp import web

from athlete.models.base import Request, Said
from athlete.models.providers import connect
from athlete.settings import sources
from tests.standins.model import KEY, call, delta, refusal, stream
from tests.standins.server import until

pytestmark = pytest.mark.usefixtures("no_pauses")


def fragment(name=None, arguments="", **fields):
    return delta(tool_calls=[fields | {"function": {"name": name, "arguments": arguments}}])


HALF_A_WRITE = fragment("write_file", '{"path": "a", "content": "ha', id="x", index=0)


@pytest.mark.parametrize(
    "setback",
    [
        lambda asked: refusal(429, "Slow down", {"Retry-After": "0"}),
        lambda asked: refusal(503, "Overloaded"),
        lambda asked: refusal(400, "Try again", {"x-should-retry": "true", "retry-after-ms": "1"}),
        lambda asked: stream(HALF_A_WRITE, done=False),
        lambda asked: stream(HALF_A_WRITE, delta("insufficient_system_resource")),
        lambda asked: stream(delta(content="Hal"), {"error": {"message": "Upstream died", "code": 502}}),
        lambda asked: web.Response(text='data: {"choices": [\n\n', content_type="text/event-stream"),
    ],
)
async def test_a_passing_failure_is_tried_again_and_leaves_no_trace(run, model, project, setback):
    model.setbacks = [setback]
    assert (await run("Whole.")).state.task.outcome.answer == "Whole."
    assert model.asked[0].body == model.asked[1].body
    assert list(project.iterdir()) == []


@pytest.mark.parametrize(
    ("failure", "cure"),
    [
        (lambda asked: refusal(402, "Insufficient Balance"), "out of credit"),
        (lambda asked: refusal(429, "Quota", code="insufficient_quota"), "out of credit"),
        (lambda asked: refusal(404, "No such model"), "ATHLETE_MODEL"),
        (lambda asked: refusal(429, "Tomorrow", {"Retry-After": "86400"}), "in a while"),
        (lambda asked: web.Response(text="<html>", content_type="text/html"), "ends in /v1"),
        (lambda asked: stream(delta("content_filter")), "content filter"),
    ],
)
async def test_a_final_failure_is_not_tried_again(run, model, failure, cure):
    outcome = (await run(failure)).state.task.outcome
    assert (outcome.status, cure in outcome.reason, len(model.asked)) == ("failed", True, 1)


async def test_a_call_cut_by_the_output_limit_does_not_run(use, project):
    whole = fragment("write_file", '{"path": "b", "content": ""}', id="y", index=1)
    results = await use(lambda asked: stream(whole, HALF_A_WRITE, delta("length")))
    assert all("output limit" in result for result in results)
    assert list(project.iterdir()) == []


async def test_an_answer_cut_by_the_output_limit_is_continued(run):
    session = await run(lambda asked: stream(delta("length", content="The first ha")), "lf and the second.")
    assert session.state.task.outcome.answer == "The first half and the second."


@pytest.mark.parametrize(
    "marks",
    [
        [{"id": "call_0", "index": 0}, {"index": 0}, {"id": "call_1", "index": 0}, {"index": 0}],
        [{"id": "call_0", "index": 0}, {"index": 0}, {"id": "call_0", "index": 1}, {"id": "call_0", "index": 1}],
        [{"id": "a"}, {}, {"id": "b"}, {"id": ""}],
        [{"index": 0}, {"index": 0}, {"index": 1}, {"index": 1}],
        [{}, {}, {}, {}],
    ],
)
async def test_calls_are_told_apart_whatever_their_ids_and_indexes(use, project, marks):
    for name in "ab":
        (project / name).write_text(name.upper())
    pieces = [("read_file", '{"path":'), (None, '"a"}'), ("read_file", '{"path":'), (None, '"b"}')]

    def reply(asked):
        return stream(*(fragment(*piece, **mark) for piece, mark in zip(pieces, marks, strict=True)), delta("stop"))

    assert await use(reply, reply) == ["A", "B", "A", "B"]


async def test_reasoning_and_signatures_go_back_after_a_restart(run, model):
    signature = {"google": {"thought_signature": "c2ln"}}
    thinking = delta(reasoning_content="Hm", reasoning_details=[{"type": "reasoning.encrypted", "data": "x"}])
    listing = fragment("list_files", "{}", id="a", index=0, extra_content=signature)
    session = await run(lambda asked: stream(thinking, delta(reasoning_content="m."), listing, delta("stop")), "Done.")
    await run(session=session)
    replayed = model.asked[-1].messages[2]
    assert (replayed["reasoning_content"], replayed["tool_calls"][0]["extra_content"]) == ("Hmm.", signature)
    assert replayed["reasoning_details"] == [{"type": "reasoning.encrypted", "data": "x"}]


async def test_comments_and_very_long_lines_are_read(use, project, monkeypatch):
    monkeypatch.setenv("ATHLETE_CONTEXT_TOKENS", "1000000")
    model_said = stream(
        fragment("write_file", f'{{"path": "a", "content": "{"长" * 400_000}"}}', id="a"), delta("stop")
    )
    model_said.text = ": OPENROUTER PROCESSING\r\n\r\n" + model_said.text
    await use(model_said, call("list_files"))
    assert (project / "a").read_text() == "长" * 400_000


@pytest.mark.parametrize(
    ("complaint", "cure"),
    [
        ("The `reasoning_content` in the thinking mode must be passed back", '"reasoning_content": ""'),
        ("Function call is missing a thought_signature", "skip_thought_signature_validator"),
        ("Function tools with reasoning_effort are not supported", '"reasoning_effort": "none"'),
        ("Use 'max_completion_tokens' instead", '"max_completion_tokens": 900'),
    ],
)
async def test_it_learns_from_a_refusal_what_the_server_wants(run, model, monkeypatch, complaint, cure):
    monkeypatch.setenv("ATHLETE_OUTPUT_TOKENS", "900")

    def fussy(move):
        return lambda asked: move if cure in asked.text else refusal(400, complaint)

    assert (await run(call("list_files"), fussy(call("read_file", path="a")), fussy("Done."))).row.status == "done"
    assert len(model.asked) == 4


@pytest.mark.parametrize("counts", [[90], [1500, 1400]])
async def test_a_prompt_that_ollama_cut_is_noticed(run, project, monkeypatch, counts):
    monkeypatch.setenv("ATHLETE_PROVIDER", "ollama")
    (project / "a").write_text("word " * 400)

    def counting(asked):
        usage = {"choices": [], "usage": {"prompt_tokens": counts[asked.step]}}
        return stream(fragment("read_file", '{"path": "a"}', id="a"), delta("stop"), usage)

    assert "OLLAMA_CONTEXT_LENGTH" in (await run(counting)).state.task.outcome.reason


@pytest.mark.parametrize("thought", [2000, 40_000])
async def test_reasoning_that_ollamas_template_leaves_out_is_no_cut(run, monkeypatch, thought):
    monkeypatch.setenv("ATHLETE_PROVIDER", "ollama")

    def thinking(count, move):
        usage = {"choices": [], "usage": {"prompt_tokens": count}}
        return lambda asked: stream(delta(reasoning="m" * thought), move, delta("stop"), usage)

    listing, done = fragment("list_files", "{}", id="a"), delta(content="Done.")
    first = await run(thinking(2500, listing), thinking(2550 + thought // 4, done), thinking(2900, done))
    assert (await run(text="word " * 300, session=first)).row.status == "done"


async def test_pieces_of_reasoning_details_go_back_as_whole_blocks_until_they_are_refused(run, model):
    head, sealed = {"type": "reasoning.text", "index": 0}, {"type": "reasoning.encrypted", "data": "x", "index": 0}
    pieces = [head | {"text": "H", "signature": ""}, head | {"text": "m."}, head | {"signature": "c2ln"}, sealed]
    thinking = stream(*(delta(reasoning_details=[p]) for p in pieces), fragment("list_files", "{}"), delta("stop"))
    complaint = "The block is bound to a different conversation."
    session = await run(thinking, lambda asked: refusal(400, complaint) if "c2ln" in asked.text else "Done.")
    assert model.asked[1].messages[2]["reasoning_details"] == [head | {"text": "Hm.", "signature": "c2ln"}, sealed]
    assert session.row.status == "done"


async def test_sessions_that_are_refused_at_once_all_profit_from_the_lesson(model, project):
    async def fussy(asked):
        await until(lambda: len(model.asked) >= 3)
        return "Done." if "reasoning_effort" in asked.body else refusal(400, "Tools need another reasoning_effort")

    model.script(fussy)
    async with contextlib.aclosing(connect(sources.load(project, {}))) as client:
        replies = await asyncio.gather(*(client.complete(Request("Help.", [], [Said("Hi.")]), []) for _ in range(3)))
    assert [reply.text for reply in replies] == ["Done."] * 3


async def test_a_lesson_that_openrouter_passes_on_is_learnt_even_at_the_last_try(run, model):
    raw = json.dumps({"error": {"message": "Tools need another reasoning_effort"}})
    passed_on = refusal(400, "Provider returned error", metadata={"raw": raw, "provider_name": "OpenAI"})
    model.setbacks = [*[lambda asked: refusal(503, "Overloaded")] * 4, passed_on]
    assert (await run("Done.")).row.status == "done"


async def test_a_long_complaint_is_not_cut_inside_the_key(run):
    outcome = (await run(lambda asked: refusal(401, "x" * 280 + KEY))).state.task.outcome
    assert ("[key hidden]" in outcome.reason, KEY[:12] in outcome.reason) == (True, False)


@pytest.mark.parametrize("ending", ["[" * 1500, "[" * 900 + "]" * 900 + "}"])
async def test_a_call_that_is_nested_too_deeply_spoils_no_later_message(run, model, any_wire, ending):
    session = await run(("read_file", '{"path": ' + ending), "Could not.", "Hello.")
    assert ("Bad arguments" in model.asked[-1].last, session.row.status) == (True, "done")
    assert (await run(session=session)).state.task.answer == "Hello."


@pytest.mark.parametrize("count", [10**9, 10**30, -5, "many", 1.5])
@pytest.mark.parametrize("name", ["prompt_tokens", "completion_tokens"])
async def test_an_absurd_token_count_is_replaced_by_a_guess(run, model, name, count):
    usage = {"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 1, name: count}}
    session = await run(lambda asked: stream(delta("stop", content="Hi."), usage))
    assert 0 < session.state.task.usage.uncached < 10_000
    assert ((await run(session=session)).row.status, len(model.asked)) == ("done", 2)
