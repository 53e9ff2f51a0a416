"""Every supported route, once, with each answer held to Discord's OpenAPI description."""

import aiohttp
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from harness.core.actions import Action
from harness.core.user_actions import UserAction
from harness.sandbox.discord.calls import GROUPS, supported
from harness.sandbox.discord.rest import Exchange
from tests.discord_spec import beyond_limits, needs_spec, violation
from tests.unit.sandbox_discord.clients import Client, button, callback, command, hook, option, row

pytestmark = pytest.mark.anyio


async def tour_start_up(bot, world):
    application = f"/applications/{bot.id}"
    for path in ("/gateway", "/gateway/bot", "/soundboard-default-sounds", "/oauth2/applications/@me"):
        await bot("GET", path)
    for path in ("/applications/@me", application, f"{application}/emojis", f"{application}/entitlements"):
        await bot("GET", path)
    assert (await bot("PATCH", "/applications/@me", {"description": "New"}))["description"] == "New"
    await bot("PATCH", "/users/@me", {"username": "renamed"})
    assert (await bot("GET", "/users/%40me"))["username"] == "renamed"
    assert "bot" not in await bot("GET", f"/users/{world.person.id}")
    assert (await bot("GET", "/users/@me/guilds?with_counts=1"))[0]["approximate_member_count"] == 5
    assert (await bot("POST", "/users/@me/channels", {"recipient_id": world.person.id}))["id"] == str(
        world.dm.id
    )


async def tour_guild(bot, world):
    guild = f"/guilds/{world.guild_id}"
    for tail in ("emojis", "stickers", "scheduled-events", "invites", "bans", "auto-moderation/rules"):
        assert await bot("GET", f"{guild}/{tail}") == []
    assert (await bot("GET", guild))["owner_id"] == str(world.person.id)
    assert len(await bot("GET", f"{guild}/members?limit=100&after={world.person.id}")) == 4
    assert (await bot("GET", f"{guild}/members/search?query=SEND"))[0]["user"]["username"] == "sender_bot"
    assert (await bot("PATCH", f"{guild}/members/@me", {"nick": "Nick"}))["nick"] == "Nick"
    role = (await bot("POST", f"{guild}/roles", {"name": "new"}))["id"]
    member = f"{guild}/members/{world.bystander.id}"
    await bot("PATCH", f"{guild}/roles/{role}", {"color": 5})
    assert (await bot("GET", f"{guild}/roles/{role}"))["color"] == 5
    await bot("PUT", f"{member}/roles/{role}")
    assert role in (await bot("GET", member))["roles"]
    await bot("DELETE", f"{member}/roles/{role}")
    assert role not in (await bot("PATCH", member, {"nick": "By"}))["roles"]
    await bot("DELETE", f"{guild}/roles/{role}")
    assert role not in [found["id"] for found in await bot("GET", f"{guild}/roles")]

    made = await bot("POST", f"{guild}/channels", {"name": "Help Desk"})
    channel = f"/channels/{made['id']}"
    await bot("PUT", f"{channel}/permissions/{world.sender.id}", {"type": 1, "deny": "1024"})
    assert (await bot("GET", channel))["permission_overwrites"][0]["deny"] == "1024"
    await bot("DELETE", f"{channel}/permissions/{world.sender.id}")
    assert (await bot("PATCH", channel, {"topic": "Ask"}))["name"] == "help-desk"
    await bot("DELETE", channel)
    assert [found["name"] for found in await bot("GET", f"{guild}/channels")] == ["general", "log"]


