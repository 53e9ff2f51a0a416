import random

import pytest
from telethon import functions, types

from harness.sandbox.telegram.markup.rich import plain

pytestmark = pytest.mark.anyio

MARKDOWN = """\
# Title
Some **bold _and_** ==marked== ||secret|| `a<b` $x_1$ [link](https://example.invalid/) for $5 or $6, @someone

```py
  x = 1
```

- [x] done
- open

3. third

> quoted

| A | B |
|---|--:|
| 1 | 2 |

---

<details><summary>More</summary>

hidden

</details>

<tg-button-row><tg-button type="callback_data" data="go">Go</tg-button></tg-button-row>
"""


async def test_markdown_becomes_blocks_and_leaves_the_text_empty(bot, user, dm):
    sent = await bot("sendRichMessage", chat_id=dm, rich_message={"markdown": MARKDOWN})
    blocks = sent["rich_message"]["blocks"]
    assert [(block["type"], plain(block)) for block in blocks] == [
        ("heading", "Title"),
        ("paragraph", "Some bold and marked secret a<b x_1 link for $5 or $6, @someone"),
        ("pre", "  x = 1"),
        ("list", "doneopen"),
        ("list", "third"),
        ("blockquote", "quoted"),
        ("table", "AB12"),
        ("divider", ""),
        ("details", "Morehidden"),
        ("buttons", "Go"),
    ]
    inline = [part["type"] for part in blocks[1]["text"] if isinstance(part, dict)]
    assert inline == ["bold", "marked", "spoiler", "code", "mathematical_expression", "url", "mention"]
    message = (await user.push(types.UpdateNewMessage)).message
    assert (message.message, len(message.rich_message.blocks)) == ("", len(blocks))
    assert message.rich_message.blocks[0] == types.PageBlockHeading1(types.TextPlain("Title"))


async def test_a_button_in_a_rich_message_can_be_pressed(server, bot, group):
    sent = await bot("sendRichMessage", chat_id=group, rich_message={"markdown": MARKDOWN})
    await server.person_clicks(server.world.lane(server.world.group, None), sent["message_id"], "Go")
    assert (await bot.next("callback_query"))["data"] == "go"


async def test_only_a_draft_may_think(bot, user, dm):
    thinking = {"chat_id": dm, "rich_message": {"html": "<tg-thinking>Hm</tg-thinking>"}}
    assert "unsupported block type" in await bot.refusal("sendRichMessage", **thinking)
    await bot("sendRichMessageDraft", **thinking, draft_id=1)
    action = (await user.push(types.UpdateUserTyping)).action
    assert action.rich_message.blocks == [types.PageBlockThinking(types.TextPlain("Hm"))]


async def test_the_limits_of_a_rich_message_hold(bot, dm):
    for rich, error in [
        ({"markdown": "x" * 32_769}, "RICH_MESSAGE_TEXT_TOO_LONG"),
        ({"markdown": "x\n\n" * 501}, "RICH_MESSAGE_BLOCKS_TOO_MANY"),
        ({"html": "<b>" * 17 + "x"}, "RICH_MESSAGE_TOO_LARGE"),
        ({"markdown": "---"}, "RICH_MESSAGE_EMPTY"),
        ({"markdown": "a", "html": "a"}, "exactly one"),
        ({"blocks": [{"type": "heading", "text": "a"}]}, '"size"'),
        ({"markdown": "![](https://example.invalid/a.png)"}, "does not implement"),
    ]:
        assert error in await bot.refusal("sendRichMessage", chat_id=dm, rich_message=rich)


async def test_any_source_is_refused_or_reaches_both_sides(server, bot, user, dm):
    pieces = [
        *MARKDOWN.replace("\n", " \n ").split(" "),
        "<ol>",
        "<li>",
        "<table>",
        "<tr>",
        "<td>",
        "<![",
        "</",
    ]
    pieces += [
        "<aside>",
        "<cite>",
        "<br>",
        "<tg-button>",
        '<tg-emoji emoji-id="1">',
        "<blockquote expandable>",
    ]
    dice = random.Random(0)
    for _ in range(120):
        source = " ".join(dice.choices(pieces, k=8))
        answer = await bot.raw(
            "sendRichMessage", chat_id=dm, rich_message={dice.choice(["html", "markdown"]): source}
        )
        assert answer.get("error_code", 400) == 400
    assert len(await user.get_messages("sandbox_bot", None, wait_time=0)) == len(server.world.dm.posts) > 50


async def test_every_kind_of_inline_text_reaches_the_user(bot, user, dm):
    parts = {
        types.TextEmail: {"type": "email_address", "email_address": "a@example.invalid"},
        types.TextPhone: {"type": "phone_number", "phone_number": "+15550100"},
        types.TextUrl: {"type": "anchor_link", "anchor_name": "top"},
        types.TextAnchor: {"type": "reference", "name": "note"},
        types.TextDate: {"type": "date_time", "unix_time": 5, "date_time_format": "t"},
        types.TextMentionName: {"type": "text_mention", "user": {"id": dm}},
        types.TextBankCard: {"type": "bank_card_number", "bank_card_number": "4242"},
    }
    text = [{"text": "a", **part} for part in parts.values()]
    sent = await bot("sendMessage", chat_id=dm, text="plain at first")
    rich = {"blocks": [{"type": "paragraph", "text": text}]}
    await bot("editMessageText", chat_id=dm, message_id=sent["message_id"], rich_message=rich)
    edited = (await user.push(types.UpdateEditMessage)).message
    (whole,) = (await user(functions.messages.GetRichMessageRequest("sandbox_bot", edited.id))).messages
    assert [type(part) for part in whole.rich_message.blocks[0].text.texts] == list(parts)
