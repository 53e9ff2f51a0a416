"""What telegram-bot-api's `Client.cpp` refuses, and the near misses that it lets through."""

import pytest

from harness.sandbox.telegram.media import image_size
from tests.unit.sandbox_telegram.clients import keyboard, png

pytestmark = pytest.mark.anyio

POLL = {"question": "Tea?", "options": ["yes", "no"]}
ARTICLE = {"type": "article", "id": "1", "title": "A", "input_message_content": {"message_text": "a"}}
LINK = {"type": "text_link", "length": 1, "url": "https://example.com/" + "x" * 980}
WIDE_ROW = [{"text": "x" * 60, "callback_data": "y" * 64}] * 8

REFUSED = [
    ("sendMessage", {"parse_mode": None}, "unsupported parse_mode"),
    ("sendMessage", {"reply_markup": None}, "object expected as reply"),
    ("sendMessage", {"reply_parameters": None}, "object expected as reply parameters"),
    ("sendMessage", {"link_preview_options": None}, "object expected as link preview options"),
    ("sendMessage", {"link_preview_options": {"is_disabled": 1}}, '"is_disabled" must be of type Boolean'),
    ("sendMessage", {"business_connection_id": None}, "business connection not found"),
    ("sendMessage", {"reply_parameters": {"message_id": None}}, '"message_id" must be of type Number'),
    ("sendMessage", {"reply_markup": keyboard(url=None, callback_data="a")}, '"url" must be of type String'),
    ("sendMessage", {"reply_markup": keyboard(callback_data={"a": 1})}, '"callback_data" must be of type'),
    ("sendMessage", {"reply_markup": keyboard(callback_data="a", style="red")}, "invalid button style"),
    ("sendMessage", {"reply_markup": {"remove_keyboard": "true"}}, "must be of type Boolean"),
    ("sendMessage", {"reply_markup": {"keyboard": [[{"text": "a", "web_app": None}]]}}, "of type Object"),
    ("sendMessage", {"reply_markup": {"keyboard": [["a"]], "resize_keyboard": None}}, "of type Boolean"),
    ("sendMessage", {"reply_markup": {"inline_keyboard": [WIDE_ROW] * 12}}, "reply markup is too long"),
    ("sendMessage", {"entities": [LINK | {"offset": 2 * n} for n in range(10)]}, "ENTITIES_TOO_LONG"),
    ("sendMediaGroup", {"media": [{"type": "photo", "media": "a", "caption": None}]}, '"caption" must be'),
    ("setMyCommands", {"commands": None}, "expected an Array"),
    ("setMyCommands", {"commands": [], "scope": None}, "object expected"),
    ("sendPoll", POLL | {"question": "Tea.", "question_parse_mode": "MarkdownV2"}, "can't parse entities"),
    ("sendPoll", POLL | {"options": [{"text": "<b>", "text_parse_mode": "HTML"}]}, "can't parse entities"),
    ("sendPoll", POLL | {"options": [1, 2]}, "expected an option to be of type String"),
    (
        "sendPoll",
        POLL
        | {"type": "quiz", "correct_option_id": 0, "explanation": "*", "explanation_parse_mode": "Markdown"},
        "can't parse entities",
    ),
    ("deleteMessages", {"message_ids": [None]}, "message identifier must be a Number"),
    ("deleteMessages", {"message_ids": [0]}, "invalid message identifier"),
    ("answerInlineQuery", {"results": [ARTICLE | {"description": None}]}, '"description" must be of type'),
    ("answerInlineQuery", {"switch_pm_text": "Go"}, "can't use empty start_parameter"),
    ("answerInlineQuery", {"button": {"text": "Go"}}, "exactly one optional field"),
    ("answerInlineQuery", {"button": {"text": "Go", "start_parameter": "a b"}}, "unallowed characters"),
    (
        "answerInlineQuery",
        {"button": {"text": "Go", "start_parameter": "a" * 65}},
        "too long start_parameter",
    ),
]


async def test_what_telegram_refuses_is_refused_as_the_bots_fault(bot, dm, server):
    wrong = []
    for method, params, words in REFUSED:
        answer = await bot.raw(method, chat_id=dm, text="a " * 20, **params)
        if words not in answer.get("description", ""):
            wrong.append((words, answer.get("description")))
    assert wrong == []
    assert not any(refusal.unimplemented for refusal in server.refusals)


@pytest.mark.parametrize(
    "params",
    [
        dict.fromkeys(("entities", "reply_to_message_id", "message_thread_id", "direct_messages_topic_id")),
        {"disable_notification": None, "reply_markup": keyboard(callback_data=5, web_app=None, other=None)},
        {"entities": [LINK | {"offset": 2 * n} for n in range(9)]},
    ],
)
async def test_a_null_that_telegram_never_reads_does_no_harm(bot, dm, params):
    assert await bot("sendMessage", chat_id=dm, text="a " * 20, **params)


async def test_a_null_caption_is_the_word_null(bot, dm):
    sent = await bot("sendPhoto", chat_id=dm, photo=("a.png", png()))
    again = await bot("sendPhoto", chat_id=dm, photo=sent["photo"][0]["file_id"], caption=None)
    assert again["caption"] == "null"


async def test_a_polls_markup_is_parsed(bot, dm):
    sent = await bot("sendPoll", chat_id=dm, **POLL | {"question": "<b>Tea?</b>"}, question_parse_mode="HTML")
    assert sent["poll"]["question"] == "Tea?"


async def test_a_photo_has_several_sizes_and_the_first_is_a_thumbnail(bot, dm):
    picture = png(1000, 500)
    sizes = (await bot("sendPhoto", chat_id=dm, photo=("a.png", picture)))["photo"]
    assert [(size["width"], size["height"]) for size in sizes] == [
        (90, 45),
        (320, 160),
        (800, 400),
        (1000, 500),
    ]
    assert len({size["file_unique_id"] for size in sizes}) == 4
    assert image_size(await bot.download(sizes[0]["file_id"])) == (90, 45)
    assert await bot.download(sizes[-1]["file_id"]) == picture
    assert (await bot("sendPhoto", chat_id=dm, photo=sizes[0]["file_id"]))["photo"] == sizes
