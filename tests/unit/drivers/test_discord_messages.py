import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.core.markdown import spans_of
from harness.core.values import Attachment, Author, Button, Format, Interaction, Lane, Place, Role, Span
from harness.drivers.discord.messages import Cast, is_speech, to_message
from harness.drivers.discord.permissions import Permission, effective
from harness.drivers.discord.rooms import Rooms

LANE = Lane(Place.GROUP, 5)
CAST = Cast(bot_id=1, sender_id=2)
BOT, PERSON = {"id": "1", "username": "bot", "bot": True}, {"id": "3", "username": "person"}


def raw(**fields):
    return {"id": "9", "channel_id": "5", "type": 0, "author": BOT, "content": "", **fields}


def message(**fields):
    return to_message(raw(**fields), LANE, CAST)


@pytest.mark.parametrize(
    ("markdown", "rendered"),
    [
        ("**a** *b* _c_ `d`", "bold:a italic:b italic:c code:d"),
        ("***a***", "italic:a bold:a"),
        ("**a `b`**", "code:b bold:a b"),
        ("``a`b``", "code:a`b"),
        ("```py\n**a**\n```", "pre:**a**"),
        ("`**a**`", "code:**a**"),
        ("[**a**](https://example.com/a_(b))", "bold:a link:a"),
        ("see https://example.com/a_b_c.", "link:https://example.com/a_b_c"),
        ("__*a*__", "italic:a"),
        (r"\*\*a\*\* \`b\` \_c\_", ""),
        ("snake_case_name __init__ 2 * 3 * 4", ""),
        ("* one\n* two", ""),
        ("```py\nnever closed", ""),
        ("[a](not a url) <:_x_:1> <b>c</b>", ""),
    ],
)
def test_markdown_is_read_as_discord_renders_it(markdown, rendered):
    assert " ".join(f"{span.format}:{span.text}" for span in spans_of(markdown)) == rendered


@given(st.text("*_`[]()\\ \nab<>:/", max_size=80))
def test_any_markdown_gives_spans_of_its_own_characters(markdown):
    assert all(span.text.strip() and set(span.text) <= set(markdown) for span in spans_of(markdown))


def test_embeds_are_read_but_link_previews_are_not():
    own = {"type": "rich", "title": "T", "description": "**D**", "fields": [{"name": "N", "value": "V"}]}
    seen = message(content="C", embeds=[own | {"footer": {"text": "*F*"}}, {"type": "article", "title": "P"}])
    assert (seen.text, seen.spans) == ("C\nT\n**D**\nN\nV\n*F*", (Span(Format.BOLD, "D"),))
    assert message(embeds=[own], flags=4).text == ""


def test_components_v2_give_their_text_buttons_and_files():
    button = {"type": 2, "label": "Go", "custom_id": "go"}
    section = {"type": 9, "components": [{"type": 10, "content": "inner"}], "accessory": button}
    row = {"type": 1, "components": [button | {"label": "Off", "disabled": True}]}
    file = {"type": 13, "size": 3, "file": {"url": "https://cdn.discordapp.com/attachments/5/77/a.txt?ex=1"}}
    outside = {"type": 12, "items": [{"media": {"url": "https://example.com/cat.png"}}]}
    seen = message(components=[{"type": 17, "components": [section, row, file, outside]}])
    assert (seen.text, seen.buttons) == (
        "inner",
        (Button("Go", row=1, column=1), Button("Off", pressable=False, disabled=True, row=2, column=1)),
    )
    assert seen.attachments == (Attachment("77", "a.txt", "text/plain", 3),)


def test_the_options_of_a_menu_are_buttons():
    menu = {"type": 3, "custom_id": "c", "options": [{"label": "Red", "value": "r"}]}
    rows = [{"type": 1, "components": [each]} for each in (menu, menu | {"disabled": True})]
    seen = [(b.label, b.kind, b.pressable, b.row) for b in message(components=rows).buttons]
    assert seen == [("Red", "option", True, 1), ("Red", "option", False, 2)]


