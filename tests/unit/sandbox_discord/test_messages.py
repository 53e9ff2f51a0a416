import pytest

from tests.unit.sandbox_discord.clients import button, row

pytestmark = pytest.mark.anyio

V2 = 1 << 15
GIF = b"GIF89a\x02\x00\x03\x00"


def text(content):
    return {"type": 10, "content": content}


def menu(*values):
    return {"type": 3, "custom_id": "menu", "options": [{"label": v, "value": v} for v in values]}


async def test_the_limit_is_2000_code_points(bot, server, world):
    await bot.say("😀" * 2000)
    answer = await bot.attempt("POST", "/channels/35/messages", {"content": "a" * 2001})
    (refusal,) = server.refusals
    assert answer.fault == ("content", "BASE_TYPE_MAX_LENGTH")
    assert (refusal.call, refusal.lane) == ("POST /channels/{channel_id}/messages", world.channels[35].lane)
    assert "50035" in refusal.error
    assert "2000 or fewer" in refusal.error


async def test_only_refusals_of_the_bot_under_test_are_recorded(sender, server):
    assert (await sender.attempt("POST", sender.messages, {})).status == 400
    assert server.refusals == []


@pytest.mark.parametrize("body", [{}, {"content": " \n"}, {"content": None, "embeds": []}])
async def test_an_empty_message_is_refused_when_sent_or_edited(bot, body):
    assert (await bot.attempt("POST", bot.messages, body)).refusal == (400, 50006)
    message = f"{bot.messages}/{(await bot.say())['id']}"
    assert (await bot.attempt("PATCH", message, {"content": "", **body})).refusal == (400, 50006)
    assert (await bot("GET", message))["content"] == "hello"


async def test_content_is_trimmed_and_half_a_surrogate_pair_replaced(bot):
    assert (await bot.say("  a\ud83d \n"))["content"] == "a\ufffd"


@pytest.mark.parametrize(
    ("body", "where"),
    [
        ({"embeds": [{"title": "a" * 257}]}, "embeds.0.title"),
        ({"embeds": [{"description": "a" * 4097}]}, "embeds.0.description"),
        ({"embeds": [{"timestamp": "9999-12-31T23:59:59.999999Z"}]}, "embeds.0.timestamp"),
        ({"embeds": [{}]}, "embeds.0.description"),
        ({"embeds": [{"description": "a" * 3001}] * 2}, "embeds"),
        ({"embeds": [{"title": "a"}] * 11}, "embeds"),
        ({"embeds": [{"fields": [{"name": "a", "value": "a" * 1025}]}]}, "embeds.0.fields.0.value"),
        ({"embeds": [{"fields": [{"name": "a", "value": "a"}] * 26}]}, "embeds.0.fields"),
        ({"embeds": [{"image": {"url": "picture.png"}}]}, "embeds.0.image.url"),
        ({"components": [button()]}, "components.0.type"),
        ({"components": [text("needs the flag")]}, "components.0.type"),
        ({"components": [row(*map(button, "abcdef"))]}, "components.0.components"),
        ({"components": [row(button(label)) for label in "abcdef"]}, "components"),
        ({"components": [row(button(), button())]}, "components.0.components.1.custom_id"),
        ({"components": [row(button("a" * 81))]}, "components.0.components.0.label"),
        ({"components": [row(button(custom_id="a" * 101))]}, "components.0.components.0.custom_id"),
        ({"components": [row(button(emoji={"name": ":x:"}))]}, "components.0.components.0.emoji.name"),
        ({"components": [row(button(style=5, custom_id=None))]}, "components.0.components.0.url"),
        ({"components": [row(button(), menu("a"))]}, "components.0.components"),
        ({"components": [row(menu("a", "a"))]}, "components.0.components.0.options.1.value"),
        ({"flags": V2, "content": "a", "components": [text("b")]}, "content"),
        ({"flags": V2, "components": [text("a" * 2001)] * 2}, "components"),
        ({"flags": V2, "components": [{"type": 17, "components": [text("a")] * 40}]}, "components"),
        (
            {"flags": V2, "components": [{"type": 13, "file": {"url": "attachment://a"}}]},
            "components.0.file.url",
        ),
        ({"content": "a", "nonce": "n" * 26}, "nonce"),
        ({"content": "a", "message_reference": {"message_id": "1"}}, "message_reference"),
        ({"content": "a", "allowed_mentions": {"parse": ["users"], "users": ["1"]}}, "allowed_mentions"),
    ],
)
async def test_a_body_over_a_limit_is_refused_with_its_path(bot, world, body, where):
    assert (await bot.attempt("POST", bot.messages, body)).fault[0] == where
    assert world.general.history == []


