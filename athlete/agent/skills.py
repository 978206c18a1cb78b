"""Skills: folders with a SKILL.md, whose instructions and tools the model gets when it needs them."""

import logging
import re
from collections.abc import Iterable
from pathlib import Path

import msgspec
import yaml
from msgspec import Struct

from athlete.settings.language import say

log = logging.getLogger(__name__)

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