def test_an_upload_that_an_embed_shows_is_one_attachment():
    url = "https://cdn.discordapp.com/attachments/5/77/a.png"
    listed = [{"id": "77", "filename": "a.png", "size": 4, "url": url}]
    for attachments in ([], listed):
        seen = message(attachments=attachments, embeds=[{"image": {"url": url}}])
        assert [(file.id, file.content_type) for file in seen.attachments] == [("77", "image/png")]


def test_a_reply_to_a_command_is_the_bot_s_and_names_the_command():
    metadata = {"id": "8", "type": 2, "user": PERSON}
    fields = {"type": 20, "webhook_id": "1", "interaction_metadata": metadata, "flags": 128}
    seen = message(**fields, interaction=metadata | {"name": "media status"})
    assert (seen.author.role, seen.loading) == (Role.BOT, True)
    assert seen.interaction == Interaction(8, Author(3, Role.PERSON, "person"), True, "media status")
    assert message(**fields).interaction.command is None


def test_a_webhook_of_the_bot_s_own_application_is_still_a_webhook():
    seen = message(author=BOT | {"id": "44"}, webhook_id="44", application_id="1")
    assert seen.author.role is Role.WEBHOOK


@pytest.mark.parametrize("fields", [{"type": 6}, {"type": 18}, {"type": 21}, {"flags": 64}])
def test_notices_and_ephemeral_messages_are_not_speech(fields):
    assert not is_speech(raw(**fields))


def test_only_a_real_reply_has_a_target():
    reference = {"message_id": "7", "channel_id": "5"}
    assert message(type=19, message_reference=reference).reply_to == 7
    forward = message(message_reference=reference, message_snapshots=[{"message": {"content": "old"}}])
    assert (forward.reply_to, forward.text) == (None, "old")


def test_a_pinged_role_is_a_mass_mention():
    assert message(mention_roles=["4"]).mass_mention


def test_a_deferral_that_comes_again_does_not_undo_its_answer():
    rooms, reply = (
        Rooms(CAST, [LANE], print),
        {"interaction_metadata": {"id": "8", "type": 2, "user": PERSON}},
    )
    assert rooms.message(raw(**reply, flags=128), LANE).loading
    assert rooms.message(raw(**reply, content="done"), LANE).text == "done"
    assert rooms.message(raw(**reply, flags=128), LANE) is None


VIEW, SEND = Permission.VIEW_CHANNEL, Permission.SEND_MESSAGES


@pytest.mark.parametrize(
    ("role", "overwrites", "may_send"),
    [
        (0, [], True),
        (0, [("10", 0, SEND)], False),
        (0, [("10", 0, SEND), ("11", SEND, 0), ("12", 0, SEND)], True),
        (0, [("11", SEND, 0), ("2", 0, SEND)], False),
        (0, [("10", 0, VIEW)], False),
        (Permission.ADMINISTRATOR, [("2", 0, SEND)], True),
    ],
)
def test_overwrites_apply_in_the_documented_order(role, overwrites, may_send):
    roles = [{"id": "10", "permissions": str(VIEW | SEND | 1 << 50)}, {"id": "11", "permissions": str(role)}]
    channel = {
        "permission_overwrites": [{"id": i, "allow": str(a), "deny": str(d)} for i, a, d in overwrites]
    }
    assert (SEND in effective({"id": "10", "roles": roles}, channel, 2, {"11", "12"})) is may_send


@pytest.mark.parametrize(("host", "names"), [("cdn.discordapp.com", ["a.png"]), ("example.com", [])])
def test_a_picture_in_an_embed_is_an_upload_only_if_discord_holds_it(host, names):
    embed = {"image": {"url": f"https://{host}/attachments/5/7/a.png"}}
    assert [file.name for file in message(embeds=[embed]).attachments] == names


def test_the_addresses_in_an_embed_are_links_unless_discord_signs_them():
    embed = {
        "url": "https://example.com/title",
        "author": {"name": "A", "url": "https://example.com/author", "icon_url": "https://example.com/icon"},
        "image": {"url": "https://cdn.discordapp.com/attachments/5/7/a.png?hm=1"},
    }
    preview = {"type": "link", "url": "https://example.com/preview"}
    links = message(embeds=[embed, preview]).links
    assert [link.rpartition("/")[2] for link in links] == ["title", "author", "icon"]
