"""A web page as Markdown. Runs in the worker."""

import contextlib
import copy
import re
from urllib.parse import urljoin

import trafilatura
from lxml import etree, html
from markdownify import markdownify

SHORT = 1000  # with less text outside links, a page has no article: it is an index, a notice or a table
NEARLY_EMPTY = 200
MOST_LINKS = 100
METADATA = ("title", "meta", "link", "base", "script", "noscript", "style", "template")
UNSEEN = ("head", "script", "style", "template", "svg")
REFRESH = re.compile(r"""[\d.\s]*[;,]\s*(?:url\s*=\s*)?["']?([^"'\x00-\x1f]+)""", re.IGNORECASE)
NEEDS_BROWSER = (
    "[This page has scripts and little text. If something is missing, it needs JavaScript: use the browser.]"
)


def markdown(source: str, url: str) -> str:
    """Convert a page to Markdown: its article and other links if it has an article, or else all of it."""
    source = re.sub(r"(?i)</(body|html)>", "", source)  # lxml would drop what follows them, and browsers do not
    tree = etree.fromstring(source.encode(), html.HTMLParser(encoding="utf-8", remove_comments=True, huge_tree=True))
    if not isinstance(tree, html.HtmlElement):
        return "[The page is empty.]"
    _begin_body(tree)
    _link_refresh(tree)
    _resolve_links(tree, url)
    # The extensive search takes any year on the page, such as a copyright's, for the date.
    about = trafilatura.extract_metadata(copy.deepcopy(tree), url, extensive=False)
    facts = {"Title": about.title or tree.findtext(".//title"), "Date": about.date, "Author": about.author}
    head = "\n".join(f"{name}: {value}" for name, value in facts.items() if value)
    main = trafilatura.extract(copy.deepcopy(tree), url, output_format="markdown", include_links=True) or ""
    scripted = tree.find(".//script") is not None
    etree.strip_elements(tree, *UNSEEN, with_tail=False)
    seen = _size(tree.text_content())
    prose = _size("".join(tree.xpath("//text()[not(ancestor::a[@href])]")))
    if min(_size(main), prose) < SHORT:
        parts = [_whole(tree), NEEDS_BROWSER if scripted and seen < NEARLY_EMPTY else ""]
    else:
        parts = [main, _other_links(tree, main)]
    return "\n\n".join(filter(None, [head, *parts])) or "[The page is empty.]"


def _begin_body(tree: html.HtmlElement) -> None:
    """Move content from the head to the body.

    The body tag is optional, but without it lxml leaves such elements as main and article in the head.
    """
    if strays := [each for each in tree.xpath("head/*") if each.tag not in METADATA]:
        body = tree.find("body")
        if body is None:
            body = etree.SubElement(tree, "body")
        body[:0] = strays


def _link_refresh(tree: html.HtmlElement) -> None:
    """Turn a refresh tag into a link. A page that only sends its reader on would read as empty."""
    for meta in tree.xpath("//meta[@http-equiv]"):
        if meta.get("http-equiv").lower() == "refresh" and (found := REFRESH.match(meta.get("content", ""))):
            etree.SubElement(tree, "a", href=found[1]).text = "This page redirects to another"


def _size(text: str) -> int:
    """Measure text without its white space. It counts bytes, because a Chinese character says more than a letter."""
    return len("".join(text.split()).encode())


def _resolve_links(tree: html.HtmlElement, url: str) -> None:
    """Make each address absolute, and remove those that lead to no other page, such as scripts and inline images."""
    with contextlib.suppress(ValueError):
        url = urljoin(url, tree.xpath("string(//base/@href)"))
    for element in tree.iter("a", "img", "iframe", "frame"):
        attribute = "href" if element.tag == "a" else "src"
        given = element.attrib.pop(attribute, "").strip()
        with contextlib.suppress(ValueError):
            if given[:1] not in "#" and (full := urljoin(url, given)).startswith(("http:", "https:", "mailto:")):
                element.set(attribute, full.replace(" ", "%20"))
        if element.tag in ("iframe", "frame") and (framed := element.get("src")):
            element.tag = "a"
            element.text = "embedded page"
            element.set("href", framed)


def _whole(tree: html.HtmlElement) -> str:
    source = html.tostring(tree, encoding="unicode")
    return markdownify(source, heading_style="atx", bullets="-", table_infer_header=True, escape_underscores=False)


def _other_links(tree: html.HtmlElement, main: str) -> str:
    etree.strip_elements(tree, "nav", "footer", with_tail=False)
    known = {rest.partition(")")[0] for rest in main.split("](")}
    links = {
        href: f"- [{text}]({href})"
        for anchor in tree.iter("a")
        if (href := anchor.get("href")) and href not in known and (text := " ".join(anchor.text_content().split()))
    }
    lines = list(links.values())[:MOST_LINKS]
    if len(links) > MOST_LINKS:
        lines.append(f"[{len(links) - MOST_LINKS} more links are left out. The browser shows them all.]")
    return "\n".join(["Other links on the page:", *lines]) if lines else ""
