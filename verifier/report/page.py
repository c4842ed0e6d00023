"""From templates to HTML. Whatever a template prints is escaped, cut to length and free of control characters."""

import base64
import hashlib
import re
from functools import cache
from importlib.resources import files

import jinja2
from markupsafe import Markup

from provenance.text import counted, plain

MAX_TEXT = 2000


def render(template: str, package: str | None = None, /, **context: object) -> Markup:
    """A template of the report, or one in the folder `templates` of `package`."""
    return Markup(_environment(package).get_template(template).render(context))


def render_page(template: str, package: str | None = None, /, *, style: str = "", **context: object) -> str:
    """A template that extends page.html. `style` is more CSS, and never comes from evidence.

    The page's policy admits its one style sheet, by hash, and embedded images: no script, no request and
    no `style` attribute.
    """
    sheet = files("verifier.report").joinpath("templates", "page.css").read_text("utf-8") + style
    digest = base64.b64encode(hashlib.sha256(sheet.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'sha256-{digest}'; img-src data:; base-uri 'none'; form-action 'none'"
    return str(render(template, package, sheet=Markup(sheet), security=Markup(policy), **context))


def short(value: object, limit: int = MAX_TEXT) -> str:
    text = str(value)
    return text if len(text) <= limit else text[: limit - 1] + "…"


def number(value: float, digits: int = 4) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:.{digits}g}"


def sentence(text: str) -> str:
    return text if text.endswith(".") else f"{text}."


def around_code(message: str) -> list[str]:
    """A message in pieces, of which every second is a command or an option."""
    return re.split(r"(`qattest [^`]{1,60}`|(?<= )--[a-z-]{1,30})", short(message))


def _text(value: object) -> object:
    return value if isinstance(value, Markup) else plain(short(value))


@cache
def _environment(package: str | None) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(name) for name in (package, "verifier.report") if name]),
        autoescape=True,
        finalize=_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(short=short, number=number, counted=counted, sentence=sentence, around_code=around_code)
    return environment
