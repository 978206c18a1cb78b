"""An empty 16:9 presentation whose theme, master and layouts hold the look. Lengths are in points."""

from datetime import UTC, datetime
from typing import Any, NamedTuple

import pptx
from lxml import etree
from lxml.etree import _Element as Element
from pptx.enum.dml import MSO_THEME_COLOR
from pptx.opc.constants import RELATIONSHIP_TYPE
from pptx.oxml import parse_xml
from pptx.oxml.ns import nsdecls, qn
from pptx.presentation import Presentation
from pptx.util import Length, Pt


class Box(NamedTuple):
    """A rectangle on a slide, in points."""

    left: float
    top: float
    width: float
    height: float

    def lengths(self) -> tuple[Length, Length, Length, Length]:
        """Return the four values as python-pptx lengths."""
        return Pt(self.left), Pt(self.top), Pt(self.width), Pt(self.height)


TITLE = Box(56, 26, 848, 68)
BODY = Box(56, 116, 848, 380)
LEFT = BODY._replace(width=380)
RIGHT = BODY._replace(left=464, width=440)
COVER_TITLE = Box(80, 110, 800, 170)
SUBTITLE = Box(80, 312, 800, 170)
TITLE_POINTS = 30
COVER_POINTS = 44
POINTS = 22
STEP = 30
"""The indent of one level."""
BULLETS = "•–•–•–•–•"
"""One for each level that PowerPoint has."""
COVER = "Title Slide"
SECTION = "Section Header"
CONTENT = "Title and Content"
TWO = "Two Content"
TITLE_ONLY = "Title Only"

_NUMBER = Box(824, 504, 80, 22)
_LAYOUTS = {
    COVER: (COVER_TITLE, SUBTITLE),
    CONTENT: (TITLE, BODY),
    SECTION: (COVER_TITLE, SUBTITLE),
    TWO: (TITLE, LEFT, RIGHT),
    TITLE_ONLY: (TITLE,),
}
_COLOURS = {
    "dk1": "22272E",
    "dk2": "1F3A5F",
    "lt2": "F3F5F7",
    "accent1": "1F3A5F",
    "accent2": "3C7FC0",
    "accent3": "505A66",
    "hlink": "0B5CAD",
    "folHlink": "0B5CAD",
}


def add(parent: Element, tag: str, **attributes: object) -> Element:
    """Append an `a:` element. PowerPoint minds the order of children: add them in the order of the schema."""
    return etree.SubElement(parent, qn(f"a:{tag}"), {name: str(value) for name, value in attributes.items()})


def paint(parent: Element, colour: str) -> None:
    """Give an element a solid fill in one of the theme's colours."""
    add(add(parent, "solidFill"), "schemeClr", val=colour)


def blank() -> Presentation:
    """Make an empty presentation from python-pptx's template, without its look, its author and its 4:3 page."""
    deck = pptx.Presentation()
    deck.slide_width, deck.slide_height = Pt(960), Pt(540)
    deck.element.find(qn("p:sldSz")).attrib.pop("type")
    for relationships in (deck.part.package._rels, deck.part.rels):
        for key, relationship in list(relationships.items()):
            if relationship.reltype.endswith(("thumbnail", "extended-properties", "printerSettings")):
                relationships.pop(key)
    properties = deck.core_properties
    properties.author = properties.last_modified_by = properties.comments = properties.title = ""
    properties.created = properties.modified = datetime.now(UTC)

    master = deck.slide_master
    _recolour(master.part.part_related_by(RELATIONSHIP_TYPE.THEME))
    _arrange(master, (TITLE, BODY))
    _style(master.element.xpath(".//p:titleStyle")[0], TITLE_POINTS, "tx2", bold=True)
    _bullets(master.element.xpath(".//p:bodyStyle")[0])
    for layout in list(deck.slide_layouts):
        if layout.name not in _LAYOUTS:
            deck.slide_layouts.remove(layout)
            continue
        boxes = _LAYOUTS[layout.name]
        _arrange(layout, boxes)
        _underline(layout, boxes[0])
        if layout.name in (COVER, SECTION):
            title, subtitle, *_ = layout.element.xpath(".//a:lstStyle")
            _style(title, COVER_POINTS, "tx2", bold=True)
            _style(subtitle, POINTS, "accent3")
            layout.background.fill.solid()
            layout.background.fill.fore_color.theme_color = MSO_THEME_COLOR.BACKGROUND_2
    return deck


