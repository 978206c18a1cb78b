"""MinerU's API: ask for an upload address, upload, poll, and fetch the result."""

import asyncio
import hashlib
import io
import zipfile
from pathlib import Path
from typing import Any

import msgspec
from yarl import URL

from athlete.errors import ToolError
from athlete.models.base import Json
from athlete.net.clients import cause_of, client_for, failures
from athlete.settings.schema import Settings
from athlete.workspace.paths import digest, save

SUFFIXES = (".pdf", ".doc", ".docx", ".ppt", ".pptx", ".png", ".jpg", ".jpeg", ".jp2", ".webp", ".gif", ".bmp")
LARGEST = 200 << 20
FIRST_PAUSE = 2.0
LONGEST_PAUSE = 30.0
TRANSIENT_CODES = ("-10001", "-60001", "-60007", "-60009")
ADVICE = {
    **dict.fromkeys(("A0202", "A0211"), " The user must renew MINERU_API_TOKEN."),
    **dict.fromkeys((*TRANSIENT_CODES, "-60010", "-60016", "-60020", "-60021"), " It may work later."),
    **dict.fromkeys(("-60017", "-60018"), " Do not try it again today."),
    "-60006": " Ask for at most 200 `pages` at a time.",
}


class TransientError(ToolError):
    """A failure that may pass. The job is kept, so that a later call can pick it up."""


class MinerU:
    """A client of the MinerU service, which caches results on disk."""

    def __init__(self, settings: Settings, cache: Path) -> None:
        self.settings = settings
        self.cache = cache
        self.options = {
            "model_version": settings.mineru_model_version,
            "language": settings.mineru_language,
            "enable_table": settings.mineru_enable_table,
            "enable_formula": settings.mineru_enable_formula,
        }

    async def read(self, real: Path, pages: str | None) -> str:
        """Return MinerU's Markdown for a file.

        The same content is sent once. A job that outlasts the wait, or the process, is picked up next time.
        """
        if real.suffix.lower() not in SUFFIXES or real.stat().st_size > LARGEST:
            raise ToolError(f"It takes only PDF, Word, slides and images of up to {LARGEST >> 20} MB.")
        pages = "".join((pages or "").split()) or None
        key = hashlib.sha256(f"{await asyncio.to_thread(digest, real)} {pages} {self.options}".encode()).hexdigest()
        result = self.cache / f"{key}.md"
        job = self.cache / f"{key}.job"
        if not result.exists():
            try:
                async with asyncio.timeout(self.settings.mineru_timeout_ms / 1000):
                    if not job.exists():
                        save(job, (await self._submit(real, pages, key)).encode())
                    archive = await self._transfer("GET", await self._wait(job.read_text()))
                await asyncio.to_thread(lambda: save(result, _markdown(archive)))
            except TimeoutError:
                raise ToolError("It has not finished yet; a later call can pick up its result.") from None
            except (LookupError, TypeError, ValueError, zipfile.BadZipFile):
                job.unlink(missing_ok=True)
                raise ToolError(
                    "Its answer is not what its API describes. The user should check MINERU_BASE_URL."
                ) from None
            except ToolError as error:
                if not isinstance(error, TransientError):
                    job.unlink(missing_ok=True)
                raise
            job.unlink(missing_ok=True)
        return await asyncio.to_thread(result.read_text, "utf-8", "replace")

    async def _submit(self, real: Path, pages: str | None, key: str) -> str:
        """Upload the file, and return the id of its batch."""
        file = {"name": real.name, "data_id": key}
        if pages:
            file["page_ranges"] = pages
        batch = await self._api("POST", "/file-urls/batch", {"files": [file], **self.options})
        with real.open("rb") as content:
            await self._transfer("PUT", batch["file_urls"][0], content)
        return str(batch["batch_id"])

    async def _wait(self, batch: str) -> str:
        """Poll until the batch is done, and return the address of its result."""
        pause = FIRST_PAUSE
        while True:
            await asyncio.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE)
            try:
                (file,) = (await self._api("GET", f"/extract-results/batch/{batch}"))["extract_result"]
            except TransientError:
                continue
            if file["state"] == "done":
                return str(file["full_zip_url"])
            if file["state"] == "failed":
                advice = ADVICE.get(str(file.get("err_code")), "")
                raise ToolError(f"It could not read the file ({file.get('err_msg')}).{advice}")

    async def _api(self, method: str, path: str, body: Json | None = None) -> Json:
        url = self.settings.mineru_base_url.rstrip("/") + path
        token = self.settings.mineru_api_token
        _, raw = await _request(method, URL(url), json=body, headers={"Authorization": f"Bearer {token}"})
        answer = msgspec.json.decode(raw, type=dict)
        if (code := str(answer.get("code", answer.get("msgCode")))) != "0":
            message = f"It answered {code}: {answer['msg']}.{ADVICE.get(code, '')}"
            if code in TRANSIENT_CODES:
                raise TransientError(message)
            raise ToolError(message)
        return dict(answer["data"])

    async def _transfer(self, method: str, url: str, content: io.BufferedReader | None = None) -> bytes:
        """Upload or download at a signed address. It must go out unchanged, with no token and no content type."""
        status, raw = await _request(method, URL(url, encoded=True), data=content, skip_auto_headers=["Content-Type"])
        if status != 200:
            raise ToolError(f"Its file store answered with status {status}.")
        return raw


async def _request(method: str, url: URL, **options: Any) -> tuple[int, bytes]:
    try:
        async with client_for(str(url), patience=60) as client, client.request(method, url, **options) as response:
            if response.status == 429 or response.status >= 500:
                raise TransientError(f"It answered with status {response.status}.")
            return response.status, await response.read()
    except failures() as error:
        raise TransientError(f"It cannot be reached ({cause_of(error)}).") from None


def _markdown(archive: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(archive)) as package:
        names = [name for name in package.namelist() if name.endswith(".md")]
        with package.open(min(names, key=lambda name: (not name.endswith("full.md"), len(name)))) as file:
            return file.read(LARGEST)
