"""Where a download is kept. The web tools and the browser both ask here."""

import shutil
from pathlib import Path
from urllib.parse import unquote

from athlete.errors import ToolError
from athlete.workspace.names import numbered, safe_name
from athlete.workspace.paths import Workspace, replacing


def require_new(workspace: Workspace, path: str | None) -> None:
    """Raise ToolError if `path` is given and cannot be a new file."""
    if path and (workspace.writable(path).exists() or path.endswith("/")):
        raise ToolError(f"{path} exists already, or is a folder. Give the path of a new file, or none.")


def keep(workspace: Workspace, body: Path, path: str | None, offered: str) -> str:
    """Move `body` to `path`, or else to downloads/ under the name that its server offered, and say where it is."""
    # Many servers percent-encode a name that is not ASCII, and browsers decode it.
    names = numbered(path or f"downloads/{safe_name(unquote(offered)).lstrip('.')}")
    target = next(real for real in map(workspace.writable, names) if not real.exists())
    with replacing(target) as draft:
        shutil.move(body, draft)
    return f"Saved {workspace.name(target)} ({target.stat().st_size:,} bytes)."
