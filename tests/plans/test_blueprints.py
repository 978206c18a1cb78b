from tests.plans.script import cast, files, of_lead, plan, step, write

STEPS = step("a"), step("b", "a"), step("c")


async def test_nothing_is_written_until_the_blueprint_is_approved(athlete, model, project):
    model.script(cast([write("early"), plan(*STEPS), "My proposal.", "Done."]))
    proposed = await athlete("run", "Go.", "--plan")
    assert (proposed.status, files(project), len(model.asked)) == (4, {}, 3)
    assert "Round 1:\n- `a` Step a. — teammate: a\n- `c` Step c. — teammate: c\n\nRound 2:\n- `b`" in proposed.out
    assert ((await athlete("approve")).status, sorted(files(project)), len(of_lead(model))) == (0, ["a", "b", "c"], 4)


async def test_a_message_refines_it_and_some_steps_can_be_chosen(run, model, project):
    session = await run(cast([plan(*STEPS), "First.", "Second.", "Done."]), text="/plan Go.")
    session = await run(text="Is c needed?", session=session)
    assert (session.state.question.text.startswith("Second."), "`c`" in session.state.question.text) == (True, True)
    assert (await run(text="/execute z", session=session)).row.status == "waiting"
    assert ((await run(text="/execute b", session=session)).row.status, sorted(files(project))) == ("done", ["a", "b"])


async def test_a_change_of_scope_asks_again_and_is_recorded_beside_the_blueprint(run, model, project):
    session = await run(text="/plan")
    await run(cast([plan(step("a")), "Proposal.", plan(step("a"), step("d")), "Done."]), session=session)
    session = await run(text="/execute", session=session)
    assert ("+ `d`" in session.state.question.text, sorted(files(project))) == (True, ["a"])
    task = (await run(text="/approve", session=session)).state.task
    assert ([each.id for each in task.blueprint], task.decisions[0][1], sorted(files(project))) == (
        ["a"],
        "yes",
        ["a", "d"],
    )


async def test_a_blueprint_can_be_turned_down(run, project):
    session = await run(cast([plan(*STEPS), "Proposal."]), text="/plan Go.")
    assert ((await run(text="/reject", session=session)).row.status, files(project)) == ("stopped", {})
