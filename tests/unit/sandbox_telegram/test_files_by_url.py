import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from tests.unit.sandbox_telegram.clients import png

pytestmark = pytest.mark.anyio

PAGES = {
    "cat.png": (png(), "image/png"),
    "huge.png": (png() + bytes(5 * 2**20), "image/png"),
    "my report.pdf": (b"%PDF-1.7", "application/pdf"),
    "notes.txt": (b"notes", "text/plain"),
}


@pytest.fixture
async def site():
    async def page(request):
        name = request.match_info["name"]
        if name == "moved.png":
            raise web.HTTPFound("/cat.png")
        if name not in PAGES:
            raise web.HTTPNotFound
        return web.Response(body=PAGES[name][0], content_type=PAGES[name][1])

    app = web.Application()
    app.router.add_get("/{name}", page)
    async with Server(app, host="127.0.0.1") as server:
        yield f"http://127.0.0.1:{server.port}"


async def test_a_file_on_loopback_is_fetched(bot, dm, site):
    photo = await bot("sendPhoto", chat_id=dm, photo=f"{site}/cat.png")
    assert await bot.download(photo["photo"][-1]["file_id"]) == png()
    sent = await bot("sendDocument", chat_id=dm, document=f"{site}/my%20report.pdf")
    assert sent["document"]["file_name"] == "my report.pdf"
    album = await bot("sendMediaGroup", chat_id=dm, media=[{"type": "photo", "media": f"{site}/cat.png"}] * 2)
    assert len(album) == 2


@pytest.mark.parametrize(
    ("kind", "name", "error"),
    [
        ("photo", "missing.png", "failed to get HTTP URL content"),
        ("photo", "moved.png", "failed to get HTTP URL content"),
        ("photo", "huge.png", "failed to get HTTP URL content"),
        ("photo", "notes.txt", "wrong type of the web page content"),
        ("document", "notes.txt", "wrong type of the web page content"),
    ],
)
async def test_what_telegram_would_not_take_by_url_is_refused(bot, dm, site, kind, name, error):
    assert error in await bot.refusal(f"send{kind.title()}", chat_id=dm, **{kind: f"{site}/{name}"})


async def test_a_url_outside_loopback_is_named_as_not_implemented(server, bot, dm, monkeypatch):
    monkeypatch.setattr("harness.sandbox.telegram.botapi.fetching.aiohttp", None)
    await bot.refusal("sendPhoto", chat_id=dm, photo="https://example.invalid/cat.png")
    assert [refusal.unimplemented for refusal in server.refusals] == [True]
