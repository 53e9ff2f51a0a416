"""From a step to what the bot receives, for menus; and how every kind of component is drawn."""

from dataclasses import dataclass

import pytest

from harness.core.labels import distinct
from harness.core.reasons import Reason
from harness.core.user_actions import Offer, UserAction
from harness.core.values import Message, Platform
from harness.drivers.discord.messages import Cast, to_message
from harness.errors import Blocked, InputError
from harness.matrix.resolve import Overrides, resolve
from harness.report.drawing import DrawingContext, draw_line
from harness.report.lines import ChatLine
from harness.run.action_targets import ChatSoFar, user_action_of
from harness.sandbox.discord.components import Kind
from tests.unit.judge.scripted_chat import check_of

pytestmark = pytest.mark.anyio

V2 = 1 << 15
PICTURE = {"url": "https://example.org/cat.png"}


def row(*parts):
    return {"type": Kind.ROW, "components": list(parts)}


def menu(name, kind=Kind.STRING_SELECT, labels=()):
    options = [{"label": label, "value": f"{name}{at}"} for at, label in enumerate(labels, 1)]
    return row({"type": kind, "custom_id": name, "placeholder": name.title(), "options": options})


def key(name):
    return {"type": Kind.BUTTON, "style": 1, "label": "Delete", "custom_id": name}


TWINS = [menu("adults", labels="123"), menu("children", labels="123"), menu("tea", labels=["Tea", "Tea"])]
LISTED = [menu("guest", Kind.USER_SELECT), menu("rank", Kind.ROLE_SELECT), menu("room", Kind.CHANNEL_SELECT)]


@dataclass(frozen=True)
class OneMessage(ChatSoFar):
    message: Message
    offer = Offer()

    @property
    def answers(self):
        return [self.message]


@pytest.fixture
def post(bot, world):
    async def post(body):
        sent = await bot("POST", f"/channels/{world.general.id}/messages", body)
        return to_message(sent, world.general.lane, Cast(world.bot.id, None))

    return post


@pytest.fixture
async def received(bot, server, world, post, monkeypatch):
    monkeypatch.setattr("harness.sandbox.discord.routes.interactions.DEADLINE", 0)
    socket = await bot.connect()

    async def received(components, step):
        message = await post({"components": components})
        check = check_of('send = "a"\nexpect.reply = true', f"{step}\nexpect.reply = true")
        spec = resolve(check, 1, {}, Overrides())
        action = UserAction(spec.action, message.lane, text=spec.argument, values=tuple(spec.values.values()))
        await server.person_does(user_action_of(action, spec, OneMessage(None, None, message)))
        return (await socket.next("INTERACTION_CREATE"))["data"]

    return received


@pytest.mark.parametrize(
    ("step", "value"),
    [
        ('choose = "3"\nin_menu = 1', "adults3"),
        ('choose = "3"\nin_menu = "Children"', "children3"),
        ('choose = "Tea [1]"', "tea1"),
        ('choose = "Tea [2]"', "tea2"),
        ("click = { row = 3, column = 1 }", "tea1"),
    ],
)
async def test_the_bot_receives_the_very_option_that_the_step_names(received, step, value):
    data = await received(TWINS, step)
    assert (data["custom_id"], data["values"]) == (value[:-1], [value])


@pytest.mark.parametrize(
    ("components", "step", "fix"),
    [
        (TWINS, 'choose = "3"', "`in_menu = 1` or `in_menu = 2`"),
        (TWINS, 'choose = "Tea"', "`Tea [1]` or `Tea [2]`"),
        (LISTED, 'choose = "me"', "`in_menu = 3`"),
        ([row(key("a"), key("b"))], 'click = "Delete"', "{ row = 1, column = 2 }"),
    ],
)
async def test_an_ambiguous_label_is_never_guessed_at(received, components, step, fix):
    with pytest.raises(Blocked) as raised:
        await received(components, step)
    assert (raised.value.reason, fix in raised.value.fix) == (Reason.AMBIGUOUS_LABEL, True)


