"""Turns data into HTML. Jinja escapes all text, and Markdown can bring no HTML, image or script with it."""

import re
from datetime import datetime
from typing import Any

import jinja2
from markdown_it import MarkdownIt
from markupsafe import Markup

from athlete.agent.gate.receipt import MARKS
from athlete.fronts.web import figures
from athlete.host.commands import views
from athlete.host.commands.views import STEP_MARKS
from athlete.host.schedules import tools
from athlete.settings.language import language, say
from athlete.text import printable


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return bool(re.match(r"https?://|mailto:", url, re.IGNORECASE))


def _code(_: object, tokens: Any, at: int, *__: object) -> str:
    return diff(tokens[at].content) if tokens[at].info == "diff" else Markup("<pre>{}</pre>").format(tokens[at].content)


def diff(patch: str) -> Markup:
    """Return a unified diff as HTML, with a class for each kind of line."""
    kinds, line = {"+": "added", "-": "removed", "@": "quiet"}, Markup('<span class="{}">{}\n</span>')
    lines = (line.format(kinds.get(each[:1], ""), each) for each in patch.removesuffix("\n").split("\n"))
    return Markup('<pre class="diff">{}</pre>').format(Markup().join(lines))


_markdown = _Markdown("js-default", {"breaks": True}).disable("image")
_markdown.add_render_rule("fence", _code)

templates = jinja2.Environment(
    loader=jinja2.PackageLoader("athlete.fronts.web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.globals |= {"say": say, "language": language.get, "figures": figures, "marks": MARKS | STEP_MARKS}
templates.filters |= {
    "markdown": lambda text: Markup(_markdown.render(text)),
    "diff": diff,
    "time": lambda at, form="%Y-%m-%d %H:%M": datetime.fromtimestamp(at).strftime(form),
    "subject": views.subject,
    "schedule": tools.describe,
}


def render(template: str, /, **values: object) -> str:
    """Fill a template with these values."""
    return printable(templates.get_template(f"{template}.html").render(values))
