import pytest
from hypothesis import given
from hypothesis import strategies as st
from telethon import types

from harness.core.values import Attachment, Author, Button, Format, Lane, Message, Place, Role, Span
from harness.drivers.telegram import bot_messages
from harness.drivers.telegram.common import addressed, directions
from harness.drivers.telegram.feed import Counter
from harness.drivers.telegram.messages import lane_in_group, to_message
from harness.drivers.telegram.revisions import Revisions

CHAT = -1000000000005
GROUP, TOPIC = Lane(Place.GROUP, CHAT), Lane(Place.THREAD, CHAT, 35)
BOT = Author(1, Role.BOT)
Plain = types.TextPlain


def message(text="", **fields):
    raw = types.Message(id=99, peer_id=types.PeerChannel(5), date=None, message=text, **fields)
    return to_message(raw, lane_in_group(raw, CHAT), BOT, None)


def bot_message(**fields):
    data = {"message_id": 99, "chat": {"id": CHAT, "type": "supergroup"}, **fields}
    return bot_messages.to_message(data, BOT, None)[0]


@pytest.mark.parametrize(
    ("header", "lane", "reply_to"),
    [
        (None, GROUP, None),
        ({"reply_to_msg_id": 50}, GROUP, 50),
        ({"reply_to_msg_id": 50, "reply_to_top_id": 40}, GROUP, 50),
        ({"forum_topic": True, "reply_to_msg_id": 35}, TOPIC, None),
        ({"forum_topic": True, "reply_to_msg_id": 50, "reply_to_top_id": 35}, TOPIC, 50),
        ({"reply_to_msg_id": 50, "reply_to_peer_id": types.PeerChannel(6)}, GROUP, None),
    ],
)
def test_being_in_a_topic_is_not_a_reply(header, lane, reply_to):
    seen = message(reply_to=header and types.MessageReplyHeader(**header))
    assert (seen.lane, seen.reply_to) == (lane, reply_to)


@pytest.mark.parametrize(
    ("in_topic", "replied", "lane", "reply_to"),
    [(True, 35, TOPIC, None), (True, 50, TOPIC, 50), (False, 35, GROUP, 35)],
)
def test_being_in_a_topic_is_not_a_reply_over_the_bot_api(in_topic, replied, lane, reply_to):
    seen = bot_message(
        message_thread_id=35, is_topic_message=in_topic, reply_to_message={"message_id": replied}
    )
    assert (seen.lane, seen.reply_to) == (lane, reply_to)


def test_offsets_count_utf16_units():
    assert message("😀😀 bold", entities=[types.MessageEntityBold(5, 4)]).spans == (
        Span(Format.BOLD, "bold"),
    )


@pytest.mark.parametrize(("before", "is_link"), [("see ", True), ("[docs](", False), ('<a href="', False)])
def test_a_url_inside_markup_that_was_not_parsed_is_no_link(before, is_link):
    seen = message(f"{before}https://a.bc", entities=[types.MessageEntityUrl(len(before), 12)])
    assert bool(seen.spans) is is_link


def test_a_photo_is_its_largest_size_and_a_voice_note_gets_a_name():
    sizes = [types.PhotoSize("m", 1, 1, 10), types.PhotoSizeProgressive("y", 9, 9, [5, 90])]
    photo = types.MessageMediaPhoto(photo=types.Photo(7, 0, b"", None, sizes, 2))
    voice = types.Document(8, 0, b"", None, "audio/ogg", 3, 2, [types.DocumentAttributeAudio(1, voice=True)])
    assert message(media=photo).attachments == (Attachment("7", "photo.jpg", "image/jpeg", 90),)
    assert message(media=types.MessageMediaDocument(document=voice)).attachments[0].name == "voice.ogg"


def test_a_link_preview_adds_nothing():
    page = types.WebPage(1, "https://a.bc", "a.bc", 0, title="T", photo=types.Photo(7, 0, b"", None, [], 2))
    seen = message("text", media=types.MessageMediaWebPage(page))
    assert (seen.text, seen.attachments) == ("text", ())