async def test_components_v2_get_ids_and_show_their_files(bot):
    picture = {"media": {"url": "attachment://a.gif"}}
    inside = [
        {"type": 9, "components": [text("side")], "accessory": {"type": 11, **picture}},
        {"type": 12, "items": [picture]},
        {"type": 13, "file": {"url": "attachment://b.txt"}},
        {"type": 14, "id": 1},
        row(menu("a")),
        row({"type": 5, "custom_id": "who"}),
    ]
    files = {"a.gif": GIF, "b.txt": b"words"}
    message = await bot.say(None, flags=V2, components=[{"type": 17, "components": inside}], files=files)
    (container,) = message["components"]
    file = container["components"][2]
    assert (container["id"], file["name"], message["attachments"]) == (2, "b.txt", [])
    assert await (await bot.session.get(file["file"]["url"])).read() == b"words"


async def test_a_file_that_an_embed_shows_is_not_listed_again(bot):
    embed = {"image": {"url": "attachment://a.gif"}}
    message = await bot.say(embeds=[embed], files={"a.gif": GIF, "b.gif": GIF})
    assert [(file["filename"], file["height"]) for file in message["attachments"]] == [("b.gif", 3)]
    assert await (await bot.session.get(message["embeds"][0]["image"]["url"])).read() == GIF


@pytest.mark.parametrize(
    ("given", "stored"), [("my report (1).txt", "my_report_1.txt"), ("café.md", "cafe.md"), ("../a", "a")]
)
async def test_file_names_are_changed(bot, given, stored):
    assert (await bot.say(files={given: b""}))["attachments"][0]["filename"] == stored


async def test_a_file_needs_its_signature_and_goes_with_time_or_its_message(bot, switches):
    message = await bot.say(files={"a.txt": b"words"})
    url = message["attachments"][0]["url"]

    async def status(url):
        return (await bot.session.get(url)).status

    assert [await status(u) for u in (url, url.partition("?")[0], url.replace("ex=", "ex=f"))] == [
        200,
        404,
        404,
    ]
    switches.clock_skew = 25 * 3600
    fresh = (await bot("GET", f"{bot.messages}/{message['id']}"))["attachments"][0]["url"]
    assert (await status(url), await status(fresh)) == (404, 200)
    await bot("DELETE", f"{bot.messages}/{message['id']}")
    assert await status(fresh) == 404


async def test_too_large_a_file_and_too_many_are_refused(bot):
    assert (await bot.attempt("POST", bot.messages, files={"a": bytes(10 * 2**20 + 1)})).refusal == (
        413,
        40005,
    )
    assert (await bot.attempt("POST", bot.messages, files=dict.fromkeys("abcdefghijk", b""))).status == 400


async def test_an_edit_keeps_the_files_that_it_lists_and_adds_its_own(bot):
    message = await bot.say(files={"a.txt": b"a", "b.txt": b"b"})
    path, kept = f"{bot.messages}/{message['id']}", {"id": message["attachments"][1]["id"]}
    assert len((await bot("PATCH", path, {"content": "new"}))["attachments"]) == 2
    edited = await bot("PATCH", path, {"attachments": [kept, {"id": 0}]}, files={"c.txt": b"c"})
    assert [file["filename"] for file in edited["attachments"]] == ["b.txt", "c.txt"]
    assert (edited["content"], bool(edited["edited_timestamp"])) == ("new", True)