@pytest.mark.parametrize(
    ("name", "number", "kind"), [("other", 1, "users"), ("everyone", 2, "roles"), ("general", 3, "channels")]
)
async def test_a_user_a_role_or_a_channel_is_chosen_by_name(received, name, number, kind):
    data = await received(LISTED, f'choose = "{name}"\nin_menu = {number}')
    assert data["values"] == list(data["resolved"][kind])


async def test_a_menu_that_is_not_there_fails(received):
    with pytest.raises(Blocked) as raised:
        await received(TWINS, 'choose = "3"\nin_menu = "Pets"')
    assert raised.value.reason is Reason.BUTTON_MISSING


def test_in_menu_goes_only_with_choose():
    with pytest.raises(InputError, match="`in_menu` goes with `choose`"):
        check_of('send = "a"\nin_menu = 1\nexpect.reply = true')


def test_a_numbered_name_is_never_another_options_label():
    assert distinct(["A", "A [1]", "A", "B"]) == ["A [2]", "A [1]", "A [3]", "B"]


TEXT = {"type": Kind.TEXT_DISPLAY, "content": "Some words"}
DRAWN = {
    Kind.ROW: (row(key("a")), "Delete"),
    Kind.BUTTON: (row({"type": Kind.BUTTON, "style": 6, "sku_id": "1"}), "(no label)"),
    Kind.STRING_SELECT: (menu("size", labels=["Large"]), 'type="radio" name="option" value="Large"'),
    Kind.USER_SELECT: (menu("a", Kind.USER_SELECT), "(user menu)"),
    Kind.ROLE_SELECT: (menu("a", Kind.ROLE_SELECT), "(role menu)"),
    Kind.MENTIONABLE_SELECT: (menu("a", Kind.MENTIONABLE_SELECT), "(user or role menu)"),
    Kind.CHANNEL_SELECT: (menu("a", Kind.CHANNEL_SELECT), "(channel menu)"),
    Kind.SECTION: ({"type": Kind.SECTION, "components": [TEXT], "accessory": key("a")}, "Delete"),
    Kind.TEXT_DISPLAY: (TEXT, "Some words"),
    Kind.THUMBNAIL: (
        {"type": Kind.SECTION, "components": [TEXT], "accessory": {"type": Kind.THUMBNAIL, "media": PICTURE}},
        "cat.png",
    ),
    Kind.GALLERY: ({"type": Kind.GALLERY, "items": [{"media": PICTURE}]}, "cat.png"),
    Kind.CONTAINER: ({"type": Kind.CONTAINER, "components": [TEXT]}, "Some words"),
    Kind.SEPARATOR: ({"type": Kind.SEPARATOR}, "a message that this page cannot draw"),
}
IN_MODALS = {
    Kind.TEXT_INPUT,
    Kind.LABEL,
    Kind.FILE_UPLOAD,
    Kind.RADIO_GROUP,
    Kind.CHECKBOX_GROUP,
    Kind.CHECKBOX,
}


def drawn(message):
    return draw_line(ChatLine(0, [message.text], message), DrawingContext(Platform.DISCORD, files="files/"))


def test_no_kind_of_component_is_left_out_of_these_tests():
    # A file component is drawn as any upload is.
    assert {*DRAWN, *IN_MODALS, Kind.FILE} == set(Kind)


@pytest.mark.parametrize("kind", DRAWN)
async def test_each_component_is_drawn(post, kind):
    component, wanted = DRAWN[kind]
    assert wanted in drawn(await post({"components": [component], "flags": V2}))


@pytest.mark.parametrize(
    ("embed", "wanted"),
    [
        ({"image": PICTURE}, "cat.png"),
        ({"thumbnail": PICTURE}, "cat.png"),
        ({"title": "News", "url": "https://example.org/news"}, "example.org/news"),
        ({"title": "News", "timestamp": "2026-12-31T10:00:00+00:00"}, "2026-12-31"),
    ],
)
async def test_each_part_of_an_embed_is_drawn(post, embed, wanted):
    assert wanted in drawn(await post({"embeds": [embed]}))
