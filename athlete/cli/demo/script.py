"""The demo's stand-in for a model. Its moves are fixed; its figures come from what the tools return."""

import re
from collections.abc import Generator

import msgspec

from athlete.models.base import Call, Draft, Reply, Request, Result, Said

REQUEST = "Compare each region's revenue with its target, and write a short report."
REPORT = "report.docx"

Move = list[tuple[str, dict[str, object]]] | str
Script = Generator[Move, list[str]]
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
    sales, targets = re.findall(r"^Attached .*: (.+)$", request.replace("</athlete>", ""), re.MULTILINE)
    _, workbook, memo = yield [
        plan("in_progress", "pending"),
        ("read_spreadsheet", {"path": sales}),
        ("read_docx", {"path": targets}),
    ]
    revenue = re.findall(r"^## Sheet: (\w+).*?^- Revenue: sum (\d+)", workbook, re.MULTILINE | re.DOTALL)
    target = dict(re.findall(r"^\| (\w+) \| (\d+) \|", memo, re.MULTILINE))
    rows = [(region, int(earned), int(target[region])) for region, earned in revenue]
    verdict = " ".join(
        f"{region} {'beat' if earned >= goal else 'missed'} its target by {abs(earned - goal):,}."
        for region, earned, goal in rows
    )
    table = "\n".join(f"| {region} | {earned:,} | {goal:,} | {earned / goal:.1%} |" for region, earned, goal in rows)
    report = f"""# Revenue against target

{verdict}

| Region | Revenue | Target | Reached |
|---|---|---|---|
{table}

Sources: {sales} and {targets}. Written by the demo's scripted model.
"""
    yield [("write_docx", {"path": REPORT, "content": report}), plan("completed", "completed")]
    while True:
        yield f"{verdict} The figures are in {REPORT}."


def plan(*statuses: str) -> tuple[str, dict[str, object]]:
    steps = zip(("Read the attachments", "Write the report"), statuses, strict=True)
    return "todo_write", {
        "items": [{"id": str(n), "text": text, "status": at} for n, (text, at) in enumerate(steps, 1)]
    }
