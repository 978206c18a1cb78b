"""Finds the files that a reply names. It goes by the shape of a file name, in any language."""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

DOCUMENTS = ("docx", "xlsx", "pptx", "pdf")
OTHERS = (
    *("md", "html", "htm", "csv"),
    *("png", "jpg", "jpeg", "gif", "webp", "svg", "bmp"),
    *("zip", "tar", "tar.gz", "tgz", "tar.bz2", "tar.xz", "7z", "rar"),
)
LONGEST_PATH = 500

CODE_BLOCK = re.compile(r"^[ \t>]*(`{3,}|~{3,})[^`\n]*\n.*?(?:^[ \t>]*\1|\Z)", re.DOTALL | re.MULTILINE)
URL = re.compile(r"(?:(?:https?|ftp)://|\bwww\.)[^\s<>\"'`)\]，。；：、）》」]+", re.IGNORECASE)
STOPS = r"\s\"'`*<>|\[\]()“”‘’《》「」【】（），。；：、！？,;:=!?"
LAST_WORD = re.compile(rf"(?<![^{STOPS}])(?:[^{STOPS}]|[ ]?[(（][^()（）\s]+[)）])+\Z")
OPENERS = {"`": "`", '"': '"', "”": "“", "》": "《", "」": "「"}


class Claim(Struct, frozen=True):
    """A place in a reply that names a file."""

    name: str
    """The best guess at the file's name."""
    context: str
    """The line up to the end of the name. A name can hold spaces, and Chinese puts none before one."""
    quoted: bool = False
    """Quotation marks show where the name begins."""

    def names(self, path: str) -> bool:
        """Return whether the words end in this path, or in its last parts."""
        parts = path.split("/")
        for start in range(len(parts)):
            tail = "/".join(parts[start:])
            if self.context.endswith(tail):
                before = self.context[: -len(tail)].removesuffix("./")
                if not (before if self.quoted else re.search(r"[A-Za-z0-9/.-]_*\Z", before[-8:])):
                    return True
        return False

    def among(self, paths: Iterable[str]) -> list[str]:
        """Return those of the paths that this claim can mean."""
        return [path for path in paths if self.context.endswith(path.rpartition("/")[2]) and self.names(path)]


def claims(reply: str, suffixes: Iterable[str]) -> Iterator[Claim]:
    """Yield each file name with one of these suffixes in a reply, outside code blocks and addresses."""
    prose = URL.sub(" ", CODE_BLOCK.sub("\n", reply)).replace("\\_", "_").replace("%20", " ")
    ending = re.compile(rf"\.(?:{'|'.join(map(re.escape, suffixes))})(?![A-Za-z0-9(/]|[._][A-Za-z0-9])", re.IGNORECASE)
    for found in ending.finditer(prose):
        line = prose[max(0, found.start() - LONGEST_PATH) : found.start()].rpartition("\n")[2]
        if not (stem := LAST_WORD.search(line)) or stem[0].endswith(("/", "}")):
            continue  # ".docx", "*.pdf" and "{name}.csv" are kinds of file
        opener = OPENERS.get(prose[found.end() : found.end() + 1], "\n")
        quoted = line.rpartition(opener)[2] if opener in line else ""
        if quoted and " " not in quoted:
            yield Claim(quoted + found[0], quoted + found[0], quoted=True)
        else:
            yield Claim(stem[0].strip() + found[0], line + found[0])
