"""A session's folders, and the one way from a path that the model wrote to a real one."""

import contextlib
import functools
import hashlib
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import platformdirs

from athlete.errors import ToolError
from athlete.workspace import limits
from athlete.workspace.limits import Access, AccessRules

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

ATTACHMENTS = "inbox"
"""The folder of a workspace that holds what the user sent."""
HISTORY = "history"
"""The file of the state that holds the lines typed at a terminal."""
READINGS = "mineru"
"""The folder of the state that holds the documents which MinerU has read."""
DRAFT = re.compile(r"\.athlete-[0-9a-f]{12}")
"""The name of a file that is still being written."""
ASK_FOR_IT = "The user can attach what you need, or copy it into the workspace."
RUN_OUTSIDE = "If only that path will do, give run_shell outside=true, which asks the user."
TMP = Path("/tmp")
TMPDIR = re.compile(r"^\$(TMPDIR|\{TMPDIR\})(?=/|$)")


@dataclass(frozen=True)
class Workspace:
    """The folder that a session works in, its private folders, and the rules on what it may read and write."""

    root: Path
    state: Path
    """Athlete's state folder, of which the session sees only its own corners."""
    session: str
    shared: tuple[Path, ...] = ()
    """Further folders that can be read, such as skills."""
    sandbox: str = "auto"
    """The setting: auto, the name of a back end, none or off."""
    hidden: tuple[Path, ...] = ()
    """Such as the owner's project, which may lie in a folder that is otherwise readable."""
    protect: tuple[str, ...] = ()
    """Patterns of files that change only with approval."""
    temporary: bool = False
    """The state folder is removed afterwards, and the worktrees with it."""

    writes: tuple[tuple[str, ...], ...] = ()
    """Patterns of all that may be written: those of the step, and of each step that it runs within."""
    read_only: tuple[Path, ...] = ()
    """Further paths that the sandbox keeps one command from changing."""

    @property
    def in_state_folder(self) -> bool:
        """Whether it is a folder that Athlete made for a guest or a group, in which no person works by hand."""
        return self.root.is_relative_to(self.state)

    def forbids(self, name: str) -> bool:
        """Whether this name in the workspace lies outside what the step may write."""
        return not all(_spec(patterns).match_file(name) for patterns in self.writes)

    @property
    def protected(self) -> list[Path]:
        """The protected paths that the sandbox keeps read-only.

        Finding those behind `**` would take a walk, so changes to them are put back afterwards.
        """
        found = []
        for pattern in self.protect:
            if "**" in pattern or ".." in pattern or not pattern.strip("/."):
                continue
            for path in self.root.glob(pattern.strip("/")):
                name = f"{self.name(path)}/" if path.is_dir() else self.name(path)
                if self.protects(name):
                    found.append(path)
        return found

    def protects(self, name: str) -> bool:
        """Whether ATHLETE_PROTECT covers this name in the workspace."""
        return bool(self.protect) and _spec(self.protect).match_file(name)

    @functools.cached_property
    def scratch(self) -> Path:
        """The session's own folder in the state folder."""
        return self.state / "sessions" / self.session

    @functools.cached_property
    def temp(self) -> Path:
        """What commands know as $TMPDIR, and under bubblewrap as /tmp too."""
        return self.scratch / "tmp"

    @functools.cached_property
    def results(self) -> Path:
        """Where results go that are too long for the model to read at once."""
        return self.scratch / "results"

    @functools.cached_property
    def trees(self) -> Path:
        """The folder of the session's worktrees.

        It lies outside the state, as a user may have to fetch work from it.
        """
        if self.temporary:
            return self.state / "worktrees" / self.session
        return platformdirs.user_data_path("athlete-worktrees").resolve() / self.session

    @functools.cached_property
    def cache(self) -> Path:
        """What commands know as $XDG_CACHE_HOME. The sessions of a workspace share it."""
        return self.state / "caches" / key_of(self.root)

    @functools.cached_property
    def _fixed_limits(self) -> AccessRules:
        shared = {folder: Access.READ for folder in self.shared if not folder.is_relative_to(self.root)}
        own = {self.temp: Access.WRITE, self.cache: Access.WRITE, self.trees: Access.WRITE, self.results: Access.READ}
        return limits.machine() | shared | dict.fromkeys([self.state, *self.hidden], Access.HIDDEN) | own

    def limits(self) -> AccessRules:
        """Return what the session may read and write, given the files that hold keys now."""
        return self._fixed_limits | limits.project(self.root)

    def readable(self, path: str) -> Path:
        """Return the real path for one that the model wrote. Raises ToolError if it may not be read."""
        return self._resolve(path, Access.READ)

    def writable(self, path: str) -> Path:
        """Return the real path for one that the model wrote. Raises ToolError if it may not be written."""
        real = self._resolve(path, Access.WRITE)
        if real.is_relative_to(self.root) and self.forbids(self.name(real)):
            held = ", and within that to: ".join(" ".join(patterns) or "nothing" for patterns in self.writes)
            raise ToolError(f"This step may not write {path}. It is held to: {held}")
        return real

    def file(self, path: str) -> Path:
        """As `readable`, but the path also has to be an ordinary file that exists."""
        real = self.readable(path)
        if real.is_dir():
            raise ToolError(f"{path} is a folder. Use list_files to see what it holds.")
        if not real.is_file():
            if self.temp in real.parents and Path(path) == TMP / real.relative_to(self.temp):
                raise ToolError(f"There is no file {path} in your own /tmp, and the machine's is hidden. {ASK_FOR_IT}")
            raise ToolError(f"There is no file {path}. Use list_files to see what exists.")
        return real

    def name(self, real: Path) -> str:
        """Return a path as the model and the user know it: relative, if it lies in the workspace."""
        return str(real.relative_to(self.root) if real.is_relative_to(self.root) else real)

    def keep(self, text: str) -> Path:
        """Put a text where the model can read it. The same text gets the same name."""
        data = text.encode()
        if not (file := self.results / f"{hashlib.sha256(data).hexdigest()[:12]}.txt").exists():
            save(file, data)
        return file

    def _resolve(self, path: str, needed: Access) -> Path:
        rules = self.limits()
        try:
            wanted = self.root / os.path.expanduser(TMPDIR.sub(lambda _: str(self.temp), path))
            real = Path(os.path.realpath(wanted))
        except ValueError:
            raise ToolError(f"{path!r} is not a path.") from None
        if self.sandbox != "off" and wanted.is_relative_to(TMP) and not any(map(real.is_relative_to, rules)):
            real = Path(os.path.realpath(self.temp / wanted.relative_to(TMP)))
        granted = limits.access(rules, real)
        if granted >= needed:
            return real
        if real.is_relative_to(self.root):
            raise ToolError(f"{path} is protected: only the user can {'change' if granted else 'read'} it.")
        way_round = f"Work inside {self.root}." if needed is Access.WRITE else ASK_FOR_IT
        if not self.in_state_folder:  # only the owner's commands may leave the sandbox
            way_round += f" {RUN_OUTSIDE}"
        raise ToolError(f"{path} is outside the workspace. {way_round}")


