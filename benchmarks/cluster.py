"""Two services and four workers on Postgres. Arguments: `chaos`, the number of chats and a seed; or `cost`."""

import asyncio
import contextlib
import itertools
import os
import random
import signal
import statistics
import sys
import time
from collections import defaultdict

import psutil

from athlete.agent import prompt
from benchmarks.bench import bench, counts, header, row
from benchmarks.kills import MARK, commands_run, marks_in
from tests.standins.model import call
from tests.standins.postgres import Postgres
from tests.standins.server import until
from tests.standins.telegram import Telegram

ROLES = ["serve"] * 2 + ["worker"] * 4
TAKEOVER = 15  # seconds that are allowed
ARRIVALS, AT_ONCE = 8, 100  # chats that begin in a second, and that are under way
SHORTEST, LAST_WAIT = 75, 180  # seconds over which chats begin, so that every blow falls; and that they get after it
CHATS, STEPS, OPEN = 100, 4, 400  # for the costs: chats in a round, steps in a task, and sessions held open


class Cluster:
    def __init__(self, b, postgres, telegram, exits):
        self.b, self.postgres, self.telegram, self.exits = b, postgres, telegram, exits
        self.members = {}
        """Each process and its role, by the id under which it takes jobs."""

    async def sql(self, statement):
        return await asyncio.to_thread(self.postgres.sql, statement)

    async def first_rows(self, statement, wanted=True):
        """Ask until there are rows, or until there are none."""
        async with asyncio.timeout(60):
            while bool(rows := await self.sql(statement)) != wanted:
                await asyncio.sleep(0.2)
        return rows

    async def add(self, role):
        process = await self.b.start(role, log=sys.stderr)
        self.exits.push_async_callback(end, process)
        await self.first_rows("SELECT 1 FROM pg_tables WHERE tablename = 'procrastinate_workers'")
        [(number,)] = await self.first_rows(
            f"SELECT id FROM procrastinate_workers WHERE id > {max(self.members, default=0)}"
        )
        self.members[number] = process, role

    def living(self, role):
        return {key: each for key, (each, its) in self.members.items() if its == role and each.returncode is None}

    async def hit(self, role, blow, chance):
        """Signal a process that has jobs. Returns it, and the seconds until others have every one of them."""
        held = "SELECT worker_id, id, attempts FROM procrastinate_jobs WHERE status = 'doing' AND worker_id"
        while True:
            busy = await self.first_rows(f"{held} = ANY(ARRAY{[*self.living(role)]}) ORDER BY id")
            process, _ = self.members[number := chance.choice(busy)[0]]
            process.send_signal(signal.SIGSTOP)
            begun = time.monotonic()
            await asyncio.sleep(0.05)  # what it had sent still arrives
            if jobs := [job for _, job, _ in await self.sql(f"{held} = {number}")]:
                break
            process.send_signal(signal.SIGCONT)  # it had just finished
        process.send_signal(blow)
        left = f"id = ANY(ARRAY{jobs}) AND (status = 'todo' OR worker_id = {number})"
        await self.first_rows(f"SELECT 1 FROM procrastinate_jobs WHERE {left}", wanted=False)
        return process, time.monotonic() - begun


async def end(process):
    with contextlib.suppress(ProcessLookupError):
        process.kill()
    await process.wait()


@contextlib.asynccontextmanager
async def cluster(chats):
    async with bench() as b, Telegram() as telegram, contextlib.AsyncExitStack() as exits:
        postgres = exits.enter_context(Postgres(durable=True))
        os.environ.update(telegram.environment(range(1, chats + 1)), ATHLETE_LANGUAGE="en")
        os.environ.update(ATHLETE_DATABASE_URL=postgres.url("postgres"))
        running = Cluster(b, postgres, telegram, exits)
        for role in ROLES:
            await running.add(role)
        yield running


