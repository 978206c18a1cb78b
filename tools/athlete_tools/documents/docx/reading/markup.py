"""Looking things up in WordprocessingML."""

from athlete_tools.documents.ooxml import Element, local_name

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
OFF = ("0", "false", "off")


def child(element: Element | None, *path: str) -> Element | None:
    """Follow a path of `w:` tags down from an element. Returns None if any is missing."""
    for name in path:
        if element is None:
            break
        element = next(element.iterchildren(W + name), None)
    return element


def value(element: Element | None, *path: str) -> str:
    """Return the value of a property, or "" if it is not set. A switch that is there without a value is on."""
    found = child(element, *path)
    return "" if found is None else found.get(f"{W}val", "1")


def is_on(element: Element | None, *path: str) -> bool:
    """Tell whether a switch, such as bold, is set and on."""
    return value(element, *path) not in ("", *OFF)


def local_values(properties: Element) -> dict[str, str]:
    """Return the values of all the properties, by name."""
    return {local_name(each): each.get(f"{W}val", "1") for each in properties}
