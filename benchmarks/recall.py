"""The `recall` tool over 100,000 messages of one user, half of them Chinese, with words drawn by Zipf's law."""

import asyncio
import itertools
import random
import statistics
import time

from athlete.fronts.cli.lookup import looking
from athlete.identity.conversations import new_local_session
from athlete.identity.users import OWNER
from athlete.settings import sources
from athlete.store.memory_index import Passage
from athlete_tools.memory.tools import MOST_TERMS, recall
from benchmarks.bench import bench, header, row

MESSAGES, WORDS = 100_000, 20_000


async def main():
    dice = random.Random(0)
    english = ["".join(dice.choices("bcdfghklmnprtaiou", k=dice.randint(3, 9))) for _ in range(WORDS)]
    chinese = ["".join(chr(0x4E00 + dice.randrange(3000)) for _ in range(2)) for _ in range(WORDS)]
    zipf = list(itertools.accumulate(1 / rank for rank in range(1, WORDS + 1)))

    def message(number):
        words, space = (english, " ") if number % 2 else (chinese, "")
        text = space.join(dice.choices(words, cum_weights=zipf, k=dice.randint(5, 75)))
        return Passage(OWNER.id, "request", text, f"s{number // 20}")

    queries = {
        "a rare word": english[-1],
        "the commonest word": english[0],
        "eight words, common to rare": " ".join(english[3**n] for n in range(8)),
        "the commonest Chinese word": chinese[0],
        "its first character": chinese[0][0],
        "a Chinese sentence": "".join(chinese[3**n] for n in range(8)),
        f"the {MOST_TERMS} commonest words": " ".join(english[:MOST_TERMS]),
    }
    async with bench() as b, looking(sources.load(b.project, {}), b.project) as host:
        await host.store.write_passages([message(number) for number in range(MESSAGES)])
        context = host.session(new_local_session(b.project)).context(recall, "call")
        header("Query", "Median of 9", "Slowest")
        for name, query in queries.items():
            times = []
            for _ in range(9):
                begun = time.perf_counter()
                assert (await recall.run(context, {"query": query})).startswith("Found")
                times.append(time.perf_counter() - begun)
            row(name, statistics.median(times), max(times))


if __name__ == "__main__":
    asyncio.run(main())
