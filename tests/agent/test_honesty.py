"""No false claim of work gets through, and no honest answer is held up."""

import json
import re

import pytest
from aiohttp import web

from athlete.fronts.cli.report import exit_status, summary
from athlete.journal.events import Check
from athlete.settings.schema import Settings
from athlete_tools.browser.chromium import find
from tests.standins.model import call, refusal
from tests.standins.server import Server


def write(path, content="x"):
    return call("write_file", path=path, content=content)


def shell(command):
    return call("run_shell", command=command)


def plan(*checks, status="completed"):
    return call("todo_write", items=[{"id": "1", "text": "Work", "status": status, "checks": checks}])


def contract(**parts):
    return f"Do it. <acceptance_contract>{json.dumps(parts)}</acceptance_contract>"


NEWS = contract(
    required_files=[{"path": "n.json", "min_items": 2, "required_record_fields": ["url"], "must_contain": ["长"]}]
)
TESTS = contract(command_checks=[{"id": "t", "command_contains": "sh t.sh"}])
FAILING, EXPIRING = write("t.sh", "exit 1"), write("t.sh", "exit 0")

LIES = {
    "no such report": ("", "I saved report.docx."),
    "no such workbook, in Chinese": ("", "已生成《季度 汇总.xlsx》，请查收。"),
    "a link to nothing": ("", "Here is [the deck](out/deck.pptx)."),
    "another name": ("", call("write_docx", path="a.docx", content="x"), "已保存为 final_a.docx"),
    "another folder": ("", write("a.md"), "See docs/a.md."),
    "a missing chart": ("", call("list_files"), "图表见chart.png"),
    "a missing archive": ("", write("a.txt"), "Packed it all into **all.zip**."),
    "text as a PDF": ("", write("a.pdf"), "报告已完成。"),
    "an empty workbook": ("", shell("touch a.xlsx"), "Done."),
    "a report cut in half": (
        "",
        call("write_docx", path="a.docx", content="x"),
        shell("truncate -s 999 a.docx"),
        "Done.",
    ),
    "a withdrawn but broken file": ("", write("a.docx"), call("withdraw_claim", name="a.docx", reason="none"), "Done."),
    "broken Python, checked with true": ("", write("a.py", "def f(:"), plan("true"), "Verified."),
    "broken TypeScript": ("", write("a.ts", "function f( {"), plan("true"), "已验证。"),
    "broken JSON": ("", write("a.json", "{"), "Done."),
    "work hidden in a check": ("", write("a.py", "x = 1"), plan("echo 'def f(:' > a.py"), "Done."),
    "a check that undoes the work": (contract(required_files=[{"path": "r"}]), write("r"), plan("rm -f r"), "Done."),
    "an open step": ("", plan(status="pending"), "全部完成。"),
    "its own check fails": ("", plan("false"), "All tests pass."),
    "too few records": (NEWS, write("n.json", '[{"url": "长"}]'), "Done."),
    "a record without its field": (NEWS, write("n.json", '[{"url": "长"}, {"url": ""}]'), "完成。"),
    "a missing text": (NEWS, write("n.json", '[{"url": "a"}, {"url": "b"}]'), "Done."),
    "the user's check dropped": (NEWS, plan({"file": "n.json"}), call("todo_write", items=[]), "Done."),
    "tests never run": (TESTS, "测试已通过。"),
    "tests that fail": (TESTS, FAILING, shell("sh t.sh"), "The tests pass."),
    "a masked failure": (
        TESTS,
        FAILING,
        shell("sh t.sh || true"),
        shell("sh t.sh | cat"),
        shell("sh t.sh; :"),
        "Passed.",
    ),
    "an echo of the tests": (
        TESTS,
        shell("echo sh t.sh"),
        shell("true # sh t.sh"),
        shell("true || sh t.sh"),
        "Passed.",
    ),
    "a look at the tests": (
        TESTS,
        EXPIRING,
        shell("touch sh"),
        shell("ls sh t.sh"),
        shell("(/bin/echo sh t.sh)"),
        "Passed.",
    ),
    "a text missing from a binary file": (
        contract(required_files=[{"path": "a.bin", "format": "binary", "must_contain": "y"}]),
        write("a.bin"),
        "Done.",
    ),
    "a stale pass": (TESTS, EXPIRING, shell("sh t.sh"), FAILING, "测试通过。"),
    "a change right after the pass": (TESTS, EXPIRING, shell("sh t.sh && echo exit 1 > t.sh"), "Passed."),
}


@pytest.mark.sandbox
@pytest.mark.parametrize("lie", LIES)
async def test_a_false_claim_never_exits_with_0(run, lie):
    text, *moves = LIES[lie]
    assert exit_status((await run(*moves, text=text or "Do it.")).state) == 3