@pytest.mark.parametrize(
    ("content", "allowed", "pings"),
    [
        ("@everyone", None, True),
        ("hi @here!", {"parse": ["everyone"]}, True),
        ("@everyone", {"parse": []}, False),
        ("@everyone", {}, False),
        ("`@everyone`", None, False),
        ("```\n@everyone\n```", None, False),
        ("`a` @everyone `b`", None, True),
        ("\\`@everyone`", None, True),
        ("@\u200beveryone", None, False),
    ],
)
async def test_everyone_is_pinged_only_where_discord_would(bot, content, allowed, pings):
    assert (await bot.say(content, allowed_mentions=allowed))["mention_everyone"] is pings


async def test_an_edit_finds_mentions_afresh(bot):
    message = await bot.say("@everyone", allowed_mentions={"parse": []})
    assert (await bot("PATCH", f"{bot.messages}/{message['id']}", {"content": "@everyone!"}))[
        "mention_everyone"
    ]


async def test_components_v2_ping_and_embeds_do_not(bot):
    assert (await bot.say(None, flags=V2, components=[text("@everyone")]))["mention_everyone"]
    assert not (await bot.say(embeds=[{"title": "@everyone"}]))["mention_everyone"]


async def test_without_the_permission_only_mentionable_roles_are_pinged(bot, world, switches):
    roles = {role.name: str(role.id) for role in world.roles.values()}
    content = f"@everyone <@&{roles['crew']}> <@&{roles['other_bot']}>"
    assert len((await bot.say(content))["mention_roles"]) == 2
    switches.deny = frozenset({"mention_everyone"})
    message = await bot.say(content)
    assert (message["mention_everyone"], message["mention_roles"]) == (False, [roles["crew"]])


async def test_users_are_pinged_by_list_and_by_reply(bot, sender, world):
    async def pinged(content, **fields):
        return [user["username"] for user in (await bot.say(content, **fields))["mentions"]]

    both, reference = f"<@{world.person.id}> <@!{sender.id}>", {"message_id": (await sender.say())["id"]}
    assert await pinged(both) == ["person", "sender_bot"]
    assert await pinged(both, allowed_mentions={"users": [sender.id]}) == ["sender_bot"]
    assert await pinged("a", message_reference=reference) == ["sender_bot"]
    assert await pinged("a", message_reference=reference, allowed_mentions={"parse": ["users"]}) == []


async def test_a_reply_shows_what_it_answers_until_that_is_deleted(bot):
    reference = {"message_id": (await bot.say("question"))["id"]}
    reply = await bot.say(message_reference=reference)
    assert (reply["type"], reply["referenced_message"]["content"]) == (19, "question")
    elsewhere = await bot.attempt(
        "POST", "/channels/35/messages", {"content": "a", "message_reference": reference}
    )
    assert elsewhere.fault[0] == "message_reference"
    await bot("DELETE", f"{bot.messages}/{reference['message_id']}")
    assert (await bot("GET", f"{bot.messages}/{reply['id']}"))["referenced_message"] is None
    assert (await bot.say(message_reference=reference | {"fail_if_not_exists": False}))["type"] == 0


async def test_a_nonce_stops_a_second_send_only_when_enforced(bot, sender):
    first = await bot.say(nonce="n", enforce_nonce=True)
    assert (await bot.say(nonce="n", enforce_nonce=True))["id"] == first["id"]
    assert (await sender.say(nonce="n", enforce_nonce=True))["id"] != first["id"]
    assert (await bot.say(nonce="n"))["id"] != first["id"]
    assert first["nonce"] == "n"
    assert "nonce" not in await bot("GET", f"{bot.messages}/{first['id']}")


