"""Git's own files as undo sees them: refs by what they point to, however git stores them."""

import contextlib
import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from athlete.settings.language import say
from athlete.workspace.paths import save
from athlete.workspace.sandbox.base import program
from athlete.workspace.snapshots.copies import Copies
from athlete.workspace.snapshots.versions import ABSENT, GIT_FILE, INLINE, Edit, Version, path_of, same, stored_name

PACKED = "packed-refs"
BRANCHES, REMOTES, STASH = "refs/heads/", "refs/remotes/", "refs/stash"
HISTORY = ("objects/", "refs/", "logs/")
TRACES = re.compile(r"(.*/)?(FETCH_HEAD|ORIG_HEAD|\w+_EDITMSG|gc\.\w+|info/refs|[^/]+\.lock)")
"""What git leaves behind as it works. None of it is anyone's work."""
SHA256 = "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
PATIENCE = 120  # seconds for one run of git, which waits for ever if one of its files is a pipe
# Git runs outside the sandbox here, so it gets none of the user's settings, and no way to fetch a missing object.
VARIABLES = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ALLOW_PROTOCOL": ""}


def split(path: str) -> tuple[str, str]:
    """Return the folder of the repository that one of git's files belongs to, and its name in there."""
    if found := GIT_FILE.fullmatch(path):
        return found["repository"], found["part"]
    top, git, part = path.rpartition(".git/")
    return top + git, part


def is_object(path: str) -> bool:
    """Whether one of git's files lies among its objects."""
    return split(path)[1].startswith("objects/")


def is_ref(path: str) -> bool:
    """Whether one of git's files is a branch, a tag or another ref."""
    part = split(path)[1]
    return part.startswith("refs/") and not part.endswith(("/", ".lock"))


def matters(edit: Edit) -> bool:
    """Whether an edit to git's files changes what its user sees, or can get back."""
    part = split(edit.path)[1]
    if part.startswith("objects/"):
        return not (edit.after or edit.of_folder)
    return is_ref(edit.path) or not (edit.of_folder or TRACES.fullmatch(part))


def summary(edits: Iterable[Edit]) -> list[str]:
    """Name what these edits did to git, such as `git main`, `git stash` and `git HEAD`.

    The index and the like are named only if nothing else changed, since they change with every commit.
    """
    refs: dict[str, None] = {}
    rest: dict[str, None] = {}
    for edit in filter(matters, edits):
        repository, part = split(edit.path)
        folder = repository.removesuffix(".git/").rstrip("/")
        where = f" (in {folder})" if folder else ""
        if is_ref(edit.path) or part == "HEAD":
            refs[f"git {re.sub('^refs/(heads/|remotes/|tags/)?', '', part)}{where}"] = None
        else:
            name = part.partition("/")[0]
            rest[f"git {'reflog' if name == 'logs' else name}{where}"] = None
    return list(refs or rest)


def normalised(edits: list[Edit], earlier: Callable[[str], Version], copies: Copies) -> list[Edit]:
    """Return these edits with each ref as a file of its own, and without what changed only git's bookkeeping."""
    result: list[Edit] = []
    by_repository = defaultdict[str, dict[str, Edit]](dict)
    for edit in edits:
        if not edit.of_git:
            result.append(edit)
        elif not same(edit.before, edit.after):
            repository, part = split(edit.path)
            by_repository[repository][part] = edit
    for repository, own in by_repository.items():
        if (index := own.get("index")) and same_index(index.before, index.after, copies):
            del own["index"]
        with contextlib.suppress(FileNotFoundError):  # without copies, they stay as the plain files that they are
            own = _with_loose_refs(repository, own, earlier, copies)
        if any(map(matters, own.values())):
            result += own.values()
    return sorted(result, key=lambda edit: edit.path)


