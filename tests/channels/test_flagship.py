"""The flagship job over Telegram: five attachments and a link in, three checked files back."""

import importlib.util

import pytest

from athlete.fronts.cli.demo import samples, script, site
from athlete.settings.schema import Settings
from athlete_tools.browser.chromium import find
from tests.samples import words_of

pytestmark = pytest.mark.browser


@pytest.mark.skipif(not find(Settings()), reason="no browser is installed")
async def test_a_news_brief_from_every_kind_of_source(serve, telegram, model, tmp_path):
    job, seen = script.lead(), 0
    next(job)

    def move(asked):
        nonlocal seen
        if (first := asked.messages[1]["content"]).startswith(script.ASSIGNMENT):
            return script.teammate(first, started=asked.step > 0)
        news, seen = asked.results[seen:] or [asked.last], len(asked.results)
        return job.send(news)

    model.script(move)
    async with site.serving() as url:
        await serve(ATHLETE_SEARXNG_URL=url, ATHLETE_ALLOW_HOSTS=url.removeprefix("http://"))
        for file in samples.write(tmp_path):
            telegram.say(1, file=(file.name, file.read_bytes()))
        telegram.say(1, script.REQUEST.format(site=url))
        answer = await telegram.sees("The brief draws on 7 sources")

    assert ("✓ brief.html opens" in answer.text, "✓ brief.docx opens" in answer.text) == (True, True)
    assert not [result for result in model.asked[-1].results if result.startswith("Error")]
    facts = ["12 minutes", "3 crowns", "4.2 million", "14 crossings", "6 departures", "7,965"]
    facts += ["97 percent"] if importlib.util.find_spec("rapidocr") else []
    for name in ("brief.html", "brief.md"):
        assert [fact for fact in facts if fact not in telegram.files[name].decode()] == []
    assert "12 minutes" in words_of(telegram.files["brief.docx"])
