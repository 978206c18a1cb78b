"""Gets files from a folder, an archive or a git repository, none of which is trusted, and packs them again."""

import bz2
import gzip
import io
import lzma
import os
import re
import stat
import subprocess
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

from athlete.errors import BadRequest, Declined
from athlete.settings.language import say
from athlete.settings.sources import holds_keys
from athlete.workspace.paths import replacing

MOST_BYTES, MOST_FILES, DEEPEST = 100_000_000, 10_000, 50
CLONE_SECONDS = 300
LITTER = {".git", "__pycache__", "__MACOSX", ".DS_Store", ".venv", "node_modules", ".env"}
GIT_URL = re.compile(r"(https?|ssh|git|file)://|[\w.-]+@[\w.-]+:")
TARS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".tgz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
DAMAGE = (OSError, EOFError, RuntimeError, ValueError, tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


class Entry(NamedTuple):
    """One file of a folder or an archive."""

    name: str
    mode: int
    """As `stat` gives it, with the kind of file."""
    content: IO[bytes]


def located(source: str, cwd: Path) -> str:
    """Return the source in a form that holds from any folder."""
    return source if GIT_URL.match(source) else str((cwd / os.path.expanduser(source)).resolve())


def fetch(source: str, scratch: Path) -> Path:
    """Return a folder with what the source holds, cloned or unpacked into `scratch` if need be."""
    if GIT_URL.match(source):
        return _clone(source, scratch)
    if (path := Path(source)).is_dir():
        return path
    if not path.is_file():
        raise BadRequest(say("skill_no_source", source=source))
    folder = scratch / path.name.partition(".")[0]
    try:
        write(_zipped(path) if zipfile.is_zipfile(path) and path.suffix != ".tar" else _tarred(path), folder)
    except DAMAGE as error:
        raise Declined(say("skill_bad_archive", source=source, cause=error)) from None
    return folder


def entries(folder: Path) -> Iterator[Entry]:
    """Yield a folder's files, in a fixed order. A link, or anything else that is no ordinary file, is refused."""
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(set(folders) - LITTER)
        for path in (Path(parent, name) for name in sorted({*folders, *files} - LITTER)):
            name, mode = str(path.relative_to(folder)), path.lstat().st_mode
            if stat.S_ISREG(mode):
                with path.open("rb") as content:
                    yield Entry(name, mode, content)
            elif not stat.S_ISDIR(mode):
                raise Declined(say("skill_unsafe_entry", name=name))


def write(files: Iterable[Entry], folder: Path) -> None:
    """Write files into a folder, refusing unsafe paths and too much data.

    Of a file's permissions, only whether it is a program is kept.
    """
    room = MOST_BYTES
    for count, (name, mode, content) in enumerate(files, 1):
        path = PurePosixPath(name.replace("\\", "/"))
        if path.is_absolute() or ".." in path.parts or not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
            raise Declined(say("skill_unsafe_entry", name=name))
        if count > MOST_FILES or len(path.parts) > DEEPEST:
            raise _too_large()
        if stat.S_ISREG(mode):
            (target := folder / path).parent.mkdir(parents=True, exist_ok=True)
            with target.open("wb") as written:
                room -= _copy(content, written, room)
            target.chmod(0o755 if mode & stat.S_IXUSR else 0o644)


def pack(folder: Path, name: str, archive: Path) -> None:
    """Write a zip file with this folder in it under `name`, without files of keys."""

    def for_others(file: Path) -> bool:
        return file != archive and not (file.name.startswith(".env") and holds_keys(file))

    with tempfile.TemporaryDirectory() as scratch:
        write((each for each in entries(folder) if for_others(folder / each.name)), copy := Path(scratch))
        with replacing(archive) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as packed:
            for each in entries(copy):
                packed.write(copy / each.name, f"{name}/{each.name}")


def _too_large() -> Declined:
    return Declined(say("skill_too_large", megabytes=MOST_BYTES // 10**6, files=MOST_FILES, depth=DEEPEST))


def _copy(source: IO[bytes], target: IO[bytes], room: int) -> int:
    """Copy at most `room` bytes, and return how many came. An archive can lie about sizes."""
    size = 0
    while chunk := source.read(1 << 20):
        if (size := size + len(chunk)) > room:
            raise _too_large()
        target.write(chunk)
    return size


def _zipped(file: Path) -> Iterator[Entry]:
    with zipfile.ZipFile(file) as archive:
        for info in archive.infolist():
            if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # zipfile cannot bound the others
                raise ValueError(f"{info.filename} is not compressed with deflate")
            mode = info.external_attr >> 16
            kind = stat.S_IFDIR if info.filename.endswith(("/", "\\")) else stat.S_IFMT(mode) or stat.S_IFREG
            with archive.open(info) as content:
                yield Entry(info.filename, kind | stat.S_IMODE(mode), content)


def _tarred(file: Path) -> Iterator[Entry]:
    """Yield a tar file's entries. It is decompressed first, since tarfile would read a header of any size."""
    with TARS.get(file.suffix.lower(), open)(file, "rb") as stream, tempfile.TemporaryFile() as plain:
        _copy(stream, plain, MOST_BYTES)
        plain.seek(0)
        with tarfile.open(fileobj=plain, mode="r:") as archive:
            for info in archive:
                kind = stat.S_IFREG if info.isfile() else stat.S_IFDIR if info.isdir() else stat.S_IFLNK
                content = archive.extractfile(info) if info.isfile() else None
                yield Entry(info.name, kind | info.mode & 0o777, content or io.BytesIO())


def _clone(source: str, scratch: Path) -> Path:
    url, _, branch = source.partition("#")
    folder = Path(scratch, re.findall(r"\w[\w.-]*", url)[-1].removesuffix(".git"))
    command = ["git", "clone", "--quiet", "--depth=1"]
    if branch:
        command.append(f"--branch={branch}")
    command += ["--", url, str(folder)]
    try:
        subprocess.run(command, check=True, capture_output=True, text=True, errors="replace", timeout=CLONE_SECONDS)
    except subprocess.CalledProcessError as error:
        raise Declined(say("skill_clone_failed", cause=" ".join(error.stderr.split()))) from None
    except subprocess.TimeoutExpired:
        raise Declined(say("skill_clone_failed", cause=f"> {CLONE_SECONDS} s")) from None
    return folder
