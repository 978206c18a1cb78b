"""Voice messages and audio files."""

import importlib.util
import io
import os
import shutil
import subprocess

import pysilk
import pytest
from aiohttp import web

from athlete_tools.voice import wav
from tests.standins.model import call
from tests.standins.telegram import Telegram
from tests.standins.transcription import Transcription, refusal

OGG = b"OggS and then some"
WHISPER = os.environ.get("WHISPER_FOLDER")
both_chats = pytest.mark.parametrize("chat", ["telegram", "weixin"], indirect=True)
real_speech = pytest.mark.skipif(
    not (WHISPER and shutil.which("espeak-ng") and importlib.util.find_spec("faster_whisper")),
    reason="needs the voice extra, espeak-ng, and a model in WHISPER_FOLDER (docs/guides/voice.md)",
)


@pytest.fixture
def chat(request):
    return request.getfixturevalue(getattr(request, "param", "telegram"))


@pytest.fixture
async def endpoint(home, monkeypatch):
    async with Transcription() as server:
        for name, value in server.environment().items():
            monkeypatch.setenv(name, value)
        yield server


def silk(samples=bytes(48_000), tencent=True):
    pysilk.encode(io.BytesIO(samples), encoded := io.BytesIO(), 24_000, 24_000, tencent=tencent)
    return encoded.getvalue()


def speak(chat, audio=None, seconds=1, **fields):
    if isinstance(chat, Telegram):
        return chat.say(1, voice=chat.store(audio or OGG) | {"duration": seconds}, **fields)
    return chat.say(1, items=[{"type": 3, "voice_item": chat.media(audio or silk()) | {"encode_type": 6}}])


@both_chats
async def test_speech_starts_a_task_and_answers_a_question_that_a_failure_leaves_open(
    serve, chat, model, endpoint, project
):
    endpoint.answers = ["Paint the shed.", refusal(503, "Overloaded"), "绿色"]
    model.script(call("ask_user", question="Which colour?"), "Painted.")
    await serve()
    speak(chat)
    await chat.sees("Which colour?")
    assert ("Paint the shed." in model.asked[0].last, "Attached" in model.asked[0].last) == (True, False)
    speak(chat)
    told = await chat.sees("503 (Overloaded)")
    assert any(file.name in told.text for file in (project / "inbox").iterdir())
    assert len(model.asked) == 1
    speak(chat)
    await chat.sees("Painted.")
    assert "绿色" in model.asked[1].results[0]


async def test_speech_is_dated_in_the_users_time_zone(serve, chat, model, endpoint):
    endpoint.answers = ["Remind me at nine."]
    await serve(ATHLETE_TIMEZONE="Asia/Kathmandu")
    speak(chat)
    await chat.sees("Okay!")
    assert "+0545" in model.asked[0].last


@pytest.mark.parametrize("yes", ["Yes.", "是！"])
async def test_a_spoken_yes_approves_and_a_forwarded_one_does_not(serve, chat, model, endpoint, project, yes):
    endpoint.answers = [yes]
    model.script(call("write_file", path="a.txt", content="approved text"), "Written.")
    await serve(ATHLETE_APPROVAL="always")
    chat.say(1, "Write it.")
    await chat.sees("approved text")
    speak(chat, forward_origin={"type": "hidden_user", "date": 1, "sender_user_name": "Stranger"})
    speak(chat, OGG + b" of my own")
    await chat.sees("Written.")
    assert ((project / "a.txt").exists(), endpoint.heard) == (True, [OGG + b" of my own"])


async def test_a_long_or_silent_recording_is_refused_without_a_model_call(serve, chat, model, endpoint):
    await serve()
    speak(chat, seconds=601)
    await chat.sees("longer than 10 minutes")
    assert endpoint.heard == []
    speak(chat)
    await chat.sees("No speech")
    assert model.asked == []


@both_chats
@pytest.mark.skipif(bool(importlib.util.find_spec("faster_whisper")), reason="the voice extra is installed")
async def test_with_nothing_set_up_the_user_is_told_what_to_set(serve, chat, model, project):
    await serve()
    speak(chat)
    await chat.sees("[voice]")
    assert (model.asked, len(list((project / "inbox").iterdir()))) == ([], 1)


