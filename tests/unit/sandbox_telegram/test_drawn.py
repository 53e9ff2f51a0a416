"""Whatever a bot can send on Telegram is drawn as something that a reader can recognize."""

import pytest

from harness.core.values import Author, Lane, Place, Platform, Role
from harness.drivers.telegram import bot_messages, messages
from harness.report.drawing import DrawingContext, draw_line
from harness.report.lines import ChatLine
from harness.sandbox.telegram.botapi.methods import BY_LOWER_NAME
from tests.unit.sandbox_telegram.clients import INVOICE, png
from tests.unit.sandbox_telegram.test_bot_api import FILES

pytestmark = pytest.mark.anyio

A_FILE = 'class="file"'
ALBUM = [{"type": "photo", "media": "attach://p"}] * 2
SENT = {
    **{method: ({field: ("a.png", png())}, A_FILE) for method, field in FILES.items()},
    "sendMessage": ({"text": "Hello"}, "Hello"),
    "sendRichMessage": ({"rich_message": {"markdown": "# Hello"}}, "Hello"),
    "sendMediaGroup": ({"media": ALBUM, "p": ("p.png", png())}, A_FILE),
    "sendLocation": ({"latitude": 1.5, "longitude": 2}, "1.5, 2.0"),
    "sendVenue": ({"latitude": 1.5, "longitude": 2, "title": "Opera", "address": "Quay"}, "Opera, Quay"),
    "sendContact": ({"phone_number": "+15550100", "first_name": "Ada"}, "Ada, "),
    "sendDice": ({}, "🎲"),
    "sendPoll": ({"question": "Which?", "options": ["Red", "Blue"]}, 'data-vote value="Blue"'),
    "sendInvoice": (INVOICE, "<small>invoice</small>"),
}
SHOWN_AS_TYPING = {"sendChatAction", "sendMessageDraft", "sendRichMessageDraft"}


async def test_every_kind_of_message_is_drawn_and_both_drivers_read_it_alike(server, bot, user, group):
    assert {*SENT, *SHOWN_AS_TYPING} == {
        name for name, _ in BY_LOWER_NAME.values() if name.startswith("send")
    }
    author, context = Author(1, Role.BOT), DrawingContext(Platform.TELEGRAM, files="files/")
    for method, (parameters, wanted) in SENT.items():
        sent = await bot(method, chat_id=group, **parameters)
        (raw,) = await user.get_messages(group, limit=1)
        message = messages.to_message(raw, Lane(Place.GROUP, group), author, None)
        assert wanted in draw_line(ChatLine(0, [message.text], message), context), method
        if isinstance(sent, dict):
            assert bot_messages.to_message(sent, author, None)[0].cards == message.cards, method
