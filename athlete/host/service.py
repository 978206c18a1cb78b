"""Keeps a channel listening, through outages, for as long as the process lives."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import NoReturn, TypeVar
from urllib.parse import quote

import platformdirs

from athlete.errors import SettingsError
from athlete.host import locks
from athlete.host.channel import RETRY, ChannelError, Service, SignedOut
from athlete.host.commands import slash
from athlete.host.host import ROUNDS, Host
from athlete.host.schedules import trigger
from athlete.settings.language import say
from athlete.store import reserve

log = logging.getLogger(__name__)

T = TypeVar("T")

KEYS_KEPT = 6 * 24 * 3600  # after a quiet week, Telegram may use an update's id again


async def serve(host: Host, channels: Sequence[Service]) -> None:
    """Serve these channels on one machine: take messages in, run their sessions and deliver the answers."""
    with contextlib.ExitStack() as held:
        for channel in channels:
            # Not in the state folder: two services with a folder each would still take each other's messages.
            name = quote(f"{channel.name} {channel.url}", safe=":@")
            if not held.enter_context(locks.claim(platformdirs.user_cache_path("athlete", ensure_exists=True), name)):
                raise SettingsError(say("already_served", channel=channel.name))
        await side_by_side(channels, lambda channel, bot: listen(host, channel, bot))


async def side_by_side(channels: Sequence[Service], attend: Callable[[Service, str], Awaitable[NoReturn]]) -> NoReturn:
    """Sign each channel in, and attend to it with its bot's name. Of several, one that fails leaves the others."""

    async def beside_others(channel: Service) -> SignedOut:
        try:
            await attend(channel, await _patiently(channel, channel.connect))
        except SignedOut as error:
            log.error("%s: %s", channel.name, error)
            return error

    if len(channels) == 1:
        await attend(channels[0], await channels[0].connect())
    raise (await asyncio.gather(*map(beside_others, channels)))[-1]


async def listen(host: Host, channel: Service, bot: str) -> NoReturn:
    """Keep one channel going: take its messages, resume its sessions, fire its schedules and prune."""

    async def repeat(work: Callable[[], Awaitable[None]], every: float) -> None:
        while True:
            await _patiently(channel, work)
            await asyncio.sleep(every)

    async def announce() -> None:
        with contextlib.suppress(ChannelError):  # the bot works without its menu
            await channel.announce(slash.menus())

    log.info("%s: started as %s in %s, for %d user(s)", channel.name, bot, host.project, len(channel.allowed))
    host.served.add(channel.name)
    reserve.take_on_ballast(host.state)
    clock = trigger.Clock(host)
    await first_to_end(
        repeat(channel.listen, 0),
        repeat(lambda: host.recover(channel), ROUNDS),
        repeat(lambda: clock.tick(channel), ROUNDS),
        repeat(lambda: host.store.forget(time.time() - KEYS_KEPT), 3600),
        repeat(host.pruner.when_due, 3600),
        repeat(announce, KEYS_KEPT),
    )
    raise AssertionError("these end only by an error")


async def first_to_end(*works: Awaitable[object]) -> None:
    """Run these side by side until one ends or fails, then cancel the others."""
    tasks = [asyncio.ensure_future(work) for work in works]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        done.pop().result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _patiently(channel: Service, work: Callable[[], Awaitable[T]]) -> T:
    """Do something of a channel's until it works. A fault in one channel must not end the others."""

    def report(error: Exception, failures: int, pause: float) -> None:
        expected = isinstance(error, ChannelError)
        words = say("trying_again", cause=error if expected else say("channel_fault"), seconds=pause)
        log.log(logging.WARNING if expected else logging.ERROR, "%s: %s", channel.name, words, exc_info=not expected)

    return await RETRY.run(work, lambda error: not isinstance(error, SignedOut), report)
