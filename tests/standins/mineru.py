"""MinerU's hosted API, with its signed file store."""

import io
import re
import zipfile

from aiohttp import web

from tests.standins.server import Server

TOKEN = "mineru-token-0123456789"
SIGNATURE = "Signature=a%2Bb%3D%2F"


def _fits(file):
    return (
        re.fullmatch(r"(?i).+\.(pdf|docx?|pptx?|xlsx?|png|jpe?g|jp2|webp|gif|bmp)", file["name"])
        and re.fullmatch(r"[\w.-]{1,128}", file["data_id"], re.ASCII)
        and re.fullmatch(r"-?\d+(--?\d+)?(,-?\d+(--?\d+)?)*", file.get("page_ranges", "1"))
    )


class MinerU(Server):
    def __init__(self):
        super().__init__()
        self.batches, self.uploads = [], []
        self.states = ["waiting-file", "running", "done"]
        self.markdown = "# Read by MinerU"
        self.failure = {"err_msg": "too blurred"}
        self.store_down = False
        """Results cannot be fetched."""

    async def handle(self, request):
        if request.path.startswith("/store/"):
            return await self._store(request)
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            return web.json_response({"success": False, "msgCode": "A0202", "msg": "token error"}, status=401)
        if (request.method, request.path) == ("POST", "/api/v4/file-urls/batch"):
            self.batches.append(batch := await request.json())
            if not (all(map(_fits, batch["files"])) and batch["model_version"] in ("pipeline", "vlm")):
                self.faults.append(f"bad batch: {batch}")
            return self._answer(batch_id="b1", file_urls=[f"{self.url}/store/in?{SIGNATURE}"])
        if (request.method, request.path) != ("GET", "/api/v4/extract-results/batch/b1"):
            self.faults.append(f"no such call: {request.path}")
        state = self.states.pop(0) if self.states[1:] else self.states[0]
        more = {"failed": self.failure, "done": {"full_zip_url": f"{self.url}/store/moved?{SIGNATURE}"}}
        return self._answer(extract_result=[{"state": state, "err_msg": ""} | more.get(state, {})])

    def _answer(self, **data):
        return web.json_response({"code": 0, "msg": "ok", "data": data})

    async def _store(self, request):
        redirected = request.path == "/store/out"
        signed = request.query.get("Signature") == "a+b=/" if redirected else request.raw_path.endswith(SIGNATURE)
        if {"Authorization", "Content-Type"} & set(request.headers) or not signed:
            self.faults.append("SignatureDoesNotMatch")
        if request.method == "PUT":
            self.uploads.append(await request.read())
            return web.Response()
        if self.store_down:
            return web.Response(status=503)
        if request.path == "/store/moved":
            return web.Response(status=302, headers={"Location": f"/store/out?{SIGNATURE}"})
        with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
            archive.writestr("a.md", "not this one")
            archive.writestr("full.md", self.markdown)
        return web.Response(body=file.getvalue())
