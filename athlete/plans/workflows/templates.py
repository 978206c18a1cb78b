"""The Jinja templates of a workflow. They can come from a stranger, so they run in Jinja's sandbox."""

import json
import re
import shlex
from collections.abc import Iterator
from typing import Any

from jinja2 import StrictUndefined, TemplateError, Undefined, meta, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from athlete.errors import ToolError
from athlete.models.base import Json
from athlete.settings.language import say

EXPRESSION = re.compile(r"\{\{(.*?)\}\}", re.DOTALL)
SHELL_MARK = re.compile(
    r"""\\.|["'()]|\$\(|(?<!\S)\#[^\n]*|<<<
    |<<-?[ ]*(?P<quoted>["'\\]?)(?P<end>[^\W\d][\w-]*)[^\n]*\n.*?(?:^\t*(?P=end)$|(?P<open>\Z))""",
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)
FAULTS = (TemplateError, TypeError, ValueError, ArithmeticError, LookupError, AttributeError)


def as_text(value: object) -> str:
    """Return a value as it shows in a template: text as it is, None as nothing, and all else as JSON."""
    if isinstance(value, str | Undefined):
        return str(value)
    return "" if value is None else json.dumps(value, ensure_ascii=False, default=list)


class _Environment(ImmutableSandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        """Prefer a field to a method, so that `output.items` means the field of that name."""
        return obj[attribute] if isinstance(obj, dict) and attribute in obj else super().getattr(obj, attribute)


JINJA = _Environment(undefined=StrictUndefined, finalize=as_text)


def bare(expression: str) -> str:
    """Return an expression without the braces around it. A condition can be written with them or without."""
    return whole[1] if (whole := EXPRESSION.fullmatch(expression.strip())) else expression


def evaluate(expression: str, scope: Json) -> Any:
    """Return the value of one expression, as plain JSON data. Raises ToolError if it fails."""
    try:
        value = JINJA.compile_expression(bare(expression), undefined_to_none=False)(**scope)
        return json.loads(json.dumps(value, default=list))
    except FAULTS as error:
        raise ToolError(f"{expression.strip()[:80]}: {error}") from None


def text(template: str, scope: Json) -> str:
    """Fill in a template. Raises ToolError if it fails."""
    try:
        return JINJA.from_string(template).render(scope) if "{" in template else template
    except FAULTS as error:
        raise ToolError(f"{template.strip()[:60]}…: {error}") from None


def value(template: Any, scope: Json) -> Any:
    """Fill in all templates within a value. One that is a single expression keeps that expression's type."""
    if isinstance(template, dict):
        return {name: value(each, scope) for name, each in template.items()}
    if isinstance(template, list):
        return [value(each, scope) for each in template]
    if not isinstance(template, str):
        return template
    whole = template.count("{{") == 1 and EXPRESSION.fullmatch(template.strip())
    return evaluate(template, scope) if whole else text(template, scope)


def command(template: str, scope: Json) -> str:
    """Fill in a shell command, such that each value stays one argument and none is run.

    Each value goes into a shell variable, and only its name into the command.
    """
    assignments = []
    line = ""
    for number, piece in enumerate(EXPRESSION.split(template)):
        if number % 2:
            assignments.append(f"_{number}={shlex.quote(as_text(evaluate(piece, scope)))}\n")
            # It is one word alike without quotes, in double ones and in a here-document.
            word = f'${{_{number}+"$_{number}"}}'
            line += f"'{word}'" if _in_single_quotes(line) else word
        else:
            line += piece
    return "".join(assignments) + line


def _in_single_quotes(line: str) -> bool:
    """Whether the end of an unfinished command lies inside single quotes."""
    opened = [""]  # what would close each quote or bracket that is open
    at = 0
    while mark := SHELL_MARK.search(line, at):
        at = mark.end()
        sign = mark[0]
        inside = opened[-1]
        if sign == inside:
            opened.pop()
        elif inside == "'" or (inside == '"' and sign != "$(" and sign[0] != "\\"):
            at = mark.start() + 1  # it is only text here
        elif sign in ("'", '"', "(", "$("):
            opened.append(")" if "(" in sign else sign)
        elif mark["quoted"] and mark["open"] is not None:
            raise ToolError(say("flow_quoted_document", end=mark["end"]))
    return opened[-1] == "'"


def references(template: str) -> Iterator[tuple[str, str]]:
    """Each `inputs.NAME` and `steps.NAME` in a template, and each other name that it takes from outside."""
    tree = JINJA.parse(template)
    for node in tree.find_all((nodes.Getattr, nodes.Getitem)):
        if isinstance(node, nodes.Getattr | nodes.Getitem) and isinstance(node.node, nodes.Name):
            name = node.attr if isinstance(node, nodes.Getattr) else getattr(node.arg, "value", None)
            if node.node.name in ("inputs", "steps") and isinstance(name, str):
                yield node.node.name, name
    yield from (("", name) for name in sorted(meta.find_undeclared_variables(tree) - {"inputs", "steps", "mode"}))
