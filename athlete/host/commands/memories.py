"""Lets a user list, add, edit and forget memories. The chat command and the command line both go through here."""

from pathlib import Path

from athlete.agent.memory import worded
from athlete.errors import BadRequest
from athlete.host.sessions.forgetting import forget
from athlete.settings.language import say
from athlete.store.memory_index import Passage
from athlete.store.store import Store

VERBS = {"列表": "list", "添加": "add", "修改": "edit", "删除": "forget", "忘记": "forget"}


async def decide(store: Store, state: Path, user: str, words: list[str]) -> tuple[str, list[Passage]]:
    """Return the reply to `list`, `add TEXT`, `edit NUMBER TEXT` or `forget NUMBER...`, and what to write for it."""
    known = {str(each.id): each for each in await store.memories(user)}

    def numbered(number: str) -> Passage:
        if number not in known:
            raise BadRequest(say("memory_unknown", number=repr(number)[1:-1]))
        return known[number]

    verb, *rest = words or ["list"]
    match [VERBS.get(verb, verb.lower()), *rest]:
        case ["list"]:
            return "\n".join(f"{number}. {each.text}" for number, each in known.items()) or say("memory_none"), []
        case ["add", *new]:
            added = Passage(user, "fact", worded(" ".join(new)))
            return say("memory_kept", text=added.text), [added]
        case ["edit", number, *new]:
            old = numbered(number)
            edited = Passage(user, old.kind, worded(" ".join(new)), id=old.id)
            return say("memory_kept", text=edited.text), [edited]
        case ["forget", *numbers] if numbers:
            gone = list(map(numbered, dict.fromkeys(numbers)))
            for each in gone:
                await forget(store, state, user, each.text)
            told = "\n".join(say("memory_forgotten", text=each.text) for each in gone)
            return told, [Passage(user, each.kind, "", id=each.id) for each in gone]
        case _:
            raise BadRequest(say("memory_how"))
