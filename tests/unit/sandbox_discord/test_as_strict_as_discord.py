"""Rules from Discord's reference that its OpenAPI description does not hold."""

from datetime import UTC, datetime, timedelta

import aiohttp
import pytest

from harness.core.actions import Action, By
from harness.core.user_actions import UserAction
from harness.sandbox.discord.bits import Intent
from tests.unit.sandbox_discord.clients import button, callback, command, hook, option, row

pytestmark = pytest.mark.anyio

POLL = {"question": {"text": "Tea?"}, "answers": [{"poll_media": {"text": "Yes"}}]}


async def asked(bot, *options, action=Action.SLASH):
    await bot("PUT", bot.commands, [command("ask", *options)])
    gateway, people = await bot.connect(), bot.server._people
    lane = bot.server.group_lane()
    await people.interactions.begin(UserAction(action, lane, text="/ask"), *people.place(lane))
    return await gateway.next("INTERACTION_CREATE")


def other_member(server, action=Action.SEND, **fields):
    return server.person_does(UserAction(action, server.group_lane(), by=By.OTHER, **{"text": "hi"} | fields))


async def test_a_poll_can_fill_in_a_deferred_reply(bot):
    interaction = await asked(bot)
    await bot("POST", callback(interaction), {"type": 5})
    assert (await bot("POST", hook(interaction), {"poll": POLL}))["poll"]["question"]["text"] == "Tea?"


async def test_a_poll_can_be_neither_edited_nor_forwarded(bot):
    poll = await bot("POST", bot.messages, {"poll": POLL})
    assert (await bot.attempt("PATCH", f"{bot.messages}/{poll['id']}", {"content": "a"})).refusal == (
        400,
        520003,
    )
    forward = {"message_reference": {"type": 1, "message_id": poll["id"], "channel_id": poll["channel_id"]}}
    assert (await bot.attempt("POST", bot.messages, forward)).fault[0] == "message_reference"


@pytest.mark.parametrize(
    ("kind", "wrong", "right"), [(3, 5, "5"), (4, "five", 5), (4, 1.5, 2), (10, "x", 1.5)]
)
async def test_a_suggestion_must_have_its_options_type(bot, kind, wrong, right):
    path = callback(await asked(bot, option("it", kind, autocomplete=True), action=Action.SUGGEST))
    refused = await bot.attempt(
        "POST", path, {"type": 8, "data": {"choices": [{"name": "a", "value": wrong}]}}
    )
    assert refused.fault[0] == "data.choices.0.value"
    await bot("POST", path, {"type": 8, "data": {"choices": [{"name": "a", "value": right}]}})


async def test_a_modals_menu_cannot_be_disabled_or_required_with_no_minimum(bot):
    def modal(**fields):
        label = {"type": 18, "label": "Who", "component": {"type": 5, "custom_id": "who", **fields}}
        return {"type": 9, "data": {"custom_id": "m", "title": "T", "components": [label]}}

    path = callback(await asked(bot))
    for field, value in (("disabled", True), ("min_values", 0)):
        assert (await bot.attempt("POST", path, modal(**{field: value}))).fault[0].endswith(field)
    await bot("POST", path, modal(min_values=0, required=False, disabled=False))


async def test_only_discords_own_locales_are_taken(bot):
    refused = await bot.attempt("POST", bot.commands, command(name_localizations={"en": "ask"}))
    assert refused.fault[0] == "name_localizations.en"
    await bot("POST", bot.commands, command(name_localizations={"en-GB": "ask"}))


async def test_a_voice_message_must_be_uploaded_as_audio(bot):
    note = '{"flags": 8192, "attachments": [{"id": 0, "duration_secs": 1, "waveform": "AA=="}]}'
    for declared, status in (("application/octet-stream", 400), ("audio/ogg", 200)):
        form = aiohttp.FormData({"payload_json": note})
        form.add_field("files[0]", b"OggS", filename="voice.ogg", content_type=declared)
        assert (await bot.attempt("POST", bot.messages, data=form)).status == status


@pytest.mark.parametrize(
    ("switch", "intent", "name"),
    [
        ("no_members_intent", Intent.GUILD_MEMBERS, "Server Members Intent"),
        ("no_presence_intent", Intent.GUILD_PRESENCES, "Presence Intent"),
    ],
)
async def test_a_privileged_intent_that_is_off_closes_the_gateway(bot, server, switch, intent, name):
    setattr(server.switches, switch, True)
    await bot.connect(int(Intent.GUILDS))
    assert server.privileged_intents() == []
    gateway = await bot.open()
    await gateway.send(2, {"token": bot.user.token, "intents": int(intent)})
    assert await gateway.closed() == 4014
    assert name in server.refusals[-1].error
    assert server.privileged_intents() == [name]


async def test_a_timeout_silences_a_member_until_it_ends(bot, server, world):
    until = (datetime.now(UTC) + timedelta(minutes=5)).isoformat()
    member = f"/guilds/{world.guild_id}/members/{world.bystander.id}"
    await bot("PATCH", member, {"communication_disabled_until": until})
    with pytest.raises(LookupError, match="timed out"):
        await other_member(server)
    server.switches.clock_skew = 301
    assert (await other_member(server)).prompts


async def test_a_ban_keeps_a_member_out_and_is_in_the_audit_log(bot, server, world):
    guild, banned = f"/guilds/{world.guild_id}", world.bystander
    await bot.attempt("PUT", f"{guild}/bans/{banned.id}", {}, headers={"X-Audit-Log-Reason": "too%20loud"})
    with pytest.raises(LookupError, match="banned"):
        await other_member(server)
    (entry,) = (await bot("GET", f"{guild}/audit-logs?action_type=22"))["audit_log_entries"]
    assert (entry["target_id"], entry["reason"]) == (str(banned.id), "too loud")
    await other_member(server, Action.JOIN)
    assert (await other_member(server)).prompts
    assert world.banned == {banned} and not world.member(banned.id)


async def test_nobody_else_can_press_a_button_on_an_ephemeral_reply(bot, server):
    interaction = await asked(bot)
    reply = {"type": 4, "data": {"flags": 64, "components": [row(button())]}}
    made = await bot("POST", callback(interaction) + "?with_response=true", reply)
    id = int(made["interaction"]["response_message_id"])
    with pytest.raises(LookupError, match="ephemeral"):
        await other_member(server, Action.CLICK, text="Go", subject=id)
    await server.person_clicks(server.group_lane(), id, "Go")
