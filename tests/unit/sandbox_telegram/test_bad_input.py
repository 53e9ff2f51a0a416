"""Malformed bytes and parameters cost their sender an error or its connection, and nobody else anything."""

import asyncio
import gzip
import os
import random
import struct
from contextlib import suppress

import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st
from telethon import functions
from telethon.crypto import AES
from telethon.network.mtprotostate import MTProtoState
from telethon.sessions import StringSession
from telethon.tl import TLObject

from harness.sandbox.telegram.botapi.bodies import read_body
from harness.sandbox.telegram.calls import supported
from harness.sandbox.telegram.media import image_size
from harness.sandbox.telegram.mtproto import wire
from harness.sandbox.telegram.refusals import TelegramError
from tests.unit.sandbox_telegram.clients import PATIENCE, keyboard, png

PING = bytes(functions.PingRequest(7))
GZIPPED = struct.pack("<I", 0x3072CFA1) + TLObject.serialize_bytes(gzip.compress(PING))
CONTAINER = struct.pack("<Ii", 0x73F1F8DC, 2) + b"".join(
    struct.pack("<qii", index, 1, len(body)) + body for index, body in enumerate((PING, GZIPPED))
)


def test_containers_and_gzip_are_unwrapped():
    assert [(index, ping.ping_id) for index, ping in wire.requests(9, CONTAINER)] == [(0, 7), (1, 7)]


@given(st.integers(0, len(CONTAINER)), st.integers(0, 12), st.binary(max_size=8))
def test_a_damaged_message_is_read_or_called_malformed(at, cut, noise):
    with suppress(wire.Malformed):
        assert len(list(wire.requests(9, CONTAINER[:at] + noise + CONTAINER[at + cut :]))) <= 2


@given(st.binary(min_size=4, max_size=200).map(lambda body: body + bytes(-len(body) % 4)))
def test_what_the_server_seals_telethons_cipher_opens(body):
    key = os.urandom(256)
    sealed = wire.seal(key, wire.Envelope(1, 2, 3, 4, body))
    opened = AES.decrypt_ige(sealed[24:], *MTProtoState._calc_key(key, sealed[8:24], client=False))
    assert opened.startswith(struct.pack("<qqqii", 1, 2, 3, 4, len(body)) + body)


@pytest.mark.anyio
async def test_damaged_frames_close_only_their_own_connection(server, user):
    session, dice = StringSession(server.settings().session.reveal()), random.Random(0)
    key_id = wire.key_id(session.auth_key.key)
    for _ in range(12):
        noise = dice.randbytes(dice.choice([0, 7, 16, 64, 80]))
        good = wire.frame(0, key_id + noise)
        for data in (noise, good, good[:-1] + b"?", wire.frame(5, key_id + noise), wire.frame(0, noise)):
            reader, writer = await asyncio.open_connection(session.server_address, session.port)
            writer.write(data)
            writer.write_eof()
            with anyio.fail_after(PATIENCE):
                assert await reader.read() in (b"", wire.frame(0, struct.pack("<i", -404)))
            writer.close()
    assert (await user.get_me()).is_self


@given(
    st.lists(
        st.sampled_from([b"--b", b"\r\n", b"--", b'content-disposition:a;name="', b";filename*=", b"\xff"])
    )
)
def test_any_multipart_body_is_read_or_refused(pieces):
    with suppress(TelegramError):
        values, uploads = read_body("multipart/form-data; boundary=b", b"".join(pieces))
        assert len(values) + len(uploads) <= pieces.count(b"--b")


@given(st.sampled_from([b"\xff\xd8", b"GIF89a", b"BM", b"RIFF....WEBP", png()[:14] + b"IDAT"]), st.binary())
def test_any_picture_has_a_size_or_none(start, rest):
    assert min(image_size(start + rest) or [0]) >= 0


@pytest.mark.anyio
async def test_no_parameter_makes_the_bot_api_fail_or_spoils_the_users_history(server, bot, user, group):
    message = (await bot("sendMessage", chat_id=group, text="a"))["message_id"]
    button = keyboard()["inline_keyboard"][0][0]
    usual = {
        "chat_id": group,
        "from_chat_id": group,
        "message_id": message,
        "message_ids": [message],
        "text": "ab",
        "name": "a",
        "question": "a",
        "options": ["a"],
        "latitude": 1,
        "longitude": 1,
        "reply_markup": {"inline_keyboard": [[button]]},
        "reply_parameters": {"message_id": 35, "quote": ""},
        "entities": [{"type": "pre", "offset": 0, "length": 1, "language": "c"}],
        "commands": [{"command": "a", "description": "a"}],
        "scope": {"type": "chat_member", "chat_id": group, "user_id": server.world.user.id},
        "rich_message": {
            "blocks": [{"type": "heading", "size": 1, "text": [{"type": "button", "button": button}]}]
        },
    }
    dice = random.Random(0)
    odd = [None, "", "x", -1, 2**70, 1.5, True, [], {}, [[]], [{}], [None], {"type": []}, "\ud800", "nan"]

    def spoilt(value):
        if isinstance(value, dict | list) and dice.random() < 0.9:
            key = dice.choice(list(value) if isinstance(value, dict) else range(len(value)))
            copy = value.copy()
            copy[key] = spoilt(value[key])
            return copy
        return dice.choice(odd)

    final = {"logOut", "leaveChat", "deleteMessage", "deleteMessages", "getUpdates"}
    names = [
        n for title, names in supported().items() if title.startswith("Bot") for n in names if n not in final
    ]
    for name in [*names * 3, *["sendMessage", "sendRichMessage"] * 100]:
        params = spoilt(usual)
        answer = await bot.raw(name, **(params if isinstance(params, dict) else {}))
        assert answer.get("error_code", 400) < 500
    assert len(await user.get_messages(group, None, wait_time=0)) == len(server.world.group.posts)
