"""Keeps a channel listening, through outages, for as long as the process lives."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable

from athlete.errors import SettingsError
from athlete.host import locks
from athlete.host.channel import ChannelError, Service, SignedOut
from athlete.host.delivery import pauses
from athlete.host.host import ROUNDS, Host
from athlete.settings.language import say
from athlete.store.database import StoreError

log = logging.getLogger(__name__)

KEYS_KEPT = 6 * 24 * 3600  # after a quiet week, Telegram may use an update's id again


async def serve(host: Host, channel: Service) -> None:
    with locks.claim(host.state, channel.name) as mine:
        if not mine:
            raise SettingsError(say("already_served", channel=channel.name))
        bot = await channel.connect()
        log.info(
            "%s: started as %s in %s, for %d allowed user(s)", channel.name, bot, host.project, len(channel.allowed)
        )
        await first_to_end(
            _persist(channel, lambda: channel.poll(host), 0),
            _persist(channel, lambda: host.recover(channel), ROUNDS),
            _persist(channel, lambda: host.store.forget_keys(time.time() - KEYS_KEPT), 3600),
        )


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


async def _persist(channel: Service, work: Callable[[], Awaitable[None]], every: float) -> None:
    waits = pauses()
    while True:
        try:
            await work()
            waits, wait = pauses(), every
        except SignedOut:
            raise
        except (ChannelError, StoreError) as error:
            wait = getattr(error, "wait", None) or next(waits)
            log.warning("%s: %s", channel.name, say("trying_again", cause=error, seconds=wait))
        await asyncio.sleep(wait)