def _with_loose_refs(
    repository: str, edits: dict[str, Edit], earlier: Callable[[str], Version], copies: Copies
) -> dict[str, Edit]:
    """Return one repository's edits, with those to ref files and to `packed-refs` turned into one for each ref."""

    def texts(part: str) -> list[str]:
        edit = edits.get(part) or Edit(part, earlier(repository + part), earlier(repository + part))
        return [os.fsdecode(b"".join(copies.pieces(each))) if each else "" for each in (edit.before, edit.after)]

    loose = {part for part in edits if is_ref(repository + part)}
    if not loose and PACKED not in edits:
        return edits
    old, new = map(listed_refs, texts(PACKED))
    result = {part: edit for part, edit in edits.items() if part not in loose and part != PACKED}
    for ref in loose | {ref for ref, _ in old.items() ^ new.items()}:
        old_text, new_text = texts(ref)
        before = _ref(old_text or old.get(ref, ""))
        after = _ref(new_text or new.get(ref, ""))
        if before != after:
            result[ref] = Edit(repository + ref, before, after)
    return result


def present_refs(root: Path, paths: Iterable[str]) -> dict[str, Version]:
    """What each of these refs points to now."""
    packed: dict[str, dict[str, str]] = {}
    found = {}
    for path in paths:
        repository, ref = split(path)
        if repository not in packed:
            packed[repository] = listed_refs(text_of(path_of(root, repository + PACKED)))
        found[path] = _ref(text_of(path_of(root, path)) or packed[repository].get(ref, ""))
    return found


def unpack(root: Path, paths: Iterable[str]) -> None:
    """Take refs that are to be removed out of `packed-refs`, where they would live on."""
    by_repository = defaultdict[str, set[str]](set)
    for repository, ref in map(split, paths):
        by_repository[repository].add(ref)
    for repository, refs in by_repository.items():
        file = Path(path_of(root, repository + PACKED))
        text = text_of(str(file))
        entries = re.findall(r".*\n(?:\^.*\n)?", text)  # a tag's line can be followed by one for its commit
        kept = "".join(each for each in entries if stored_name(each.split("\n")[0].partition(" ")[2]) not in refs)
        if kept != text and file.resolve() == file:
            save(file, os.fsencode(kept))


def same_index(one: Version, other: Version, copies: Copies) -> bool:
    """Whether two versions of an index stage the same. Even `git status` writes a new one."""
    if same(one, other):
        return True
    with tempfile.TemporaryDirectory() as folder:
        make_empty(Path(folder))
        listings = []
        for version in (one, other):
            if (data := copies.read(version)) is None:
                return False
            Path(folder, "config").write_text(SHA256 if hashlib.sha256(data[:-32]).digest() == data[-32:] else "")
            Path(folder, "index").write_bytes(data)
            listings.append(run(folder, "ls-files", "--stage", "-v", "-z"))
    return listings[0] is not None and listings[0] == listings[1]


def mirrors_remote(edit: Edit) -> bool:
    """Whether a step would change git's record of a remote, which stays true whatever is undone here."""
    return bool(edit.before) and split(edit.path)[1].removeprefix("logs/").startswith(REMOTES)


def run(folder: str, *arguments: str, given: bytes = b"") -> bytes | None:
    """Run git on a repository's own folder, and return its output. None if it fails, or is not installed."""
    if not (git := program("git") or shutil.which("git")):
        return None
    command = [git, "--git-dir", folder, "-c", "core.fsmonitor=false", *arguments]
    try:
        ran = subprocess.run(command, input=given, cwd="/", env=VARIABLES, capture_output=True, timeout=PATIENCE)
    except subprocess.TimeoutExpired:
        raise TimeoutError(say("git_silent", folder=folder)) from None
    return None if ran.returncode else ran.stdout


def make_empty(folder: Path, objects: str = "") -> None:
    """Make the least that git takes for a repository, with another one's objects or none."""
    (folder / "HEAD").write_text("ref: refs/heads/main\n")
    (folder / "refs").mkdir()
    if objects:
        (folder / "objects").symlink_to(objects)
    else:
        (folder / "objects").mkdir()


def listed_refs(text: str) -> dict[str, str]:
    """Parse lines of a commit and a ref, as in `packed-refs`."""
    return {stored_name(ref): target for target, ref in re.findall(r"^([0-9a-f]+) (.+)$", text, re.MULTILINE)}


def _ref(text: str) -> Version:
    return f"100644::0:{INLINE}{stored_name(text.strip())}" if text.strip() else ABSENT


def text_of(path: str) -> str:
    """The text of one of git's small files. Empty if there is none."""
    with contextlib.suppress(OSError):
        if os.path.isfile(path) and not os.path.islink(path):
            return os.fsdecode(Path(path).read_bytes())
    return ""
