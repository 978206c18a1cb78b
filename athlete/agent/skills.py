"""Skills: folders with a SKILL.md, whose instructions and tools the model gets when it needs them."""

import functools
import importlib
import logging
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Literal

import msgspec
import yaml
from msgspec import Struct

from athlete.journal.notes import note
from athlete.settings.language import say
from athlete.settings.sources import user_file
from athlete.text import open_text
from athlete.workspace.sandbox.environment import PASSED_ON
from athlete.workspace.sandbox.python import PROGRAMS

log = logging.getLogger(__name__)

IN_PROJECT = ("skills", ".skills", ".agents/skills")
FILE = "[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]"
LONGEST = 1_000_000  # characters
LONGEST_DESCRIPTION = 1024  # the format's limit
FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|$)(.*)", re.DOTALL)
FIELD = re.compile(r"^(?=\w[\w-]*[ \t]*:)", re.MULTILINE)
PROSE = re.compile(r"""^(description|compatibility)[ \t]*:[ \t]*(?=[^\s"'|>])""", re.MULTILINE)

Words = str | list[str]
"""A list, or one text with commas or spaces between its items."""
LoadMode = Literal["suggested", "required", "manual"]
HINTS = {
    "suggested": "",
    "required": " (You must load it before such work.)",
    "manual": " (Only if the user names it.)",
}


class Skill(Struct, frozen=True):
    """Instructions for one kind of work, and the tools that come with them."""

    name: str
    description: str
    metadata: dict[str, object] = {}
    body: str = ""
    folder: str = ""
    """Empty for one that only brings tools."""
    required_tools: tuple[str, ...] = ()
    load_mode: LoadMode = "suggested"
    always: bool = False
    """It is open from the start of a session."""
    compatibility: str = ""

    @property
    def line(self) -> str:
        """The skill's entry in the system prompt's list."""
        return f"- {self.name}: {self.description[:LONGEST_DESCRIPTION]}{'' if self.always else HINTS[self.load_mode]}"

    @property
    def instructions(self) -> str:
        """What the model gets when the skill is opened, with a note of its requirements that are not met."""
        text = f'<skill name="{self.name}" folder="{self.folder}">\n{self.body}\n</skill>'
        facts = [f"This skill needs {name}, which is not installed on the machine." for name in self.missing_programs()]
        facts += [
            f"This skill needs the variable {name}, which commands do not get." for name in self.missing_variables()
        ]
        return "\n".join([text, note("\n".join(facts))]) if facts else text

    def missing_programs(self) -> list[str]:
        """Return the programs that it needs and that are not here. Those of which any would do share an entry."""
        choices = []
        for needs in self._requirements():
            choices += [*([name] for name in words(needs.get("bins"))), words(needs.get("anyBins"))]
        absent = (names for names in choices if not any(name in PROGRAMS or shutil.which(name) for name in names))
        return list(dict.fromkeys(" / ".join(names) for names in absent if names))

    def missing_variables(self) -> list[str]:
        """Return the variables that it needs and that commands do not get."""
        needed = dict.fromkeys(name for needs in self._requirements() for name in words(needs.get("env")))
        return [name for name in needed if not (PASSED_ON.fullmatch(name) and name in os.environ)]

    def _requirements(self) -> Iterator[dict[str, object]]:
        """Yield each `requires`. Other agents keep it under their own names, as in `metadata.openclaw.requires`."""
        for section in (self.metadata, *self.metadata.values()):
            if isinstance(section, dict) and isinstance(needs := section.get("requires"), dict):
                yield needs

    def suits(self, file: str) -> bool:
        """Return whether an attachment of this name brings the skill in."""
        return Path(file).suffix.lower() in words(self.metadata.get("attachments"))


class _Fields(Struct, frozen=True):
    """All of the front matter that counts."""

    description: str
    name: str = ""
    compatibility: object = ""
    metadata: object = ""
    required_tools: Words = ""
    load_mode: str = ""
    trigger_keywords: Words = ""
    trigger_patterns: Words = ""
    task_types: Words = ""
    scenes: Words = ""


