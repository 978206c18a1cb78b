"""The demo's stand-in for a model. Its moves are fixed; every fact in its brief comes from what the tools return."""

import html
import re
from collections.abc import Generator

import msgspec

from athlete.models.base import Call, Draft, Reply, Request, Result, Said

REQUEST = "Write a news brief on the new ferry from these files, {site}/news/launch and what else you can find."
DELIVERABLES = ("brief.html", "brief.md", "brief.docx")
STEPS = ("Read the attachments", "Research the web", "Write the brief")
TITLE = "The new ferry: a news brief"
CREDIT = "Written by the demo's scripted model, from made-up sources."
PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
  body {{ font: 18px/1.6 system-ui, sans-serif; max-width: 40rem; margin: 3rem auto; padding: 0 1rem; color: #1b2733 }}
  li {{ margin: 1rem 0 }}
  small {{ display: block; color: #5b6b7b }}
</style>
<h1>{title}</h1>
<ul>{items}</ul>
<small>{credit}</small>
</html>
"""

Made = tuple[str, dict[str, object]]
Script = Generator[list[Made] | str, list[str]]
"""Yields calls or an answer, and is sent what came back."""


class ScriptedModel:
    def __init__(self) -> None:
        self._script = job()
        next(self._script)
        self._seen = 0

    async def complete(self, request: Request, draft: Draft) -> Reply:
        news = [each.text for each in request.messages[self._seen :] if isinstance(each, Said | Result)]
        self._seen = len(request.messages)
        if isinstance(move := self._script.send(news), str):
            return Reply(move)
        return Reply(calls=tuple(Call("", name, msgspec.json.encode(given).decode()) for name, given in move))

    async def aclose(self) -> None:
        pass


def job() -> Script:
    (request,) = yield ""
    files = re.findall(r"^Attached .*: (inbox/[^<\n]+)", request, re.MULTILINE)
    reads: list[Made] = [("read_file", {"path": file}) for file in files]
    _, *readings = yield [plan(0), *reads]
    *_, found = yield [plan(1), ("load_skill", {"name": "web-research"}), ("web_search", {"query": "ferry"})]
    links = list(dict.fromkeys(re.findall(r"http://[\w.:]+/news/\w+", request + found)))
    pages = yield [("read_url", {"url": link}) for link in links]

    facts = {source: fact(text) for source, text in zip(links + files, pages + readings, strict=True)}
    table = "".join(f"| {text} | {source} |\n" for source, text in facts.items())
    markdown = f"# {TITLE}\n\n{facts[links[0]]}\n\n## What the sources say\n\n| Finding | Source |\n|---|---|\n{table}"
    items = "".join(f"\n<li>{html.escape(text)}<small>{html.escape(at)}</small></li>" for at, text in facts.items())
    page, notes, document = DELIVERABLES
    yield [
        plan(2),
        ("write_file", {"path": page, "content": PAGE.format(title=TITLE, items=items, credit=CREDIT)}),
        ("write_file", {"path": notes, "content": f"{markdown}\n{CREDIT}\n"}),
        ("write_docx", {"path": document, "content": f"{markdown}\n{CREDIT}\n"}),
        ("browser_open", {"url": page}),
    ]
    sends: list[Made] = [("send_file", {"path": path}) for path in DELIVERABLES]
    yield [*sends, plan(3)]
    while True:
        yield f"{facts[links[0]]} The brief draws on {len(facts)} sources: see {page}, {notes} and {document}."


def fact(reading: str) -> str:
    """A sheet's total, or else the first plain sentence with a figure in it."""
    if total := re.search(r"^- (\w+): sum (\d+)", reading, re.MULTILINE):
        return f"{total[1]} came to {int(total[2]):,} in all."
    sentence = re.search(r"^(?:- )?([A-Z][a-z ]+\d[\w .]*\.)\s*$", reading, re.MULTILINE)
    return sentence[1] if sentence else "This source could not be read here."


def plan(finished: int) -> Made:
    statuses = ["completed"] * finished + ["in_progress"] + ["pending"] * len(STEPS)
    return "todo_write", {
        "items": [{"id": str(n), "text": text, "status": statuses[n]} for n, text in enumerate(STEPS)]
    }