def key_of(root: Path) -> str:
    """Return the name of a workspace's own folders in the state folder."""
    return hashlib.sha256(bytes(root)).hexdigest()[:16]


@functools.cache
def _spec(patterns: tuple[str, ...]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(patterns)


def ensure_folder(folder: Path, mode: int = 0o777) -> None:
    """Create a folder and its parents if it is missing. Looking first is much cheaper than failing to create it."""
    if not os.path.isdir(folder):
        os.makedirs(folder, mode, exist_ok=True)


@contextlib.contextmanager
def replacing(real: Path, *, keep_mode: bool = True) -> Iterator[Path]:
    """Yield a path to write to. It takes the place of `real` whole, or not at all."""
    real.parent.mkdir(parents=True, exist_ok=True)
    draft = real.with_name(f".athlete-{secrets.token_hex(6)}")
    try:
        yield draft
        sync(draft)
        if keep_mode:
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(real, draft)
        draft.replace(real)
    finally:
        draft.unlink(missing_ok=True)


def sync(real: Path) -> None:
    """Flush a file to the disk. A link is left alone."""
    if not real.is_symlink():
        with real.open("rb") as written:
            os.fsync(written.fileno())


def save(real: Path, data: bytes) -> None:
    """Write a file whole, or not at all."""
    with replacing(real) as draft:
        draft.write_bytes(data)


def digest(real: Path) -> str:
    """Return the SHA-256 of a file, in hex."""
    with real.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
