"""Every tool on a small and a large input, through the real loop. Arguments pick tools, or scenes, by name."""

import asyncio
import contextlib
import io
import os
import re
import sys

from aiohttp import web
from PIL import Image, ImageDraw

from athlete import app
from athlete.journal.events import Ended, Finished, Replied, StepEnded
from athlete_tools.documents.pdf import writing as pdf
from benchmarks import inputs
from benchmarks.bench import client_in, header, row
from benchmarks.holds import Watch, aside, longest, watched_bench
from tests.standins.mineru import TOKEN, MinerU
from tests.standins.model import call
from tests.standins.server import Server

REQUEST = "Try the tools."


class Site(Server):
    """Serves the workspace, and searches as SearXNG does."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    async def handle(self, request):
        if request.path == "/search":
            found = {"title": "Sales", "url": self.url, "content": inputs.markdown(1)}
            return web.json_response({"results": [found] * int(request.query["q"])})
        return web.FileResponse(self.folder / request.path[1:])


def seen(pattern):
    """An argument that is copied from the latest result which has it."""
    return lambda results: next(found[1] for text in reversed(results) if (found := re.search(pattern, text)))


def ref(label):
    return seen(rf'"{label}".*?\[ref=(\w+)')


def address(name):
    return lambda _: f"{os.environ['ATHLETE_SEARXNG_URL']}/{name}"


def log(megabytes):
    return [
        call("read_file", path="a.log", start_line=8000 * megabytes),
        call("search_files", pattern="needle"),
        call("run_shell", command="cat a.log"),
        call("background_run", command="cat a.log; sleep 60", server=True),
        call("background_check"),
        call("background_stop", job_id=1),
    ]


def download(megabytes):
    return [
        call("download_url", url=address("a.log")),
        call("send_file", path="a.log"),
        call("browser_open", url=address("a.html")),
        call("browser_download", ref=ref("Log")),
    ]


def tree(_):
    return [
        call("list_files"),
        call("search_files", pattern="value = 99$"),
        call("write_file", path="b.txt", content="x"),
        call("run_shell", command="echo the first, which copies each file"),
        call("run_shell", command="echo a later one"),
        call("worktree_create", name="a"),
        call("worktree_list"),
        call("worktree_keep", name="a"),
        call("worktree_remove", name="a"),
        call("run_shell", command="mkdir moved; mv d* moved"),
    ]


def team(_):
    return [
        call("worktree_create", name="a"),
        call("run_shell", command="echo >> d0/f0.py", cwd=seen(r"Made (\S+)\. ")),
        call("worktree_merge", name="a"),
        call("task", description="Look", prompt="Look around."),
        call("spawn_teammate", name="ada", role="Reader", prompt="Look around."),
        call("send_message", to="ada", content="Look again."),
        call("read_inbox"),
        call("shut_down_teammate", name="ada"),
    ]


def document(sections):
    text = inputs.markdown(sections)
    return [
        call("write_file", path="a.md", content=text),
        call("edit_file", path="a.md", old_string="# Report", new_string="# Report."),
        call("apply_patch", patch="--- a.md\n+++ a.md\n@@\n ## Part 3\n+More.\n"),
        call("write_docx", path="a.docx", content=text),
        call("edit_docx", path="a.docx", action="replace_text", old_string="north", new_string="south"),
        call("read_docx", path="a.docx"),
        call("mineru_doc_read", path="a.docx"),
        call("write_pptx", path="a.pptx", content=text),
        call("read_file", path="a.pptx"),
        call("mineru_ppt_read", path="a.pptx"),
        call("write_pdf", path="a.pdf", content=text),
    ]


def pages(_):
    return [call("read_file", path="a.pdf"), call("mineru_pdf_read", path="a.pdf")]


def picture(_):
    return [call("read_file", path="a.png"), call("mineru_image_read", path="a.png")]


def workbook(_):
    return [call("read_spreadsheet", path="a.xlsx"), call("edit_spreadsheet", path="a.xlsx", cells={"E2": 1})]


def table(count):
    cells = [[number, str(day), *rest] for number, day, *rest in inputs.rows(count)]
    return [
        call("write_spreadsheet", path="a.xlsx", sheets={"Sales": cells}),
        call("web_search", query=str(count // 10)),
        call("read_url", url=address("a.html")),
        call("http_probe", url=address("a.html"), body_contains="</table>"),
    ]


def browser(_):
    return [
        call("browser_open", url=address("a.html")),
        call("browser_snapshot"),
        call("browser_type", ref=ref("Name"), text="Ada"),
        call("browser_select", ref=ref("Size"), value="L"),
        call("browser_click", ref=ref("Add")),
        call("browser_scroll"),
        call("browser_screenshot", path="a.png"),
        call("browser_console"),
    ]


def plan(steps):
    items = [{"id": f"s{n}", "text": "Go", "status": "completed", "needs": [f"s{n - 1}"][:n]} for n in range(steps)]
    return [call("load_skill", name="sample"), call("run_flow", name="sample"), call("todo_write", items=items)]


def notes(words):
    text = "north " * words
    return [
        call("ask_user", question=text),
        call("withdraw_claim", name="a.txt", reason=text),
        call("remember", text=text[:200]),
        call("recall", query="north"),
        call("set_timezone", name="Asia/Shanghai"),
        call("schedule", prompt=text, cron="0 8 * * 1-5"),
        call("list_schedules"),
        call("cancel_schedule", id=seen(r"^(\w+)  ")),
    ]


def lay_page(folder, count):
    (folder / "a.html").write_text(inputs.page(count))


def lay_download(folder, megabytes):
    lay_page(folder, 1)
    inputs.log(folder / "a.log", megabytes)


def lay_pdf(folder, count):
    (folder / "a.pdf").write_bytes(pdf.write(inputs.markdown(count * 3), folder.joinpath))


def lay_picture(folder, side):
    image = Image.new("RGB", (side, side), "white")
    ImageDraw.Draw(image).text((9, 9), "Revenue grew in the north.\n" * 10, "black", font_size=side // 20)
    image.save(folder / "a.png")


SCENES = {  # the calls: their unit, the small and the large size, and what lays the input out
    log: ("MB of log", 1, 1024, lambda folder, size: inputs.log(folder / "a.log", size)),
    download: ("MB to fetch or send", 1, 45, lay_download),
    tree: ("files", 100, 50_000, inputs.tree),
    team: ("files", 100, 2000, inputs.tree),
    document: ("sections", 5, 400, lambda *_: None),
    pages: ("pages", 2, 500, lay_pdf),
    picture: ("pixels square", 400, 4000, lay_picture),
    workbook: ("rows", 100, 100_000, lambda folder, size: (folder / "a.xlsx").write_bytes(inputs.workbook(size))),
    table: ("rows", 100, 10_000, lay_page),
    browser: ("rows", 10, 2000, lay_page),
    plan: ("steps", 2, 100, lambda folder, size: inputs.skill(folder / ".agents/skills/sample", size)),
    notes: ("words", 5, 600, lambda *_: None),
}


async def play(calls, lay, size):
    """One task in a fresh home. Returns a span for each call, and one for the checks at the end."""
    due, results, faults, watch = list(calls), [], [], Watch()

    def move(asked):
        b.model.asked.clear()
        if not (due and "worktree_list" in asked.tools):  # only the lead has that
            return call("load_skill", name="team") if not asked.step and REQUEST in asked.last else "Done."
        name, arguments = due.pop(0)
        return name, {key: value(results) if callable(value) else value for key, value in arguments.items()}

    def follow(session, event):
        match event:
            case _ if session.lead:
                pass
            case Replied():
                watch.begin()
            case Finished(text=text, error=error):
                watch.end()
                (faults if error else results).append(text)
            case StepEnded() | Ended() if not watch.spans[-1].seconds:
                watch.end()

    async with watched_bench() as b:
        lay(b.project, size)
        b.model.script(move)
        with aside(Site(b.project)) as site, aside(MinerU()) as mineru:
            mineru.states = ["done"]
            os.environ.update(MINERU_API_TOKEN=TOKEN, MINERU_BASE_URL=f"{mineru.url}/api/v4")
            os.environ.update(ATHLETE_SEARXNG_URL=site.url, ATHLETE_ALLOW_HOSTS=site.url.removeprefix("http://"))
            os.environ.update(ATHLETE_CONTEXT_TOKENS="2000000")  # the large inputs must cause no summary
            async with client_in(b.project, follow) as client, watch:
                await client.submit(row := client.new_session(), REQUEST)
                while (settled := await client.wait(row)).state.question:
                    await client.answer(row, "yes")
    assert not faults and not due and settled.row.status == "done", (faults, settled.state.task.outcome)
    return [*watch.spans[2 : 2 + len(calls)], watch.spans[-1]]


async def main(names):
    tools = {scene: {name for name, _ in scene(small)} for scene, (_, small, *_) in SCENES.items()}
    covered = set().union(*tools.values())
    assert not (missing := {each.name for each in app.TOOLS} - covered), f"no case for {missing}"
    assert not (unknown := names - covered - {scene.__name__ for scene in SCENES}), f"no such row: {unknown}"
    header("Tool", "Inputs", "Small", "Large", "Longest hold", "Longest delay")
    for scene, (unit, small, large, lay) in SCENES.items():
        whole = not names or scene.__name__ in names
        if whole or names & tools[scene]:
            with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
                runs = [await play(scene(size), lay, size) for size in (small, large)]
            for (name, given), *spans in zip([*scene(small), call("the checks")], *runs, strict=True):
                if whole or name in names:
                    label = f"{name} {given.get('command') or given.get('path') or ''}".strip()
                    row(label, f"{small:,} and {large:,} {unit}", *(span.seconds for span in spans), *longest(spans))


if __name__ == "__main__":
    asyncio.run(main(set(sys.argv[1:])))
