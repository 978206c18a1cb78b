"""The demo's stand-in for a model. Its moves are fixed; every fact in its brief comes from what the tools return."""

import html
import re
from collections.abc import Generator, Sequence

import msgspec

from athlete.models.base import Call, Draft, Reply, Request, Result, Said

REQUEST = "Write a news brief on the new ferry from these files, {site}/news/launch and what else you can find."
DELIVERABLES = ("brief.html", "brief.md", "brief.docx")
STEPS = ("Read the attachments", "Research the web", "Hand over the brief")
ASSIGNMENT = "Write the brief as "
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
    """Plays the lead and its teammates from a script, in the place of a model."""

    def __init__(self) -> None:
        self._script = lead()
        next(self._script)
        self._seen = 0

    async def complete(self, request: Request, draft: Draft) -> Reply:
        if request.messages[0].text.startswith(ASSIGNMENT):
            return _reply(teammate(request.messages[0].text, started=len(request.messages) > 1))
        news = [each.text for each in request.messages[self._seen :] if isinstance(each, Said | Result)]
        self._seen = len(request.messages)
        return _reply(self._script.send(news))

    async def aclose(self) -> None:
        pass


def _reply(move: list[Made] | str) -> Reply:
    if isinstance(move, str):
        return Reply(move)
    return Reply(calls=tuple(Call("", name, msgspec.json.encode(given).decode()) for name, given in move))


def lead() -> Script:
    """Yield the lead's moves, from reading the sources to the final answer."""
    (request,) = yield ""
    files = re.findall(r"^Attached .*: (inbox/[^<\n]+)", request, re.MULTILINE)
    reads: list[Made] = [("read_file", {"path": file}) for file in files]
    _, *readings = yield [plan(0), *reads]
    *_, found = yield [plan(1), ("load_skill", {"name": "web-research"}), ("web_search", {"query": "ferry"})]
    links = list(dict.fromkeys(re.findall(r"http://[\w.:]+/news/\w+", request + found)))
    pages = yield [("read_url", {"url": link}) for link in links]

    facts = {source: fact(text) for source, text in zip(links + files, pages + readings, strict=True)}
    listed = "".join(f"\n- {text} [{source}]" for source, text in facts.items())
    steps: list[dict[str, object]] = [
        {
            "id": path,
            "text": f"{ASSIGNMENT}{path}\n{listed}",
            "worker": "teammate",
            "files": [path],
            "checks": [{"file": path}],
        }
        for path in DELIVERABLES
    ]
    yield [plan(2, steps)]  # Athlete runs the three steps side by side, and merges their work
    sends: list[Made] = [("send_file", {"path": path}) for path in DELIVERABLES]
    yield [("browser_open", {"url": DELIVERABLES[0]}), *sends, plan(3, steps)]
    while True:
        yield f"{facts[links[0]]} The brief draws on {len(facts)} sources: see {', '.join(DELIVERABLES)}."


def teammate(step: str, started: bool) -> list[Made] | str:
    """Return a teammate's move: the call that writes its file, or afterwards its report."""
    path, facts = step.removeprefix(ASSIGNMENT).split()[0], re.findall(r"^- (.+) \[(.+)\]$", step, re.MULTILINE)
    if started:
        return f"Wrote {path}."
    if path.endswith(".html"):
        items = "".join(f"\n<li>{html.escape(text)}<small>{html.escape(source)}</small></li>" for text, source in facts)
        return [("write_file", {"path": path, "content": PAGE.format(title=TITLE, items=items, credit=CREDIT)})]
    table = "| Finding | Source |\n|---|---|\n" + "".join(f"| {text} | {source} |\n" for text, source in facts)
    content = f"# {TITLE}\n\n{facts[0][0]}\n\n## What the sources say\n\n{table}\n{CREDIT}\n"
    return [("write_docx" if path.endswith(".docx") else "write_file", {"path": path, "content": content})]


def fact(reading: str) -> str:
    """Return a sheet's total, or else the first plain sentence with a figure in it."""
    if total := re.search(r"^- (\w+): sum (\d+)", reading, re.MULTILINE):
        return f"{total[1]} came to {int(total[2]):,} in all."
    sentence = re.search(r"^(?:- )?([A-Z][a-z ]+\d[\w .]*\.)\s*$", reading, re.MULTILINE)
    return sentence[1] if sentence else "This source could not be read here."


def plan(finished: int, delegated: Sequence[dict[str, object]] = ()) -> Made:
    """Return the call that writes the plan, with so many of its steps completed."""
    items: list[dict[str, object]] = [
        {"id": str(n), "text": text, "status": "completed" if n < finished else "pending"}
        for n, text in enumerate(STEPS)
    ]
    items[-1]["needs"] = [step["id"] for step in delegated]
    return "todo_write", {"items": [*items[:-1], *delegated, items[-1]]}
