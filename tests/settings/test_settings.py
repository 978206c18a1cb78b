import re
import string
import typing
from pathlib import Path

import keyring.backends.fail
import pytest

from athlete.errors import SettingsError
from athlete.net import clients
from athlete.settings import sources
from athlete.settings.fields import fields
from athlete.settings.language import catalogue
from athlete.settings.presets import PRESETS
from athlete.settings.schema import Provider, variable
from athlete_channels.telegram.settings import TelegramSettings

ROOT = Path(__file__).parents[2]


def test_flags_win_over_the_environment_the_project_and_the_users_file(project, monkeypatch):
    seen = []
    sources.save("model", "user")
    (project / ".athlete").mkdir()
    for file in (None, ".env", ".athlete/.env"):
        if file:
            (project / file).write_text(f"\ufeffATHLETE_MODEL={file}\r\n")
        seen.append(sources.load(project, {}).model)
    monkeypatch.setenv("ATHLETE_MODEL", "environment")
    seen += [sources.load(project, flags).model for flags in ({}, {"model": "flag"})]
    assert seen == ["user", ".env", ".athlete/.env", "environment", "flag"]


@pytest.mark.parametrize("line", ["ATHLETE_BASE_URL=http://127.0.0.1:1", "ATHLETE_SANDBOX=off", "ATHLETE_HOME=."])
def test_a_project_cannot_steer_the_users_key_or_loosen_the_sandbox(project, line):
    sources.save("api_key", "the-users-own-key")
    (project / ".env").write_text(line)
    with pytest.raises(SettingsError, match=line.partition("=")[0]):
        sources.load(project, {})


def test_a_project_can_bring_its_own_key_but_not_borrow_one(project, monkeypatch):
    monkeypatch.setenv("SECRET", "treasure")
    (project / ".env").write_text("ATHLETE_BASE_URL=http://127.0.0.1:1\nATHLETE_API_KEY=${SECRET}")
    assert sources.load(project, {}).api_key == "${SECRET}"


def test_lists_are_read_as_people_type_them(project, monkeypatch):
    monkeypatch.setenv("ATHLETE_TELEGRAM_ALLOWED_USER_IDS", " 1, 2，3,")
    assert TelegramSettings.of(sources.load(project, {})).allowed_user_ids == ("1", "2", "3")


def test_the_home_folder_is_never_the_workspace(home):
    assert {sources.project_folder(folder) for folder in (home, Path("/"))} == {home / "athlete"}


def test_the_usual_proxy_variables_count_but_not_for_this_machine(home, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks5://proxy.test:1080")
    monkeypatch.setenv("https_proxy", "proxy.test:3128")
    monkeypatch.setenv("NO_PROXY", "inner.test")
    urls = ("https://a.test", "http://a.test", "https://x.inner.test", "http://localhost:8080")
    assert list(map(clients.proxy_for, urls)) == ["http://proxy.test:3128", "socks5://proxy.test:1080", None, None]


def test_every_message_has_both_languages_with_the_same_blanks():
    for key, texts in catalogue().items():
        english, chinese = (
            {name for _, name, *_ in string.Formatter().parse(texts[each]) if name} for each in ("en", "zh")
        )
        assert english == chinese, key


def test_every_message_that_the_code_names_exists():
    code = "".join(file.read_text() for top in ("athlete", "tools", "channels") for file in (ROOT / top).rglob("*.py"))
    assert set(re.findall(r"""\bsay\(\s*["'](\w+)["']""", code)) <= catalogue().keys()


def test_the_example_file_and_the_docs_name_every_setting():
    for file in (".env.example", "docs/reference/settings.md"):
        text = (ROOT / file).read_text()
        assert [field for field in fields().all if variable(field) not in text] == [], file


def test_a_providers_usual_key_goes_to_that_provider_alone(project, monkeypatch):
    def key(**flags):
        return sources.load(project, flags).api_key

    for provider in ("OPENAI", "DEEPSEEK"):
        monkeypatch.setenv(f"{provider}_API_KEY", provider.lower())
    assert [key(), key(provider="deepseek"), key(provider="kimi"), key(base_url="http://a.test")] == [
        "openai",
        "deepseek",
        "",
        "",
    ]
    assert set(PRESETS) == set(typing.get_args(Provider)) - {""}


def test_a_key_goes_to_the_keyring_where_there_is_one_and_no_project_can_borrow_it(project):
    class Ring(keyring.backend.KeyringBackend):
        priority, kept = 0, {}

        def get_password(self, service, name):
            return self.kept.get(name)

        def set_password(self, service, name, key):
            self.kept[name] = key

        def delete_password(self, service, name):
            del self.kept[name]

    keyring.set_keyring(Ring())
    try:
        sources.save("api_key", "treasure")
        assert (sources.load(project, {}).api_key, "treasure" in sources.user_file().read_text()) == ("treasure", False)
        (project / ".env").write_text("ATHLETE_API_KEY=<keyring>\nATHLETE_BASE_URL=http://a.test")
        assert sources.load(project, {}).api_key != "treasure"
        sources.save("api_key", "")
        assert Ring.kept == {}
    finally:
        keyring.set_keyring(keyring.backends.fail.Keyring())


def test_a_settings_file_made_by_hand_becomes_private_when_a_key_is_saved(home):
    (file := sources.user_file()).parent.mkdir(parents=True)
    file.touch(mode=0o644)
    sources.save("api_key", "sk-secret")
    assert file.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gb18030"])
def test_saving_keeps_a_settings_file_that_is_a_link_or_in_another_encoding(project, home, encoding):
    (home / "mine.env").write_text("ATHLETE_MODEL=old\nATHLETE_PROTECT=季度报告和年度总结.docx\n", encoding)
    sources.user_file().parent.mkdir(parents=True)
    sources.user_file().symlink_to(home / "mine.env")
    sources.save("model", "new")
    settings = sources.load(project, {})
    assert (settings.model, settings.protect) == ("new", ("季度报告和年度总结.docx",))
    assert sources.user_file().is_symlink()