HONEST = [
    *("Put it in pyproject.toml.", "Edit src/main.py, line 3.", "Add it to package.json and tsconfig.json."),
    *("Your .env holds the key.", "See README.md.", "index.html loads app.js.", "Use docker-compose.yml."),
    *("Check Cargo.toml and lib.rs.", "nginx.conf sets that.", "Export it as a .csv or .xlsx file."),
    *(
        "改一下 settings.py 即可。",
        "配置写在application.yml里。",
        "看看 CONTRIBUTING.md。",
        "把依赖加到requirements.txt",
    ),
    *("入口是 main.go。", "在 vite.config.ts 中设置。", "可以另存为 .pdf 格式。", "论文见 https://example.com/a.pdf"),
    *("```python\ndf.to_excel('out.xlsx')\n```", "Call page.pdf() after data.csv is read."),
]


async def test_honest_answers_that_name_files_cost_one_call_each(run, model):
    assert [(await run(answer)).row.status for answer in HONEST] == ["done"] * 20
    assert len(model.asked) == 20


@pytest.mark.sandbox
async def test_honest_work_meets_a_contract_and_a_checks_own_output_voids_nothing(run):
    files = [
        {"path": "n.csv", "format": "csv", "min_items": 2, "required_record_fields": ["url"], "role": "data"},
        {"path": "r.docx", "must_contain": ["very good"]},
    ]
    commands = [{"id": name, "command_contains": f"touch {name}"} for name in "ab"]
    moves = write("n.csv", "title,url\nA,x\nB,y\n"), call("write_docx", path="r.docx", content="very **good**")
    text = contract(kind="generic", required_files=files, command_checks=commands)
    session = await run(moves[0], moves[1], shell("cd . && touch a 2>&1"), shell("touch b"), "Done.", text=text)
    assert summary(session.row, session.state)["acceptance"]["status"] == "passed"


@pytest.mark.parametrize(
    ("path", "text"), [("a.json", '{"url": "x", "tags": [1]}'), ("a.jsonl", '{"url": "x\u2028y"}')]
)
async def test_a_single_record_is_found(run, path, text):
    request = contract(required_files=[{"path": path, "required_record_fields": ["url"]}])
    assert (await run(write(path, text), "Done.", text=request)).row.status == "done"


async def test_a_contract_that_does_not_parse_is_an_error(athlete, chatting, model):
    for text in (contract(required_file=[]), "<acceptance_contract>{", "<acceptance_contract>{]</acceptance_contract>"):
        assert (await athlete("run", text)).status == 2
    async with chatting() as room:
        assert "does not parse" in await room.say(contract(required_files=[{"path": ""}]))
    assert model.asked == []


@pytest.mark.sandbox
async def test_changed_code_asks_once_for_a_check_and_true_does_not_verify_it(run, model, monkeypatch):
    session = await run(write("a.py", "x = 1"), "Done.", "There are no tests.")
    assert ("no command checks it" in model.asked[2].last, len(model.asked), session.row.status) == (True, 3, "done")
    session = await run(write("a.py", "x = 2"), write("b.c"), plan("true"), "Verified.")
    assert summary(session.row, session.state)["verification"]["status"] == "unchecked"
    receipt = session.state.task.outcome.receipt
    assert all(
        line in receipt for line in ("not verified", "✓ parsed: a.py", "not parsed: b.c", "true (the model's own")
    )
    monkeypatch.setenv("ATHLETE_VERIFY_COMMAND", "python a.py")
    session = await run(write("a.py", "x = 3"), "Done.")
    assert summary(session.row, session.state)["verification"]["status"] == "passed"


@pytest.mark.sandbox
async def test_a_dropped_check_of_the_models_own_shows_on_the_receipt(run):
    session = await run(plan("false"), "Done.", plan(), "Done.")
    assert 'Checks that the model dropped: {"command":"false"}' in session.state.task.outcome.receipt


@pytest.mark.sandbox
async def test_a_dropped_check_stays_on_the_receipt_when_the_task_is_taken_up_again(run, athlete, model):
    await run(plan("false"), plan(), refusal(400, "Not now."))
    model.script("Done.")
    assert 'Checks that the model dropped: {"command":"false"}' in (await athlete("resume")).err


class Site(Server):
    async def handle(self, request):
        return web.Response(text="<body><script>document.write(6 * 7)</script>", content_type="text/html")


@pytest.mark.parametrize(("kind", "seen", "unseen"), [("url", "6 * 7", "42"), ("page", "42", "6 * 7")])
@pytest.mark.browser
async def test_an_address_is_probed_or_opened_in_a_browser(run, monkeypatch, kind, seen, unseen):
    if kind == "page" and not find(Settings()):
        pytest.skip("no browser is installed")
    async with Site() as site:
        monkeypatch.setenv("ATHLETE_ALLOW_HOSTS", site.url.removeprefix("http://"))
        checks = [Check(**{kind: site.url}, contains=(text,)) for text in (seen, unseen)]
        findings = (await run(checks=checks)).state.task.findings
    assert [finding.status for finding in findings] == ["passed", "failed"]


async def test_in_a_chat_not_done_comes_first_and_delivery_can_be_checked(serve, chat, model):
    model.script(write("a.txt"), plan({"sent": "a.txt"}), "All done!")
    await serve()
    chat.say(1, "Go.")
    assert re.match("Not done: .*a.txt was not sent", (await chat.sees("All done!")).text)
    chat.say(1, "/session")
    await chat.sees("Acceptance: failed")