class Crowd:
    """The users and the model. It runs one command for each mark, and then answers with all that it was given."""

    def __init__(self, telegram):
        self.telegram, self.room = telegram, asyncio.Semaphore(AT_ONCE)
        self.said, self.heard, self.answers = defaultdict(list), defaultdict(list), defaultdict(list)
        self.chat_of, self.disordered, self.cut, self.read, self.steered = {}, set(), set(), 0, 0

    def say(self, chat):
        self.chat_of[mark := f"msg{len(self.chat_of)}"] = chat
        self.said[chat].append(mark)
        self.telegram.say(chat, f"Do {mark}")

    def move(self, asked):
        chat = self.chat_of[(marks := marks_in(asked))[0]]
        self.heard[chat] = max(self.heard[chat], marks, key=len)
        if marks != self.said[chat][: len(marks)]:
            self.disordered.add(chat)
        self.cut |= {mark for mark, result in zip(marks, asked.results, strict=False) if prompt.INTERRUPTED in result}
        if due := marks[len(asked.results) :]:
            return call("run_shell", command=f"echo {due[0]} >> ran.log; sleep 0.3")
        return f"Answer to {' '.join(marks)}."

    def answered(self, chat):
        for bubble in self.telegram.bubbles[self.read :]:
            if bubble.text.startswith("Answer to"):
                self.answers[bubble.user].append(MARK.findall(bubble.text))
        self.read = len(self.telegram.bubbles)
        return self.said[chat] in self.answers[chat]

    async def user(self, chat, delay, pause):
        """Gives a task, adds to it once the model has it, and gives another after the answer."""
        await asyncio.sleep(delay)
        async with self.room:
            self.say(chat)
            while not self.heard[chat]:
                await asyncio.sleep(0.1)
            await asyncio.sleep(pause)
            self.steered += not self.answered(chat)
            for _ in range(2):
                self.say(chat)
                while not self.answered(chat):
                    await asyncio.sleep(0.1)


async def wreak(c, chance, blows, wanted):
    """One blow after another while they are wanted. Notes how long each took to get over."""

    async def kill(role):
        _, seconds = await c.hit(role, signal.SIGKILL, chance)
        blows[f"{role} killed"].append(seconds)
        await c.add(role)

    async def freeze():
        process, seconds = await c.hit("worker", signal.SIGSTOP, chance)
        blows["worker frozen"].append(seconds)
        await asyncio.sleep(chance.uniform(0, 2))
        process.send_signal(signal.SIGCONT)

    async def restart():
        begun = time.monotonic()
        await asyncio.to_thread(c.postgres.stop)
        await asyncio.sleep(chance.uniform(0, 3))
        await asyncio.to_thread(c.postgres.start)
        blows["Postgres crashed"].append(time.monotonic() - begun)

    usual = [lambda: kill("worker"), freeze, restart]
    for blow in itertools.chain(usual, [lambda: kill("serve")], itertools.cycle(usual)):
        await asyncio.sleep(chance.uniform(1, 3))
        if not wanted():
            return
        await blow()


async def chaos(chats=1000, seed=1):
    async with cluster(chats) as c:
        crowd, chance, blows, begun = Crowd(c.telegram), random.Random(seed), defaultdict(list), time.monotonic()
        c.b.model.script(crowd.move)
        span = max(SHORTEST, chats / ARRIVALS)
        users = [
            asyncio.create_task(crowd.user(chat + 1, span * chat / chats, chance.uniform(0, 0.4)))
            for chat in range(chats)
        ]
        havoc = asyncio.create_task(wreak(c, chance, blows, lambda: time.monotonic() < begun + span - 5))
        _, waiting = await asyncio.wait(users, timeout=span + LAST_WAIT)
        for user in waiting:
            user.cancel()
        await havoc

        ran, marks = commands_run(c.b), set(crowd.chat_of)
        killed = len(blows["worker killed"]) + len(blows["serve killed"])
        takeovers = [each for blow, seconds in blows.items() if blow != "Postgres crashed" for each in seconds]
        faults = {
            "messages lost": len(marks.difference(*crowd.heard.values())),
            "chats heard out of order, or twice": len(crowd.disordered),
            "chats answered out of order": sum(each != sorted(each, key=len) for each in crowd.answers.values()),
            "commands run twice": sum(count > 1 for count in ran.values()),
            "commands lost without a word": len(marks - set(ran) - crowd.cut),
            "users left waiting": len(waiting),
            "processes that ended by themselves": sum(p.returncode is not None for p, _ in c.members.values()) - killed,
            f"takeovers of more than {TAKEOVER} s": sum(each > TAKEOVER for each in takeovers),
        }
        figures = {
            "chats": chats,
            "messages from users": len(marks),
            "of those, while a task ran": crowd.steered,
            "commands run": ran.total(),
            "calls cut short": len(crowd.cut),
            "answers shown twice": sum(len(each) - len(set(map(tuple, each))) for each in crowd.answers.values()),
            **{f"{blow}, seconds": ", ".join(f"{each:.1f}" for each in seconds) for blow, seconds in blows.items()},
            "seconds": round(time.monotonic() - begun),
        }
        counts(figures | faults)
        return any(faults.values())


