"""`athlete doctor` gives the cure for each failure."""

import os

from tests.standins.model import refusal


def program(folder, name, script):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    return str(folder / name)


async def examined(athlete, **variables):
    return {e["part"]: f"{e['status']}: {e['detail']}" for e in (await athlete("doctor", "--json", **variables)).json}


async def test_each_broken_part_fails_with_its_cure(athlete, model, home):
    model.setbacks.append(refusal(404, "no such model"))
    program(home / "bin", "git", "echo damaged >&2; exit 1")
    (home / "rapidocr.py").write_text("raise ImportError('libGL.so.1')")
    (home / "file").touch()
    found = await examined(
        athlete,
        PATH=f"{home}/bin:{os.environ['PATH']}",
        PYTHONPATH=str(home),
        ATHLETE_FALLBACK_MODEL="works",
        ATHLETE_BROWSER=program(home / "bin", "chromium", "exit 1"),
        ATHLETE_HOME=str(home / "file/state"),
    )
    cures = {"model": "ATHLETE_MODEL", "git": "install", "ocr": "libgl1", "browser": "install", "store": "Check"}
    for part, cure in cures.items():
        assert found[part].startswith("failed") and cure in found[part], found[part]


async def test_a_browser_whose_driver_cannot_start_fails_with_its_cure(athlete, model):
    found = await examined(athlete, ATHLETE_BROWSER="/usr/bin/false", PLAYWRIGHT_NODEJS_PATH="/usr/bin/false")
    assert found["browser"].startswith("failed") and "libatomic1" in found["browser"]
    assert found["model"].startswith("ok")


async def test_a_google_login_counts_only_with_its_switch(athlete, model, home, monkeypatch):
    program(home / "bin", "gemini", "true")
    program(home / ".gemini", "oauth_creds.json", "")
    monkeypatch.setenv("PATH", f"{home}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("ATHLETE_BROWSER", str(home / "missing"))
    found = await examined(athlete, GOOGLE_GENAI_USE_GCA="")
    assert "GOOGLE_GENAI_USE_GCA=true" in found["agents"]
    assert found["browser"].startswith("failed")
    assert "gemini: installed, with" in (await examined(athlete, GOOGLE_GENAI_USE_GCA="true"))["agents"]
