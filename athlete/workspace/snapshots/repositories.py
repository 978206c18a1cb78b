"""Asks git what an undo would do to a repository: what was pushed, what is missing, and what would be lost."""

import functools
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from athlete.workspace.snapshots import git
from athlete.workspace.snapshots.copies import Copies, digest_of
from athlete.workspace.snapshots.git import BRANCHES, REMOTES
from athlete.workspace.snapshots.versions import ABSENT, Edit, facts, path_of, stored_name, version_of

PUSH = re.compile(r"^\w+ (\w+) .*\tupdate by push$", re.MULTILINE)
TABLES = "reftable/"


class Repository:
    """One git repository, with the steps that an undo would take in it."""

    def __init__(self, root: Path, name: str, every: Mapping[str, Mapping[str, Edit]], copies: Copies) -> None:
        # `every` has the steps in each repository, by their names inside it.
        self.root = root
        self.name = name
        self.steps = every[name]
        self._copies = copies
        self._others = every.keys()
        self._folder = path_of(root, name)
        self._in_tables = any(part.startswith(TABLES) for part in self.steps)

    @property
    def is_bare(self) -> bool:
        return "/.git/" not in f"/{self.name}"

    @property
    def is_removed(self) -> bool:
        """Whether the steps remove the repository itself."""
        return "HEAD" in self.steps and not self.steps["HEAD"].after

    @functools.cached_property
    def exists(self) -> bool:
        return os.path.isfile(f"{self._folder}/HEAD") and os.path.realpath(self._folder) == self._folder

    def restore_objects(self) -> None:
        """Bring missing objects back, so that git can answer for the commits of the steps. More objects do no harm."""
        for part, step in self.steps.items():
            if self.exists and part.startswith("objects/") and not (step.before or step.of_folder):
                self._copies.restore(step.after, Path(path_of(self.root, step.path)))

    def dangling(self) -> list[str]:
        """The refs that the steps would point at a commit which git no longer has."""
        wanted = {ref: tip for ref, tip in self._then.items() if tip and tip != self._now.get(ref) and " " not in tip}
        listed = git.run(self._folder, "cat-file", "--batch-check", given=_lines(wanted.values())) if wanted else b""
        missing = set(re.findall(r"^(\w+) missing$", os.fsdecode(listed or b""), re.MULTILINE))
        return [ref for ref, tip in wanted.items() if tip in missing]

    def pushed(self) -> list[str]:
        """The branches that the steps would move back over commits that are on a remote."""
        now, then = self._now, self._then
        # What the task itself fetched was pushed by nobody here. Tables of refs have no log that could tell.
        tips = {
            tip for ref, tip in now.items() if ref.startswith(REMOTES) and (self._in_tables or then.get(ref) == tip)
        }
        logs = Path(self._folder, "logs", REMOTES).rglob("*") if now else ()
        for log in logs:
            tips.update(PUSH.findall(git.text_of(str(log))))
        staying = [tip for ref, tip in then.items() if ref.startswith(BRANCHES) and tip]

        def loses_pushed(ref: str) -> bool:
            kept = [then[ref]] if then.get(ref) else staying
            return self._count(now[ref], kept) != self._count(now[ref], [*kept, *tips])

        moved = [ref for ref, tip in now.items() if ref.startswith(BRANCHES) and then.get(ref) != tip]
        return sorted(filter(loses_pushed, moved)) if tips else []

    def checked_out(self) -> str:
        """The branch that HEAD will name after the steps. Empty if it will name none, or if only git can tell."""
        head = self.steps.get("HEAD")
        text = os.fsdecode(self._copies.read(head.after) or b"") if head else git.text_of(f"{self._folder}/HEAD")
        branch = stored_name(text.strip().removeprefix("ref: "))
        return branch if branch.startswith(BRANCHES) and not self._in_tables else ""

    def built_upon(self) -> list[str]:
        """The paths of the steps that would pull something from under what the user has done in git since."""
        if not self.exists or self.is_bare:
            return []
        if self.is_removed:
            added = (Path(self._folder, each).rglob("*") for each in ("refs/heads", "worktrees"))
            parts = (str(file.relative_to(self._folder)) for files in added for file in files if file.is_file())
            return [self.name + "HEAD"] if any(stored_name(part) not in self.steps for part in parts) else []
        in_use = {git.text_of(str(head)) for head in Path(self._folder).glob("worktrees/*/HEAD") if self._idle(head)}
        branches = {stored_name(text.strip().removeprefix("ref: ")) for text in in_use}
        if "logs/HEAD" not in self.steps and "HEAD" not in self.steps:
            branches.add(self.checked_out())
        return [self.name + branch for branch in sorted(branches) if branch in self.steps and self.steps[branch].before]

    def _idle(self, head: Path) -> bool:
        """Whether the task did nothing in the further worktree that has this HEAD."""
        return f"{self.name}worktrees/{head.parent.name}/" not in self._others

    def keep_unreachable(self) -> list[Edit]:
        """Copy the objects that no ref will lead to, since git will collect them. Returns steps that remove the pack.

        Undo never removes an object, so these steps do nothing. But redo reverses them, and so brings the pack in.
        """
        if not self._now or self.is_removed:
            return []
        tips = (f"^{tip}" for tip in self._then.values() if tip and " " not in tip)
        with tempfile.TemporaryDirectory(dir=self._copies.files.parent) as folder:
            every = ("--revs", "--all", "--reflog", "--indexed-objects", "--non-empty", "--quiet")
            packed = git.run(self._folder, "pack-objects", *every, "--stdout", given=_lines(tips))
            if not packed or git.run(self._folder, "index-pack", "--stdin", f"{folder}/p.pack", given=packed) is None:
                return []
            name = f"{self.name}objects/pack/pack-{digest_of(packed)}"
            return [Edit(name + ending, self._copy(f"{folder}/p{ending}"), ABSENT) for ending in (".pack", ".idx")]

    @functools.cached_property
    def _now(self) -> dict[str, str]:
        """The refs before the steps."""
        return _refs(self._folder) if self.exists and any(map(git.matters, self.steps.values())) else {}

    @functools.cached_property
    def _then(self) -> dict[str, str]:
        """The refs after the steps. Empty for one that they remove."""
        if not self.exists:
            return {}
        if not self._in_tables:
            moved = {part: step.after for part, step in self.steps.items() if git.is_ref(step.path)}
            tips = {ref: facts(after).inline_text if after else "" for ref, after in moved.items()}
            return self._now | tips
        with tempfile.TemporaryDirectory() as name:  # only git can read its tables, so the steps are tried on a copy
            git.make_empty(trial := Path(name).resolve(), objects=f"{self._folder}/objects")
            shutil.copytree(f"{self._folder}/{TABLES}", trial / TABLES, symlinks=True)
            shutil.copyfile(f"{self._folder}/config", trial / "config")
            for part, step in self.steps.items():
                if part.startswith(TABLES) and not step.of_folder:
                    self._copies.restore(step.after, trial / part)
            return _refs(name)

    def _count(self, tip: str, without: Iterable[str]) -> bytes | None:
        """How many commits lead up to one, leaving out those that lead up to the others."""
        given = _lines([tip, *(f"^{each}" for each in without)])
        return git.run(self._folder, "rev-list", "--count", "--ignore-missing", "--stdin", given=given)

    def _copy(self, path: str) -> str:
        with open(path, "rb") as file:
            status = os.fstat(file.fileno())
            return version_of(status, self._copies.copy(file.fileno(), status.st_size))


def _refs(folder: str) -> dict[str, str]:
    return git.listed_refs(os.fsdecode(git.run(folder, "for-each-ref", "--format=%(objectname) %(refname)") or b""))


def _lines(texts: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{text}\n" for text in texts))