def test_a_rich_message_reads_the_same_over_both_protocols():
    press = types.PageButton(Plain("Go"), types.InlineButtonTypeCallback(b"go"))
    cells = [types.PageTableCell(text=Plain(text)) for text in "xy"]
    blocks = [
        types.PageBlockParagraph(types.TextConcat([Plain("a "), types.TextBold(Plain("b"))])),
        types.PageBlockDetails([types.PageBlockPreformatted(Plain("code"), "")], Plain("More")),
        types.PageBlockList([types.PageListItemText(Plain("item"))]),
        types.PageBlockTable(types.TextEmpty(), [types.PageTableRow(cells)]),
        types.PageBlockButtonRow([press]),
    ]
    same = [
        {"type": "paragraph", "text": ["a ", {"type": "bold", "text": "b"}]},
        {"type": "details", "summary": "More", "blocks": [{"type": "pre", "text": "code"}]},
        {"type": "list", "items": [{"label": "•", "blocks": [{"type": "paragraph", "text": "item"}]}]},
        {"type": "table", "cells": [[{"text": "x"}, {"text": "y"}]]},
        {"type": "buttons", "buttons": [{"text": "Go", "callback_data": "go"}]},
    ]
    seen = message(rich_message=types.RichMessage(blocks, [], []))
    assert seen.text == "a b\nMore\ncode\nitem\nx | y"
    assert (seen.spans, seen.buttons) == ((Span(Format.BOLD, "b"), Span(Format.PRE, "code")), (Button("Go"),))
    assert bot_message(rich_message={"blocks": same}) == seen


def test_a_notice_is_not_speech_over_the_bot_api():
    assert not bot_messages.is_speech({"message_id": 35, "forum_topic_created": {"name": "expected text"}})


@pytest.mark.parametrize(
    ("text", "sent"),
    [
        ("hello", "@my_bot hello"),
        ("/start", "/start@my_bot"),
        ("/order 1\n2", "/order@my_bot 1\n2"),
        ("/start@My_Bot now", "/start@My_Bot now"),
        ("/help@other_bot now", "/help@other_bot now"),
        ("/etc/hosts is a file", "@my_bot /etc/hosts is a file"),
    ],
)
def test_a_prompt_is_addressed_only_outside_a_dm(text, sent):
    assert addressed(text, TOPIC, "my_bot") == sent
    assert addressed(text, Lane(Place.DM, 1), "my_bot") == text


@given(st.lists(st.integers(0, 5), max_size=15))
def test_a_counter_has_a_hole_exactly_while_an_earlier_update_is_missing(arrivals):
    counter, came = Counter(10, 10, 10), set()
    for index in arrivals:
        counter.advance(12 + 2 * index, 2)
        came.add(index)
        assert bool(counter.ahead) is (len(came) <= max(came))
    counter.advance(30)
    assert (counter.pts, counter.ahead) == (30, {})


@pytest.mark.parametrize(
    ("chat", "link"),
    [(-1002140057791, "c/2140057791/1)"), (-1012140057791, "c/12140057791/1)"), (-1001234567, '"Group"')],
)
def test_only_a_supergroup_has_a_link_however_its_id_begins(chat, link):
    assert directions(Lane(Place.GROUP, chat), "a_bot", "Group").endswith(link)


@given(
    st.lists(st.sampled_from("ab"), min_size=1, max_size=6).flatmap(
        lambda t: st.permutations([*enumerate(t)])
    )
)
def test_the_last_revision_stands_in_whatever_order_equal_ones_arrive(arrivals):
    reported = []
    revisions = Revisions(lambda seen: reported.append(seen.message))
    for position, text in arrivals:
        reported.append(revisions.dated(Message(1, GROUP, BOT, text), position and 1_900_000_000, position))
    assert max(reported, key=lambda each: each.edited or 0).text == max(arrivals)[1]
