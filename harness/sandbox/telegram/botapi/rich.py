"""The `rich_message` parameter."""

from typing import Any

from harness.sandbox.telegram.botapi.call import Call, Params
from harness.sandbox.telegram.botapi.keyboards import inline_button
from harness.sandbox.telegram.botapi.render import present, user
from harness.sandbox.telegram.markup.rich import MOST_CHARACTERS, buttons_in, read_blocks
from harness.sandbox.telegram.model import Content, Json
from harness.sandbox.telegram.refusals import TelegramError, Unimplemented


def rich_message(call: Call, *, draft: bool = False) -> Content:
    given = Params(call.object("rich_message", "rich message") or {})
    if given.values.get("media"):
        raise Unimplemented("media in rich messages")
    chat = call.chat()

    def mentioned(value: Any) -> Json:
        account = call.world.accounts.get(Params(value if isinstance(value, dict) else {}).integer("id"))
        if account is None:
            raise TelegramError("user not found")
        return user(account)

    blocks = read_blocks(
        _blocks(given),
        detect=not given.flag("skip_entity_detection"),
        draft=draft,
        button=lambda button: inline_button(button, chat),
        user=mentioned,
    )
    rich = {"blocks": blocks} | present(is_rtl=given.flag("is_rtl"))
    return Content(rich=rich, rich_buttons=tuple(buttons_in(blocks)))


def _blocks(given: Params) -> Any:
    forms = [name for name in ("blocks", "markdown", "html") if given.values.get(name)]
    if len(forms) != 1:
        raise TelegramError(
            "exactly one form of a rich message must be used" if forms else "rich message must be non-empty"
        )
    if forms == ["blocks"]:
        return given.values["blocks"]
    source = given.text(forms[0])
    if len(source) > 8 * MOST_CHARACTERS:
        raise TelegramError("RICH_MESSAGE_TOO_LARGE")
    # Few bots send these, and the Markdown parser is slow to import.
    from harness.sandbox.telegram.markup.rich_source import from_html, from_markdown

    return from_html(source) if forms == ["html"] else from_markdown(source)
