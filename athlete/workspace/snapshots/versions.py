"""Versions, which say what stood at a path, and edits, which lead from one version to another. Both are stored."""

import os
import re
import stat
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

Version = str
"""`MODE:TIME:SIZE:CONTENT`, with the fields of `Facts`. If the file has another user or group than Athlete,
`.UID.GID` follows the mode. If it has extended attributes, they follow that, after a `+`.

Journals of 0.1.0 hold `MODE:DIGEST` and `?TIME:SIZE`.
"""

USER, GROUP = os.geteuid(), os.getegid()
ABSENT = ""
LINKED, UNKEPT, INLINE = "@", "?", "="
ROOT = "./"
"""The workspace's own name. Every folder's name ends in a slash."""

GIT_FILE = re.compile(
    r"(?P<repository>(?:.*/)?[^/]*\.git/(?:modules/.+?/|worktrees/[^/]+/)??)"
    r"(?P<part>HEAD|index|packed-refs|(?:refs|logs|objects|reftable)/.*)"
)


class Facts(NamedTuple):
    """The fields of a version."""

    mode: int
    modified: int | None
    """In nanoseconds, if it is known."""
    size: int
    content: str
    """The digest of a copy. Or LINKED or UNKEPT, and the inode of a file that was never read. Or INLINE, and the text
    of a git ref. Empty for a folder."""
    owner: tuple[int, ...] = ()
    """The user and the group, if they are not those that Athlete runs as."""
    attributes: str = ""
    """The extended ones, as `attributes.read` gives them."""

    @property
    def uncopied(self) -> bool:
        """Whether the content was never read, and so has no digest."""
        return self.content.startswith((LINKED, UNKEPT))

    @property
    def by_inode(self) -> bool:
        """Whether this is a file that is known by its inode, since it was never read."""
        return self.uncopied and not stat.S_ISDIR(self.mode)

    @property
    def inode(self) -> str:
        """The inode of a file that is known by it. Empty for any other, and in journals of 0.1.0."""
        return self.content[1:] if self.by_inode else ""

    @property
    def inline_text(self) -> str:
        """The content of an inline version."""
        return self.content[1:]


def version_of(status: os.stat_result, content: str, attributes: str = "") -> Version:
    """Return the version of a file with this status. `content` and `attributes` are as in `Facts`."""
    owner = "" if (status.st_uid, status.st_gid) == (USER, GROUP) else f".{status.st_uid}.{status.st_gid}"
    extended = f"+{attributes}" if attributes else ""
    return f"{status.st_mode:o}{owner}{extended}:{status.st_mtime_ns}:{status.st_size}:{content}"


def facts(version: Version) -> Facts:
    """Parse a version. Raises ValueError for ABSENT."""
    match version.split(":", 3):
        case [mode, modified, size, content]:
            mode, _, attributes = mode.partition("+")
            mode, *owner = mode.split(".")
            time = int(modified) if modified else None
            return Facts(int(mode, 8), time, int(size), content, tuple(map(int, owner)), attributes)
        case [modified, size] if modified.startswith(UNKEPT):
            return Facts(0, int(modified[1:]), int(size), UNKEPT)
        case [mode, digest]:
            return Facts(int(mode, 8), None, 0, digest)
    raise ValueError(f"{version!r} is not a version")


def unkept(version: Version) -> bool:
    """Whether nothing was keeping this version's content when it was seen."""
    return _is_marked(version, UNKEPT)


def is_linked(version: Version) -> bool:
    """Whether only a hard link was keeping this version's content when it was seen."""
    return _is_marked(version, LINKED)


def is_inline(version: Version) -> bool:
    """Whether this version holds its content itself, as that of a git ref does."""
    return _is_marked(version, INLINE)


def _is_marked(version: Version, mark: str) -> bool:
    return mark in version and facts(version).content.startswith(mark)  # the first test spares parsing most versions


def same(one: Version, other: Version, *, any_inode: bool = False) -> bool:
    """Whether two versions have the same mode and content. A file that was never read is told by its time and size."""
    if one == other or not (one and other):
        return one == other
    a, b = facts(one), facts(other)
    if a.mode != b.mode and a.mode and b.mode:
        return False
    if not (a.by_inode or b.by_inode):
        return a.content == b.content or stat.S_ISDIR(a.mode)
    inodes = {a.inode, b.inode} - {""}
    return (a.modified, a.size) == (b.modified, b.size) and (any_inode or len(inodes) < 2)


def unchanged(one: Version, other: Version) -> bool:
    """Whether two versions are the same, down to owner, attributes and time.

    A folder's time only follows from what it holds.
    """
    if one == other or not same(one, other):
        return one == other
    a, b = facts(one), facts(other)
    if None in (a.modified, b.modified):
        return True
    return (a.owner, a.attributes) == (b.owner, b.attributes) and (stat.S_ISDIR(a.mode) or a.modified == b.modified)


class Edit(Struct, frozen=True, array_like=True, gc=False):
    """What happened at one path."""

    path: str
    before: Version
    after: Version
    in_doubt: bool = False
    """The user or another task may have made it."""
    ignored: bool = False
    """It lies among installed packages, or `.athleteignore` names it."""

    @property
    def kind(self) -> str:
        if not self.before:
            return "added"
        return "changed" if self.after else "removed"

    @property
    def of_folder(self) -> bool:
        return self.path.endswith("/")

    @property
    def of_git(self) -> bool:
        """It is to one of git's own files."""
        return ".git/" in self.path and ("/.git/" in f"/{self.path}" or bool(GIT_FILE.fullmatch(self.path)))

    @property
    def listed(self) -> bool:
        """It is to the content or mode of an ordinary file. Lists and diffs show these, and only sum up the rest."""
        return not (self.ignored or self.of_folder or self.of_git or same(self.before, self.after))


def stored_name(name: str) -> str:
    """Spell a file's name so that JSON can hold it: each byte that is not UTF-8 becomes U+FFFD and two hex digits."""
    if name.isascii():
        return name
    return re.sub("[\udc80-\udcff\ufffd]", lambda odd: "".join(f"\ufffd{b:02x}" for b in os.fsencode(odd[0])), name)


def real_name(name: str) -> str:
    """The reverse of `stored_name`."""
    if "\ufffd" not in name:
        return name
    marked = "\ufffd([0-9a-f]{2})".encode()
    return os.fsdecode(re.sub(marked, lambda byte: bytes.fromhex(byte[1].decode()), name.encode()))


def path_of(root: Path, name: str) -> str:
    """The real path that a stored name stands for. It never ends in a slash, through which a link is followed."""
    return str(root) if name == ROOT else f"{root}/{real_name(name).removesuffix('/')}"


def folders_of(name: str) -> list[str]:
    """The names of the folders that lead to a file or folder, from the top."""
    return [name[: slash.end()] for slash in re.finditer("/(?!$)", name)]