def words(value: object) -> list[str]:
    """Split a front-matter value, a text or a list of texts, into its items."""
    items = value if isinstance(value, list) else [value]
    return [word for item in items if isinstance(item, str) for word in re.findall(r"[^\s,，;]+", item)]


def tools_of(skills: Mapping[str, Skill], opened: Iterable[str]) -> list[str]:
    """Return the tools that these skills ask for, beside their own."""
    return [tool for name in opened if (skill := skills.get(name)) for tool in skill.required_tools]


@functools.cache
def built_in() -> Path:
    """Return the folder of the skills that come with Athlete."""
    return Path(next(iter(importlib.import_module("athlete_skills").__path__)))


def user_folder() -> Path:
    """Return the folder of the user's own skills."""
    return user_file().with_name("skills")


def installed(project: Path) -> dict[str, Skill]:
    """Return the project's skills, the user's and the built-in ones.

    The sandbox can read them, so none may lead elsewhere.
    """
    return discover([user_folder(), built_in()]) | discover((project / each for each in IN_PROJECT), within=project)


def discover(folders: Iterable[Path], within: Path = Path("/")) -> dict[str, Skill]:
    """Return the skills in these folders. Of two with one name, the first wins."""
    skills: dict[str, Skill] = {}
    for file in (file for folder in folders for file in sorted(folder.glob(f"*/{FILE}"))):
        try:
            if not (file.is_file() and all(each.resolve().is_relative_to(within) for each in (file, file.parent))):
                raise ValueError(say("not_a_file_within", folder=within))
            skill = read(file)
        except (OSError, ValueError) as error:
            log.warning(say("skill_skipped", file=file, cause=error))
        else:
            skills.setdefault(skill.name, skill)
    return skills


def read(file: Path) -> Skill:
    """Read a SKILL.md. Raises ValueError, with one line, for a file that is no skill."""
    # Athlete's own are UTF-8, which spares every start the detector's 30 MB.
    with file.open(encoding="utf-8") if file.parent.parent == built_in() else open_text(file) as stream:
        if len(text := stream.read(LONGEST + 1)) > LONGEST:
            raise ValueError(f"it is longer than {LONGEST:,} characters")
    if not (parts := FRONT_MATTER.match(text)):
        raise ValueError("it does not open with front matter between --- lines")
    fields = _fields(parts[1])
    if not (description := " ".join(fields.description.split())):
        raise ValueError("its description is empty")
    modes: dict[str, LoadMode] = {"required": "required", "manual": "manual"}
    mode = modes.get(fields.load_mode.lower(), "suggested")
    triggers = fields.trigger_keywords or fields.trigger_patterns or fields.task_types or fields.scenes
    return Skill(
        " ".join(fields.name.split()) or file.parent.name,
        description,
        fields.metadata if isinstance(fields.metadata, dict) else {},
        parts[2].strip(),
        str(file.parent),
        tuple(words(fields.required_tools)),
        mode,
        always=mode == "required" and not triggers,
        compatibility=" ".join(fields.compatibility.split()) if isinstance(fields.compatibility, str) else "",
    )


def _fields(front_matter: str) -> _Fields:
    """Parse front matter, although people write what YAML forbids, as in `description: Use when: ...`.

    So prose is taken as it stands, and unknown fields are not parsed at all.
    """
    head, *blocks = FIELD.split(front_matter.replace("\xa0", " "))  # as pasted from a web page
    known = [block for block in blocks if block.partition(":")[0].strip() in _Fields.__struct_fields__]
    text = PROSE.sub(r"\1: >1\n ", "".join([head, *known]))
    try:
        return msgspec.convert(yaml.load(text, yaml.BaseLoader), _Fields)
    except yaml.MarkedYAMLError as error:
        raise ValueError(f"its front matter is not YAML: {error.problem}") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(" ".join(str(error).split())) from None