async def tour_messages(bot, world):
    channel = f"/channels/{world.general.id}"
    id = (await bot.say())["id"]
    message, reaction = f"{bot.messages}/{id}", f"{bot.messages}/{id}/reactions/👍"
    await bot("POST", f"{channel}/typing")
    await bot("PATCH", message, {"content": "changed"})
    for removal in (f"{reaction}/@me", f"{reaction}/{bot.id}", reaction, f"{message}/reactions"):
        await bot("PUT", f"{reaction}/@me")
        assert (await bot("GET", message))["reactions"][0]["me"]
        await bot("DELETE", removal)
        assert await bot("GET", reaction) == []
    for pin in (f"{channel}/pins/{id}", f"{bot.messages}/pins/{id}"):
        await bot("PUT", pin)
        assert (await bot("GET", f"{bot.messages}/pins"))["items"][0]["message"]["pinned"]
        await bot("DELETE", pin)
        assert await bot("GET", f"{channel}/pins") == []

    thread = "/channels/" + (await bot("POST", f"{message}/threads", {"name": "public"}))["id"]
    for who in ("@me", world.person.id):
        await bot("PUT", f"{thread}/thread-members/{who}")
    assert "member" in await bot("GET", f"{thread}/thread-members/{world.person.id}?with_member=true")
    for who in ("@me", world.person.id):
        await bot("DELETE", f"{thread}/thread-members/{who}")
    assert await bot("GET", f"{thread}/thread-members") == []
    private = "/channels/" + (await bot("POST", f"{channel}/threads", {"name": "private"}))["id"]
    for path in (thread, private):
        await bot("PATCH", path, {"archived": True})
    for tail in ("threads/archived/public", "threads/archived/private", "users/@me/threads/archived/private"):
        assert [found["name"] for found in (await bot("GET", f"{channel}/{tail}"))["threads"]] == [
            tail.rpartition("/")[2]
        ]
    assert len((await bot("GET", f"/guilds/{world.guild_id}/threads/active"))["threads"]) == 9

    await bot("DELETE", message)
    await bot(
        "POST", f"{bot.messages}/bulk-delete", {"messages": [m["id"] for m in await bot("GET", bot.messages)]}
    )
    assert await bot("GET", bot.messages) == []


async def tour_webhooks(bot, world):
    for with_token in (True, False):
        made = await bot("POST", f"/channels/{world.general.id}/webhooks", {"name": "relay"})
        secret = f"/webhooks/{made['id']}/{made['token']}"
        path = secret if with_token else f"/webhooks/{made['id']}"
        await bot("PATCH", path, {"name": "renamed"})
        assert (await bot("GET", path))["name"] == "renamed"
        assert await bot("POST", secret, {"content": "unseen"}) is None
        posted = await bot("POST", f"{secret}?wait=true&thread_id=35", {"content": "a", "username": "Guest"})
        assert (posted["webhook_id"], posted["author"]["username"]) == (made["id"], "Guest")
        message = f"{secret}/messages/{posted['id']}?thread_id=35"
        await bot("PATCH", message, {"content": "b"})
        assert (await bot("GET", message))["content"] == "b"
        await bot("DELETE", message)
        await bot("DELETE", path)
    for owner in (f"/channels/{world.general.id}", f"/guilds/{world.guild_id}"):
        assert len(await bot("GET", f"{owner}/webhooks")) == 1


async def tour_commands(bot, world):
    in_guild = f"/applications/{bot.id}/guilds/{world.guild_id}/commands"
    for commands in (bot.commands, in_guild):
        await bot("PUT", commands, [command("ask", *(option(f"o{kind}", kind) for kind in range(3, 12)))])
        one = f"{commands}/{(await bot('POST', commands, {'name': 'Inspect', 'type': 2}))['id']}"
        await bot("PATCH", one, {"name": "Look"})
        assert (await bot("GET", one))["name"] == "Look"
        await bot("DELETE", one)
        assert [found["name"] for found in await bot("GET", commands)] == ["ask"]
    await bot("GET", f"{in_guild}/permissions")
    gateway = await bot.connect()
    await bot.server.person_runs(world.general.lane, "/ask")
    interaction = await gateway.next("INTERACTION_CREATE")
    await bot("POST", callback(interaction), {"type": 5})
    original = f"{hook(interaction)}/messages/@original"
    await bot("PATCH", original, {"components": [row(button())]})
    assert (await bot("GET", original))["components"]
    await bot("DELETE", original)


async def tour_polls_and_bans(bot, world):
    poll = {"question": {"text": "Tea?"}, "answers": [{"poll_media": {"text": "Yes"}}], "duration": 1}
    id = (await bot("POST", bot.messages, {"poll": poll}))["id"]
    await bot.server.person_does(
        UserAction(Action.VOTE, world.general.lane, subject=int(id), values=("Yes",))
    )
    path = f"/channels/{world.general.id}/polls/{id}"
    assert [user["username"] for user in (await bot("GET", f"{path}/answers/1"))["users"]] == ["person"]
    assert (await bot("POST", f"{path}/expire"))["poll"]["results"]["is_finalized"]
    member, ban = (f"/guilds/{world.guild_id}/{kind}/{world.bystander.id}" for kind in ("members", "bans"))
    await bot("DELETE", member)
    assert (await bot.attempt("GET", member)).status == 404
    await bot("PUT", ban, {})
    assert (await bot("GET", ban))["user"]["username"] == "bystander"
    await bot("DELETE", ban)
    assert (await bot.attempt("GET", ban)).status == 404


