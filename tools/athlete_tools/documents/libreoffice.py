"""Reads old Office, RTF and OpenDocument files by having LibreOffice convert them."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from athlete.errors import ToolError
from athlete_tools.documents import formats

SECONDS = 90
MACOS = "/Applications/LibreOffice.app/Contents/MacOS"
BEGINNINGS = (formats.OLE, b"PK", rb"{\rtf", b"<", b"MIME-Version")  # sites export web pages as .doc
SETTINGS = """<oor:items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Office.Common/Security/Scripting">
<prop oor:name="DisableMacrosExecution"><value>true</value></prop>
<prop oor:name="DisableActiveContent"><value>true</value></prop>
<prop oor:name="BlockUntrustedRefererLinks"><value>true</value></prop>
</item>
</oor:items>"""


def read(path: Path, pages: str | None = None) -> str:
    """Convert the file to .docx or .pptx, and return that as Markdown."""
    program = shutil.which("soffice", path=os.pathsep.join([*os.get_exec_path(), MACOS]))
    if not program:
        raise ToolError(f"{path.name} needs a converter. Install LibreOffice, or set MINERU_API_TOKEN.")
    with path.open("rb") as file:
        # LibreOffice would read anything else as plain text, however garbled.
        if not file.read(1024).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(BEGINNINGS):
            raise ValueError("it does not begin like one")
    suffix = path.suffix.lower()
    kind = formats.CONVERTED[suffix]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "user").mkdir()
        (folder / "user/registrymodifications.xcu").write_text(SETTINGS)
        # A copy, because LibreOffice leaves a lock file beside what it opens.
        source = shutil.copyfile(path, folder / f"document{suffix}")
        command = [program, "--headless", f"-env:UserInstallation={folder.as_uri()}", "--convert-to", kind, source.name]
        quiet = subprocess.DEVNULL
        try:
            subprocess.run(command, cwd=folder, stdin=quiet, stdout=quiet, stderr=quiet, timeout=SECONDS)
        except subprocess.TimeoutExpired:
            raise ToolError(f"LibreOffice took more than {SECONDS} s over {path.name}. Save it as .{kind}.") from None
        if not (converted := source.with_suffix(f".{kind}")).exists():
            raise ToolError(
                f"LibreOffice cannot open {path.name}: it needs a password or is damaged. Save it as .{kind}."
            )
        return formats.read(converted, pages)
