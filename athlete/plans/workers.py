"""The workers that can be configured, and which of them gets a step."""

import tomllib
from collections import Counter
from collections.abc import Mapping
from fnmatch import fnmatchcase

import msgspec
from msgspec import Struct, structs

from athlete.errors import SettingsError
from athlete.journal.events import ANYONE, LEAD, Step
from athlete.journal.plan import Plan
from athlete.settings.language import say
from athlete.settings.sources import user_file


class Worker(Struct, frozen=True, forbid_unknown_fields=True):
    """A teammate with a model of its own, or, with a command, an outside agent."""

    preset: str = ""
    model: str = ""
    command: tuple[str, ...] = ()
    """`{prompt}` stands for the step."""
    env: tuple[str, ...] = ()
    """The variables that it gets."""
    logins: tuple[str, ...] = ()
    """Files under the home folder that it gets."""
    switches: tuple[tuple[str, str], ...] = ()
    """Keys and logins that it uses only while another variable is `true`, each with that variable."""
    role: str = ""
    fits: tuple[str, ...] = ()
    """Patterns of the files that it is good at."""
    priority: int = 0
    pooled: bool = True
    """It can get steps that name no worker in particular."""


# Each asks nobody, since Athlete's sandbox is around it. A prompt that begins with a dash must not pass for a flag.
PRESETS = {
    "claude": Worker(
        command=("env", "IS_SANDBOX=1", "claude", "--dangerously-skip-permissions", "-p", "--", "{prompt}"),
        env=(
            *("ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL"),
            *("ANTHROPIC_MODEL", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY"),
        ),
        logins=(".claude/.credentials.json",),
    ),
    "codex": Worker(
        command=("codex", "exec", "--dangerously-bypass-approvals-and-sandbox", "--", "{prompt}"),
        env=("CODEX_API_KEY",),
        logins=(".codex/auth.json",),
    ),
    "gemini": Worker(
        command=("gemini", "--yolo", "--skip-trust", "--prompt={prompt}"),
        env=(
            *("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENAI_USE_GCA", "GOOGLE_GENAI_USE_VERTEXAI"),
            *("GOOGLE_GEMINI_BASE_URL", "GEMINI_MODEL"),
        ),
        logins=(".gemini/oauth_creds.json",),
        switches=(
            (".gemini/oauth_creds.json", "GOOGLE_GENAI_USE_GCA"),
            ("GOOGLE_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI"),
        ),
    ),
}


def configured() -> dict[str, Worker]:
    """Return the workers, with those of the user's workers.toml. A project has none, since they get credentials."""
    file = user_file().with_name("workers.toml")
    try:
        given = tomllib.loads(file.read_text("utf-8-sig")) if file.exists() else {}
        merged = {
            name: _preset(fields.get("preset", name if name in PRESETS else "")) | fields
            for name, fields in given.items()
        }
        own = msgspec.convert(merged, dict[str, Worker])
        if LEAD in own:
            raise ValueError(f"`{LEAD}` cannot be configured")
    except (ValueError, KeyError, AttributeError) as error:
        raise SettingsError(say("bad_workers", file=file, cause=error)) from None
    return {ANYONE: Worker()} | {name: structs.replace(each, pooled=False) for name, each in PRESETS.items()} | own


def _preset(name: str) -> dict[str, object]:
    return structs.asdict(PRESETS[name]) if name else {}


def choose(step: Step, plan: Plan, workers: Mapping[str, Worker]) -> str | None:
    """Pick the worker for a step.

    By load, then by fit, then by priority. After a failure, by priority alone. None if nobody is left.
    """
    tried = plan.tried.get(step.id, [])
    if step.action:
        return None if tried else ANYONE
    if not tried and step.worker != ANYONE:
        return step.worker
    pool = [] if step.named else [name for name, each in workers.items() if each.pooled and name not in tried]
    load = Counter[str]()
    for each, names in plan.tried.items():
        load[names[-1]] += plan.steps[each].weight if names else 0

    def rank(name: str) -> tuple[int, ...]:
        fit = sum(fnmatchcase(file, pattern) for file in step.files for pattern in workers[name].fits)
        return (-workers[name].priority,) if tried else (load[name], -fit, -workers[name].priority)

    return min(pool, key=rank, default=None)