async def tour_emojis_and_invites(bot, world):
    emojis = f"/applications/{bot.id}/emojis"
    id = (await bot("POST", emojis, {"name": "tea", "image": "data:image/png;base64,AAAA"}))["id"]
    await bot("PATCH", f"{emojis}/{id}", {"name": "coffee"})
    assert (await bot("GET", f"{emojis}/{id}"))["name"] == "coffee"
    message = f"{bot.messages}/{(await bot.say())['id']}"
    await bot("PUT", f"{message}/reactions/coffee:{id}/@me")
    assert (await bot("GET", message))["reactions"][0]["emoji"] == {"id": id, "name": "coffee"}
    await bot("DELETE", f"{emojis}/{id}")
    assert await bot("GET", emojis) == {"items": []}

    invites = f"/channels/{world.general.id}/invites"
    invite = "/invites/" + (await bot("POST", invites, {"max_uses": 1}))["code"]
    assert [await bot("GET", invite)] == await bot("GET", invites)
    await bot("DELETE", invite)
    assert (await bot.attempt("GET", invite)).refusal == (404, 10006)


async def tour_forum_audit_log_and_leaving(bot, world):
    guild = f"/guilds/{world.guild_id}"
    forum = await bot(
        "POST", f"{guild}/channels", {"name": "help", "type": 15, "available_tags": [{"name": "a"}]}
    )
    tags = [forum["available_tags"][0]["id"]]
    post = {"name": "How?", "applied_tags": tags, "message": {"content": "Like so"}}
    made = await bot("POST", f"/channels/{forum['id']}/threads", post)
    assert (made["applied_tags"], made["message"]["id"]) == (tags, made["id"])
    newest, *_ = (await bot("GET", f"{guild}/audit-logs"))["audit_log_entries"]
    assert (newest["action_type"], newest["target_id"]) == (10, forum["id"])
    await bot("DELETE", f"/users/@me/guilds/{world.guild_id}")
    assert await bot("GET", "/users/@me/guilds") == []


TOURS = (
    tour_start_up,
    tour_guild,
    tour_messages,
    tour_webhooks,
    tour_commands,
    tour_polls_and_bans,
    tour_emojis_and_invites,
    tour_forum_audit_log_and_leaving,
)


