"""Accepts tracked changes, so that nothing deleted can be read as if it were still there."""

from lxml import etree

from athlete_tools.documents.docx.reading.markup import W, child
from athlete_tools.documents.ooxml import Element

REMOVALS = (f"{W}del", f"{W}moveFrom", f"{W}cellDel")


def accept_changes(root: Element) -> bool:
    """Accept all tracked changes in place, and tell whether there were any."""
    if next(root.iter(f"{W}ins", f"{W}moveTo", *REMOVALS), None) is None:
        return False
    for owner in list(root.iter(f"{W}tr", f"{W}tc")):
        if child(owner, "trPr", "del") is not None or child(owner, "tcPr", "cellDel") is not None:
            owner.tag = f"{W}del"
    _join_paragraphs(root)
    etree.strip_elements(root, *REMOVALS)
    return True


def _join_paragraphs(root: Element) -> None:
    """Join each paragraph whose end was deleted to the next one, so that it takes no list number of its own."""
    carried: dict[Element, list[Element]] = {}
    for paragraph in list(root.iter(f"{W}p")):
        content = carried.pop(paragraph, [])
        if not _lost_its_end(paragraph):
            paragraph[:0] = content
            continue
        following = next(paragraph.itersiblings(f"{W}p", f"{W}tbl", f"{W}sdt"), None)
        if following is not None and following.tag == f"{W}p":
            content.extend(each for each in paragraph if each.tag != f"{W}pPr")
            carried[following] = content
            paragraph.tag = f"{W}del"
        else:
            paragraph[:0] = content
            if all(each.tag in (f"{W}pPr", *REMOVALS) for each in paragraph):
                paragraph.tag = f"{W}del"


def _lost_its_end(paragraph: Element) -> bool:
    mark = child(paragraph, "pPr", "rPr")
    return mark is not None and any(each.tag in REMOVALS for each in mark)
