"""A server's tools in the registry's terms, with names and schemas that every provider accepts."""

import functools
import hashlib
import re
from dataclasses import dataclass, field
from typing import Any

import msgspec

from athlete.agent.registry import Tool
from athlete.errors import ToolError
from athlete.models.base import Json, ToolSpec, decode_json

LONGEST_NAME = 64
LONGEST_DESCRIPTION = 1024
NOT_AT_THE_TOP = ("anyOf", "oneOf", "allOf", "enum", "not")


@dataclass(frozen=True)
class ServerTool(Tool):
    """A tool of an MCP server. The server supplies its schema, and validates its arguments."""

    schema: Json = field(default_factory=dict)

    @functools.cached_property
    def spec(self) -> ToolSpec:
        schema = {key: value for key, value in _with_items(self.schema).items() if key != "$schema"}
        if rules := {key: schema.pop(key) for key in NOT_AT_THE_TOP if key in schema}:
            schema["description"] = f"Must also satisfy: {msgspec.json.encode(rules).decode()}"
        schema |= {"type": "object", "properties": schema.get("properties") or {}}
        return ToolSpec(self.name, self.description[:LONGEST_DESCRIPTION], schema)

    def parse(self, arguments: str) -> dict[str, Any]:
        try:
            return dict(decode_json(arguments.strip() or "{}", dict))
        except ValueError as error:
            raise ToolError(f"Bad arguments for {self.name}: {error}. Call it again with a JSON object.") from None


def safe_name(name: str, room: int) -> str:
    """Make a name that providers accept, of at most `room` characters.

    A name that has to change gets a digest, so that two never become one. None holds `__`, which separates.
    """
    plain = "_".join(re.findall(r"[A-Za-z0-9-]+", name))
    if plain == name and 0 < len(name) <= room:
        return name
    return f"{plain[: room - 7]}-{hashlib.sha256(name.encode()).hexdigest()[:6]}".lstrip("-")


def _with_items(schema: Any) -> Any:
    """Give every array in a schema an `items`.

    OpenAI refuses a whole request over one array that does not say what it holds.
    """
    if isinstance(schema, list):
        return [_with_items(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    inner = {key: _with_items(value) for key, value in schema.items()}
    return {"items": {}} | inner if schema.get("type") == "array" else inner
