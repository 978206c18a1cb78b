"""MinerU's hosted API, with its signed file store."""

import io
import re
import zipfile

from aiohttp import web

from tests.standins.server import Server

TOKEN = "mineru-token-0123456789"
SIGNATURE = "Signature=a%2Bb%3D%2F"


class MinerU(Server):
    def __init__(self):
        super().__init__()
        self.batches, self.uploads = [], []
        self.states = ["waiting-file", "running", "done"]
        self.markdown = "# Read by MinerU"

    async def handle(self, request):
        if request.path.startswith("/store/"):
            return await self._store(request)
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            return web.json_response({"success": False, "msgCode": "A0202", "msg": "token error"}, status=401)
        if (request.method, request.path) == ("POST", "/api/v4/file-urls/batch"):
            self.batches.append(batch := await request.json())
            if not all(
                "." in file["name"] and re.fullmatch(r"[\w.-]{1,128}", file["data_id"]) for file in batch["files"]
            ):
                self.faults.append("bad name or data_id")
            return self._answer(batch_id="b1", file_urls=[f"{self.url}/store/in?{SIGNATURE}"])
        if (request.method, request.path) != ("GET", "/api/v4/extract-results/batch/b1"):
            self.faults.append(f"no such call: {request.path}")
        state = self.states.pop(0) if self.states[1:] else self.states[0]
        result = {"state": state, "err_msg": "too blurred", "full_zip_url": f"{self.url}/store/out?{SIGNATURE}"}
        return self._answer(extract_result=[result])

    def _answer(self, **data):
        return web.json_response({"code": 0, "msg": "ok", "data": data})

    async def _store(self, request):
        if {"Authorization", "Content-Type"} & set(request.headers) or not request.raw_path.endswith(SIGNATURE):
            self.faults.append("SignatureDoesNotMatch")
        if request.method == "PUT":
            self.uploads.append(await request.read())
            return web.Response()
        with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
            archive.writestr("a.md", "not this one")
            archive.writestr("full.md", self.markdown)
        return web.Response(body=file.getvalue())
