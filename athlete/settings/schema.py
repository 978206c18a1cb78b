"""Every setting, with its type and default. A field `base_url` is the variable ATHLETE_BASE_URL."""

import re
from collections.abc import Collection, Mapping
from typing import Annotated, ClassVar, Literal, Self
from urllib.parse import unquote

from msgspec import Meta, Struct, structs

Url = Annotated[str, Meta(pattern=r"^(https?://[^\s/]\S*)?$", description="an http:// or https:// address")]
Proxy = Annotated[str, Meta(pattern=r"^((https?|socks5h?)://\S+)?$", description="an http:// or socks5:// address")]
Database = Annotated[str, Meta(pattern=r"^(postgres(ql)?://\S*)?$", description="a postgresql:// address")]
Key = Annotated[str, Meta(pattern=r"^[!-~]*$", description="a key, without spaces or accented letters")]
Count = Annotated[int, Meta(ge=0, description="a whole number, in digits alone")]
Provider = Literal["", "openai", "anthropic", "deepseek", "qwen", "kimi", "glm", "gemini", "openrouter", "ollama"]


class ChannelSettings(Struct, frozen=True):
    """The base of a channel's settings. Each field needs a default."""

    keys: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """Each field that holds a key, with the fields that decide where it is sent or who can use it.

    A key goes into the keyring, and is hidden in all output.
    """
    allowlists: ClassVar[tuple[str, ...]] = ()
    """Of the fields that a project may set, those that say who is served, and so who can spend the model's key."""
    project_may_set: ClassVar[tuple[str, ...]] = ()
    """The fields that a project's `.env` can set without being trusted, as long as they steer no key of the user's."""

    @classmethod
    def of(cls, settings: "Settings") -> Self:
        """Return this channel's part of the settings."""
        return next((each for each in settings.channels if isinstance(each, cls)), cls())


class Settings(Struct, frozen=True, kw_only=True):
    """Athlete's own settings."""

    api_key: Key = ""
    """The model provider's key. A server on this machine may need none."""
    base_url: Url = ""
    """The server, up to and including `/v1`. Without a provider, it is an OpenAI-compatible one."""
    provider: Provider = ""
    wire: Literal["", "chat", "responses", "messages"] = ""
    """The wire format, if it is not the provider's usual one."""
    model: str = ""
    """The model's name on that server."""
    vision: Literal["auto", "off"] = "auto"
    """With `auto`, images are sent until the server refuses one."""

    context_tokens: Annotated[int, Meta(ge=1000, description="a number of at least 1000")] = 128_000
    output_tokens: Count = 0
    fallback_model: str = ""
    """Asked when the first model fails. It is on the same server, unless the next three say otherwise."""
    fallback_provider: Provider = ""
    fallback_base_url: Url = ""
    fallback_api_key: Key = ""

    parallel: Annotated[int, Meta(ge=1, le=64, description="a number from 1 to 64")] = 8
    task_tokens: Count = 2_000_000
    daily_tokens: Count = 10_000_000
    price_input: float = 0
    """For a million tokens, in any currency, as are the next two."""
    price_cached: float | None = None
    price_output: float = 0

    mode: Literal["agent", "read-only"] = "agent"
    """In `read-only`, only tools that read can run."""
    sandbox: Literal["auto", "bubblewrap", "landlock", "seatbelt", "none", "off"] = "auto"
    """`off` runs commands with all of the user's rights."""
    approval: Literal["risky", "always"] = "risky"
    protect: tuple[str, ...] = ()
    """Patterns, as in .gitignore, of files that change only with approval."""
    rigor: Literal["simple", "standard", "complex"] = "simple"
    verify_command: str = ""
    """Must pass before a task that changed files is done."""
    allow_hosts: tuple[str, ...] = ()
    """Private hosts that the web tools may reach."""
    searxng_url: Url = ""
    """A SearXNG server, to search with in place of the public engines."""
    browser: str = ""
    """The path of Chromium or Chrome, if it is not in a usual place."""
    home: str = ""
    """The state folder."""
    database_url: Database = ""
    """The Postgres of a cluster. Without one, the store is a file in the state folder."""
    language: Literal["", "en", "zh"] = ""
    """The language of the program's own messages. By default it follows the user."""
    timezone: str = ""
    """Every user's time zone, by its IANA name. By default each is asked once."""

    voice_base_url: Url = ""
    """An OpenAI-compatible server that transcribes, up to and including `/v1`. Without one, the local model does."""
    voice_api_key: Key = ""
    voice_model: str = "whisper-1"
    voice_local_model: str = "small"
    """A faster-whisper model: its size, its name on Hugging Face, or its folder."""

    mineru_api_token: Key = ""
    """With it, the mineru_*_read tools send documents to MinerU."""
    mineru_base_url: Url = "https://mineru.net/api/v4"
    mineru_model_version: Literal["vlm", "pipeline"] = "vlm"
    mineru_language: str = "ch"
    mineru_enable_table: bool = True
    mineru_enable_formula: bool = True
    mineru_timeout_ms: Annotated[int, Meta(gt=0)] = 300_000

    channels: tuple[ChannelSettings, ...] = ()
    """Those of each channel that has any. See `ChannelSettings.of`."""

    def without_keys(self, kept: Collection[str] = ()) -> "Settings":
        """Return these settings with every key blank, but for those named."""
        return structs.replace(self, channels=(), **{field: "" for field in KEYS if field not in kept})

    @property
    def secrets(self) -> list[str]:
        """Every text that must never be shown."""
        passwords = re.findall(r"(?:://[^:/@]*:(?=.*@)|[?&]password=)([^@&]+)", self.database_url)
        keys = [getattr(self, field) for field in KEYS]
        keys += [getattr(channel, field) for channel in self.channels for field in channel.keys]
        return [*filter(None, keys), *passwords, *map(unquote, passwords)]


KEYS = {
    "api_key": ("base_url", "provider", "fallback_provider", "fallback_base_url"),
    "database_url": (),
    "fallback_api_key": ("fallback_provider", "fallback_base_url"),
    "mineru_api_token": ("mineru_base_url",),
    "voice_api_key": ("voice_base_url",),
}
"""Each key, and the settings that decide where it is sent or who can spend it."""

SPENT_BY_USERS = ("api_key", "voice_api_key")
"""The keys that whoever is on a channel's allowlist can spend."""

PERSONAL = (
    "sandbox",
    "home",
    "database_url",
    "allow_hosts",
    "searxng_url",
    "browser",
    "voice_base_url",
    "voice_local_model",
)
"""Settings that a project, which may be a stranger's, makes only once the user trusts it."""


GUARDS = ("mode", "rigor", "approval", "protect", "task_tokens", "daily_tokens")
"""Settings that a project can make, but not over the user's own."""


def variable(field: str) -> str:
    """Return the name of a setting's environment variable."""
    return field.upper() if field.startswith("mineru_") else f"ATHLETE_{field.upper()}"
