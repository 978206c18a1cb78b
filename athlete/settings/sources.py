"""Reads the settings from flags, the environment, the project and the user's own file, in that order."""

import hashlib
import io
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

import dotenv
import msgspec
import platformdirs
from msgspec import inspect

from athlete.errors import SettingsError
from athlete.settings import keys
from athlete.settings.fields import fields
from athlete.settings.language import say
from athlete.settings.presets import PRESETS
from athlete.settings.schema import GUARDS, Settings, variable
from athlete.text import decode

PROJECT_FILES = (".athlete/.env", ".env")
MCP_FILE = ".athlete/mcp.json"


class Untrusted(SettingsError):
    """The project makes settings that the user has not confirmed."""


class Found(NamedTuple):
    """One setting as it was typed, and where."""

    text: str
    source: str
    in_project: bool = False
    usual: bool = False
    """It is a provider's own key variable, which goes to no other provider."""


def user_file() -> Path:
    """Return the path of the user's own settings file."""
    return platformdirs.user_config_path("athlete") / "settings.env"


def project_folder(cwd: Path) -> Path:
    """Return the folder to work in. For the home folder or above, which hold too much, that is ~/athlete."""
    folder, home = cwd.resolve(), Path.home().resolve()
    return home / "athlete" if home.is_relative_to(folder) else folder


def state_folder(settings: Settings) -> Path:
    """Return the folder that holds the store, the snapshots and the guests' workspaces."""
    return (Path(settings.home).expanduser() if settings.home else platformdirs.user_state_path("athlete")).resolve()


def load(project: Path, flags: Mapping[str, str]) -> Settings:
    """Return the settings for a project. Raises Untrusted if it makes some that the user has not confirmed."""
    found = gather(project, flags)
    if (doubtful := needing_trust(found, project)) and not _trust_mark(project, doubtful).exists():
        raise Untrusted(say("untrusted_setting", names=", ".join(doubtful), project=project))
    texts = {field: keys.resolve(variable(field), each.text, each.in_project) for field, each in found.items()}
    return fields().assemble({field: parse(field, text) for field, text in texts.items()})


def trust(project: Path, doubtful: Mapping[str, str]) -> None:
    """Confirm these values for this project. If one of them changes, the confirmation is void."""
    _trust_mark(project, doubtful).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    _trust_mark(project, doubtful).touch()
    if MCP_FILE in doubtful:
        _trust_mark(project, {MCP_FILE: doubtful[MCP_FILE]}).touch()


def trusts_servers(project: Path, text: str) -> bool:
    """Return whether this very content of the project's MCP file was confirmed. It may have changed since `load`."""
    return _trust_mark(project, {MCP_FILE: text}).exists()


def _trust_mark(project: Path, doubtful: Mapping[str, str]) -> Path:
    digest = hashlib.sha256(ascii((project, sorted(doubtful.items()))).encode()).hexdigest()
    return user_file().parent / "trusted" / digest


def gather(project: Path, flags: Mapping[str, str]) -> dict[str, Found]:
    """Return return the winning value of each setting that is set anywhere. An empty value counts as not set."""
    layers: list[tuple[Mapping[str, str | None], str, bool]] = [
        ({variable(field): text for field, text in flags.items()}, "flag", False),
        (os.environ, "environment", False),
        *((read(project / name), str(project / name), True) for name in PROJECT_FILES),
        (read(user_file()), str(user_file()), False),
    ]

    def first(name: str) -> Found | None:
        found = (Found((values.get(name) or "").strip(), source, inside) for values, source, inside in layers)
        return next((each for each in found if each.text), None)

    settings = {field: each for field in fields().all if (each := first(variable(field)))}
    for prefix in ("", "fallback_"):
        usual = "" if prefix or "base_url" in settings else "openai"
        provider = settings[f"{prefix}provider"].text if f"{prefix}provider" in settings else usual
        if provider in PRESETS and (key := first(PRESETS[provider].key_variable)):
            settings.setdefault(f"{prefix}api_key", key._replace(usual=True))
    return settings


