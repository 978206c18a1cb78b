"""Keys in the system's keyring. The user's file then only says that they are there."""

import contextlib
from collections.abc import Mapping

from athlete.errors import SettingsError
from athlete.settings.language import say

IN_KEYRING = "<keyring>"
SERVICE = "athlete"


def store(name: str, key: str, saved: Mapping[str, str | None]) -> str:
    """Put a key into the keyring, or take it out if it is empty. Returns what the user's file should hold."""
    import keyring

    with contextlib.suppress(keyring.errors.KeyringError):  # a server has none
        if key:
            keyring.set_password(SERVICE, name, key)
            return IN_KEYRING if keyring.get_password(SERVICE, name) == key else key
        if saved.get(name) == IN_KEYRING:
            keyring.delete_password(SERVICE, name)
    return key


def resolve(name: str, text: str, in_project: bool) -> str:
    """Return a setting's value, from the keyring if it is kept there.

    A project cannot ask for the keyring's key: it would then count as the project's own.
    """
    if text != IN_KEYRING or in_project:
        return text
    import keyring

    with contextlib.suppress(keyring.errors.KeyringError):
        if key := keyring.get_password(SERVICE, name):
            return key
    raise SettingsError(say("keyring_closed", name=name))
