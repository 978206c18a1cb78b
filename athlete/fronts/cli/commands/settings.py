"""The commands that set Athlete up: `init`, `config`, `trust` and `auth`."""

import sys

import click

from athlete.errors import SettingsError
from athlete.fronts.cli import invocation
from athlete.fronts.cli.invocation import global_options, json_option
from athlete.settings import sources
from athlete.settings.fields import fields
from athlete.settings.keys import IN_KEYRING
from athlete.settings.language import say
from athlete.settings.presets import PRESETS
from athlete.settings.schema import variable

KEY_NAMES = {"model": "api_key", "fallback": "fallback_api_key", "mineru": "mineru_api_token", "voice": "voice_api_key"}
PROJECT_FILES = {
    ".gitignore": ".env\n",
    ".athleteignore": "# Files that Athlete's listing and search skip, in gitignore syntax.\n",
}


@click.command()
@click.option("--no-input", is_flag=True, help="Ask nothing.")
@click.option("--provider", type=click.Choice([*PRESETS, "llama.cpp"]), help="Try this one, and save it if it works.")
@global_options
def init(no_input: bool, provider: str | None) -> None:
    """Set up a model and a bot. Keys go to your own settings, never into the project."""
    from athlete.fronts.cli import first_run

    folder = invocation.project() / ".athlete"
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in PROJECT_FILES.items():
        if not (folder / name).exists():
            (folder / name).write_text(text)
    steps = first_run.interview if sys.stdin.isatty() and not no_input else first_run.unattended
    steps(invocation.settings(), provider)
    click.echo(say("init_done", folder=folder, file=sources.user_file()))


@click.group()
def config() -> None:
    """Show and change settings."""


@config.command()
@json_option
@global_options
def show(as_json: bool) -> None:
    """Show every setting, and where it comes from. Keys are masked."""
    current = {variable(field): _current(field) for field in fields().all}
    if as_json:
        invocation.print_json({name: {"value": text, "source": at} for name, (text, at) in current.items()})
        return
    for name, (text, source) in current.items():
        click.echo(f"{name}={text}  # {source}" if source else f"{name}={text}")


@config.command()
@global_options
def path() -> None:
    """Print the path of your own settings file."""
    click.echo(sources.user_file())


@config.command()
@click.argument("name")
@global_options
def get(name: str) -> None:
    """Print one setting. A key is masked."""
    click.echo(_current(_field(name))[0])


@config.command("set")
@click.argument("name")
@click.argument("value", required=False)
@global_options
def set_(name: str, value: str | None) -> None:
    """Change a setting in your own file. Without VALUE it is asked for, so a key stays out of the shell's history."""
    field = _field(name)
    if value is None:
        value = click.prompt(variable(field), hide_input=field in fields().keys)
    _save(field, value.strip())


def _save(field: str, text: str) -> None:
    sources.save(field, text)
    if (source := _current(field)[1]) not in ("", str(sources.user_file())):
        click.echo(say("setting_shadowed", name=variable(field), source=source), err=True)


def _field(name: str) -> str:
    """Return the setting that a name means. ATHLETE_BASE_URL, base_url and base-url are the same."""
    field = name.lower().replace("-", "_").replace(".", "_").removeprefix("athlete_")
    if field not in fields().all:
        raise SettingsError(say("no_such_setting", name=name))
    return field


def _current(field: str) -> tuple[str, str]:
    if found := sources.gather(invocation.project(), invocation.flags()).get(field):
        return _shown(field, found.text), found.source
    default = fields().all[field].default
    return "" if default in ((), None) else str(default), ""


def _shown(field: str, text: str) -> str:
    if field not in fields().keys:
        return text
    return "********" + (text[-4:] if len(text) > 20 and "://" not in text else "")


@click.command()
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
@global_options
def trust(yes: bool) -> None:
    """Confirm the settings of this project that could misuse your keys or loosen your guards."""
    invocation.offer_trust(ask=not yes)


key_argument = click.argument("key", default="model", metavar="[model|fallback|mineru|voice|CHANNEL]")


def _key_names() -> dict[str, str]:
    """Return the short name of each key. A channel's first key goes by the channel's name."""
    known = fields()
    return KEY_NAMES | {known.all[key].channel: key for key in reversed(known.keys) if known.all[key].channel}


def _key_field(name: str) -> str:
    if name not in (names := _key_names()):
        raise click.BadParameter(f"{name!r} is not one of {', '.join(names)}.", param_hint="KEY")
    return names[name]


@click.group()
def auth() -> None:
    """Keep keys in the system's keyring, or else in a file that only you can read."""


@auth.command()
@key_argument
@global_options
def login(key: str) -> None:
    """Store a key. It is typed unseen, or read from a pipe."""
    field = _key_field(key)
    typed = click.prompt(variable(field), hide_input=True, err=True) if sys.stdin.isatty() else sys.stdin.readline()
    if not typed.strip():
        raise SettingsError(say("empty_key"))
    _save(field, typed.strip())
    click.echo(say("key_stored", place=_place(sources.read(sources.user_file())[variable(field)], sources.user_file())))


auth.add_command(login, "update")


@auth.command()
@key_argument
@global_options
def clear(key: str) -> None:
    """Remove a stored key."""
    sources.save(_key_field(key), "")


@auth.command()
@json_option
@global_options
def status(as_json: bool) -> None:
    """Say where each key comes from, without showing it."""
    found = sources.gather(invocation.project(), invocation.flags())
    places = {key: _place(found[f].text, found[f].source) if f in found else None for key, f in _key_names().items()}
    if as_json:
        invocation.print_json(places)
    else:
        click.echo("\n".join(f"{key}: {place or say('key_unset')}" for key, place in places.items()))


def _place(text: str | None, source: object) -> str:
    return "keyring" if text == IN_KEYRING else str(source)


COMMANDS = (init, config, trust, auth)
