"""A line of a chat as HTML. The report and the chat page both draw it here."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from harness.core.labels import distinct
from harness.core.values import Button, ButtonKind, Menu, MenuKind, Message, Option, Platform, Role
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

Entities = Mapping[MenuKind, Mapping[int, str]]
"""The names of a server's users, roles and channels, by id."""


@dataclass(frozen=True, slots=True)
class DrawingContext:
    platform: Platform
    names: Mapping[int, str] = field(default_factory=dict)
    """Of the authors, by id."""
    files: str = ""
    """Where an attachment's id can be added to fetch it. Only then are there players and live buttons."""
    entities: Callable[[], Entities] = dict


@dataclass(slots=True)
class _Row:
    """Buttons, each with its index in the message, or else one menu."""

    buttons: list[tuple[int, Button]] = field(default_factory=list)
    menu: Menu | None = None
    number: int = 0
    """Of the menu among the message's menus, from 1."""


def _rows(message: Message) -> list[_Row]:
    rows = {menu.row: _Row(menu=menu, number=number) for number, menu in enumerate(message.menus, 1)}
    for index, button in enumerate(message.buttons):
        if button.kind is not ButtonKind.OPTION or not message.menus:
            rows.setdefault(button.row, _Row()).buttons.append((index, button))
    return [rows[number] for number in sorted(rows)]


def choices_of(menu: Menu, scene: DrawingContext) -> list[tuple[str, Option]]:
    """Each with the name by which a step chooses it."""
    if menu.kind is MenuKind.OPTIONS:
        return list(zip(distinct([option.label for option in menu.options]), menu.options, strict=True))
    known = scene.entities()
    kinds = (MenuKind.USER, MenuKind.ROLE) if menu.kind is MenuKind.MENTIONABLE else (menu.kind,)
    names = dict.fromkeys(name for kind in kinds for name in known.get(kind, {}).values())
    return [(name, Option(name)) for name in names]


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
        name=message and _name(message, scene),
        is_bot=message and message.author.role is Role.BOT and not message.inline_result,
        text=message and text_html(message, scene.platform, scene.names),
        quote=quoted
        and quoted.message
        and text_html(quoted.message, scene.platform, scene.names).striptags(),
        rows=_rows(message) if message else [],
        choices_of=choices_of,
        answers=list(zip(distinct(message.poll), message.poll, strict=True)) if message else [],
        reactions=Counter(line.reactions),
    )
    return Markup(scrub(html))


def _name(message: Message, scene: DrawingContext) -> str:
    name = scene.names.get(message.author.id) or message.author.role.replace("_", " ")
    return f"the user, via {name}" if message.inline_result else name


def drawing_context_of(chat: ShownChat) -> DrawingContext:
    authors = (line.message.author for line in chat.lines if line.message)
    return DrawingContext(chat.platform, {author.id: author.name for author in authors if author.name})


def draw_chat(chat: ShownChat) -> Markup:
    scene = drawing_context_of(chat)
    return Markup("").join(draw_line(line, scene) for line in chat.lines)