def text_of(file: Path) -> str:
    """Return a settings file's text, or an empty one if there is no such file."""
    try:
        return decode(file.read_bytes()) if file.is_file() else ""
    except OSError as error:
        raise SettingsError(say("settings_unreadable", file=file, cause=error.strerror)) from None


def read(file: Path) -> Mapping[str, str | None]:
    """Return the variables that a settings file sets."""
    return _variables(text_of(file))


def _variables(text: str) -> Mapping[str, str | None]:
    # No interpolation: `${ATHLETE_API_KEY}` in a cloned project would lift a key out of the environment.
    return dotenv.dotenv_values(stream=io.StringIO(text, None), interpolate=False)


def holds_keys(file: Path) -> bool:
    """Return whether a settings file sets a variable that is named like a key, of Athlete or another program."""
    try:
        return sets_keys(text_of(file))
    except SettingsError:
        return True


def sets_keys(text: str) -> bool:
    """Return whether a settings text gives a value to a variable that is named like a key."""
    named_like_key = re.compile("(KEY|TOKEN|SECRET|PASSWORD|ATHLETE_DATABASE_URL)$")
    return any(value and named_like_key.search(name) for name, value in _variables(text).items())


def parse(field: str, text: str) -> object:
    """Convert a setting's text to its type. Raises SettingsError, which says what is expected."""
    if field == "timezone" and text:
        try:
            ZoneInfo(text)
        except (KeyError, ValueError, OSError):
            raise SettingsError(say("bad_setting", name=variable(field), expected="like Asia/Shanghai")) from None
    listed = isinstance(inspect.type_info(fields().all[field].type), inspect.VarTupleType)
    try:
        return msgspec.convert(_items(field, text) if listed else text, fields().all[field].type, strict=False)
    except msgspec.ValidationError:
        raise SettingsError(say("bad_setting", name=variable(field), expected=expected(field))) from None


def _items(field: str, text: str) -> list[str]:
    """Split a list. Spaces part a list as commas do, except where it names files."""
    items = re.split("[,，]" if field == "protect" else r"[,，\s]", text)
    return [item.strip() for item in items if item.strip()]


def save(field: str, text: str) -> None:
    """Write one setting to the user's own file, which only they can read."""
    if text:
        parse(field, text)
    file = user_file().resolve()  # dotenv would put a file in the place of a link
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    file.touch(mode=0o600)
    file.chmod(0o600)  # the user may have made it by hand
    if (recoded := text_of(file).encode()) != file.read_bytes():  # dotenv edits only UTF-8
        file.write_bytes(recoded)
    if field in fields().keys:
        text = keys.store(variable(field), text, read(file))
    dotenv.set_key(file, variable(field), text)


def expected(field: str) -> str:
    """Describe the values that a setting takes."""
    return _expected(inspect.type_info(fields().all[field].type))


def _expected(kind: inspect.Type) -> str:
    match kind:
        case inspect.VarTupleType(item_type=item):
            return _expected(item)
        case inspect.Metadata(extra_json_schema={"description": description}):
            return str(description)
        case inspect.LiteralType(values=values):
            return " | ".join(str(value) for value in values if value)
        case _:
            return "true | false" if isinstance(kind, inspect.BoolType) else "a number"


def needing_trust(found: Mapping[str, Found], project: Path) -> dict[str, str]:
    """Return the project's settings that steer a key not its own, loosen a guard, or reach past the sandbox."""
    known, own = fields(), read(user_file())
    foreign = {key: found[key] for key in known.keys if key in found and not found[key].in_project}
    steering = [
        field for key, each in foreign.items() for field in known.keys[key] if not (each.usual and "provider" in field)
    ]
    doubtful = {MCP_FILE: servers} if (servers := text_of(project / MCP_FILE)).strip() else {}
    for field in (*known.personal, *steering, *(field for field in GUARDS if own.get(variable(field)))):
        if field in found and found[field].in_project:
            otherwise = parse(field, text) if (text := own.get(variable(field))) else known.all[field].default
            if parse(field, found[field].text) != otherwise:
                doubtful[variable(field)] = found[field].text
    return doubtful
