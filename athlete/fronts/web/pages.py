"""The dashboard's routes."""

import asyncio
import functools
import time
from pathlib import Path

from aiohttp import web
from aiohttp.http import HttpProcessingError

from athlete.agent.gate.contract import checks_in
from athlete.errors import BadRequest, Declined
from athlete.fronts.web import figures, previews
from athlete.fronts.web.access import FILE_POLICY, Access
from athlete.fronts.web.actions import Desk
from athlete.fronts.web.rendering import render
from athlete.fronts.web.session_view import SessionView
from athlete.host.channel import button
from athlete.host.commands.slash import find, new_session
from athlete.host.inbox import Stop, Undo
from athlete.host.rendering import name_of
from athlete.journal import events as e
from athlete.settings.language import say
from athlete.store import overview, schedules
from athlete.store.store import SessionRow

STATIC = Path(__file__).with_name("static")
PAGE = 100  # rows of a list, or entries of a timeline
KEPT_STORIES = 8


class Pages:
    def __init__(self, desk: Desk, access: Access) -> None:
        self.desk, self.access, self.host, self.store = desk, access, desk.host, desk.host.store
        self._stories = functools.lru_cache(KEPT_STORIES)(SessionView)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/", self.shell, name="shell"),
            web.get(r"/static/{name:page\.(css|js)}", self.static, name="static"),
            web.get("/file/{id}/{signature}", self.file, name="file"),
            web.get("/sessions", self.sessions),
            web.post("/sessions", self.start),
            web.get("/background", self.background),
            web.get("/sessions/{id}", self.session),
            web.get("/sessions/{id}/preview", self.preview),
            web.get("/sessions/{id}/diff", self.diff),
            web.get("/sessions/{id}/export", self.export),
            web.post("/sessions/{id}/{action:message|stop|undo|redo}", self.act),
        ]

    async def shell(self, request: web.Request) -> web.Response:
        return await _page("shell")

    async def static(self, request: web.Request) -> web.FileResponse:
        return web.FileResponse(STATIC / request.match_info["name"])

    async def sessions(self, request: web.Request) -> web.Response:
        page = _number(request, "page")
        rows = await overview.waiting_first(self.store, page * PAGE, PAGE + 1)
        mail = await overview.troubled_mail(self.store, PAGE)
        return await _page("sessions", rows=rows[:PAGE], mail=mail, page=page, more=len(rows) > PAGE)

    async def background(self, request: web.Request) -> web.Response:
        jobs: dict[tuple[str, str], e.JobStarted] = {}
        for session, stored in await overview.recent_events(self.store, b'{"type":"Job'):
            if isinstance(event := e.decode(stored), e.JobStarted):
                jobs[session, event.id] = event
            elif isinstance(event, e.JobEnded):
                jobs.pop((session, event.id), None)
        mail = await overview.troubled_mail(self.store, PAGE)
        return await _page("background", jobs=jobs, schedules=await schedules.live(self.store, None), mail=mail)

    async def session(self, request: web.Request) -> web.Response:
        row, story = await self._story(request)
        page, ours = _number(request, "page"), self.desk.runs(row)
        queued = not ours and await self.store.inbox(row.id)
        async with story.turn:
            asked, end = story.state.question, max(len(story.told) - page * PAGE, 0)
            return await _page(
                "session",
                **await self._facts(row, story, story.told[max(end - PAGE, 0) : end]),
                live=True,
                page=page,
                more=end > PAGE,
                ours=ours,
                buttons={button(name_of(asked), n): option for n, option in enumerate(asked.options)} if asked else {},
                notice=say("dashboard_queued") if queued else self.desk.browser.notices.get(row.chat, ""),
            )

    async def export(self, request: web.Request) -> web.Response:
        row, story = await self._story(request)
        files, diffs = {}, {}
        if not row.lead:
            workspace = self.host.workspace(row)
            async with story.turn:
                names, works = story.deliverables[:PAGE], story.works
            files = {name: await previews.of_file(workspace, name, embedded=True) for name in names}
            diffs = {work.position: await previews.of_work(workspace, work) for work in works}
        style = await asyncio.to_thread((STATIC / "page.css").read_text, "utf-8")
        async with story.turn:
            facts = await self._facts(row, story, story.told)
            return await _page("export", **facts, live=False, files=files, diffs=diffs, style=style)

    async def preview(self, request: web.Request) -> web.Response:
        row, name = await self._lead(request), request.query.get("name", "")
        shown = await previews.of_file(self.host.workspace(row), name)
        return await _page("preview", shown=shown, name=name, link=self.access.file_link(row.id, name))

    async def diff(self, request: web.Request) -> web.Response:
        (_, story), row = await self._story(request), await self._lead(request)
        if not (work := next((each for each in story.works if each.position == _number(request, "work")), None)):
            raise BadRequest(say("no_file_changed"))
        return await _page("preview", shown=await previews.of_work(self.host.workspace(row), work), name="", link="")

    async def file(self, request: web.Request) -> web.FileResponse:
        name = request.query.get("name", "")
        if not self.access.signed(request.match_info["id"], name, request.match_info["signature"]):
            raise web.HTTPUnauthorized(text=say("dashboard_locked"))
        real, kind = self.host.workspace(await self._lead(request)).file(name), previews.media_type(name)
        kind += "; charset=utf-8" * (kind == "text/html")
        return web.FileResponse(real, headers={"Content-Security-Policy": FILE_POLICY, "Content-Type": kind})

    async def start(self, request: web.Request) -> web.Response:
        row = new_session(self.desk.browser.name, "", self.host.project)
        await self._write(row, request)
        return web.Response(text=f"/sessions/{row.id}")

    async def act(self, request: web.Request) -> web.Response:
        row = await self._lead(request)
        match request.match_info["action"]:
            case "stop":
                await self.desk.hand(row, Stop(time.time()))
            case "undo" | "redo" as action:
                form = dict(await _form(request))
                await self.desk.hand(row, Undo("force" in form, "keep" in form, action == "redo", here=True))
            case _:
                await self._write(row, request)
        return web.Response(text=f"/sessions/{row.id}")

    async def _write(self, row: SessionRow, request: web.Request) -> None:
        fields, browser = await _form(request), self.desk.browser
        form = dict(fields)
        text, pressed = (each if isinstance(each := form.get(name), str) else "" for name in ("text", "button"))
        text = text.replace("\r\n", "\n").strip()
        uploads = [each for _, each in fields if isinstance(each, web.FileField)]
        if not (text or pressed or uploads):
            raise BadRequest(say("no_task"))
        if uploads and not self.desk.runs(row):
            raise Declined(say("dashboard_no_files_here"))
        if find(browser.letter(text, [], button="", plans=False)):
            raise BadRequest(say("dashboard_no_commands"))
        checks_in(text)  # a contract that does not parse is refused while it can still be mended
        files = [await asyncio.to_thread(browser.keep, each.filename, each.file) for each in uploads]
        await self.desk.hand(row, browser.letter(text, files, button=pressed, plans="plans" in form))

    async def _facts(self, row: SessionRow, story: SessionView, positions: list[int]) -> dict[str, object]:
        return {
            "row": row,
            "story": story,
            "lead": row.lead,
            "entries": await asyncio.to_thread(list, map(story.entry, positions)),
            "graph": figures.graph(story.state.task),
            "mail": [each for each in await self.store.undelivered(row.id) if each.problem],
            "most": PAGE,
        }

    async def _row(self, request: web.Request) -> SessionRow:
        if not (row := await self.store.session(request.match_info["id"])):
            raise web.HTTPNotFound(text=say("no_such_session", session=request.match_info["id"]))
        return row

    async def _lead(self, request: web.Request) -> SessionRow:
        if (row := await self._row(request)).lead:
            raise Declined(say("goes_with_lead", session=row.id, lead=row.lead))
        return row

    async def _story(self, request: web.Request) -> tuple[SessionRow, SessionView]:
        row = await self._row(request)
        await (story := self._stories(row.id, row.erasures)).catch_up(self.store)
        return row, story


async def _page(template: str, /, **values: object) -> web.Response:
    """In a thread, since tasks run on this loop too."""
    return web.Response(text=await asyncio.to_thread(render, template, **values), content_type="text/html")


async def _form(request: web.Request) -> list[tuple[str, object]]:
    try:
        return list((await request.post()).items())
    except (ValueError, LookupError, HttpProcessingError):
        raise BadRequest(say("dashboard_bad_form")) from None


def _number(request: web.Request, name: str) -> int:
    given = request.query.get(name, "")
    return int(given) if given.isdecimal() and len(given) < 10 else 0
