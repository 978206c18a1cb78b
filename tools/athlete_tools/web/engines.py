"""Asks the public search engines, and reads their answers. Runs in the worker."""

from pathlib import Path

from athlete.errors import ToolError

Row = tuple[str, str, str]  # title, URL, snippet


def metasearch(query: str, proxy: str | None) -> list[Row]:
    """Search the public engines through ddgs."""
    from ddgs import DDGS
    from ddgs.exceptions import DDGSException

    try:
        return [(each["title"], each["href"], each["body"]) for each in DDGS(proxy=proxy).text(query)]
    except DDGSException as error:  # also how it says that nothing was found
        raise ToolError(" ".join(str(error).split())[:120]) from None


def feed(path: Path) -> list[Row]:
    """Read the results in Bing's RSS answer."""
    from lxml import etree

    root = etree.fromstring(path.read_bytes() or b" ", etree.XMLParser(recover=True, resolve_entities=False))
    if root is None or root.tag != "rss":
        raise ToolError("Bing did not answer with results.")
    return [
        (item.findtext("title", ""), item.findtext("link", ""), item.findtext("description", ""))
        for item in root.iter("item")
    ]
