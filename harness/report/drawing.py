"""A line of a chat as HTML. The report and the chat page both draw it here."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from harness.core.values import Platform, Role
from harness.redact import scrub
from harness.report.chats import ShownChat
from harness.report.lines import ChatLine
from harness.report.markup import text_html

TEMPLATES = Environment(
    loader=PackageLoader("harness.report", "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)


@dataclass(frozen=True, slots=True)
class DrawingContext:
    platform: Platform
    names: Mapping[int, str] = field(default_factory=dict)
    """Of the authors, by id."""
    files: str = ""
    """Where an attachment's id can be added to fetch it. Only then are there players and live buttons."""


def draw_line(
    line: ChatLine, scene: DrawingContext, quoted: ChatLine | None = None, *, private: bool = False
) -> Markup:
    """`quoted` is what it replies to. A `private` message is one that only its asker sees."""
    message = line.message
    if message and line.text != message.text:  # Markup could cut a secret into pieces that pass unknown.
        message = replace(message, text=scrub(message.text), spans=(), looks=())
    html = TEMPLATES.get_template("line.html.jinja").render(
        line=line,
        message=message,
        scene=scene,
        private=private,
        name=message and (scene.names.get(message.author.id) or message.author.role.replace("_", " ")),
        is_bot=message and message.author.role is Role.BOT,
        text=message and text_html(message, scene.platform, scene.names),
        quote=quoted
        and quoted.message
        and text_html(quoted.message, scene.platform, scene.names).striptags(),
        rows=[
            list(row) for _, row in groupby(enumerate(message.buttons if message else ()), lambda b: b[1].row)
        ],
        reactions=Counter(line.reactions),
    )
    return Markup(scrub(html))


def drawing_context_of(chat: ShownChat) -> DrawingContext:
    authors = (line.message.author for line in chat.lines if line.message)
    return DrawingContext(chat.platform, {author.id: author.name for author in authors if author.name})


def draw_chat(chat: ShownChat) -> Markup:
    scene = drawing_context_of(chat)
    return Markup("").join(draw_line(line, scene) for line in chat.lines)
