"""The steps of `athlete init`: choose a model, try it, and set up channels. Nothing is saved before it has worked."""

import asyncio
import unicodedata
from collections.abc import Mapping, Sequence

import click
from msgspec import structs

from athlete.errors import AthleteError, SettingsError
from athlete.fronts.cli import invocation, model_discovery, probes
from athlete.fronts.cli.model_discovery import Offer
from athlete.settings import secrets, sources
from athlete.settings.fields import fields as known_fields
from athlete.settings.language import say
from athlete.settings.plugins import channel_modules
from athlete.settings.presets import PRESETS
from athlete.settings.schema import Settings, variable

SHOWN_MODELS = 12


def unattended(settings: Settings, provider: str | None) -> None:
    """Set up a provider without asking. A key is spent only on request, so without one, just say what there is."""
    if provider:
        offer = model_discovery.requested(provider)
        if name := _missing_key(offer):
            raise SettingsError(say("init_name_key", provider=provider, name=name))
        model = invocation.flags().get("model")
        listed = () if model else asyncio.run(model_discovery.with_models(offer)).models
        if not model and len(listed) != 1:
            raise SettingsError(say("init_name_model", url=offer.url, models=", ".join(listed[:SHOWN_MODELS]) or "-"))
        _adopt(offer, model or listed[0])
    elif not settings.model:
        click.echo(
            say("init_no_model", found=", ".join(each.name for each in asyncio.run(model_discovery.found())) or "-")
        )


def interview(settings: Settings, provider: str | None) -> None:
    """Ask for a model until one works, and then let each channel set itself up."""
    while not _set_up_model(settings, provider):
        provider = None
    for module in channel_modules().values():
        if hasattr(module, "set_up"):
            module.set_up(settings, _Dialogue())
    click.echo(say("init_first_task"))


def _set_up_model(settings: Settings, provider: str | None) -> bool:
    offer = _completed(model_discovery.requested(provider)) if provider else _choose_server(settings)
    secrets.guard(offer.api_key)
    models = (offer.models or asyncio.run(model_discovery.with_models(offer)).models)[:SHOWN_MODELS]
    model = _choose_model(models)
    try:
        _adopt(offer, model)
    except AthleteError as error:
        click.echo(f"✗ {secrets.redact(str(error))}", err=True)
        return False
    return True


def _choose_model(models: Sequence[str]) -> str:
    _list(models)
    numbered, named = {str(number): name for number, name in enumerate(models, 1)}, invocation.flags().get("model")
    while True:
        answer = _ask("model", named or next(iter(models), ""), required=True)
        number = unicodedata.normalize("NFKC", answer).lstrip("0")  # a Chinese keyboard may give wide digits
        if number in numbered:
            return numbered[number]
        if not models or answer in (named, *models) or not answer.removeprefix("-").isdecimal():
            return answer
        click.echo(f"✗ {say('init_no_such_model', most=len(models))}", err=True)


def _choose_server(settings: Settings) -> Offer:
    found = asyncio.run(model_discovery.found())
    key = sources.gather(invocation.project(), {}).get("api_key")
    if settings.model or settings.base_url or (key and not key.usual):
        server = settings.provider, settings.base_url, settings.api_key
        models = (settings.model,) if settings.model else ()
        found.insert(0, Offer(say("init_current"), *server, wire=settings.wire, models=models, present=True))
    _list([*(" · ".join(filter(None, (o.name, o.key_variable, o.url))) for o in found), say("init_other")])
    number: int = click.prompt(say("init_which"), type=click.IntRange(1, len(found) + 1), default=1)
    if number <= len(found):
        return found[number - 1]
    if provider := _ask("provider"):
        return _completed(model_discovery.requested(provider))
    return Offer("", "", _ask("base_url", required=True), _ask("api_key"))


def _completed(offer: Offer) -> Offer:
    return structs.replace(offer, api_key=_ask("api_key", required=True)) if _missing_key(offer) else offer


def _missing_key(offer: Offer) -> str:
    """Return the variable that would hold the key, if one is needed and there is none."""
    return PRESETS[offer.provider].key_variable if offer.provider and not offer.api_key else ""


def _adopt(offer: Offer, model: str) -> None:
    """Try a model, and save its settings if it answers."""
    fields = offer.fields(model)
    secrets.guard(offer.api_key)
    for field, text in fields.items():
        sources.parse(field, text)
    click.echo(say("init_trying", model=model, url=offer.url))
    if (tried := asyncio.run(probes.diagnose("model", probes.model, offer.settings(model)))).status != "ok":
        raise SettingsError(tried.detail)
    click.echo(f"✓ {model}")
    if not offer.present:
        _save(fields | ({"api_key": ""} if offer.key_variable else {}))
    elif model != (sources.gather(invocation.project(), {}).get("model") or sources.Found("", "")).text:
        _save({"model": model})
    if offer.key_variable:
        click.echo(say("init_key_stays", name=offer.key_variable))


class _Dialogue:
    """What a channel's `set_up` gets."""

    def ask(self, field: str, default: str = "") -> str:
        return _ask(field, default)

    def save(self, fields: Mapping[str, str]) -> None:
        _save(fields)

    def tell(self, text: str, *, failed: bool = False) -> None:
        click.echo(secrets.redact(text), err=failed)


def _save(fields: Mapping[str, str]) -> None:
    for field, text in fields.items():
        sources.save(field, text)
    for field, each in sources.gather(invocation.project(), {}).items():
        if fields.get(field, each.text) != each.text and each.source != str(sources.user_file()) and not each.usual:
            click.echo(say("setting_shadowed", name=variable(field), source=each.source), err=True)


def _list(lines: Sequence[str]) -> None:
    for number, line in enumerate(lines, 1):
        click.echo(f"{number:3}  {line}")


def _ask(field: str, default: str = "", *, required: bool = False) -> str:
    """Ask for a setting until it is valid."""
    while True:
        try:
            answer: str = click.prompt(
                say(f"ask_{field}"),
                default=default,
                show_default=bool(default),
                hide_input=field in known_fields().keys,
            ).strip()
            answer.encode()  # a terminal's Backspace may leave half of a Chinese character behind
            sources.parse(field, answer)
        except UnicodeError:
            click.echo(f"✗ {say('init_garbled')}", err=True)
        except SettingsError:
            click.echo(f"✗ {say('init_expected', expected=sources.expected(field))}", err=True)
        else:
            if answer or not required:
                return answer
