"""What Office formats have in common: packages of XML parts, and the charts, diagrams and equations in them."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import unquote
from zipfile import ZipFile

from lxml import etree
from lxml.etree import _Element as Element

from athlete_tools.documents.markdown.output import pipe_table, placeholder

__all__ = ["Element", "Part", "R", "chart", "diagram", "equation", "local_name"]

R = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}"
M = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"
MC = "{http://schemas.openxmlformats.org/markup-compatibility/2006}"
STRICT_NAMESPACE = re.compile(rb"""(=["'])http://purl\.oclc\.org/ooxml/(\w+)/""")


@dataclass(frozen=True)
class Relationship:
    kind: str
    target: str


@dataclass(frozen=True)
class Part:
    """One file in a package. The part with no name is the package itself."""

    archive: ZipFile
    name: str = ""

    def parse(self) -> Element:
        """Parse the part's XML. Strict namespaces become the usual ones, and the first of any alternatives is kept."""
        xml = STRICT_NAMESPACE.sub(rb"\1http://schemas.openxmlformats.org/\2/2006/", self.archive.read(self.name))
        root = etree.fromstring(xml, etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True))
        for alternatives in list(root.iter(f"{MC}AlternateContent")):
            del alternatives[1:]
        etree.strip_tags(root, f"{MC}*", etree.Entity)
        return root

    def target(self, relationship_id: str | None) -> str:
        """Return the address or file name that a relationship points at, or "" if there is no such relationship."""
        relationship = self._relationships.get(relationship_id)
        return relationship.target if relationship else ""

    def follow(self, relationship_id: str | None) -> "Part | None":
        """Return the part that a relationship points at, if it is in the package."""
        return self._locate(self.target(relationship_id))

    def related(self, kind: str) -> "Part | None":
        """Return the related part of a kind such as `styles`, which is the last word of the relationship's type."""
        return next((self._locate(each.target) for each in self._relationships.values() if each.kind == kind), None)

    @cached_property
    def _relationships(self) -> dict[str | None, Relationship]:
        listing = self._locate(f"_rels/{posixpath.basename(self.name)}.rels")
        return {
            each.get("Id"): Relationship(posixpath.basename(each.get("Type", "")), each.get("Target", ""))
            for each in (listing.parse() if listing else ())
        }

    def _locate(self, target: str) -> "Part | None":
        name = posixpath.normpath(posixpath.join(posixpath.dirname(self.name), target)).lstrip("/")
        return next((Part(self.archive, n) for n in (name, unquote(name)) if n in self.archive.NameToInfo), None)


def local_name(element: Element) -> str:
    """Return an element's tag without its namespace."""
    return str(element.tag).rpartition("}")[2]


def _label(holder: Element | None) -> str:
    """The words of a title or a shape, whether typed in or taken from a cell."""
    lines = () if holder is None else holder.iter("{*}p", "{*}v")
    return " ".join("".join(line.itertext("{*}t", "{*}v", with_tail=False)) for line in lines).strip()


def chart(part: Part) -> str:
    """Describe a chart in Markdown: its titles, and its values as a table."""
    root = part.parse()
    plots = root.iterfind("{*}chart/{*}plotArea/*")
    kinds = dict.fromkeys(name.removesuffix("Chart") for name in map(local_name, plots) if name.endswith("Chart"))
    title = _label(root.find("{*}chart/{*}title"))
    blocks = [placeholder(f"{' and '.join(kinds)} chart".strip(), title)]
    if axes := [label for axis in root.iterfind("{*}chart/{*}plotArea/*/{*}title") if (label := _label(axis))]:
        blocks.append(f"Axes: {'; '.join(axes)}")
    if columns := list(_chart_columns(root)):
        indices = sorted({index for _, points in columns for index in points})
        rows = [[points.get(index, "") for _, points in columns] for index in indices]
        blocks.append(pipe_table([[name for name, _ in columns], *rows]))
    return "\n\n".join(blocks)


def _chart_columns(root: Element) -> Iterator[tuple[str, dict[int, str]]]:
    categories = None
    for series in root.iter("{*}ser"):
        for source in series.iterchildren("{*}cat", "{*}xVal", "{*}val", "{*}yVal", "{*}bubbleSize"):
            points = _points(source, root)
            if local_name(source) == "bubbleSize":
                yield "Size", points
            elif local_name(source) in ("val", "yVal"):
                yield _label(series.find("{*}tx")), points
            elif points != categories:
                categories = points
                yield "", points
    # Waterfalls, funnels and the other newer charts keep their data apart from their series.
    for data in root.iterfind("{*}chartData/{*}data"):
        for source in data.iterchildren("{*}strDim", "{*}numDim"):
            yield "", _points(source, root)


