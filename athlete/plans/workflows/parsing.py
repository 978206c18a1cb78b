"""Reads a workflow's YAML, and says by line what is wrong with it."""

import contextlib
import graphlib
import re
from collections.abc import Callable, Container, Iterator, Mapping
from typing import Any

import msgspec
import yaml

from athlete.errors import BadRequest
from athlete.journal.workflow import KINDS, Flow, FlowStep, Type, reach
from athlete.models.base import decode_json
from athlete.settings.language import say

TYPES: dict[Type, Any] = {
    "string": str,
    "file": str,
    "integer": int,
    "number": float,
    "boolean": bool,
    "list": list,
    "object": dict,
}

Place = tuple[str | int, ...]
"""The way to a value in the file, such as `("steps", 2, "needs")`."""


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """`yes`, `no` and dates stay text, as in YAML 1.2, and a repeated key does not silently replace the first."""

    def resolve(self, kind: type[yaml.Node], value: str, implicit: object) -> str:
        tag: str = super().resolve(kind, value, implicit)
        plain = tag.endswith(":timestamp") or (tag.endswith(":bool") and value.lower() not in ("true", "false"))
        return "tag:yaml.org,2002:str" if plain else tag

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> object:
        seen = set[str]()
        for key, _ in node.value:
            if isinstance(key, yaml.MappingNode):
                raise yaml.MarkedYAMLError(problem=say("flow_needs_quotes"), problem_mark=key.start_mark)
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=say("flow_key_twice", name=key.value), problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def parse(text: str, source: str) -> Flow:
    """Raises BadRequest with a line for each fault."""
    root = None
    try:
        root = yaml.compose(text, _Loader)
        flow = msgspec.convert(yaml.load(text, _Loader), Flow)
        faults = list(_faults(flow))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise BadRequest(f"{source}:{line}: {error.problem}") from None
    except (ValueError, yaml.YAMLError) as error:
        what, _, where = str(error).partition(" - at `$")
        place = [int(index) if index else name for name, index in re.findall(r"\.(\w+)|\[(\d+)\]", where)]
        faults = [((*place, *re.findall(r"unknown field `(\w+)`", what)), what)]
    if faults:
        raise BadRequest("\n".join(f"{source}:{_line(root, place)}: {fault}" for place, fault in faults))
    return flow


def _line(node: yaml.Node | None, place: Place) -> int:
    line = 0
    for key in place:
        if isinstance(node, yaml.SequenceNode) and isinstance(key, int):
            node = node.value[key]
            line = node.start_mark.line
        elif isinstance(node, yaml.MappingNode) and (pair := next((p for p in node.value if p[0].value == key), None)):
            line, node = pair[0].start_mark.line, pair[1]
    return line + 1


def _faults(flow: Flow) -> Iterator[tuple[Place, str]]:
    needs, seen = flow.needs(), set[str]()
    reachable = _reachable(needs)
    for number, step in enumerate(flow.steps):
        for key, fault in _step_faults(step, needs, flow):
            yield ("steps", number, key), f"{step.id}: {fault}"
        if step.id in seen or not re.fullmatch(r"[^\W\d]\w*", step.id):
            yield ("steps", number), say("flow_bad_id", step=step.id)
        elif step.id not in reachable and set(needs[step.id]) <= needs.keys():
            yield ("steps", number), say("flow_unreachable", step=step.id)
        seen.add(step.id)
    for name, output in flow.outputs.items():
        yield from ((("outputs", name), fault) for fault in _dangling(output.value, flow, lambda: needs.keys()))
    for name, declared in flow.inputs.items():
        try:
            if declared.default is not None:
                typed(name, declared.default, declared.type)
        except BadRequest as error:
            yield ("inputs", name), str(error)
    if not flow.steps:
        yield ("steps",), say("flow_empty")


def _reachable(needs: Mapping[str, tuple[str, ...]]) -> set[str]:
    sorter, found = graphlib.TopologicalSorter(needs), set[str]()
    with contextlib.suppress(graphlib.CycleError):  # it then gives all that does not hang on the cycle
        sorter.prepare()
    while ready := sorter.get_ready():
        found.update(ready)
        sorter.done(*ready)
    return found


def _step_faults(step: FlowStep, needs: dict[str, tuple[str, ...]], flow: Flow) -> Iterator[tuple[str, str]]:
    from athlete.plans.workflows.templates import EXPRESSION, bare

    if len(step.kinds) != 1:
        yield "id", say("flow_one_kind", kinds=", ".join(KINDS))
    yield from (("needs", say("flow_unknown_step", step=need)) for need in needs[step.id] if need not in needs)
    for loop in step.repeat:
        if loop.max < 1:
            yield "repeat", say("flow_unbounded")
        if loop.start and loop.start not in reach(needs, step.id):
            yield "repeat", say("flow_bad_loop" if loop.start in needs else "flow_unknown_step", step=loop.start)
    if step.modes and "{" not in step.mode and step.mode not in step.modes:
        yield "modes", say("flow_bad_mode", mode=step.mode, modes=", ".join(step.modes))
    if step.align and "spec" not in step.given:
        yield "align", say("flow_no_spec")
    if step.schema:
        from jsonschema import Draft202012Validator as Validator

        if fault := next(Validator(Validator.META_SCHEMA).iter_errors(step.schema), None):
            yield "schema", fault.message

    def readable() -> set[str]:  # what has ended before it, or may have in an earlier round of a loop
        before = reach(needs, step.id)
        looping = [other.id for other in flow.steps for loop in other.repeat if (loop.start or other.id) in before]
        return (before - {step.id}).union(*(reach(needs, each) for each in looping if step.id in reach(needs, each)))

    conditions = [("if", step.condition), *(("repeat", loop.condition) for loop in step.repeat)]
    templates = [(key, f"{{% if {bare(each)} %}}{{% endif %}}") for key, each in conditions if each]
    templates += [(key, getattr(step, key)) for key in (*KINDS, "mode", "model") if key != "run"]
    templates += [("run", each[0]) for each in EXPRESSION.finditer(step.run)]  # the rest is the shell's, as is ${#x}
    templates += [("expect", each) for each in step.expect]
    templates += [(key, each) for key, given in (("with", step.given), ("modes", step.modes)) for each in _texts(given)]
    for key, template in templates:
        yield from ((key, fault) for fault in _dangling(template, flow, readable, needs[step.id]))


def _dangling(
    template: str, flow: Flow, readable: Callable[[], Container[str]], near: Container[str] = ()
) -> Iterator[str]:
    if "{" not in template:
        return
    from jinja2 import TemplateError

    from athlete.plans.workflows.templates import references

    try:
        for scope, name in references(template):
            known = name in flow.inputs if scope == "inputs" else scope and (name in near or name in readable())
            if not known:
                yield say("flow_dangling", reference=f"{scope}.{name}".lstrip("."))
    except TemplateError as error:
        yield str(error)


def _texts(given: object) -> Iterator[str]:
    if isinstance(given, str):
        yield given
    for each in given.values() if isinstance(given, dict) else given if isinstance(given, list) else ():
        yield from _texts(each)


def typed(name: str, given: object, kind: Type) -> object:
    """A value as its declared type. Typed at a command line, a list or an object is JSON."""
    try:
        given = decode_json(given) if isinstance(given, str) and kind in ("list", "object") else given
        given = str(given) if kind == "string" and type(given) is int else given
        return msgspec.convert(given, TYPES[kind], strict=False)
    except ValueError:
        raise BadRequest(say("flow_bad_value", name=name, kind=kind)) from None
