"""The one way in which Athlete tries something again."""

import asyncio
import math
import random
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")

RECOVERED = 60  # seconds that a try has to last for its failure to count as the first again


@dataclass(frozen=True)
class RetryPolicy:
    """How often to try, and how long to pause in between."""

    pauses: tuple[float, ...]
    """Seconds after each failure in a row. The last holds for all further ones."""
    tries: float = math.inf
    longest_wait: float = math.inf
    """If a service asks for a longer wait than this, it is given up."""

    def pause(self, failures: int, error: Exception) -> float | None:
        """Return the seconds to wait after so many failures in a row, or None if it is time to give up.

        An error can carry the service's own figure, as its `wait`.
        """
        asked: float | None = getattr(error, "wait", None)
        if failures >= self.tries or (asked or 0) > self.longest_wait:
            return None
        if asked is not None:
            return asked
        usual = self.pauses[min(failures, len(self.pauses)) - 1]
        return round(usual * random.uniform(0.75, 1), 2)  # so that those who failed together do not return together

    async def run(
        self,
        work: Callable[[], Awaitable[T]],
        may_pass: Callable[[Exception], bool],
        report: Callable[[Exception, int, float], None] | None = None,
    ) -> T:
        """Do `work` until it succeeds, or raise its error. `may_pass` says which errors are worth another try.

        `report` gets each of those, with the number of failures in a row and the pause that follows.
        """
        failures = 0
        while True:
            begun = time.monotonic()
            try:
                return await work()
            except Exception as error:
                has_recovered = self.tries == math.inf and time.monotonic() - begun > RECOVERED
                failures = 1 if has_recovered else failures + 1
                if not may_pass(error) or (pause := self.pause(failures, error)) is None:
                    raise
                if report:
                    report(error, failures, pause)
            await asyncio.sleep(pause)
