import pytest

from tests.standins.model import call, delta, stream


def busy(asked):
    return call("read_file", path=f"missing-{asked.step}")


@pytest.mark.parametrize("cycle", [1, 2])
async def test_the_same_calls_again_and_again_are_halted_with_the_reason(run, model, cycle):
    session = await run(lambda asked: call("write_file", path=f"a{asked.step % cycle}", content="x"))
    assert (session.row.status, "keeps repeating" in session.state.question.text) == ("waiting", True)
    assert len(model.asked) <= 10
    ended = await run(text="/reject", session=session)
    assert (ended.row.status, "keeps repeating" in ended.state.task.outcome.reason) == ("not_done", True)


async def test_the_same_check_between_different_edits_is_no_repeat(run):
    moves = [move for n in range(8) for move in (call("write_file", path="a", content=str(n)), call("list_files"))]
    assert (await run(*moves, "Done.")).row.status == "done"


async def test_at_its_token_limit_a_task_asks_and_only_a_yes_lets_it_go_on(run, model, monkeypatch):
    monkeypatch.setenv("ATHLETE_TASK_TOKENS", "5000")
    session = await run(busy)
    calls = len(model.asked)
    assert "ATHLETE_TASK_TOKENS" in session.state.question.text
    assert ((await run(text="What does that mean?", session=session)).row.status, len(model.asked)) == (
        "waiting",
        calls,
    )
    session = await run(text="/approve", session=session)
    assert (session.row.status, 10_000 <= session.state.task.usage.uncached < 15_000) == ("waiting", True)


async def test_the_daily_limit_counts_across_sessions(run, monkeypatch):
    monkeypatch.setenv("ATHLETE_DAILY_TOKENS", "100")
    assert (await run()).row.status == "done"
    second = await run()
    assert "ATHLETE_DAILY_TOKENS" in second.state.question.text
    assert (await run(text="y", session=second)).row.status == "done"


async def test_stats_add_up_calls_tokens_and_cost(run, model, monkeypatch, capsys):
    for name, price in {"INPUT": "1000", "CACHED": "0", "OUTPUT": "5000"}.items():
        monkeypatch.setenv(f"ATHLETE_PRICE_{name}", price)
    await run(text="/stats", session=await run(call("list_files"), "Done."))
    read, shown = sum(asked.tokens for asked in model.asked), capsys.readouterr().err
    assert "2 to the model, 1 to tools" in shown
    assert f"{read:,} in ({40 / read:.0%} cached), 20 out" in shown
    assert f"Cost at the prices set: {((read - 40) * 1000 + 20 * 5000) / 1e6:.4f}" in shown


async def test_the_limits_hold_with_a_server_that_counts_no_tokens(run, monkeypatch):
    monkeypatch.setenv("ATHLETE_DAILY_TOKENS", "100")
    await run(lambda asked: stream(delta("stop", content="Done.")))
    assert (await run()).row.status == "waiting"
