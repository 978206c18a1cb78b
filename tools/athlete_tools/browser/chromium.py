"""Finds an installed Chromium, and starts it without the user's keys and without direct network access."""

import contextlib
import logging
import os
import shutil
from collections.abc import AsyncIterator
from pathlib import Path
from typing import TYPE_CHECKING

import platformdirs

from athlete.errors import ToolError
from athlete.settings.schema import Settings
from athlete.workspace import limits
from athlete.workspace.paths import Workspace

if TYPE_CHECKING:
    from playwright.async_api import Browser, Playwright

ADVICE = "The user can install Chrome, Edge or Chromium (`apt install chromium`), or give its path in ATHLETE_BROWSER."
DRIVER_ADVICE = "On Debian the user must install libatomic1 for it; the log may name another cause."
COMMANDS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "microsoft-edge")
APPLICATIONS = ("Google Chrome", "Chromium", "Microsoft Edge")
DOWNLOADS = (
    "chromium-*/chrome-linux*/chrome",
    "chromium-*/chrome-mac*/*.app/Contents/MacOS/*",
    "chromium_headless_shell-*/*/chrome-headless-shell",
)
PASSED = ("PATH", "HOME", "LANG", "LC_ALL", "TZ", "TMPDIR", "LD_LIBRARY_PATH", "FONTCONFIG_FILE", "FONTCONFIG_PATH")
NOWHERE = "nowhere.invalid"
SWITCHES = (
    # Each context has a proxy of ours. Whatever belongs to no context goes to a name that cannot resolve.
    f"--proxy-server={NOWHERE}:1",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    f"--autofill-server-url=https://{NOWHERE}/",
    # UDP would pass a proxy by. The headless shell knows the switch by its second name.
    "--disable-quic",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
)


class NoBrowser(ToolError):
    """No browser is installed, or it does not start."""


def find(settings: Settings) -> str | None:
    """Return the path of an installed browser, or None. Nothing is started."""
    if settings.browser:
        return shutil.which(os.path.expanduser(settings.browser))
    folders = Path("/Applications"), Path.home() / "Applications"
    cache = Path(os.environ.get("PLAYWRIGHT_BROWSERS_PATH") or platformdirs.user_cache_path("ms-playwright"))
    places: list[str | Path] = [
        *COMMANDS,
        *(folder / f"{name}.app/Contents/MacOS/{name}" for folder in folders for name in APPLICATIONS),
        *(path for pattern in DOWNLOADS for path in sorted(cache.glob(pattern), reverse=True)),
    ]
    return next(filter(None, (shutil.which(str(place)) for place in places)), None)


def trusted(settings: Settings, workspace: Workspace) -> str:
    """Return the browser's path, or raise NoBrowser if there is none or the model could have written it.

    The browser runs outside the sandbox.
    """
    if not (path := find(settings)):
        where = f" at {settings.browser}" if settings.browser else ""
        raise NoBrowser(f"There is no browser{where}. {ADVICE}")
    places = Path(path).resolve(), Path(path).parent.resolve()
    if any(limits.access(workspace.limits(), place) >= limits.Access.WRITE for place in places):
        raise NoBrowser(f"The browser {path} lies where commands can write, so it is not started. {ADVICE}")
    return path


@contextlib.asynccontextmanager
async def running(path: str, *, sandbox: bool) -> AsyncIterator["Browser"]:
    """Run the browser for the length of the `async with` block."""
    from playwright.async_api import async_playwright

    async with contextlib.AsyncExitStack() as stack:
        try:
            playwright = await stack.enter_async_context(async_playwright())  # as it leaves, it ends its browser
        except Exception as error:  # Playwright raises no narrower kind
            raise NoBrowser(f"Playwright's driver did not start ({error}). {DRIVER_ADVICE}") from None
        yield await _launch(playwright, path, sandbox=sandbox)


async def _launch(playwright: "Playwright", path: str, *, sandbox: bool) -> "Browser":
    from playwright.async_api import Error

    try:
        return await playwright.chromium.launch(
            executable_path=path,
            args=SWITCHES,
            env={name: os.environ[name] for name in PASSED if name in os.environ},
            chromium_sandbox=sandbox,
            timeout=60_000,
        )
    except Error as error:
        if sandbox and "sandbox" in error.message.lower():  # as in a container without user namespaces
            logging.getLogger(__name__).warning("Chromium's own sandbox does not work here, so it runs without.")
            return await _launch(playwright, path, sandbox=False)
        raise NoBrowser(f"{path} did not start ({error.message.splitlines()[0]}). {ADVICE}") from None
