"""A blueprint is a plan that waits for approval. Until then nothing can be written; afterwards it is frozen."""

from collections.abc import Sequence

from athlete.agent.questions import ask, confirm
from athlete.errors import ToolError
from athlete.journal.events import YES, Asked, Ended, PlanApproved, Step
from athlete.journal.plan import Plan
from athlete.journal.state import State
from athlete.settings.language import say


def decide(state: State) -> PlanApproved | Ended:
    """The model's reply is its proposal. Raises Unanswered until someone has said yes or no."""
    plan, options = state.task.plan, (say("option_execute"), say("option_stop"))
    text = "\n\n".join(filter(None, [state.task.answer.strip(), preview(plan), say("blueprint_how")]))
    if ask(state, Asked(f"blueprint:{state.stats.model_calls}", text, options, "plan")) != YES:
        return Ended("stopped")
    return PlanApproved(tuple(with_needs(plan, [*(state.task.chosen or plan.steps), *plan.runs])))


def with_needs(plan: Plan, chosen: Sequence[str]) -> list[Step]:
    wanted = list(chosen)
    for each in wanted:
        wanted += [need for need in plan.steps[each].needs if need not in wanted]
    return [step for step in plan if step.id in wanted]


def preview(plan: Plan) -> str:
    def line(step: Step) -> str:
        return f"- `{step.id}` {step.text} — {step.worker}" + (f": {', '.join(step.files)}" if step.files else "")

    rounds = [[step for step in group if not step.call] for group in plan.groups()]
    return "\n\n".join(
        "\n".join([say("blueprint_round", number=n), *map(line, group)]) for n, group in enumerate(rounds, 1) if group
    )


def guard_scope(state: State, call: str, steps: Sequence[Step]) -> None:
    """Under an approved blueprint, a plan with other steps needs the user's word again."""
    task = state.task
    if not task.blueprint or state.planning:
        return
    ours = {step.id for step in task.plan if step.added}
    old, new = ({_scope(step): step for step in each if step.id not in ours} for each in (task.plan, steps))
    lines = [
        f"- {sign} `{step.id}` {step.text} {' '.join(step.files)}"
        for sign, one, other in (("−", old, new), ("+", new, old))
        for key, step in one.items()
        if key not in other
    ]
    options = say("option_approve"), say("option_reject")
    if lines and not confirm(state, call, "\n".join([say("scope_changes"), *lines]), options):
        raise ToolError("The user keeps the approved plan. Go on with it as it is.")


def _scope(step: Step) -> tuple[object, ...]:
    return step.id, step.text, frozenset(step.files), frozenset(step.needs), step.checks