def _points(source: Element, root: Element) -> dict[int, str]:
    # openpyxl takes longer to import than most documents take to read, and few of them have charts.
    from openpyxl.styles.numbers import is_date_format
    from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel

    dated = is_date_format(source.findtext(".//{*}formatCode", ""))
    epoch = MAC_EPOCH if root.find("{*}date1904[@val='1']") is not None else WINDOWS_EPOCH
    levels = defaultdict(list)
    for point in source.iter("{*}pt"):
        value = "".join(point.itertext()).strip()
        if dated and re.fullmatch(r"\d{1,6}(\.\d+)?", value):
            value = str(from_excel(float(value), epoch)).removesuffix(" 00:00:00")
        levels[int(point.get("idx", 0))].append(value)
    return {index: " / ".join(reversed(values)) for index, values in levels.items()}


def diagram(part: Part) -> str:
    """Return a SmartArt diagram's text as a nested list."""
    root = part.parse()
    labels = {point.get("modelId"): _label(point) for point in root.iterfind("{*}ptLst/{*}pt")}
    children = defaultdict(list)
    for link in sorted(root.iterfind("{*}cxnLst/{*}cxn"), key=lambda link: int(link.get("srcOrd", 0))):
        if link.get("type", "parOf") == "parOf":
            children[link.get("srcId")].append(link.get("destId"))

    def outline(point: str | None, depth: int) -> Iterator[str]:
        if label := labels.pop(point, ""):
            yield f"{'  ' * depth}- {label}"
        for child in children.pop(point, ()):
            yield from outline(child, depth + 1 if label else depth)

    tops = [point.get("modelId") for point in root.iterfind("{*}ptLst/{*}pt[@type='doc']")]
    return "\n".join([placeholder("diagram"), *(line for point in (*tops, *labels) for line in outline(point, 0))])


ACCENTS = {
    "\u0302": "hat",
    "\u0303": "tilde",
    "\u0304": "bar",
    "\u0305": "bar",
    "\u0307": "dot",
    "\u0308": "ddot",
    "\u20d7": "vec",
}
LATEX_ESCAPES = str.maketrans({"{": r"\{", "}": r"\}", "%": r"\%", "$": r"\$", "\u2061": ""})


def equation(node: Element) -> str:
    """Convert Office Math to LaTeX. Symbols stay Unicode, which reads as well and can be searched for."""
    name = local_name(node)
    if name == "t":
        return (node.text or "").translate(LATEX_ESCAPES)

    def each(tag: str) -> list[str]:
        return [equation(child) for child in node.iterchildren(M + tag)]

    def group(tag: str, prefix: str = "") -> str:
        content = "".join(each(tag))
        return f"{prefix}{{{content}}}" if content or not prefix else ""

    def option(tag: str, default: str) -> str:
        setting = node.find(f"{M}{name}Pr/{M}{tag}")
        return default if setting is None else setting.get(f"{M}val", default).translate(LATEX_ESCAPES)

    match name:
        case "f" if option("type", "bar") == "noBar":
            return "{" + group("num") + r"\atop" + group("den") + "}"
        case "f":
            return r"\frac" + group("num") + group("den")
        case "sSub" | "sSup" | "sSubSup":
            return group("e") + group("sub", "_") + group("sup", "^")
        case "sPre":
            return "{}" + group("sub", "_") + group("sup", "^") + group("e")
        case "limLow" | "limUpp":
            return group("e") + group("lim", "_" if name == "limLow" else "^")
        case "rad":
            degree = "".join(each("deg"))
            return (rf"\sqrt[{degree}]" if degree else r"\sqrt") + group("e")
        case "nary":
            return option("chr", "∫") + group("sub", "_") + group("sup", "^") + group("e")
        case "d":
            return option("begChr", "(") + option("sepChr", "|").join(each("e")) + option("endChr", ")")
        case "func":
            return "".join(each("fName")) + group("e")
        case "acc":
            accent = option("chr", "\u0302")
            return (f"\\{ACCENTS[accent]}" if accent in ACCENTS else rf"\overset{{{accent}}}") + group("e")
        case "bar":
            return (r"\overline" if option("pos", "bot") == "top" else r"\underline") + group("e")
        case "m" | "eqArr":
            return r"\begin{matrix}" + r" \\ ".join(each("mr") + each("e")) + r"\end{matrix}"
        case "mr":
            return " & ".join(each("e"))
        case "oMathPara":
            return r" \\ ".join(each("oMath"))
        case _:
            return "".join(map(equation, node))
