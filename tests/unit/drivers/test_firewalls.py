"""Answers that come from something in front of a platform's API."""

from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from harness.drivers.base import Upload
from harness.drivers.discord.rest import open_rest
from harness.drivers.telegram.botapi import open_bot_api
from harness.drivers.web import form
from harness.errors import Blocked
from harness.redact import Secret
from harness.sandbox.isolation.certificates import make_trust

pytestmark = pytest.mark.anyio

TOKEN = f"12345678:{'f' * 35}"


@asynccontextmanager
async def answering(status, text=None):
    """With no text, it answers with a page that quotes the request, token and all."""
    requests = []

    async def answer(request):
        requests.append(request)
        page = f"<html>{request.path} {request.headers.get('Authorization')}</html>"
        return web.Response(status=status, text=text or page)

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", answer)
    async with Server(app, host="127.0.0.1") as server:
        yield str(server.make_url("")), requests


async def blocked(call):
    with pytest.raises(Blocked) as raised:
        await call
    assert "ffff" not in str(raised.value)
    return raised.value


@pytest.mark.parametrize("status", [302, 401, 403, 404])
async def test_a_firewall_s_page_blames_neither_the_token_nor_a_permission(status):
    async with (
        answering(status) as (url, _),
        open_rest(Secret(TOKEN), url) as rest,
        open_bot_api(Secret(TOKEN), url) as api,
    ):
        for problem in (await blocked(rest.get("/users/@me")), await blocked(api.call("getMe"))):
            assert (problem.reason, "firewall" in problem.cause) == ("connection_lost", True)


async def test_discord_s_code_for_a_block_by_cloudflare_is_no_missing_permission():
    text = '{"message": "internal network error", "code": 40333}'
    async with answering(403, text) as (url, _), open_rest(Secret(TOKEN), url) as rest:
        assert (await blocked(rest.get("/users/@me"))).reason == "connection_lost"


async def test_a_ban_of_the_address_stops_every_route():
    async with (
        answering(429, '{"retry_after": 3600}') as (url, requests),
        open_rest(Secret(TOKEN), url) as rest,
    ):
        for path in ("/users/@me", "/channels/1"):
            assert (await blocked(rest.get(path))).reason == "rate_limited"
    assert len(requests) == 1


async def test_an_untrusted_certificate_is_named_and_not_tried_again(tmp_path):
    context, handshakes = make_trust(["localhost"], tmp_path, real_roots=False).server, []
    context.sni_callback = lambda *arguments: handshakes.append(1)
    server = Server(web.Application())
    await server.start_server(ssl=context)
    try:
        async with open_bot_api(Secret(TOKEN), f"https://localhost:{server.port}") as api:
            with pytest.raises(Blocked, match="does not trust the certificate of localhost") as blocked:
                await api.call("getMe")
    finally:
        await server.close()
    assert "SSL_CERT_FILE" in blocked.value.fix
    assert len(handshakes) == 1


async def test_an_upload_is_typed_by_its_bytes_whatever_the_machine_knows(monkeypatch):
    monkeypatch.setattr("mimetypes.guess_type", lambda *arguments: (None, None))
    body = await form({}, {"files[0]": Upload("voice.ogg", b"OggS")})().as_bytes()
    assert b"Content-Type: audio/ogg" in body
