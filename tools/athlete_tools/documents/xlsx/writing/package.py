"""The files inside an .xlsx. Those that nobody opens are written back byte for byte."""

import io
import posixpath
from itertools import count
from urllib.parse import unquote
from zipfile import ZIP_DEFLATED, ZipFile

from lxml import etree

from athlete_tools.documents.ooxml import Element

_TYPES = "[Content_Types].xml"


def add(parent: Element, tag: str, **attributes: str | int) -> Element:
    """Append a child in its parent's namespace, which differs between the usual and the Strict format."""
    name = etree.QName(etree.QName(parent).namespace, tag)
    return etree.SubElement(parent, name, {key: str(value) for key, value in attributes.items()})


def child(parent: Element, tag: str, after: tuple[str, ...] = ()) -> Element:
    """Find a child, or make it: behind those that the schema puts first."""
    if (found := parent.find(f"{{*}}{tag}")) is None:
        earlier = [index for index, each in enumerate(parent, 1) if etree.QName(each).localname in after]
        found = add(parent, tag)
        parent.insert(max(earlier, default=0), found)
    return found


class Package:
    """The parts of an .xlsx archive, held in memory."""

    def __init__(self, data: bytes) -> None:
        with ZipFile(io.BytesIO(data)) as archive:
            self.parts = {name: archive.read(name) for name in archive.namelist()}
        self._open: dict[str, Element] = {}

    def read(self, part: str) -> Element:
        """Parse a part, only to look at it."""
        if part in self._open:
            return self._open[part]
        parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
        return etree.fromstring(self.parts[part], parser)

    def edit(self, part: str) -> Element:
        """Parse a part, so that `pack` saves the changes made to it."""
        return self._open.setdefault(part, self.read(part))

    def related(self, source: str, kind: str) -> dict[str, str]:
        """Return the parts that `source` points at, by id. `kind` is the last word of the relationship's type."""
        links = self.read(_links(source)) if _links(source) in self.parts else ()
        folder = posixpath.dirname(f"/{source}")
        return {
            link.attrib["Id"]: posixpath.normpath(posixpath.join(folder, unquote(link.attrib["Target"])))[1:]
            for link in links
            if link.attrib["Type"].endswith(f"/{kind}")
        }

    def create(self, source: str, kind: str, xml: str) -> tuple[str, str]:
        """Add one more part of a kind. Returns its id and its name."""
        links = self.edit(_links(source))
        folder = posixpath.dirname(source)
        ids = {link.get("Id") for link in links}
        key = next(key for number in count(1) if (key := f"rId{number}") not in ids)
        targets = (f"{kind}s/sheet{number}.xml" for number in count(1))
        target = next(each for each in targets if posixpath.join(folder, each) not in self.parts)
        part = posixpath.join(folder, target)
        relationship = next(link.attrib["Type"] for link in links if link.attrib["Type"].endswith(f"/{kind}"))
        add(links, "Relationship", Id=key, Type=relationship, Target=target)
        content = f"application/vnd.openxmlformats-officedocument.spreadsheetml.{kind}+xml"
        add(self.edit(_TYPES), "Override", PartName=f"/{part}", ContentType=content)
        self.parts[part] = xml.encode()
        return key, part

    def remove(self, source: str, kind: str) -> None:
        """Remove the parts of a kind that `source` points at."""
        for key, part in self.related(source, kind).items():
            self.parts.pop(part, None)
            links = self.edit(_links(source))
            types = self.edit(_TYPES)
            links[:] = [link for link in links if link.get("Id") != key]
            types[:] = [each for each in types if each.get("PartName") != f"/{part}"]

    def pack(self) -> bytes:
        """Return the archive, with all changes."""
        for part, root in self._open.items():
            self.parts[part] = etree.tostring(root, encoding="UTF-8", standalone=True)
        file = io.BytesIO()
        with ZipFile(file, "w", ZIP_DEFLATED) as archive:
            for name, data in self.parts.items():
                archive.writestr(name, data)
        return file.getvalue()


def _links(source: str) -> str:
    folder, name = posixpath.split(source)
    return posixpath.join(folder, "_rels", f"{name}.rels")
