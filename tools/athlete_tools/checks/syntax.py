"""Parses source and configuration files without running them. Runs in the worker."""

import ast
import json
import pkgutil
import subprocess
import tomllib
from collections.abc import Callable
from pathlib import Path

from athlete.text import decode

LARGEST = 20 << 20
GRAMMARS = {
    **dict.fromkeys((".js", ".mjs", ".cjs", ".jsx", ".tsx"), "tree_sitter_typescript:language_tsx"),
    **dict.fromkeys((".ts", ".mts", ".cts"), "tree_sitter_typescript:language_typescript"),
    ".go": "tree_sitter_go:language",
    ".rs": "tree_sitter_rust:language",
    ".java": "tree_sitter_java:language",
}
CODE = (
    ".py",
    ".sh",
    ".bash",
    *GRAMMARS,
    ".c",
    ".h",
    ".cc",
    ".cpp",
    ".hpp",
    ".cs",
    ".rb",
    ".php",
    ".swift",
    ".kt",
    ".vue",
)
"""Programs, which only a command can really check."""


class NoParser(Exception):
    """The file's syntax cannot be judged."""


def faults(paths: list[Path]) -> list[str | None]:
    """Return each file's first syntax error: empty if it has none, and None if it could not be judged."""
    found: list[str | None] = []
    for path in paths:
        try:
            if path.suffix.lower() not in PARSERS or path.stat().st_size > LARGEST:
                raise NoParser
            PARSERS[path.suffix.lower()](path, path.read_bytes())
            found.append("")
        except NoParser:
            found.append(None)
        except Exception as error:  # each parser has errors of its own
            found.append(" ".join(str(error).split())[:300] or type(error).__name__)
    return found


def _json(path: Path, data: bytes) -> None:
    try:
        json.loads(decode(data))
    except ValueError:
        if path.name.startswith((".", "tsconfig", "jsconfig")) or path.parent.name.startswith("."):
            raise NoParser from None  # tools' own settings may hold comments
        raise


def _yaml(path: Path, data: bytes) -> None:
    import yaml

    try:
        list(yaml.compose_all(data, yaml.SafeLoader))
    except yaml.YAMLError:
        if b"{{" in data:
            raise NoParser from None  # a template
        raise


def _xml(path: Path, data: bytes) -> None:
    from lxml import etree

    etree.fromstring(data, etree.XMLParser(resolve_entities=False))


def _shell(path: Path, data: bytes) -> None:
    checked = subprocess.run(["bash", "-O", "extglob", "-n"], input=data, capture_output=True, check=False)
    if checked.returncode:
        raise SyntaxError(decode(checked.stderr))


def _by_grammar(path: Path, data: bytes) -> None:
    from tree_sitter import Language, Parser

    load_grammar = pkgutil.resolve_name(GRAMMARS[path.suffix.lower()])
    node = Parser(Language(load_grammar())).parse(data).root_node
    while child := next((each for each in node.children if each.has_error), None):
        node = child
    if node.has_error:
        raise SyntaxError(f"syntax error near line {node.start_point[0] + 1}")


PARSERS: dict[str, Callable[[Path, bytes], object]] = {
    ".py": lambda path, data: compile(ast.parse(data, path.name), path.name, "exec", dont_inherit=True),
    ".toml": lambda path, data: tomllib.loads(decode(data)),
    **dict.fromkeys((".json", ".ipynb"), _json),
    **dict.fromkeys((".yaml", ".yml"), _yaml),
    **dict.fromkeys((".xml", ".svg"), _xml),
    **dict.fromkeys((".sh", ".bash"), _shell),
    **dict.fromkeys(GRAMMARS, _by_grammar),
}
