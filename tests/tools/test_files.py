import difflib
import io
import os
import re
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from athlete_tools import paging
from athlete_tools.documents import formats
from athlete_tools.files import patching
from athlete_tools.files.text import TextFile
from tests import samples
from tests.standins.model import call

TEXTS = {"gbk": "名称;数量\r\n苹果;3\r\n", "cp1252": "name;price\r\ncafé crème;3\r\n", "utf-16": "名称;3\r\n"}


@pytest.mark.parametrize("encoding", [*TEXTS, "utf-8-sig"])
async def test_a_file_is_read_searched_and_edited_in_its_own_encoding(use, project, encoding):
    text = TEXTS.get(encoding, TEXTS["gbk"])
    (project / "a.csv").write_bytes(text.encode(encoding))
    edit = call("edit_file", path="a.csv", old_string="3\n", new_string="4\n5\n")
    read, found, _ = await use(call("read_file", path="a.csv"), call("search_files", pattern=";3$"), edit)
    assert read == text.replace("\r\n", "\n")
    assert found.endswith(text.splitlines()[-1])
    assert (project / "a.csv").read_bytes() == text.replace("3\r\n", "4\r\n5\r\n").encode(encoding)


async def test_an_edit_needs_one_match_and_keeps_the_files_mode(use, project):
    (file := project / "a.sh").write_text("x x")
    file.chmod(0o755)
    edits = [{"old_string": "y"}, {"old_string": "x"}, {"old_string": "x", "replace_all": True}]
    missing, twice, _ = await use([call("edit_file", path="a.sh", new_string="中", **edit) for edit in edits])
    assert ("does not occur" in missing, "occurs 2 times" in twice) == (True, True)
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("中 中", 0o755)


async def test_what_is_not_a_text_file_is_named_as_such(use, project):
    (project / "a.bin").write_bytes(bytes(range(256)) * 9)
    os.mkfifo(project / "pipe")
    results = await use([call("read_file", path=path) for path in ("a.bin", "pipe", ".")])
    assert [re.search("not text|no file|a folder", result)[0] for result in results] == [
        "not text",
        "no file",
        "a folder",
    ]


async def test_listing_and_search_skip_what_athleteignore_names(use, project):
    for name in ("src/a.py", "src/a.log", "build/b.py", "node_modules/c.py", ".athlete/.athleteignore"):
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text("build/\n*.log\n" if "ignore" in name else "one\nneedle\n")
    calls = [call("list_files"), call("search_files", pattern="need.e"), call("search_files", pattern="n", glob="*.md")]
    listed, found, none = await use(calls)
    assert (listed, found, none.startswith("No text file")) == ("src/a.py 11", "src/a.py:2: needle", True)


async def test_a_pattern_that_never_ends_is_stopped(use, project, monkeypatch):
    monkeypatch.setattr("athlete_tools.files.tools.SEARCH_SECONDS", 1)
    (project / "a").write_text("a" * 60 + "b")
    assert "took more than 1 s" in await use(call("search_files", pattern="(a+)+$"))


@given(st.lists(st.integers(0, 9000), min_size=1, max_size=20))
def test_following_the_pages_gives_the_whole_text(lengths):
    text, pages, line = "".join(f"{n}{'x' * length}\n" for n, length in enumerate(lengths)), [], 1
    while more := re.search(r"\[Lines .*=(\d+)\)\.\]$", page := paging.page_of(io.StringIO(text), "a", line, 0)):
        pages.append(page[: more.start()])
        line = int(more[1])
    assert "".join(pages) + page == text


async def test_a_patch_changes_creates_and_deletes_or_does_nothing(use, project):
    (project / "a").write_text("one\ntwo\nthree\n")
    (project / "old").write_text("x\n")
    patch = (
        "--- /dev/null\n+++ b/new\n@@ -0,0 +1 @@\n+made\n--- a/old\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n"
        "--- a/a\n+++ b/a\n@@ -40,2 +40,9 @@\n one\n-two\n+2\n"
    )
    refused, listed, _ = await use(
        call("apply_patch", patch=patch.replace("-two", "-seven")), call("list_files"), call("apply_patch", patch=patch)
    )
    assert ("Hunk 1 of a does not match" in refused, listed) == (True, "a 14\nold 2")
    assert {file.name: file.read_text() for file in project.iterdir()} == {"a": "one\n2\nthree\n", "new": "made\n"}


async def test_the_begin_patch_form_works_too(use, project):
    (project / "a").write_text("def f():\n  pass\ndef g():\n  pass\n")
    patch = "*** Begin Patch\n*** Update File: a\n*** Move to: b\n@@ def g():\n-  pass\n+  return\n*** End Patch"
    await use(call("apply_patch", patch=patch))
    assert {file.name: file.read_text() for file in project.iterdir()} == {
        "b": "def f():\n  pass\ndef g():\n  return\n"
    }


lines = st.lists(st.sampled_from(["a\n", "b\n", "\n", "-- c\n", "中\n"]), max_size=25)


@given(lines, lines)
def test_any_diff_of_two_texts_turns_one_into_the_other(old, new):
    changes = patching.parse("".join(difflib.unified_diff(old, new, "a/f", "b/f")))
    hunks = [hunk for change in changes for hunk in change.hunks]
    assert patching.patched(TextFile("".join(old)), hunks, "f") == "".join(new)


async def test_read_file_sends_documents_to_their_readers(use, project):
    (project / "a.docx").write_bytes(samples.word("Top", nested="Deep inside"))
    (project / "b.XLSX").write_bytes(samples.workbook(One=[["x"]], Two=[["On the second sheet"]]))
    word, book = await use([call("read_file", path="a.docx"), call("read_file", path="b.XLSX")])
    assert ("Deep inside" in word, "On the second sheet" in book) == (True, True)


async def test_bad_documents_get_a_refusal_that_names_the_cause(use, project):
    (project / "cut.docx").write_bytes(samples.word("x")[:900])
    (project / "empty.xlsx").touch()
    (project / "locked.docx").write_bytes(formats.OLE + bytes(600) + formats.ENCRYPTED)
    with (project / "huge.xlsx").open("wb") as file:
        file.truncate(formats.LARGEST + 1)
    with zipfile.ZipFile(project / "bomb.xlsx", "w") as bomb:
        bomb.writestr("a", "x")
        bomb.infolist()[0].file_size = 3 << 30
    causes = {"cut.docx": "damaged", "empty.xlsx": "empty", "locked.docx": "password"}
    causes |= {"huge.xlsx": "limit is 200 MB", "bomb.xlsx": "unpacks to 3,072 MB"}
    results = await use([call("read_file", path=name) for name in causes])
    assert [cause in result for cause, result in zip(causes.values(), results, strict=True)] == [True] * 5


async def test_a_document_cannot_take_in_an_image_from_outside(use, home, project):
    (home / "private.png").write_bytes(samples.picture())
    assert "outside the workspace" in await use(call("write_docx", path="a.docx", content="![](../private.png)"))
    assert list(project.iterdir()) == []