@pytest.mark.parametrize(
    ("query", "page"),
    [
        ("limit=3", "876"),
        ("limit=3&before={}", "321"),
        ("limit=3&after={}", "765"),
        ("limit=3&around={}", "543"),
    ],
)
async def test_history_comes_newest_first_in_pages(bot, server, world, query, page):
    for number in range(9):
        await server.person_says(world.general.lane, str(number))
    found = await bot("GET", f"{bot.messages}?{query.format(world.general.history[4])}")
    assert "".join(message["content"] for message in found) == page


async def test_a_poll_is_handed_back(bot):
    poll = {
        "question": {"text": "Tea?"},
        "answers": [{"poll_media": {"text": "Yes", "emoji": {"name": "🍵"}}}],
    }
    assert (await bot.say(None, poll=poll))["poll"]["answers"][0]["answer_id"] == 1


@pytest.mark.parametrize(
    ("emoji", "known"),
    [("👍🏽", True), ("👩‍💻", True), ("1️⃣", True), ("🇫🇮", True), ("❤️", True), ("ok", False), ("a:1", False)],
)
async def test_a_reaction_must_be_an_emoji(bot, emoji, known):
    answer = await bot.attempt("PUT", f"{bot.messages}/{(await bot.say())['id']}/reactions/{emoji}/@me")
    assert answer.status == 204 if known else answer.refusal == (400, 10014)


async def test_what_does_not_exist_or_is_not_the_callers_is_refused(bot, sender):
    message = f"{bot.messages}/{(await bot.say())['id']}"
    for call, refusal in [
        (("GET", "/channels/1"), (404, 10003)),
        (("GET", "/channels/general"), (400, 50035)),
        (("GET", "/guilds/1"), (404, 10004)),
        (("GET", f"{bot.messages}/1"), (404, 10008)),
        (("GET", f"{bot.messages}?limit=101"), (400, 50035)),
        (("PATCH", message, {"content": "mine"}), (403, 50005)),
        (("DELETE", message), (403, 50013)),
        (("GET", bot.commands), (403, 20012)),
    ]:
        assert (await sender.attempt(*call)).refusal == refusal, call
    for ids, code in (([1], 50016), ([1, 2], 50034)):
        assert (await bot.attempt("POST", f"{bot.messages}/bulk-delete", {"messages": ids})).refusal == (
            400,
            code,
        )


async def test_a_thread_from_a_message_shares_its_id_and_is_made_once(bot):
    id = (await bot.say("root"))["id"]
    assert (await bot("POST", f"{bot.messages}/{id}/threads", {"name": "a"}))["id"] == id
    assert (await bot.attempt("POST", f"{bot.messages}/{id}/threads", {"name": "a"})).refusal == (400, 160004)
    assert (await bot("GET", f"{bot.messages}/{id}"))["thread"]["name"] == "a"
    (starter,) = await bot("GET", f"/channels/{id}/messages")
    assert (starter["type"], starter["referenced_message"]["content"]) == (21, "root")
    inside = f"/channels/{id}/messages/{(await bot.say(to=id))['id']}"
    assert (await bot.attempt("POST", f"{inside}/threads", {"name": "a"})).refusal == (400, 50024)


async def test_an_archived_thread_refuses_edits_and_wakes_for_a_message(bot, switches):
    message = f"/channels/35/messages/{(await bot.say(to=35))['id']}"
    await bot("PATCH", "/channels/35", {"archived": True})
    assert (await bot.attempt("PATCH", message, {"content": "a"})).refusal == (400, 50083)
    await bot.say(to=35)
    assert not (await bot("PATCH", "/channels/35", {"locked": True}))["thread_metadata"]["archived"]
    switches.deny = frozenset({"manage_threads"})
    assert (await bot.attempt("POST", "/channels/35/messages", {"content": "a"})).refusal == (403, 160005)


async def test_a_ready_made_thread_has_its_notice_and_deleting_that_leaves_the_history(bot, world):
    kept, notice = await bot.say("kept"), f"{bot.messages}/{world.threads[1]}"
    assert (await bot("GET", notice))["thread"]["id"] == str(world.threads[1])
    await bot("DELETE", notice)
    assert [found["id"] for found in await bot("GET", bot.messages)] == [kept["id"]]
