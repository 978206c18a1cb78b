"""The dashboard's routes."""

import asyncio
import functools
import secrets
import shutil
from pathlib import Path

from aiohttp import web
from aiohttp.http import HttpProcessingError

from athlete.errors import BadRequest, Declined
from athlete.fronts.web import figures, previews
from athlete.fronts.web.access import FILE_POLICY, Access
from athlete.fronts.web.live import Live
from athlete.fronts.web.rendering import render
from athlete.fronts.web.session_view import SessionView
from athlete.host.channel import Inbound
from athlete.host.client import Client
from athlete.host.commands import slash
from athlete.host.inbox import Undo
from athlete.host.local import UPLOADS
from athlete.host.rendering import buttons_of
from athlete.identity.users import OWNER
from athlete.journal import events as e
from athlete.settings.language import say
from athlete.store import overview, schedules
from athlete.store.store import SessionRow
from athlete.workspace.names import safe_name

STATIC = Path(__file__).with_name("static")
PAGE = 100  # rows of a list, or entries of a timeline
KEPT_VIEWS = 8


class Pages:
    """Answers the browser's requests. It reads sessions from the store, and acts through the client."""

    def __init__(self, client: Client, live: Live, access: Access) -> None:
        self.client, self.live, self.access = client, live, access
        self.host, self.store = client.host, client.host.store
        self._views = functools.lru_cache(KEPT_VIEWS)(SessionView)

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
        """Serve the empty page, whose script loads the others with the token."""
        return await _page("shell")

    async def static(self, request: web.Request) -> web.FileResponse:
        return web.FileResponse(STATIC / request.match_info["name"])

    async def sessions(self, request: web.Request) -> web.Response:
        """List the sessions, and the mail that met a problem."""
        page = _number(request, "page")
        rows = await overview.waiting_first(self.store, page * PAGE, PAGE + 1)
        mail = await overview.troubled_mail(self.store, PAGE)
        return await _page("sessions", rows=rows[:PAGE], mail=mail, page=page, more=len(rows) > PAGE)

    async def background(self, request: web.Request) -> web.Response:
        """List the running jobs, the schedules, and the mail that met a problem."""
        jobs: dict[tuple[str, str], e.JobStarted] = {}
        for session, stored in await overview.recent_events(self.store, ("JobStarted", "JobEnded")):
            if isinstance(event := e.decode(stored), e.JobStarted):
                jobs[session, event.id] = event
            elif isinstance(event, e.JobEnded):
                jobs.pop((session, event.id), None)
        mail = await overview.troubled_mail(self.store, PAGE)
        return await _page("background", jobs=jobs, schedules=await schedules.live(self.store, None), mail=mail)

    async def session(self, request: web.Request) -> web.Response:
        """Show one session, with a page of its timeline."""
        row, view = await self._view(request)
        page, ours = _number(request, "page"), self.client.runs(row)
        queued = not ours and await self.store.inbox(row.id)
        async with view.turn:
            asked, end = view.state.question, max(len(view.shown) - page * PAGE, 0)
            return await _page(
                "session",
                **await self._facts(row, view, view.shown[max(end - PAGE, 0) : end]),
                live=True,
                page=page,
                more=end > PAGE,
                ours=ours,
                buttons=dict(zip(buttons_of(asked), asked.options, strict=True)) if asked else {},
                notice=say("dashboard_queued") if queued else self.live.remarks.get(row.chat, ""),
                draft=self.live.draft(row) if row.status == "working" and not row.parent else "",
            )

    async def export(self, request: web.Request) -> web.Response:
        """Return a whole session as one HTML file, with its files and diffs inside."""
        row, view = await self._view(request)
        files = {}
        diffs = {}
        if not row.parent:
            workspace = self.host.workspace(row)
            async with view.turn:
                names, works = view.deliverables[:PAGE], view.works
            files = {name: await previews.of_file(workspace, name, embedded=True) for name in names}
            diffs = {work.position: await previews.of_work(workspace, work) for work in works}
        style = await asyncio.to_thread((STATIC / "page.css").read_text, "utf-8")
        async with view.turn:
            facts = await self._facts(row, view, view.shown)
            return await _page("export", **facts, live=False, files=files, diffs=diffs, style=style)

    async def preview(self, request: web.Request) -> web.Response:
        """Show one of a session's files."""
        row, name = await self._lead(request), request.query.get("name", "")
        shown = await previews.of_file(self.host.workspace(row), name)
        return await _page("preview", shown=shown, name=name, link=self.access.file_link(row.id, name))

    async def diff(self, request: web.Request) -> web.Response:
        """Show what one task changed."""
        _, view = await self._view(request)
        row = await self._lead(request)
        if not (work := next((each for each in view.works if each.position == _number(request, "work")), None)):
            raise BadRequest(say("no_file_changed"))
        return await _page("preview", shown=await previews.of_work(self.host.workspace(row), work), name="", link="")

    async def file(self, request: web.Request) -> web.FileResponse:
        """Serve a file to a signed link."""
        name = request.query.get("name", "")
        if not self.access.signed(request.match_info["id"], name, request.match_info["signature"]):
            raise web.HTTPUnauthorized(text=say("dashboard_locked"))
        real, kind = self.host.workspace(await self._lead(request)).file(name), previews.media_type(name)
        if kind == "text/html":
            kind += "; charset=utf-8"
        return web.FileResponse(real, headers={"Content-Security-Policy": FILE_POLICY, "Content-Type": kind})

    async def start(self, request: web.Request) -> web.Response:
        """Begin a session with the form's message, and return its address."""
        row = self.client.new_session()
        await self._write(row, request)
        self.client.run_in_background(row)
        return web.Response(text=f"/sessions/{row.id}")

    async def act(self, request: web.Request) -> web.Response:
        """Write to a session, stop it, or undo or redo its changes."""
        row = await self._lead(request)
        self.live.remarks.pop(row.chat, None)
        match request.match_info["action"]:
            case "stop":
                await self.client.stop(row)
            case "undo" | "redo" as action:
                form = dict(await _form(request))
                undo = Undo(
                    force="force" in form, keep="keep" in form, redo=action == "redo", here=True, sender=OWNER.id
                )
                await self.client.put(row, undo)
            case _:
                await self._write(row, request)
        self.client.run_in_background(row)
        return web.Response(text=f"/sessions/{row.id}")

    async def _write(self, row: SessionRow, request: web.Request) -> None:
        fields = await _form(request)
        form = {name: value for name, value in fields if isinstance(value, str)}
        text, pressed = form.get("text", "").replace("\r\n", "\n").strip(), form.get("button", "")
        uploads = [each for _, each in fields if isinstance(each, web.FileField)]
        if not (text or pressed or uploads):
            raise BadRequest(say("no_task"))
        if uploads and not self.client.runs(row):
            raise Declined(say("dashboard_no_files_here"))
        if slash.is_command(Inbound("", "", text)):
            raise BadRequest(say("dashboard_no_commands"))
        if pressed:
            await self.client.answer(row, button=pressed)
            return
        files = [await asyncio.to_thread(self._keep, each) for each in uploads]
        try:
            await self.client.submit(row, text, files, commands=False, plans="plans" in form)
        except BadRequest:
            for file in files:
                shutil.rmtree(file.parent)
            raise

    def _keep(self, upload: web.FileField) -> Path:
        file = self.host.state / UPLOADS / secrets.token_hex(8) / safe_name(upload.filename)
        file.parent.mkdir(parents=True)
        with file.open("wb") as copy:
            shutil.copyfileobj(upload.file, copy)
        return file

    async def _facts(self, row: SessionRow, view: SessionView, positions: list[int]) -> dict[str, object]:
        return {
            "row": row,
            "view": view,
            "lead": row.parent,
            "entries": await asyncio.to_thread(view.entries, positions),
            "graph": figures.graph(view.state.task),
            "mail": [each for each in await self.store.undelivered(row.id) if each.problem],
            "most": PAGE,
        }

    async def _row(self, request: web.Request) -> SessionRow:
        if not (row := await self.store.session(request.match_info["id"])):
            raise web.HTTPNotFound(text=say("no_such_session", session=request.match_info["id"]))
        return row

    async def _lead(self, request: web.Request) -> SessionRow:
        if (row := await self._row(request)).parent:
            raise Declined(say("goes_with_lead", session=row.id, lead=row.parent))
        return row

    async def _view(self, request: web.Request) -> tuple[SessionRow, SessionView]:
        row = await self._row(request)
        view = self._views(row.id, row.erasures)
        await view.catch_up(self.store)
        return row, view


async def _page(template: str, /, **values: object) -> web.Response:
    """Render a template in a thread, since tasks run on this loop too."""
    return web.Response(text=await asyncio.to_thread(render, template, **values), content_type="text/html")


async def _form(request: web.Request) -> list[tuple[str, object]]:
    try:
        return list((await request.post()).items())
    except (ValueError, LookupError, HttpProcessingError):
        raise BadRequest(say("dashboard_bad_form")) from None


def _number(request: web.Request, name: str) -> int:
    given = request.query.get(name, "")
    return int(given) if given.isdecimal() and len(given) < 10 else 0
