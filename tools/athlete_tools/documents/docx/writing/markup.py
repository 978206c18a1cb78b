"""WordprocessingML written directly, as python-docx searches the whole document for each thing that it adds."""

from docx.oxml.ns import nsmap
from lxml.etree import SubElement
from lxml.etree import _Element as Element

__all__ = ["Element", "add"]

_W = f"{{{nsmap['w']}}}"


def add(parent: Element, tag: str, **attributes: str | int) -> Element:
    """Append a `w:` element. Word minds the order of children: add them in the order of the schema."""
    return SubElement(parent, _W + tag, {_W + name: str(value) for name, value in attributes.items()})
