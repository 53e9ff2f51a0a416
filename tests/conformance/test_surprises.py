"""Every driver, when the platform says something that it has never heard."""

import json

import pytest
from telethon import types

from harness.drivers.base import Prompt
from harness.drivers.call_log import CallLog, for_bundle
from harness.drivers.connect import connect
from harness.errors import Blocked
from harness.sandbox.discord import message_shapes
from harness.sandbox.telegram.botapi import render
from harness.sandbox.telegram.mtproto import service
from tests.conformance.stage import DRIVERS, SENDERS, Log, settings_for, word

pytestmark = pytest.mark.anyio
senders = pytest.mark.parametrize("driver", SENDERS)
NEW_CONSTRUCTOR = b"\xef\xbe\xad\xde"


def without_id(render, field):
    return lambda *args: {name: value for name, value in render(*args).items() if name != field}


@pytest.fixture
def change_the_api(monkeypatch):
    def change():
        monkeypatch.setattr(message_shapes, "message", without_id(message_shapes.message, "id"))
        monkeypatch.setattr(render.View, "message", without_id(render.View.message, "message_id"))
        monkeypatch.setattr(types.Message, "_bytes", lambda self: NEW_CONSTRUCTOR)

    return change


async def not_understood(call):
    with pytest.raises(Blocked, match=r"did not understand .* `harness proofs bundle`") as blocked:
        await call
    return blocked.value


@senders
async def test_a_reply_that_is_not_understood_blocks_the_call(stage, change_the_api):
    change_the_api()
    blocked = await not_understood(stage.channel.send(stage.group, Prompt(text := word())))
    assert blocked.reason.status == "blocked"
    assert text not in str(blocked)


@pytest.mark.parametrize("driver", DRIVERS)
async def test_an_update_that_is_not_understood_blocks_every_verdict(
    server, stage, change_the_api, monkeypatch
):
    await stage.channel.watch(stage.group)
    change_the_api()
    await server.person_says(stage.group, word())
    if hasattr(server, "mtproto"):
        # Telethon drops what it cannot decode, so it is met again when the missing updates are asked for.
        server.drop_connections()
    await stage.log.until(lambda: stage.channel.calls._unread)
    monkeypatch.undo()
    assert stage.log.gaps
    await not_understood(stage.channel.history(stage.dm))


@senders
async def test_a_surprise_while_connecting_blocks(driver, server, monkeypatch):
    monkeypatch.setitem(service._HANDLERS, "users.getUsers", lambda call, request: [])
    monkeypatch.setattr("harness.sandbox.telegram.botapi.receiving.user", lambda account: {})
    monkeypatch.setattr("harness.sandbox.discord.shapes.channel", lambda *args: {})
    await not_understood(connect(settings_for(driver, server), Log().append).__aenter__())


@senders
async def test_the_shapes_of_the_last_calls_hold_no_text_id_or_secret(driver, server, stage):
    prompt = await stage.channel.send(stage.group, Prompt("privatewords"))
    await stage.bot.say(stage.group, "otherwords")
    await stage.log.message("otherwords")
    with pytest.raises(Blocked):
        await stage.channel.send(stage.group, Prompt("x" * 5000))
    stored = stage.channel.calls.as_json()
    calls = json.loads(stored)["calls"]
    sends = [call for call in calls if call["method"].lower() in ("sendmessage", "post /channels/*/messages")]
    assert [call["status"] for call in sends] == [200, 400]
    assert any(field.endswith("id: int") or field == ".id: str" for field in sends[0]["fields"])
    assert not any(char.isdigit() for call in calls for char in "".join([call["method"], *call["fields"]]))
    private = {"privatewords", "otherwords", str(prompt.id), *stage.channel.connection.private}
    assert [each for each in private if len(each) > 5 and each.encode() in stored] == []
    assert for_bundle(stored) == stored


def test_keys_that_are_data_and_edits_to_the_file_stay_out_of_a_bundle():
    calls = CallLog()
    calls.pushed("EVENT", {"users": {"1200000000000000006": {"a b": "text"}}})
    stored = json.loads(calls.as_json())
    assert stored["calls"][0]["fields"] == [".users.*.*: str", ".users.*: dict", ".users: dict", ": dict"]
    stored["calls"][0] |= {"method": "GET /channels/123", "fields": ["said: my password", ".id: int"]}
    [kept] = json.loads(for_bundle(json.dumps(stored).encode()))["calls"]
    assert (kept["method"], kept["fields"]) == ("*", [".id: int"])
    assert [for_bundle(junk) for junk in (b"", b"[]", b'{"calls": [{"text": "hi"}]}')] == [None] * 3
