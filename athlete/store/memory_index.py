"""What can be recalled: each user's memories, requests and answers, and the full-text index over them."""

import heapq
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Literal

from msgspec import Struct, structs
from sqlalchemy import ColumnElement, Connection, bindparam, column, func, select, table, text

from athlete.store import terms
from athlete.store.schema import passages

Kind = Literal["fact", "lesson", "request", "answer"]

NO_SESSION = ""
"""The session of a memory, which outlives the one that made it."""

DEEPEST = 500  # newest passages that count for each term, so that common words cost no more than rare ones

INDEX = table("passage_index", column("rowid"), column("shelf"), column("terms"))
_MATCHES = {
    dialect: text(f"SELECT rowid FROM passage_index WHERE {matching} ORDER BY rowid DESC LIMIT :most")
    for dialect, matching in {
        "sqlite": "passage_index MATCH 'shelf:' || :shelf || ' AND terms:(' || :phrases || ')'",
        "postgresql": "shelf = :shelf AND words @@ athlete_query(:phrases)",
    }.items()
}


class Passage(Struct, frozen=True):
    """A text that can be recalled: a memory, or a request or answer of a past session."""

    user: str
    kind: Kind
    text: str
    session: str = NO_SESSION
    at: float = 0
    id: int | None = None


MEMORIES = (
    select(*(passages.c[name] for name in Passage.__struct_fields__))
    .where(passages.c.user == bindparam("user"), passages.c.session == NO_SESSION)
    .order_by(passages.c.id)
)
_ADD = passages.insert().returning(passages.c.id)
_ADD_TERMS = INDEX.insert()


def write(db: Connection, written: Iterable[Passage]) -> None:
    """Add each passage. One with an id replaces that memory of its user, or, without a text, deletes it."""
    replaced = False
    for each in written:
        if each.session == NO_SESSION:
            own = passages.c.user == each.user, passages.c.session == NO_SESSION
            if each.id is not None and not _delete(db, *own, passages.c.id == each.id):
                continue
            replaced |= each.id is not None
            if db.scalar(select(passages.c.id).where(*own).filter_by(text=each.text)):
                continue
        if each.text:
            shelf = _shelf(each.user, each.session == NO_SESSION)
            db.execute(_ADD_TERMS, {"rowid": _add(db, each), "shelf": shelf, "terms": terms.indexed(each.text)})
    if replaced:
        purge(db)


def _add(db: Connection, passage: Passage) -> object:
    """Insert a passage, and return its id."""
    fields = structs.asdict(passage) | {"at": time.time()}
    if passage.id is None:
        del fields["id"]
    return int(db.execute(_ADD, fields).scalar_one())


def unindex(db: Connection, sessions: Sequence[str]) -> None:
    """Remove these sessions' requests and answers. What they remembered stays."""
    _delete(db, passages.c.session.in_(sessions), passages.c.session != NO_SESSION)
    purge(db)


def reword(db: Connection, session: str, change: Callable[[str], str]) -> None:
    """Pass the text of each of a session's requests and answers through a function."""
    for each in _read(db, passages.c.session == session):
        if (new := change(each.text)) != each.text:
            db.execute(INDEX.delete().where(INDEX.c.rowid == each.id))
            db.execute(passages.update().filter_by(id=each.id).values(text=new))
            shelf = _shelf(each.user, remembered=False)
            db.execute(_ADD_TERMS, {"rowid": each.id, "shelf": shelf, "terms": terms.indexed(new)})


def search(db: Connection, user: str, sought: Sequence[str], most: int) -> list[Passage]:
    """Return the best memories, then the best messages: up to `most` of each."""
    phrases = list(map(terms.phrase, sought))
    best = [row for remembered in (True, False) for row in _best(db, _shelf(user, remembered), phrases, most)]
    return sorted(
        _read(db, passages.c.user == user, passages.c.id.in_(best)), key=lambda each: best.index(each.id or 0)
    )


def _best(db: Connection, shelf: str, phrases: Sequence[str], most: int) -> list[int]:
    """Rank the passages that match.

    Those with every term come first, then those with the rarest, then the newest. bm25() would read every match.
    """

    def having(wanted: Sequence[str], limit: int) -> Sequence[int]:
        return db.scalars(_MATCHES[db.dialect.name], {"shelf": shelf, "phrases": " ".join(wanted), "most": limit}).all()

    newest = db.scalar(select(func.max(passages.c.id))) or 0
    scores = defaultdict[int, float](float)
    for phrase in phrases:
        if rows := having([phrase], DEEPEST):
            among = newest - rows[-1] + 1 if len(rows) == DEEPEST else newest
            rarity = math.log(1.1 * among / len(rows))
            for row in rows:
                scores[row] += rarity
    scores.update(dict.fromkeys(having(phrases, most), math.inf))
    return heapq.nlargest(most, scores, key=lambda row: (scores[row], row))


def purge(db: Connection) -> None:
    """Make the index drop deleted words. FTS5 would keep the deleted words. Postgres drops them when it vacuums."""
    if db.dialect.name == "sqlite":
        db.exec_driver_sql("INSERT INTO passage_index(passage_index) VALUES('optimize')")


def _shelf(user: str, remembered: bool) -> str:
    """Return the index's term for a user's memories, or for their messages. Digits pass the stemmer unchanged."""
    return f"{remembered:d}{int.from_bytes(user.encode())}"


def _read(db: Connection, *which: ColumnElement[bool]) -> list[Passage]:
    return [Passage(**row) for row in db.execute(select(passages).where(*which).order_by(passages.c.id)).mappings()]


def _delete(db: Connection, *which: ColumnElement[bool]) -> int:
    db.execute(INDEX.delete().where(INDEX.c.rowid.in_(select(passages.c.id).where(*which))))
    return db.execute(passages.delete().where(*which)).rowcount
