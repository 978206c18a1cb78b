"""Installs and removes the user's own skills, and remembers where each came from."""

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path

import msgspec
from msgspec import Struct

from athlete.agent import skills
from athlete.agent.skills import Skill
from athlete.errors import BadRequest, Declined
from athlete.fronts.cli.skills import bundles
from athlete.settings.language import say
from athlete.workspace.paths import save


class Origin(Struct, frozen=True):
    """Where an installed skill came from."""

    source: str
    digest: str
    """Of the files as they were installed."""


def origins() -> dict[str, Origin]:
    """Return each skill's origin. These are kept where commands cannot read them, as a URL may hold a password."""
    try:
        return msgspec.json.decode(_origins_file().read_bytes(), type=dict[str, Origin])
    except FileNotFoundError:
        return {}
    except msgspec.DecodeError as error:
        raise Declined(say("skill_origins_damaged", file=_origins_file(), cause=error)) from None


def missing(skill: Skill, tools: Collection[str]) -> list[str]:
    """Return the tools, programs and variables that it needs and that are not here."""
    unknown = [name for name in skill.required_tools if not any(fnmatch(name, pattern) for pattern in tools)]
    return [
        *(say("skill_needs_tool", name=name) for name in dict.fromkeys(unknown)),
        *(say("skill_needs_program", name=name) for name in skill.missing_programs()),
        *(say("skill_needs_variable", name=name) for name in skill.missing_variables()),
    ]


def install(source: str, names: Sequence[str], tools: Collection[str], force: bool) -> dict[str, bool]:
    """Install these skills of a source, or all. None is installed unless all can be. Returns whether each changed."""
    skills.user_folder().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=skills.user_folder().parent) as temporary:
        scratch = Path(temporary)
        offered = skills_in(bundles.fetch(source, scratch / "source"))
        if unknown := [name for name in names if name not in offered]:
            raise BadRequest(say("skill_unknown", name=unknown[0], names=", ".join(offered)))
        chosen = [offered[name] for name in dict.fromkeys(names or offered)]
        drafts = {skill.name: scratch / "new" / slug(skill.name) for skill in chosen}
        present, known = skills.discover([skills.user_folder()]), origins()
        places = {name: Path(present[name].folder) if name in present else _place(name) for name in drafts}
        for skill in chosen:
            if not force:
                _refuse_harm(skill, places[skill.name], source, tools)
            if drafts[skill.name].exists():
                raise Declined(say("skill_exists", name=skill.name, folder=places[skill.name]))
            bundles.write(bundles.entries(Path(skill.folder)), drafts[skill.name])
        changed = {}
        for name, draft in drafts.items():
            origin = Origin(source, _digest(draft))
            again = name in known and known[name].source == source and not places[name].is_symlink()
            changed[name] = known.get(name) != origin or force or name not in present
            known[name] = origin
            old = scratch / f"old-{draft.name}"
            if os.path.lexists(places[name]):
                shutil.move(places[name], old)
            shutil.move(draft, places[name])
            if again:
                _carry_over(old, places[name])
            _remember(known)
        return changed


def remove(name: str) -> None:
    """Delete one of the user's skills. One that is too broken to be read goes by its folder's name."""
    skill = skills.discover([skills.user_folder()]).get(name)
    if not os.path.lexists(folder := Path(skill.folder) if skill else _place(name)):
        raise BadRequest(say("skill_not_yours", name=name, folder=skills.user_folder()))
    if folder.is_symlink():
        folder.unlink()
    else:
        shutil.rmtree(folder)
    _remember({each: origin for each, origin in origins().items() if each != name})


def skills_in(folder: Path) -> dict[str, Skill]:
    """Return the skills in a folder, at any depth. If none can be read, the first one's fault is the error."""
    found: dict[str, Skill] = {}
    faults = []
    for file in _files(folder):
        try:
            if file.is_symlink() or not file.is_file():
                raise ValueError(say("not_a_file_within", folder=folder.name))
            skill = skills.read(file)
            found.setdefault(skill.name, skill)
        except ValueError as error:
            faults.append(say("skill_skipped", file=file.relative_to(folder), cause=error))
    if not found:
        raise Declined(faults[0] if faults else say("skill_none_found", source=folder.name))
    for fault in faults:
        skills.log.warning(fault)
    return found


def slug(name: str) -> str:
    """Turn a skill's name into one that is safe for a file."""
    safe = re.sub(r"[^\w-]+", "-", name).strip("-")
    if not 0 < len(safe.encode()) <= 200:
        raise BadRequest(say("skill_bad_name", name=name[:80]))
    return safe


def _files(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        own = sorted(name for name in files if fnmatch(name, skills.FILE))[:1]
        folders[:] = [] if own else sorted(set(folders) - bundles.LITTER)
        yield from (Path(parent, name) for name in own)


def _refuse_harm(skill: Skill, place: Path, source: str, tools: Collection[str]) -> None:
    if lacking := missing(skill, tools):
        raise Declined(say("skill_unmet", name=skill.name, needs=", ".join(lacking)))
    if os.path.lexists(place):
        if not (origin := origins().get(skill.name)) or origin.source != source:
            raise Declined(say("skill_exists", name=skill.name, folder=place))
        if origin.digest != _digest(place):
            raise Declined(say("skill_edited", name=skill.name, folder=place))


def _carry_over(old: Path, new: Path) -> None:
    """Move what no source brings, such as `.env`, into the new version. The check for edits does not see it."""
    for parent, folders, files in os.walk(old):
        for name in bundles.LITTER.intersection((*folders, *files)):
            (target := new / Path(parent).relative_to(old)).mkdir(parents=True, exist_ok=True)
            shutil.move(Path(parent, name), target / name)
        folders[:] = set(folders) - bundles.LITTER


def _digest(folder: Path) -> str:
    files = [(os.fsencode(each.name), hashlib.sha256(each.content.read()).digest()) for each in bundles.entries(folder)]
    return hashlib.sha256(msgspec.json.encode(files)).hexdigest()


def _place(name: str) -> Path:
    return skills.user_folder() / slug(name)


def _origins_file() -> Path:
    return skills.user_folder().with_name("skill-sources.json")


def _remember(known: dict[str, Origin]) -> None:
    save(_origins_file(), msgspec.json.encode(known))
    _origins_file().chmod(0o600)