class Overstepping(Client):
    """Before each call, it tries the same call with one field at a time beyond its documented limit."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.tried = set()

    async def __call__(self, method, path, body=None, files=None):
        segments = path.partition("?")[0].split("/")[1:]
        routes = (
            route for group in GROUPS for route in group.all if route.match(method, segments) is not None
        )
        route = min(routes, key=lambda route: route.path.count("{"), default=None)
        for field, value in beyond_limits(method, route.path) if route and isinstance(body, dict) else ():
            case = f"{route}: {field}"
            self.tried.add(case)
            assert (await self.attempt(method, path, body | {field: value})).status >= 400, case
        return await super().__call__(method, path, body, files)


@needs_spec
@pytest.mark.slow
async def test_a_request_beyond_a_limit_of_the_description_is_refused(server, world):
    async with aiohttp.ClientSession() as session:
        bot = Overstepping(server, session, world.bot)
        for tour in TOURS:
            await tour(bot, world)
    assert len(bot.tried) > 50


async def test_every_supported_route_works(bot, world, traffic):
    for tour in TOURS:
        await tour(bot, world)
    listed = {
        call for group, calls in supported().items() if group not in ("Gateway", "CDN") for call in calls
    }
    assert traffic.succeeded() == listed


async def test_moderation_stops_at_the_owner_at_managed_roles_and_at_28_days(bot, sender, world):
    members, roles = f"/guilds/{world.guild_id}/members", {role.name: id for id, role in world.roles.items()}
    other = f"{members}/{world.bystander.id}"
    for who, call, code in [
        (bot, ("PATCH", f"{members}/{world.person.id}", {"nick": "a"}), 50013),
        (bot, ("PUT", f"{other}/roles/{roles['other_bot']}"), 50013),
        (bot, ("POST", f"/guilds/{world.guild_id}/roles", {"permissions": "8"}), 50013),
        (bot, ("PATCH", other, {"communication_disabled_until": "9000-01-01T00:00:00Z"}), 50035),
        (sender, ("DELETE", f"{other}/roles/{roles['crew']}"), 50013),
    ]:
        assert (await who.attempt(*call)).body["code"] == code, call


@needs_spec
@pytest.mark.parametrize(
    "exchange",
    [
        Exchange("GET", "/users/@me", 200, {"id": "1"}),
        Exchange("GET", "/made/up", 200, {}),
        Exchange("POST", "/channels/{channel_id}/messages", 201, {}),
        Exchange("DELETE", "/channels/{channel_id}/messages/{message_id}", 204, {}),
        Exchange("GET", "/users/@me", 401, {"message": "no code"}),
    ],
)
def test_the_validator_finds_a_wrong_answer(exchange):
    assert violation(exchange)


async def test_a_route_that_is_not_implemented_is_refused_and_named_without_its_ids(bot, server, world):
    answer = await bot.attempt("POST", f"/channels/{world.general.id}/invites/{bot.user.token}", {})
    (refusal,) = server.refusals
    assert answer.status == 400
    assert "does not implement" in answer.body["message"]
    assert (refusal.call, refusal.lane) == ("POST /channels/{id}/invites/{value}", world.general.lane)
    assert refusal.unimplemented


async def test_a_forward_carries_a_copy_of_the_message(bot, world):
    source = {"type": 1, "channel_id": str(world.general.id), "message_id": (await bot.say("a"))["id"]}
    sent = await bot("POST", bot.messages, {"message_reference": source})
    assert (sent["content"], sent["message_snapshots"][0]["message"]["content"]) == ("", "a")


async def test_a_field_that_is_not_implemented_is_no_silent_success(bot, server):
    assert (await bot.attempt("PATCH", "/users/@me", {"avatar": "data:image/png;base64,AA=="})).status == 400
    assert server.refusals[0].unimplemented


@pytest.mark.parametrize("header", ["", "Bot wrong", "Bot ", "{token}", "Bearer {token}"])
async def test_a_wrong_token_gets_401(bot, header):
    headers = {"Authorization": header.format(token=bot.user.token)}
    assert (await bot.attempt("GET", "/users/@me", headers=headers)).refusal == (401, 0)


@pytest.mark.parametrize(
    ("content_type", "data", "code"),
    [
        ("application/json", b"{", 50109),
        ("application/json", b"[" * 100_000, 50109),
        ("application/json", b"[]", 50035),
        ("text/plain", b'{"content": "a"}', 50035),
        ("multipart/form-data; boundary=x", b"junk", 0),
        ("multipart/form-data", b"junk", 0),
    ],
    ids=range(6),
)
async def test_a_malformed_body_is_refused(bot, content_type, data, code):
    answer = await bot.attempt("POST", bot.messages, data=data, headers={"Content-Type": content_type})
    assert answer.refusal == (400, code)


KEYS = """content embeds components attachments flags poll message_reference allowed_mentions nonce type name
    description options choices value style label custom_id url emoji id data parse users fields image
    timestamp question answers poll_media text items media file accessory message_id roles messages archived
    permission_overwrites min_value contexts name_localizations recipient_id communication_disabled_until"""
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 24) | st.just(32768) | st.floats() | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=8)
    ),
    max_leaves=20,
)


@settings(max_examples=15, suppress_health_check=list(HealthCheck))
@given(body=st.dictionaries(st.sampled_from(KEYS.split()), VALUES, max_size=10))
async def test_no_body_makes_the_server_crash(bot, world, traffic, body):
    ids = {
        "channel_id": world.general.id,
        "guild_id": world.guild_id,
        "application_id": bot.id,
        "user_id": world.bystander.id,
        "message_id": (await bot.say())["id"],
        "webhook_id": world.webhook.id,
        "webhook_token": world.webhook.token,
    }
    for route in (route for group in GROUPS for route in group.all if route.method in ("POST", "PATCH")):
        if all(part[1:-1] in ids for part in route.path.split("/") if "{" in part):
            assert (await bot.attempt(route.method, route.path.format(**ids), body)).status < 500
    traffic.exchanges.clear()