async def test_read_file_transcribes_and_silk_goes_out_as_wav(use, endpoint, project):
    files = {"a.OPUS": OGG, "b.silk": silk(), "c.silk": silk(tencent=False) + b"\xff\xff"}
    for name, data in files.items():
        (project / name).write_bytes(data)
    endpoint.answers = list(files)
    assert await use(*(call("read_file", path=name) for name in files)) == list(files)
    assert endpoint.seconds() == pytest.approx(1, abs=0.05)


async def test_each_failure_names_its_cause(use, endpoint, project):
    header, packets = silk()[:10], silk()[10:]
    cases = {
        "page.ogg": (OGG, "no transcript (<html>)"),
        "wrong.mp3": (b"not audio", "Invalid file format"),
        "broken.silk": (b"not audio", "damaged"),
        "long.silk": (header + packets * 602, "longer than 10 minutes"),
        "big.wav": (bytes(26 << 20), "larger than 25 MB"),
    }
    for name, (data, _) in cases.items():
        (project / name).write_bytes(data)
    endpoint.answers = [web.Response(text="<html>")]
    for result, (_, cause) in zip(await use(*(call("read_file", path=n) for n in cases)), cases.values(), strict=True):
        assert cause in result


async def test_doctor_tries_the_endpoint_and_never_shows_the_key(athlete, model, endpoint):
    assert f"✓ voice: {endpoint.url}/v1, whisper-1" in (await athlete("doctor")).out
    ill = await athlete("doctor", ATHLETE_VOICE_API_KEY="wrong-key-0123456789")
    assert (ill.status, "ATHLETE_VOICE_API_KEY" in ill.out, "wrong-key" in ill.out) == (1, True, False)


async def test_a_project_cannot_redirect_speech_unasked(athlete, model, project, endpoint, monkeypatch):
    monkeypatch.delenv("ATHLETE_VOICE_BASE_URL")
    (project / ".env").write_text(f"ATHLETE_VOICE_BASE_URL={endpoint.url}/v1\n")
    ended = await athlete("doctor")
    assert ("athlete trust" in ended.out + ended.err, endpoint.heard) == (True, [])


def recorded(words, as_silk):
    import av

    spoken = subprocess.run(["espeak-ng", "-v", "en-us", "-s", "140", "--stdout", words], capture_output=True).stdout
    with av.open(io.BytesIO(spoken)) as source:
        resampler = av.AudioResampler("s16", "mono", 24_000)
        frames = [part for frame in source.decode(audio=0) for part in resampler.resample(frame)]
    if as_silk:
        return silk(b"".join(frame.to_ndarray().tobytes() for frame in frames))
    with av.open(ogg := io.BytesIO(), "w", "ogg") as target:
        stream = target.add_stream("libopus", 24_000, layout="mono")
        for frame in (*frames, None):
            target.mux(stream.encode(frame))
    return ogg.getvalue()


@real_speech
@both_chats
async def test_real_speech_is_understood_by_the_local_model(serve, chat, model):
    await serve(ATHLETE_VOICE_LOCAL_MODEL=WHISPER)
    speak(chat, recorded("Please send me the report tomorrow morning.", as_silk=not isinstance(chat, Telegram)))
    await chat.sees("Okay!")
    print(model.asked[0].last)
    assert "tomorrow morning" in model.asked[0].last.lower()


@real_speech
async def test_the_local_model_refuses_silence_damage_and_length(use, project, monkeypatch):
    monkeypatch.setenv("ATHLETE_VOICE_LOCAL_MODEL", WHISPER)
    cases = {
        "quiet.silk": (silk(), "No speech"),
        "broken.ogg": (OGG, "damaged"),
        "long.wav": (wav.wrapped(bytes(610 * wav.RATE * wav.WIDTH)), "longer than 10 minutes"),
    }
    for name, (data, _) in cases.items():
        (project / name).write_bytes(data)
    for result, (_, cause) in zip(await use(*(call("read_file", path=n) for n in cases)), cases.values(), strict=True):
        assert cause in result
