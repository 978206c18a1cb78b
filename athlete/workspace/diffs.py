"""Changes to files, as unified diffs."""

import difflib
import re

from athlete.settings.language import say
from athlete.settings.sources import MCP_FILE, sets_keys
from athlete.text import decode, encoding_of
from athlete.workspace.limits import FORMER_LOGIN
from athlete.workspace.snapshots import Edit
from athlete.workspace.snapshots.copies import Copies
from athlete.workspace.snapshots.versions import facts

LARGEST = 100 << 20  # bytes of a file whose lines are compared


def diff(name: str, old: bytes | None, new: bytes | None) -> str:
    """Return the unified diff between two contents of a file. None stands for no file."""
    sides = []
    for data in (old or b"", new or b""):
        if not (encoding := encoding_of(data)):
            return f"Binary file {name}: {len(old or b''):,} → {len(new or b''):,} bytes\n"
        sides.append(re.findall(r"[^\n]*\n|[^\n]+", data.decode(encoding, "replace")))
    old_name = "/dev/null" if old is None else f"a/{name}"
    new_name = "/dev/null" if new is None else f"b/{name}"
    lines = list(difflib.unified_diff(sides[0], sides[1], old_name, new_name))
    if not lines and old != new:  # such as an empty file that was added
        lines = [f"--- {old_name}\n+++ {new_name}\n"]
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


def diff_of(edit: Edit, copies: Copies) -> str:
    """The diff of a recorded edit. That of a file with keys, or of a very large one, shows no content."""
    sizes = [facts(version).size if version else 0 for version in (edit.before, edit.after)]
    if max(sizes) > LARGEST:
        return f"Binary file {edit.path}: {sizes[0]:,} → {sizes[1]:,} bytes\n"
    old, new = (copies.read(version) for version in (edit.before, edit.after))
    if (edit.before and old is None) or (edit.after and new is None):
        return say("no_copy", files=edit.path) + "\n"
    if any(is_key_file(edit.path, data) for data in (old, new) if data):
        return say("diff_has_keys", path=edit.path) + "\n"
    return diff(edit.path, old, new)


def is_key_file(name: str, data: bytes) -> bool:
    """Whether a file of the workspace is one of those that hold keys, which go into no diff and no worktree."""
    is_settings = name.rpartition("/")[2].startswith(".env")
    return name in (MCP_FILE, FORMER_LOGIN) or (is_settings and sets_keys(decode(data)))