def processor_time(pids):
    """In ms, of these processes and all that they have started."""
    seconds = 0
    for process in map(psutil.Process, pids):
        for each in (process, *process.children(recursive=True)):
            with contextlib.suppress(psutil.NoSuchProcess):
                seconds += sum(each.cpu_times()[:4])
    return seconds * 1000


async def meters(c):
    [(commits, wal, stored)] = await c.sql("""
        SELECT pg_snapshot_xmax(pg_current_snapshot())::text::int, (pg_current_wal_lsn() - '0/0')::float,
        pg_database_size(current_database())
    """)
    server = int((c.postgres.folder / "data/postmaster.pid").read_text().split()[0])
    return {
        "workers, ms": processor_time(each.pid for each in c.living("worker").values()),
        "services, ms": processor_time(each.pid for each in c.living("serve").values()),
        "Postgres, ms": processor_time([server]),
        "writing transactions": commits,
        "WAL, kB": wal / 1000,
        "stored, kB": stored / 1000,
        "seconds": time.monotonic(),
    }


async def spent(c, work):
    before = await meters(c)
    await work
    return {name: value - before[name] for name, value in (await meters(c)).items()}


async def exchange(c, chats, text="Go."):
    """Seconds until each of these chats has a reply."""
    begun, shown = time.perf_counter(), len(c.telegram.bubbles)
    for chat in chats:
        c.telegram.say(chat, text)
    await until(lambda: {bubble.user for bubble in c.telegram.bubbles[shown:]} >= set(chats))
    return time.perf_counter() - begun


async def tasks(c, *steps):
    """One in each chat, ten at a time."""
    done = max((asked.step for asked in c.b.model.asked[-1:]), default=-1) + 1
    c.b.model.script(*[None] * done, *steps, "Done.")
    for first in range(1, CHATS, 10):
        await exchange(c, range(first, first + 10))


async def cost():
    async with cluster(CHATS + OPEN) as c:
        workers = [psutil.Process(each.pid) for each in c.living("worker").values()]
        model, shell = c.b.model, [call("run_shell", command=f"seq {n} 300 | tee {n}.txt") for n in range(STEPS)]
        reads = [call("read_file", path=f"{n}.txt") for n in range(STEPS)]
        await tasks(c, shell[0])  # each chat gets its session and its first snapshot
        idle = await spent(c, asyncio.sleep(5))
        idle = {name: value / idle["seconds"] for name, value in idle.items()}

        async def each_task(*steps):
            used = await spent(c, tasks(c, *steps))
            return [(used[name] - idle[name] * used["seconds"]) / CHATS for name in idle]

        plain = await each_task()
        costs = {"a second of idling": idle.values(), "a message and its answer": plain}
        for name, steps in {"a shell step": shell, "a read step": reads}.items():
            costs[name] = [(more - less) / STEPS for more, less in zip(await each_task(*steps), plain, strict=True)]
        header("For", *list(idle)[:-1])
        for name, values in costs.items():
            row(name, *[f"{value:.1f}" for value in values][:-1])

        model.script("Done.")
        replies = [await exchange(c, [chat]) for chat in range(1, 22)]
        model.script(lambda _: asyncio.Future())
        resting, asked = sum(each.memory_info().rss for each in workers), len(model.asked)
        for chat in range(CHATS + 1, CHATS + OPEN + 1):
            c.telegram.say(chat, "Go.")
        begun = time.perf_counter()
        await until(lambda: len(model.asked) >= asked + OPEN)
        burst, busy = time.perf_counter() - begun, sum(each.memory_info().rss for each in workers)
        waiting = await spent(c, asyncio.sleep(5))
        [(connections,)] = await c.sql("SELECT count(*) FROM pg_stat_activity WHERE application_name = 'athlete'")
        stops = [await exchange(c, [chat], "/stop") for chat in range(CHATS + 1, CHATS + 22)]
        print()
        counts(
            {
                "a worker at rest, MB": resting // len(workers) // 10**6,
                "an open session, kB": (busy - resting) // OPEN // 1000,
                f"connections of {len(ROLES)} processes": connections,
                "tokens in a chat's first request": model.asked[-1].tokens,
                "from a message to its answer, median": statistics.median(replies),
                "from /stop to its answer, median": statistics.median(stops),
                f"from {OPEN} messages at once to the last one's request": burst,
                **{
                    f"a second with those open: {name}": round(waiting[name] / waiting["seconds"])
                    for name in [*idle][:3]
                },
            }
        )


if __name__ == "__main__":
    name, *numbers = sys.argv[1:] or ["chaos"]
    sys.exit(asyncio.run({"chaos": chaos, "cost": cost}[name](*map(int, numbers))))
