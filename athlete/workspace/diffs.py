"""Changes to files, as unified diffs."""

import difflib
import re

from athlete.settings.language import say
from athlete.text import encoding_of
from athlete.workspace.snapshots import Edit
from athlete.workspace.versions import Versions


def diff(name: str, old: bytes | None, new: bytes | None) -> str:
    """A unified diff. None stands for no file."""
    sides = []
    for data in (old or b"", new or b""):
        if not (encoding := encoding_of(data)):
            return f"Binary file {name}: {len(old or b''):,} → {len(new or b''):,} bytes\n"
        sides.append(re.findall(r"[^\n]*\n|[^\n]+", data.decode(encoding, "replace")))
    heads = "/dev/null" if old is None else f"a/{name}", "/dev/null" if new is None else f"b/{name}"
    lines = list(difflib.unified_diff(sides[0], sides[1], *heads)) or [f"--- {heads[0]}\n+++ {heads[1]}\n"] * (
        old != new
    )
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


def diff_of(edit: Edit, versions: Versions) -> str:
    old, new = (versions.get(version) if version else None for version in (edit.before, edit.after))
    gone = (edit.before and old is None) or (edit.after and new is None)
    return say("no_copy", files=edit.path) + "\n" if gone else diff(edit.path, old, new)
