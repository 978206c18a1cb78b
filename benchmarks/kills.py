"""The real service under SIGKILL at random moments, over both channels. Arguments: the number of kills, and a seed."""

import asyncio
import itertools
import os
import random
import re
import signal
import sys
import time
from collections import Counter
from dataclasses import dataclass, field

from athlete.agent import prompt
from athlete.journal import events
from athlete.settings import sources
from athlete.store.opening import open_store
from athlete_channels.weixin.account import Account
from benchmarks.bench import bench, counts
from tests.standins.model import call
from tests.standins.server import until
from tests.standins.telegram import Telegram
from tests.standins.weixin import BOT, Weixin, who

USERS = (1, 2)  # on each channel
EARLY = 0.15  # the share of kills that come while the service starts
LONGEST_LIFE = 0.4  # seconds from its first poll
LAST_WAIT = 20  # seconds that the last service, which is not killed, gets to finish
ALL = 10**6
MARK, PARKED = re.compile(r"\bmsg\d+\b"), "so it is parked"


def marks_in(asked):
    return MARK.findall("\n".join(message["content"] for message in asked.messages if message["role"] == "user"))


def commands_run(b):
    return Counter(name for log in b.project.parent.rglob("ran.log") for name in log.read_text().split())


@dataclass
class Crowd:
    """The users and the model. Each message bears a mark, and an answer lists the marks that the model was given."""

    said: list = field(default_factory=list)
    heard: Counter = field(default_factory=Counter)
    closing: bool = False

    def mark(self):
        self.said.append(f"msg{len(self.said)}")
        return self.said[-1]

    def move(self, asked):
        marks = marks_in(asked)
        self.heard |= Counter(marks)
        name = marks[0].replace("msg", "job")
        first, second, third = (call("run_shell", command=f"echo {name}-{n} >> ran.log") for n in range(3))
        moves = [
            first,
            [second, call("write_file", path=f"{name}-out.txt", content=name), call("list_files")],
            [call("send_file", path=f"{name}-out.txt"), third, call("send_file", path=f"inbox/{name}.txt")],
            f"Answer to {' '.join(marks)}.",
        ]
        return moves[min(asked.step, len(moves) - 1)]

    async def user(self, chat, user, chance):
        """Hands over one task after another, adds to half of them, and asks for a parked one to go on."""
        while not self.closing:
            seen, mark = len(chat.bubbles), self.mark()
            name = mark.replace("msg", "job")
            chat.say(user, f"/new Do {mark}", file=(f"{name}.txt", name.encode()))
            if chance.random() < 0.5:
                await asyncio.sleep(chance.uniform(0, 2))
                chat.say(user, f"Also {(mark := self.mark())}")
            while True:
                await asyncio.sleep(0.02)
                news, seen = [each.text for each in chat.bubbles[seen:] if each.user == user], len(chat.bubbles)
                if any(mark in MARK.findall(text) for text in news):
                    break
                if any(PARKED in text for text in news):
                    chat.say(user, f"Go on {(mark := self.mark())}")


async def kill_often(b, chats, kills, chance):
    """Returns how many messages each channel had shown at each kill."""
    shown, startup = [], 0
    for _ in range(kills):
        polls, begun = [chat.polls for chat in chats], time.monotonic()
        service = await b.start("serve")
        try:
            if chance.random() < EARLY:
                await asyncio.sleep(chance.random() * startup)
            else:
                await until(lambda before=polls: [chat.polls for chat in chats] != before)
                startup = time.monotonic() - begun
                await asyncio.sleep(chance.random() * LONGEST_LIFE)
        finally:
            service.kill()
        assert await service.wait() == -signal.SIGKILL
        await asyncio.sleep(0.02)  # what it had sent still arrives
        shown.append([len(chat.bubbles) for chat in chats])
    return shown


def doubles(chats, shown):
    """For each chat and each life of the service, how many messages it showed again. Parkings are counted apart."""
    again = Counter()
    for index, chat in enumerate(chats):
        seen, last = set(), {}
        for place, bubble in enumerate(chat.bubbles):
            key = (bubble.user, bubble.text, *bubble.files)
            unique = bubble.files or MARK.search(bubble.text)  # the notice of a new session is the same each time
            if PARKED not in bubble.text and (key in seen if unique else key == last.get(bubble.user)):
                again[index, bubble.user, sum(sizes[index] <= place for sizes in shown)] += 1
            seen.add(key)
            last[bubble.user] = key
    return again


async def main(kills=200, seed=1):
    async with bench() as b, Telegram() as telegram, Weixin() as weixin:
        os.environ.update(telegram.environment(USERS) | weixin.environment(USERS), ATHLETE_LANGUAGE="en")
        Account(weixin.token, BOT, who(1), weixin.url).save(settings := sources.load(b.project, {}))
        chats, crowd, begun = (telegram, weixin), Crowd(), time.monotonic()
        b.model.script(crowd.move)
        users = [
            asyncio.create_task(crowd.user(chat, user, random.Random(f"{seed} {number}")))
            for number, (chat, user) in enumerate(itertools.product(chats, USERS))
        ]
        shown = await kill_often(b, chats, kills, random.Random(seed))
        crowd.closing, service = True, await b.start("serve")
        _, waiting = await asyncio.wait(users, timeout=LAST_WAIT)
        service.terminate()
        await service.wait()

        with open_store(settings) as store:
            pages = [await store.events(each.id, 0, ALL) for each in await store.latest_sessions(None, ALL)]
        happened = [events.decode(body) for page in pages for _, body in page]
        ended = [event for event in happened if isinstance(event, events.Ended)]
        parked = sum(PARKED in event.reason for event in ended)
        answers = [event.answer for event in ended if event.status == "done"]
        queued = [event.path.rpartition("/")[2] for event in happened if isinstance(event, events.FileQueued)]
        cut = sum(isinstance(event, events.Finished) and event.text == prompt.INTERRUPTED for event in happened)
        ran, files, again = commands_run(b), telegram.files | weixin.files, doubles(chats, shown)
        faults = {
            "messages lost": len(set(crowd.said) - set(crowd.heard)),
            "messages taken twice": sum(count > 1 for count in crowd.heard.values()),
            "commands run twice": sum(count > 1 for count in ran.values()),
            "unpaired calls": len(b.model.faults),
            "answers not delivered": sum(not any(chat.shown(answer) for chat in chats) for answer in answers),
            "files not delivered": sum(name not in files for name in queued),
            "users left waiting": len(waiting),
            "tasks failed": len(ended) - len(answers) - parked,
        }
        figures = {
            "kills": len(shown),
            "messages from users": len(crowd.said),
            "commands run": ran.total(),
            "calls cut short": cut,
            "answers": len(answers),
            "files sent": len(queued),
            **faults,
            "tasks parked": parked,
            "messages shown twice": again.total() + sum(len(chat.shown(PARKED)) for chat in chats) - parked,
            "most of those in one chat after one kill": max(again.values(), default=0),
            "seconds": round(time.monotonic() - begun),
        }
        counts(figures)
        return any(faults.values())


if __name__ == "__main__":
    sys.exit(asyncio.run(main(*map(int, sys.argv[1:]))))