def _recolour(part: Any) -> None:
    theme = parse_xml(part.blob)
    for name, colour in _COLOURS.items():
        (slot,) = theme.iter(qn(f"a:{name}"))
        slot.clear()
        add(slot, "srgbClr", val=colour)
    for fonts in theme.iter(qn("a:majorFont"), qn("a:minorFont")):
        fonts[0].set("typeface", "Arial")
        for font in (fonts[1], *fonts.findall(qn("a:font") + "[@script='Hans']")):
            font.set("typeface", "Microsoft YaHei")
    part._blob = etree.tostring(theme, encoding="UTF-8", standalone=True)


def _arrange(page: Any, boxes: tuple[Box, ...]) -> None:
    """Move the placeholders of a master or a layout to `boxes`.

    The template's placeholders end with the date, the footer and the slide number.
    """
    *shapes, date, footer, number = page.placeholders
    places = (*boxes, _NUMBER._replace(left=BODY.left, width=160), _NUMBER._replace(left=280, width=400), _NUMBER)
    for shape, box in zip((*shapes, date, footer, number), places, strict=True):
        shape.left, shape.top, shape.width, shape.height = box.lengths()
        shape.text_frame._txBody.bodyPr.attrib.update(dict.fromkeys(("lIns", "tIns", "rIns", "bIns"), "0"))
    for shape in shapes:
        shape.text_frame._txBody.bodyPr.set("anchor", "b" if shape is shapes[0] else "t")
        shape.element.xpath(".//a:lstStyle")[0].clear()


def _style(styles: Element, points: int, colour: str, bold: bool = False) -> None:
    styles.clear()
    level = add(styles, "lvl1pPr", algn="l", marL=0, indent=0)
    add(level, "buNone")
    _font(level, points, colour, bold)


def _bullets(styles: Element) -> None:
    styles.clear()
    for depth, bullet in enumerate(BULLETS, 1):
        level = add(styles, f"lvl{depth}pPr", algn="l", marL=Pt(STEP * depth), indent=-Pt(STEP))
        add(add(level, "spcBef"), "spcPct", val=50_000)
        add(add(level, "buClr"), "schemeClr", val="accent2")
        add(level, "buFont", typeface="Arial")
        add(level, "buChar", char=bullet)
        _font(level, POINTS, "tx1", bold=False)


def _font(level: Element, points: int, colour: str, bold: bool) -> None:
    font = add(level, "defRPr", sz=points * 100, b=int(bold))
    paint(font, colour)
    add(font, "latin", typeface="+mj-lt" if bold else "+mn-lt")
    add(font, "ea", typeface="+mj-ea" if bold else "+mn-ea")


def _underline(layout: Any, title: Box) -> None:
    left, top, width, height = Box(title.left, title.top + title.height + 8, 64, 3).lengths()
    shape = (
        f'<p:sp {nsdecls("p", "a")}><p:nvSpPr><p:cNvPr id="99" name="Accent"/><p:cNvSpPr/><p:nvPr userDrawn="1"/>'
        f'</p:nvSpPr><p:spPr><a:xfrm><a:off x="{left}" y="{top}"/><a:ext cx="{width}" cy="{height}"/></a:xfrm>'
        '<a:prstGeom prst="rect"/><a:solidFill><a:schemeClr val="accent2"/></a:solidFill></p:spPr></p:sp>'
    )
    layout.shapes._spTree.insert_element_before(parse_xml(shape), "p:extLst")
