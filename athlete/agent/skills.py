"""Skills: folders with a SKILL.md, whose instructions and tools the model gets when it needs them."""

import importlib
import logging
import re
from collections.abc import Iterable
from pathlib import Path

import msgspec
import yaml
from msgspec import Struct

from athlete.settings.language import say
from athlete.settings.sources import user_file

log = logging.getLogger(__name__)

IN_PROJECT = ("skills", ".skills", ".agents/skills")
FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|$)(.*)", re.DOTALL)


class Skill(Struct, frozen=True):
    name: str
    description: str
    metadata: dict[str, object] = {}
    body: str = ""
    folder: str = ""

    @property
    def instructions(self) -> str:
        return f'<skill name="{self.name}" folder="{self.folder}">\n{self.body}\n</skill>'

    def suits(self, file: str) -> bool:
        """Whether an attachment of this name brings the skill in."""
        return Path(file).suffix.lower() in str(self.metadata.get("attachments", "")).split()


def built_in() -> Path:
    return Path(next(iter(importlib.import_module("athlete_skills").__path__)))


def installed(project: Path) -> dict[str, Skill]:
    """The project's skills, the user's and the built-in ones. The sandbox can read them, so none may lead elsewhere."""
    own = {
        name: skill
        for name, skill in discover(project / each for each in IN_PROJECT).items()
        if Path(skill.folder).resolve().is_relative_to(project)
    }
    return discover([user_file().with_name("skills"), built_in()]) | own


def discover(folders: Iterable[Path]) -> dict[str, Skill]:
    """The skills in these folders. Of two with one name, the first wins."""
    skills: dict[str, Skill] = {}
    for file in (file for folder in folders for file in sorted(folder.glob("*/SKILL.md"))):
        try:
            skill = read(file)
        except (OSError, ValueError, yaml.YAMLError) as error:
            log.warning(say("skill_skipped", file=file, cause=" ".join(str(error).split())))
        else:
            skills.setdefault(skill.name, skill)
    return skills


def read(file: Path) -> Skill:
    if not (parts := FRONT_MATTER.match(file.read_text(encoding="utf-8-sig"))):
        raise ValueError("it does not open with front matter between --- lines")
    fields = msgspec.convert(msgspec.yaml.decode(parts[1]), dict[str, object])
    return msgspec.convert(fields | {"body": parts[2].strip(), "folder": str(file.parent)}, Skill)
