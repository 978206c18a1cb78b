"""Reads an answer that has to be JSON, and checks it against a schema."""

import re

import msgspec

from athlete.models.base import Json, decode_json


def parse(answer: str) -> object:
    """Decode an answer as JSON. Models put JSON in a code block, even when told not to."""
    block = re.search(r"```(?:json)?\n(.*)```\s*$", answer, re.DOTALL)
    return decode_json(block[1] if block and not answer.lstrip().startswith(("{", "[", '"')) else answer)


def fault(answer: str, schema: Json) -> str:
    """Return why an answer does not meet a schema, or an empty text if it does."""
    import jsonschema
    import referencing.exceptions

    try:
        # With a registry of its own, a `$ref` to an address is not fetched.
        validator = jsonschema.Draft202012Validator(schema, registry=referencing.Registry())
        error = jsonschema.exceptions.best_match(validator.iter_errors(parse(answer)))
    except (ValueError, referencing.exceptions.Unresolvable) as unreadable:
        return str(unreadable)
    return f"{error.json_path}: {error.message[:500]}" if error else ""


def demand(schema: Json) -> str:
    """Return the instruction that asks the model for an answer to this schema."""
    return f"Answer with JSON alone, to this schema: {msgspec.json.encode(schema).decode()}"
